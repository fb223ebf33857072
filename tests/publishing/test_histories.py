"""After any history, a source's results are those of a fresh run. `bench histories` draws thousands."""

import pytest

from tests.support.datadoc_model import datadoc_history
from tests.support.declared_model import declared_history
from tests.support.rulings_model import rulings_history
from tests.support.script_model import KINDS, script_history


# The last three have each found a fault.
@pytest.mark.parametrize("seed", [*range(3), 66, 79, 253])
def test_a_declared_source_follows_from_its_config_and_its_files(seed):
    assert declared_history(seed).total(), "The history had no fault"


@pytest.mark.parametrize("seed", range(3))
def test_holds_rulings_and_purges_give_what_the_model_does(seed):
    assert rulings_history(seed).total(), "The history had no fault"


@pytest.mark.parametrize("seed", [4, 6])
def test_each_datadoc_file_stays_true_to_its_version(seed):
    assert datadoc_history(seed).total(), "The history had no fault"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", KINDS)
def test_a_script_s_outputs_are_those_of_one_run_on_each_file(kind, seed):
    script_history(seed, kind)
