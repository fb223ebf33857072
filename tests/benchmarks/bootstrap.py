"""The example and a team with 15 sources, each bootstrapped on a stand-in for a new project."""

import shutil
import time

import yaml

from inndata.repo.loading import load_repo
from inndata.repo.tree import FolderTree
from tests.benchmarks.measure import report
from tests.support.new_project import NewProject
from tests.support.repos import EXAMPLE, generate
from tests.support.stories import Story

EXAMPLE_REPO = load_repo(FolderTree(EXAMPLE), EXAMPLE.name).repo


class ExampleStory(Story):
    buckets = tuple(
        bucket
        for environment in EXAMPLE_REPO.environments
        for source in environment.sources
        for bucket in (*environment.buckets.values(), *environment.buckets_of(source))
    )


def _use_example(story):
    """Only GitHub's stand-in needs other settings than the example has, since it knows one repo."""
    ours, settings = (
        yaml.safe_load((root / "inndata.yaml").read_text()) for root in (story.repo.root, EXAMPLE)
    )
    story.repo.remove("automation")
    shutil.copytree(EXAMPLE / "automation", story.repo / "automation")
    story.repo.write(
        "inndata.yaml", yaml.safe_dump(settings | {key: ours[key] for key in ("github", "data_admins")})
    )
    return sum(len(environment.sources) for environment in EXAMPLE_REPO.environments)


def _add_fifteen(story):
    for number in range(15):
        story.repo.source(f"s{number}")
    return 15


def run(folder):
    for name, kind, fill in (
        ("the example", ExampleStory, _use_example),
        ("15 sources", Story, _add_fifteen),
    ):
        with kind(folder / kind.__name__, google=NewProject()) as story:
            sources, started = fill(story), time.perf_counter()
            story.bootstrap()
            seconds = time.perf_counter() - started
            assert sum(path.endswith("-processor") for path in story.google.resources) == sources
            assert "to create" not in generate("bootstrap", story.repo.root, "--yes").stdout
            waited = f"and {story.google.now / 60:.0f} minutes of waiting for Google"
            report(f"bootstrap of {name} on a new project", seconds, "s", waited)
