"""Fixtures that the tests of deploys and of pull requests share."""

import pytest

from tests.support.stories import Story, quick_terraform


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
        story.with_two_environments()
        terraform.calls.clear()
        terraform.applied.clear()
        yield story
