import gc
import os
import shutil

import pytest

os.environ["OPENBLAS_NUM_THREADS"] = "1"  # NumPy's idle threads would spin in each process that a test starts
gc.set_threshold(20_000)  # the default of 700 has the collector search all the libraries again and again
pytest.register_assert_rewrite("tests.support")

from tests.support.cloud import Cloud  # noqa: E402
from tests.support.fork_servers import STOOD_IN_FOR, LastingPool  # noqa: E402
from tests.support.repos import EXAMPLE, TeamRepo  # noqa: E402


@pytest.fixture(autouse=True, scope="session")
def own_git_settings():
    """A developer's own settings, such as signed commits, must not decide a test."""
    os.environ.update(GIT_CONFIG_GLOBAL=os.devnull, GIT_CONFIG_NOSYSTEM="1")


@pytest.fixture(autouse=True, scope="session")
def no_metadata_server():
    """A Google client that finds no credentials asks this host, where nothing listens."""
    os.environ.update(
        dict.fromkeys(["GCE_METADATA_HOST", "GCE_METADATA_ROOT", "GCE_METADATA_IP"], "127.0.0.1:9")
    )


@pytest.fixture(autouse=True, scope="session")
def warm_fork_servers(no_metadata_server):
    with LastingPool() as pool, pytest.MonkeyPatch.context() as patch:
        pool.stand_in(patch)
        yield


@pytest.fixture
def own_fork_servers(monkeypatch):
    """Each command starts and ends its fork servers, and each repo gets a new key, as for a user."""
    for name, real in STOOD_IN_FOR.items():
        monkeypatch.setattr(name, real)


@pytest.fixture
def repo(tmp_path):
    return TeamRepo(tmp_path / "obr-iac")


@pytest.fixture
def cloud(tmp_path):
    with Cloud(tmp_path) as cloud:
        yield cloud


@pytest.fixture
def example(tmp_path):
    shutil.copytree(EXAMPLE, tmp_path / "example-iac", ignore=shutil.ignore_patterns(".inndata"))
    return TeamRepo(tmp_path / "example-iac")
