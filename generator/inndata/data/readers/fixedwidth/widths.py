"""A layout that is given as names and widths."""

from collections.abc import Iterable, Mapping

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.core.columns import folded
from inndata.data.readers.fixedwidth.fields import Field, Layout, informat_of

Widths = Mapping[str, int | str] | Iterable[tuple[str, int | str]]

_FORM = "Give each name a width, such as 13, which reads text, or a SAS informat, such as 5.2."


def layout_from_widths(widths: Widths) -> Layout:
    fields: dict[str, Field] = {}
    start = 0
    for pair in widths.items() if isinstance(widths, Mapping) else widths:
        if not isinstance(pair, tuple | list) or len(pair) != 2 or not isinstance(pair[0], str):
            raise DataError(f"{pair!r} in the layout is not a name with its width.", _FORM)
        name, width = pair
        try:
            informat = informat_of(f"${width}." if str(width).isdecimal() else str(width))
        except ValueError as error:
            raise DataError(f"The width of {name} in the layout, {width!r}, {error}.", _FORM) from None
        if folded(name) in fields:
            raise DataError(f"The layout has two columns named {name}.", "Rename one.")
        fields[folded(name)] = Field(name, 0, start, informat)
        start += informat.width
    if not 0 < len(fields) <= limits.COLUMNS or start > limits.RECORD_BYTES:
        most = f"1 to {limits.COLUMNS:,} columns, of {limits.RECORD_BYTES:,} characters in all"
        raise DataError(f"A layout has {most}.", _FORM)
    return Layout("the layout", tuple(fields.values()), (start,), is_whole=True)
