"""Fixtures that the tests of deploys and of pull requests share."""

import pytest

from tests.support.stories import Story, quick_terraform

_saved = {}  # what each way to bootstrap has given


@pytest.fixture
def terraform():
    return quick_terraform()


def _bootstrapped(bootstrap, tmp_path, tmp_path_factory, terraform):
    with Story(tmp_path, terraform) as story:
        if bootstrap in _saved:
            story.restore(_saved[bootstrap], terraform)
        else:
            bootstrap(story)
            _saved[bootstrap] = story.save(tmp_path_factory.mktemp("saved"), terraform)
        terraform.calls.clear()
        terraform.applied.clear()
        yield story


def _with_one_environment(story):
    story.repo.source("a").source("b")
    story.bootstrap()


@pytest.fixture
def story(tmp_path, tmp_path_factory, terraform):
    """The sources a and b are applied and deployed in prod."""
    yield from _bootstrapped(_with_one_environment, tmp_path, tmp_path_factory, terraform)


@pytest.fixture
def team(tmp_path, tmp_path_factory, terraform):
    """A story with two environments. Prod has the sources a and b, and test has a."""
    yield from _bootstrapped(Story.with_two_environments, tmp_path, tmp_path_factory, terraform)
