"""The columns and fields that a file has, and that none of its tables reads or ignores."""

from collections.abc import Iterator, Sequence

from inndata.contract.declaration.model import DeclaredTable
from inndata.contract.identity import mask
from inndata.data.columns import NamedColumns
from inndata.data.declared.cells import CellSource
from inndata.data.readers.nested.documents import Document
from inndata.data.readers.nested.paths import AS_LIST, ATTRIBUTE, WrittenPath, is_below
from inndata.data.readers.raw import tidy_name


def new_columns(
    source: CellSource, table: DeclaredTable, tables_of_file: Sequence[DeclaredTable]
) -> list[str]:
    """Gives their names as a message may show them. The source must have been read."""
    if "layout" in table.read:  # its fields come from the layout, and not from the file
        return []
    mentioned = [name for each in tables_of_file for name in _mentioned_names(each)]
    if isinstance(source.raw, Document):
        return _new_fields(source.raw, mentioned)
    known = NamedColumns(map(tidy_name, mentioned))
    return [mask(name) for name in source.unread_columns() if name not in known]


def _mentioned_names(table: DeclaredTable) -> Iterator[str]:
    yield from table.ignore
    yield table.read.get("rows", "")
    for column in table.columns:
        yield from column.names_in_file


def _new_fields(document: Document, mentioned: list[str]) -> list[str]:
    """A field inside the rows is known if some path of some table has a step with its name."""
    known_steps = {step for name in mentioned for step in _steps(name)}
    return [
        document.show(path)
        for path in document.selection.left_out
        if is_below(path[:-1], document.rows) and not known_steps.issuperset(_steps(path[-1]))
    ]


def _steps(name: str) -> list[str]:
    return [step.removeprefix(ATTRIBUTE).removesuffix(AS_LIST) for step in WrittenPath(name).key.split(".")]
