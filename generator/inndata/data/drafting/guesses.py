"""What a sample suggests for each column and reading option, and why. No reason quotes a value."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import pyarrow as pa

from inndata.contract.imports import legal_name
from inndata.data.core.columns import folded
from inndata.data.drafting.parts import starred_periods
from inndata.data.drafting.sample import Sample, rows_option
from inndata.data.privacy.column_names import Meaning, meaning_of
from inndata.data.privacy.guard import holds_identity_numbers
from inndata.data.readers.delimited import Delimited
from inndata.data.readers.nested.documents import Document
from inndata.data.values.numbers import NUMBERS
from inndata.data.values.text import ADDRESS_NAMES, POSTCODE_NAMES, is_named_as, is_named_as_code
from inndata.data.values.to_text import column_text

_ASK = "The sample does not tell, so ask the supplier."
_WHY_ASSUMED = {
    "decimal": f"Assumed: a comma is the decimal mark, and a point is for thousands. {_ASK}",
    "day_first": f"Assumed: the day comes before the month. {_ASK}",
    "totals": "The sample seems to have a row of totals. Write keep if it is data.",
    "notes": "The sample seems to have notes below the table. Write keep if they are data.",
}
_WHY_CHOSEN = {"member": "One of the files in the zip.", "sheet": "One of the sample's sheets."}
_NAMES_A_PERIOD = "This name has a period. The table will read that same period from every later file."


class Guess(NamedTuple):
    value: Any
    reason: str
    is_in_use: bool = True  # otherwise it is written as a comment


def guess_options(sample: Sample, given: Mapping[str, Any]) -> dict[str, Guess]:
    raw, options = sample.raw, {}
    if isinstance(raw, Delimited):
        reason = "As in the sample. It is found in each file, so it need not be set."
        if raw.delimiter and sample.top.num_columns > 1:
            options["delimiter"] = Guess(raw.delimiter, reason, is_in_use=False)
        options["encoding"] = Guess(raw.encoding, reason, is_in_use=False)
    if isinstance(raw, Document) and (raw.rows or raw.has_attributes or "rows" in sample.options):
        reason = "Each of these is a row." if raw.rows else "The whole file is one row."
        if raw.has_attributes and not raw.rows:
            reason += " A group that stands once here, but can repeat, needs a table of its own."
        options["rows"] = Guess(rows_option(raw.rows), reason)
    spellings = {(field.metadata or {}).get(b"spelling", b"").decode() for field in sample.top.schema}
    marks = [mark for mark, pair in NUMBERS.items() if spellings & {spelling.name for spelling in pair}]
    if len(marks) == 1 and raw.has_local_numbers:
        options["decimal"] = Guess(marks[0], "The decimal mark in the sample's numbers.")
    if len(orders := spellings & {"day first", "month first"}) == 1:
        options["day_first"] = Guess(orders == {"day first"}, "The order in the sample's dates.")
    for option, reason in _WHY_CHOSEN.items():
        if name := sample.options.get(option):
            options[option] = Guess(name, reason if starred_periods(name) == name else _NAMES_A_PERIOD)
    options |= {name: Guess(sample.options[name], _WHY_ASSUMED[name]) for name in sample.assumed}
    return options | {name: Guess(value, "As you gave it.") for name, value in given.items()}


def guess_columns(sample: Sample) -> dict[str, Guess]:
    columns: dict[str, Guess] = {}
    for place, (name, values) in enumerate(zip(sample.top.column_names, sample.top.columns, strict=True), 1):
        in_file = sample.names_in_file[name]
        config, reason, _ = _guess_type(name, values.combine_chunks())
        is_outside_rows = isinstance(sample.raw, Document) and sample.raw.rows and in_file.startswith("/")
        if is_outside_rows and config["type"] in ("integer", "number"):
            reason += " It stands outside the rows and is repeated on each, so do not sum it."
        # A path's last step is name enough, unless another column has taken it.
        wishes = [
            legal_name(name.rpartition("/")[2]),
            legal_name(name),
            f"{legal_name(name) or 'column'}_{place}",
        ]
        declared_name = next(wish for wish in wishes if wish and wish not in columns)
        if folded(in_file) != declared_name:
            config = {"type": config.pop("type"), "from": in_file, **config}
        columns[declared_name] = Guess(config, reason)
    return columns


def _guess_type(name: str, values: pa.Array) -> Guess:
    kind = values.type
    hidden = {"type": "identity_number", "pseudonymise": True}
    if holds_identity_numbers(column_text(values).drop_null().to_pylist(), name):
        return Guess(hidden, "The sample has identity numbers here. Remove the column if it is not needed.")
    if meaning_of(name) is Meaning.IDENTITY_NUMBER:
        return Guess(hidden, "Its name suggests identity numbers. Remove the column if it is not needed.")
    if is_named_as(name, POSTCODE_NAMES):
        return Guess({"type": "postcode"}, "Its name suggests postcodes, which get four digits.")
    if is_named_as(name, ADDRESS_NAMES):
        return Guess({"type": "address"}, "Its name suggests addresses, which get capitals.")
    if digits := _digits_of_code(values):
        return Guess(
            {"type": "text", "pattern": f"[0-9]{{{digits}}}"},
            f"Codes of {digits} digits. The pattern refuses a file that has lost the zeros in front.",
        )
    if is_named_as_code(name):
        return Guess({"type": "text"}, "Its name suggests a code, whose zeros in front must stay.")
    if values.null_count == len(values) and kind in (pa.string(), pa.null()):
        return Guess({"type": "text"}, "The sample has no value here, so check the type.")
    return _guess_from_values(kind)


def _digits_of_code(values: pa.Array) -> int | None:
    """The length of the values, if they are all digits of one length and some have a zero in front."""
    codes = [value for value in column_text(values).unique().to_pylist() if value]
    lengths = {len(code) for code in codes}
    are_digits = all(code.isascii() and code.isdigit() for code in codes)
    has_zero_in_front = any(code.startswith("0") and code != "0" for code in codes)
    return lengths.pop() if are_digits and has_zero_in_front and len(lengths) == 1 else None


def _guess_from_values(kind: pa.DataType) -> Guess:
    if pa.types.is_integer(kind):
        return Guess(
            {"type": "integer"}, "Whole numbers. Write number if some may have decimals, or text for a code."
        )
    if pa.types.is_floating(kind):
        return Guess({"type": "number"}, "Numbers that may have decimals. The type decimal keeps them exact.")
    if pa.types.is_decimal(kind) and 0 <= kind.scale <= 18:
        return Guess({"type": "decimal", "decimals": kind.scale}, "The sample stores exact decimals.")
    if pa.types.is_boolean(kind):
        return Guess({"type": "boolean"}, "Only true and false.")
    if pa.types.is_date(kind):
        return Guess({"type": "date"}, "Dates.")
    if pa.types.is_timestamp(kind) and kind.tz:
        return Guess(
            {"type": "datetime", "time_zone": "Europe/Oslo"}, "Times with a zone. Oslo's is assumed."
        )
    if pa.types.is_timestamp(kind):
        return Guess({"type": "datetime"}, "Dates with a time.")
    return Guess({"type": "text"}, "Not all its cells are numbers or dates, or some have zeros in front.")
