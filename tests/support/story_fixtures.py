"""Fixtures that the tests of deploys and of pull requests share."""

import pytest

from tests.support.repos import TEST
from tests.support.stories import TWO_ENVIRONMENTS, Story, quick_terraform


@pytest.fixture
def terraform():
    return quick_terraform()


@pytest.fixture
def story(tmp_path, terraform):
    """The sources a and b are applied and deployed."""
    with Story(tmp_path, terraform) as story:
        story.repo.source("a").source("b")
        story.bootstrap()
        terraform.calls.clear()
        yield story


@pytest.fixture
def team(tmp_path, terraform):
    """A story with two environments. Prod has the sources a and b, and test has a."""
    with Story(tmp_path, terraform) as story:
        story.repo.write("inndata.yaml", TWO_ENVIRONMENTS).source("a").source("b").source("a", env=TEST)
        story.bootstrap()
        terraform.calls.clear()
        terraform.applied.clear()
        yield story
