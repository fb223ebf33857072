"""The part of config.yaml that travels in the bundle with the script, and so needs no Terraform.

To add a key, give it an entry in the schema and a field in `Behaviour`. The checks, the plan, the bundle
and `running_behaviour` then carry it.
"""

import json
import os
import posixpath
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, fields
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from inndata.config import patterns
from inndata.config.expectation import Expectation
from inndata.contract.errors import InndataError, NewerFormatError
from inndata.contract.settings import known_values, variable_name

if TYPE_CHECKING:  # a plain `to_inndata` needs no declarations, and they take time to load
    from inndata.config.tables.model import DeclaredTable

FORMAT = 1
FILE_VARIABLE = variable_name("behaviour_file")

# Where gcloud and gsutil keep the pieces of a large upload until they are joined.
_UPLOAD_PIECES = ("/gcloud/tmp/parallel_composite_uploads/", "/gsutil/tmp/parallel_composite_uploads/")
_TABLE_ENDINGS = (".csv", ".xlsx", ".xls")  # a supplier may save one of these in place of another format
_NOT_INCLUDED = "It matches nothing under `include`."


@dataclass(frozen=True)
class Behaviour:
    """How a source treats its files. Each field holds a JSON value, with tuples in place of lists.

    Defaults are not stored, so that a new key changes no bundle's hash. A default must therefore never
    change: it would change what deployed bundles do.
    """

    max_attempts: int = 3
    include: tuple[str, ...] = ()
    exclude: tuple[str, ...] = ()
    allow_identity_numbers: tuple[str, ...] | bool = ()  # the names of columns, or True for all of them
    tables: tuple["DeclaredTable", ...] = ()  # stored as config.yaml has them
    wait_for: tuple[str, ...] = ()
    max_wait_hours: float = 24
    variables: tuple[str, ...] = ()  # from inndata.yaml, each as NAME=value
    shared_outputs: tuple[str, ...] = ()  # patterns for names in the product bucket
    unsearched_outputs: tuple[str, ...] = ()  # the same, for those that the guard need not be able to read
    earlier_parts: str = "auto"  # see publishing/earlier_outputs.py
    expect: Expectation | None = None  # stored as config.yaml has it
    hosts: tuple[str, ...] | bool = ()  # in lower case, or True for all of them
    log_values: bool = False
    delivery: tuple[str, ...] = ()  # the columns of the first table that identify a file's delivery

    @classmethod
    def from_config(cls, config: Mapping[str, Any]) -> "Behaviour":
        """Take the behaviour's keys from a valid config.yaml, and ignore those of the infrastructure."""
        values = known_values(cls, config)
        for key in ("include", "exclude", "wait_for", "shared_outputs", "unsearched_outputs", "delivery"):
            distinct = {unicodedata.normalize("NFC", pattern) for pattern in values.get(key, ())}
            values[key] = tuple(sorted(distinct))
        values["allow_identity_numbers"] = values.get("allow_identity_numbers") or ()
        if (hosts := values.get("hosts")) is not True:
            values["hosts"] = tuple(sorted({host.lower() for host in hosts or ()}))
        if "tables" in values:
            from inndata.config.tables.parsing import parse_tables

            values["tables"] = parse_tables(values["tables"]).tables
        values["expect"] = Expectation.from_config(values.get("expect", {}))
        return cls(**values)

    def to_json(self) -> bytes:
        defaults = vars(Behaviour())
        changed = {key: value for key, value in vars(self).items() if value != defaults[key]}
        if self.tables:
            changed["tables"] = {table.name: table.as_config() for table in self.tables}
        if self.expect:
            changed["expect"] = self.expect.as_config()
        return json.dumps({"format": FORMAT, **changed}).encode()

    @classmethod
    def from_json(cls, content: bytes, place: str) -> "Behaviour":
        """Read a bundle's behaviour. An unknown key is refused, since ignoring it gives a wrong result."""
        values = json.loads(content)
        if (version := values.pop("format")) != FORMAT:
            raise NewerFormatError(place, version)
        if unknown := values.keys() - {field.name for field in fields(cls)}:
            raise InndataError(
                f"{place} has the setting `{min(unknown)}`, which this version of Inndata does not know.",
                "Upgrade Inndata.",
            )
        if "tables" in values:
            from inndata.config.tables.parsing import declared_tables

            values["tables"] = declared_tables(values["tables"])
        values["expect"] = Expectation.from_config(values.get("expect", {}))
        return cls(**known_values(cls, values))

    def is_shared_output(self, name: str) -> bool:
        return _matches_any(name, self.shared_outputs)

    def is_unsearched_output(self, name: str) -> bool:
        return _matches_any(name, self.unsearched_outputs)

    def reason_to_skip(self, name: str, folder_prefix: str) -> str | None:
        """Say why an object below the prefix is skipped, or return None if it is to be processed."""
        if name.endswith(("/", "_$folder$")):
            return "It marks a folder."
        if any(folder in f"/{name}" for folder in _UPLOAD_PIECES):
            return "It is a piece of an upload that gcloud or gsutil has not finished."
        path = name.removeprefix(folder_prefix)
        if patterns.first_match(self.wait_for, path) is not None:
            return "It is a companion, which matches `wait_for`."
        if self.include and patterns.first_match(self.include, path) is None:
            return _NOT_INCLUDED
        if patterns.first_match(self.exclude, path) is not None:
            return "It matches `exclude`."
        return None

    def is_stray(self, name: str, folder_prefix: str) -> bool:
        """Whether an object is skipped although no setting names it, as one with a misspelt name is."""
        is_excluded = patterns.first_match(self.exclude, name.removeprefix(folder_prefix)) is not None
        return not is_excluded and self.reason_to_skip(name, folder_prefix) == _NOT_INCLUDED

    def may_be_misnamed(self, name: str, folder_prefix: str) -> bool:
        """Whether a stray file ends as a delivery might. An attachment such as a PDF does not."""
        if posixpath.basename(name).startswith(("._", "~$")):  # macOS and Excel leave these beside a file
            return False
        endings = {*_TABLE_ENDINGS, *(posixpath.splitext(each)[1].lower() for each in self.include)}
        ending = posixpath.splitext(name)[1].lower()
        return self.is_stray(name, folder_prefix) and any(fnmatchcase(ending, each) for each in endings)

    def parts_of(self, name: str, folder_prefix: str) -> patterns.Parts:
        """Return the named parts that `include` finds in an object's name, such as its period."""
        most_parts_first = sorted(self.include, key=lambda pattern: -len(patterns.part_names(pattern)))
        return patterns.first_match(most_parts_first, name.removeprefix(folder_prefix)) or {}

    @property
    def part_names(self) -> tuple[str, ...]:
        return tuple(sorted({part for pattern in self.include for part in patterns.part_names(pattern)}))

    def environment_variables(self) -> dict[str, str]:
        return {name: value for name, _, value in (entry.partition("=") for entry in self.variables)}

    @property
    def needs_clock(self) -> bool:
        """Whether something must happen even if no file arrives. If so, Terraform adds a clock."""
        return bool(self.wait_for or self.expect)


def _matches_any(name: str, wildcards: tuple[str, ...]) -> bool:
    return any(fnmatchcase(unicodedata.normalize("NFC", name), wildcard) for wildcard in wildcards)


def running_behaviour() -> Behaviour:
    """Return the behaviour of the bundle that this process runs, or the defaults outside a processor."""
    path = os.environ.get(FILE_VARIABLE)
    return _parsed(Path(path).read_bytes()) if path else Behaviour()


@lru_cache(maxsize=1)  # a warm child gets the same content with each file
def _parsed(content: bytes) -> Behaviour:
    return Behaviour.from_json(content, "The source's bundle")
