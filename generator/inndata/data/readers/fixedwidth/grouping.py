"""Which fields are parsed together, as one long column.

Each call to NumPy takes a fixed time beside the work itself. With many fields or few records, that time
would be most of the whole.
"""

from collections.abc import Iterable

from inndata.data.readers.fixedwidth.fields import Field

_CELLS_AT_ONCE = 65_536  # more would not stay in the cache
_TEXTS_WORTH_A_CALL = 16_384  # text that is parsed alone can stay a dictionary, which is quick to write
_PADDED_BYTES_AT_ONCE = 65_536  # with more, the padding costs more than the calls that it saves


def parsing_groups(fields: Iterable[Field], record_count: int) -> list[list[Field]]:
    """The fields of a group are read in the same way, but may differ in width. The widest comes last."""
    groups: list[list[Field]] = []
    for field in sorted(fields, key=lambda field: (_way_of_reading(field), field.informat.width)):
        if groups and _can_join(groups[-1], field, record_count):
            groups[-1].append(field)
        else:
            groups.append([field])
    return groups


def _way_of_reading(field: Field) -> tuple[str, str, int, int]:
    """Blanks around a number or after a text change nothing, but a date's width tells how it is written."""
    kind, style, width, decimals = field.informat
    return kind, style, decimals, width if kind == "date" else 0


def _can_join(group: list[Field], field: Field, record_count: int) -> bool:
    if field.informat.kind == "text" and record_count >= _TEXTS_WORTH_A_CALL:
        return False
    cells = (len(group) + 1) * record_count
    if field.informat == group[0].informat:
        return cells <= _CELLS_AT_ONCE
    is_small = cells * field.informat.width <= _PADDED_BYTES_AT_ONCE
    return is_small and _way_of_reading(field) == _way_of_reading(group[0])
