"""What a script can import in the runtime image."""

import json
from collections.abc import Mapping
from functools import cache
from typing import Any, NamedTuple

from inndata.contract.resources import TEMPLATES
from inndata.repo.model import Package


class ImportableModules(NamedTuple):
    standard: frozenset[str]
    installed: frozenset[str]  # real packages and modules, under which anything may exist
    namespaces: frozenset[str]  # such as google.cloud, which hold only what is installed into them

    def missing_part(self, module: str) -> str | None:
        """Return the shortest start of a dotted name that the image lacks, or None if it has the module."""
        start = ""
        for part in module.split("."):
            start = f"{start}.{part}" if start else part
            if start in self.installed or start in self.standard:
                return None
            if start not in self.namespaces:
                return start
        return None


@cache
def _image_contents() -> Mapping[str, Any]:
    contents: Mapping[str, Any] = json.loads((TEMPLATES / "runtime" / "imports.json").read_bytes())
    return contents


def image_versions() -> dict[str, str]:
    return {name: entry["version"] for name, entry in _image_contents()["distributions"].items()}


def _parent_packages(module: str) -> list[str]:
    parts = module.split(".")
    return [".".join(parts[:length]) for length in range(1, len(parts))]


@cache
def importable_modules(extra_packages: tuple[Package, ...]) -> ImportableModules:
    installed = {name for entry in _image_contents()["distributions"].values() for name in entry["imports"]}
    installed |= {"inndata", *(name for package in extra_packages for name in package.imports)}
    namespaces = {parent for name in installed for parent in _parent_packages(name)}
    standard = frozenset(_image_contents()["standard_library"]) | {"__main__"}
    return ImportableModules(standard, frozenset(installed), frozenset(namespaces))
