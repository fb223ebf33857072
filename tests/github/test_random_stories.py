"""One seed of the model. `dev.py bench github` runs more and longer ones."""

from tests.support.pull_request_model import Model


def test_three_pull_requests_in_any_order_keep_every_promise(team, terraform):
    model = Model(team, terraform, seed=2)
    model.play(steps=20)
    model.finish()
