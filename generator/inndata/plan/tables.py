"""A source's declared tables as lines in a plan, and what the approver must know when they change."""

import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from inndata.config.patterns import part_names
from inndata.config.tables.changes import breaking_changes
from inndata.config.tables.model import DeclaredTable
from inndata.repo.model import Source

_WRITE_AGAIN = "To write them again as declared, run `generate trigger --stale` after the deploy."


def table_settings(tables: Sequence[DeclaredTable]) -> dict[str, Any]:
    """Gives each of a table's keys and columns a line of its own, so that a plan shows just what differs."""
    settings: dict[str, Any] = {}
    for table in tables:
        config = table.as_config()
        columns = config.pop("columns")
        settings |= {f"tables.{table.name}.{key}": _in_words(value) for key, value in config.items()}
        settings[f"tables.{table.name}.columns"] = tuple(columns)
        for name, column in columns.items():
            parts = [column.pop("type")]
            parts += [key if value is True else f"{key} {_in_words(value)}" for key, value in column.items()]
            settings[f"tables.{table.name}.columns.{name}"] = ", ".join(parts)
    return settings


def _in_words(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def table_warnings(old: Source | None, new: Source) -> Iterator[str]:
    changes = list(breaking_changes(_with_folders(old), _with_folders(new))) if old else []
    for change in changes:
        has_table = any(table.name == change.table for table in new.behaviour.tables)
        yield f"{change.sentence} {_WRITE_AGAIN}" if has_table else change.sentence
    if old and old.behaviour.tables and new.behaviour.tables and _named_parts(old) - _named_parts(new):
        yield (
            "The named parts under `include` change, so a correction would not replace an old delivery. "
            f"{_WRITE_AGAIN}"
        )


def _named_parts(source: Source) -> set[frozenset[str]]:
    """Each set of parts by which the source tells its deliveries apart."""
    return {frozenset(part_names(pattern)) for pattern in source.behaviour.include or ["*"]}


def _with_folders(source: Source) -> list[DeclaredTable]:
    default = source.infrastructure.folder_prefix.removesuffix("/")
    return [replace(table, folder=table.folder or default) for table in source.behaviour.tables]
