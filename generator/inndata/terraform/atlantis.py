"""The list of projects for a team that keeps its own Atlantis server."""

import json
import posixpath
from collections.abc import Sequence

from inndata.contract import names
from inndata.repo.model import Environment


def atlantis_projects(environments: Sequence[Environment], out: str) -> str:
    """`out` holds the rendered roots, and is relative to the repo. JSON is YAML too."""
    projects = []
    for environment in environments:
        folder = posixpath.join(out, environment.name)
        # A script needs no plan. For a removed environment, no folder is left to narrow this to.
        watched = (
            f"{environment.sources_path or names.AUTOMATION}/**/{names.CONFIG_FILE}",
            f"{environment.imports_path}/**/{names.CONFIG_FILE}",
            names.SETTINGS_FILE,
            names.PLATFORM_FILE,
        )
        patterns = [posixpath.relpath(path, folder) for path in watched]
        projects.append({"name": environment.name, "dir": folder, "autoplan": {"when_modified": patterns}})
    return json.dumps({"version": 3, "projects": projects}, indent=2) + "\n"
