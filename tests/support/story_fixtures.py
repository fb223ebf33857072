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
