"""Tells a table's pseudonymised columns apart, so that a plan, a deploy and a stored file mean the same."""

import hashlib
from collections.abc import Iterable, Sequence

from inndata.config.tables.model import DeclaredTable


def secret_columns(tables: Iterable[DeclaredTable]) -> dict[str, str]:
    """The name of each pseudonymised column, by its mark.

    Another name or heading gives another mark, since it may reach other columns in the earlier versions.
    """
    return {
        _digest(table.name, column.name, *column.names_in_file): column.name
        for table in tables
        for column in table.columns
        if column.pseudonymise
    }


def exposed_columns(old: Sequence[DeclaredTable], new: Sequence[DeclaredTable]) -> list[str]:
    """The names and headings of the columns that `old` always pseudonymises and `new` has in the clear."""

    def columns(tables: Sequence[DeclaredTable], pseudonymise: bool) -> set[tuple[str, str]]:
        return {
            (table.name, name)
            for table in tables
            for column in table.columns
            if column.pseudonymise == pseudonymise
            for name in (column.name, *column.names_in_file)
        }

    return sorted({name for _, name in (columns(old, True) - columns(old, False)) & columns(new, False)})


def _digest(*names: str) -> str:
    return hashlib.sha256(repr(names).encode()).hexdigest()[:8]
