"""The columns and fields that a file has, and that none of its tables reads or ignores."""

from collections.abc import Iterator, Sequence

from inndata.config.tables.model import DeclaredTable
from inndata.contract.identity import mask
from inndata.data.core.columns import NamedColumns, tidy_name
from inndata.data.declared.source import CellSource
from inndata.data.readers.nested.documents import Document
from inndata.data.readers.nested.paths import AS_LIST, ATTRIBUTE, Path, WrittenPath, is_below, key_of


def new_columns(
    source: CellSource, table: DeclaredTable, tables_of_file: Sequence[DeclaredTable]
) -> list[str]:
    """Gives their names as a message may show them. The source must have been read."""
    if "layout" in table.read:  # its fields come from the layout, and not from the file
        return []
    if isinstance(document := source.raw, Document):
        unknown = _unknown_fields(document, tables_of_file)
        return [document.show(path) for path in unknown if is_below(path[:-1], document.rows)]
    known = NamedColumns(tidy_name(name) for each in tables_of_file for name in _mentioned_names(each))
    return [mask(name) for name in source.unread_columns() if name not in known]


def new_fields_near(document: Document, absent: str, tables_of_file: Sequence[DeclaredTable]) -> list[str]:
    """Gives the new fields that an absent path, written from the root, may have been renamed to.

    They lie beside one of its steps or, if the path is inside the rows, anywhere in those.
    """

    def is_inside(group: Path) -> bool:
        return not group or WrittenPath(absent).key.startswith(f"{key_of(group)}.")

    return [
        document.show(path)
        for path in _unknown_fields(document, tables_of_file)
        if is_inside(path[:-1]) or (is_inside(document.rows) and is_below(path[:-1], document.rows))
    ]


def _mentioned_names(table: DeclaredTable) -> Iterator[str]:
    yield from table.ignore
    yield table.read.get("rows", "")
    for column in table.columns:
        yield from column.names_in_file


def _unknown_fields(document: Document, tables_of_file: Sequence[DeclaredTable]) -> list[Path]:
    """A field is known if some path of some table has a step with its name."""
    known = {step for table in tables_of_file for name in _mentioned_names(table) for step in _steps(name)}
    return [path for path in document.selection.left_out if not known.issuperset(_steps(path[-1]))]


def _steps(name: str) -> list[str]:
    return [step.removeprefix(ATTRIBUTE).removesuffix(AS_LIST) for step in WrittenPath(name).key.split(".")]
