"""Refuses a file that breaks no rule only because its rows or its fields are not there."""

from collections.abc import Sequence

from inndata.config.tables.model import DeclaredTable
from inndata.contract.errors import DataError
from inndata.data.declared.faults import remedy_for_lost_rows
from inndata.data.declared.new_columns import new_fields_near
from inndata.data.declared.rows import GoodRows
from inndata.data.readers.nested.documents import Document

_MOST_LISTED = 10


def refuse_absences(tables_of_file: Sequence[GoodRows], may_be_correction: bool) -> None:
    """All the tables must have been read."""
    declared = [rows.table for rows in tables_of_file]
    has_any_rows = any(rows.rows for rows in tables_of_file)
    for rows in tables_of_file:
        raw = rows.source.raw
        is_absent_group = isinstance(raw, Document) and not rows.rows and has_any_rows
        hides_nothing = not (rows.rows or may_be_correction)
        if isinstance(raw, Document):
            _refuse_renamed_fields(rows, raw, declared)
        has_no_good_rows = rows.rows == rows.faults.bad_rows
        if rows.table.min_rows is None and has_no_good_rows and not (is_absent_group or hides_nothing):
            raise DataError.about(
                raw.path,
                f"has no {'good ' if rows.rows else ''}rows for the table {rows.table.name}. "
                "It would hide any earlier file of the same delivery, so nothing was written.",
                f"{remedy_for_lost_rows(rows.source.is_from_script)} If a delivery may have no rows, set "
                "`min_rows: 0` on the table.",
            )


def _refuse_renamed_fields(rows: GoodRows, document: Document, declared: Sequence[DeclaredTable]) -> None:
    """In XML and JSON an absent field is null, so one that has a new name would silently lose its values."""

    def refuse_if_renamed(paths: Sequence[str], what: str, remedy: str) -> None:
        found = dict.fromkeys(field for path in paths for field in new_fields_near(document, path, declared))
        if found:
            raise DataError.about(
                document.path,
                f"lacks {what}, and has fields that are not declared: "
                f"{', '.join(list(found)[:_MOST_LISTED])}. One of them may be it, under another name.",
                f"Ask the supplier whether it is the right file. {remedy}, or list the other fields in the "
                "table's `ignore`.",
            )

    table = rows.table
    if not rows.rows and table.min_rows is None:
        remedy = "If the rows have a new name, change `rows`. If a file may lack them, set `min_rows: 0`"
        refuse_if_renamed(["/".join(document.rows)], f"the rows of the table {table.name}", remedy)
    for column in rows.source.absent_columns if rows.rows else ():
        if not column.optional:
            remedy = "If the field has a new name, add that to `from`. If a file may lack it, set `optional`"
            refuse_if_renamed(
                rows.source.paths_of(column), f"the column {column.name} of {table.name}", remedy
            )
