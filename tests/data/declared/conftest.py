import pytest

from tests.support.declared import Deliveries


@pytest.fixture
def deliveries(tmp_path):
    return Deliveries(tmp_path)
