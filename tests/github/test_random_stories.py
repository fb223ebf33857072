"""A few seeds of the model. `dev.py bench github` runs more and longer ones."""

import pytest

from tests.support.pull_request_model import Model


@pytest.mark.parametrize("seed", [1, 2])
def test_pull_requests_rollbacks_and_mishaps_in_any_order_keep_every_promise(team, terraform, seed):
    model = Model(team, terraform, seed)
    model.play(steps=12)
    if seed == 1:  # the way back to a clean state takes longer than the story
        model.finish()
