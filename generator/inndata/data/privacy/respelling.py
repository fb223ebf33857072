"""The text from which a value's pseudonym is made. It follows from the value and the column's kind alone."""

import re
from decimal import Decimal
from enum import StrEnum
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract.errors import DataError
from inndata.contract.identity import FEWEST_DIGITS, SEPARATORS, STORED_SPELLING, is_identity_number
from inndata.data.core.arrays import Vector, array_of, flags_of, map_distinct, parts_of
from inndata.data.privacy.check_digits import Grade, grades_of
from inndata.data.values.missing import USUAL_MARKS
from inndata.data.values.parsing import matches, only_where
from inndata.data.values.text import standard_address, standard_postcode, standard_text
from inndata.data.values.to_text import pseudonym_text

# A number may also be padded with zeros, end as a float does, or be marked as text for Excel: '1 or ="1".
_WHOLE_CELL = rf"""^(?:'|=")?0*({STORED_SPELLING})(?:[.,]0+)?"?$"""
_WHOLE_FLOAT = r"^(0|-?[1-9][0-9]*)[.,]0$"
_WITH_EXPONENT = r"^[1-9](?:[.,][0-9]+)?[eE]\+[0-9]{1,2}$|^[1-9]\.[0-9]+[eE](?:[7-9]|[12][0-9])$"
_DIGITS_IN_A_SPREADSHEET = 6  # as in 1,58883E+10


_MISSING_MARKS = sorted(
    {*USUAL_MARKS, "ukjent", "uoppgitt", "mangler", "ingen", "unknown", "missing", "<NA>", "?"}
)
_MISSING = f"(?i)^(?:[0{SEPARATORS}]+|{'|'.join(map(re.escape, _MISSING_MARKS))})$"


class Kind(StrEnum):
    IDENTITY_NUMBER = "identity_number"
    TEXT = "text"
    ADDRESS = "address"
    POSTCODE = "postcode"


STANDARDS = {Kind.ADDRESS: standard_address, Kind.POSTCODE: standard_postcode}


class Candidates(NamedTuple):
    """The cells of a column that are written as an identity number is, whether valid or not."""

    rows: Vector
    texts: pa.Array  # each as eleven digits
    digits: Vector  # as `grades_of` takes them
    is_valid: Vector
    is_respelled: Vector  # whether the cell is valid, and was written in another way


class Prepared(NamedTuple):
    texts: pa.Array
    candidates: Candidates
    missing_marks: int  # the cells that are null if the kind is identity number


def prepare(array: pa.Array, kind: Kind | None, name: str, place: str) -> Prepared:
    """Writes each value in one way, whatever type or spelling it came in.

    With no kind, valid identity numbers are respelled as in a column of them, and all else is text.
    """
    texts = standard_text(pseudonym_text(array, name))
    if kind in STANDARDS:
        texts = STANDARDS[kind](texts)
    if pc.ascii_is_decimal(texts).false_count:
        texts = _without_float_spellings(texts, name, place)
    candidates = candidates_in(texts)
    if kind in (None, Kind.IDENTITY_NUMBER):
        texts = with_eleven_digits(texts, candidates)
    is_missing = matches(texts, _MISSING)
    if kind is Kind.IDENTITY_NUMBER:
        texts = only_where(texts, ~is_missing)
    return Prepared(texts, candidates, int(is_missing.sum()))


def _without_float_spellings(texts: pa.Array, name: str, place: str) -> pa.Array:
    """Writes `910123456.0` and `9.10123456e+08` as `910123456`."""
    if not matches(texts, f"{_WHOLE_FLOAT}|{_WITH_EXPONENT}").any():
        return texts
    texts = pc.replace_substring_regex(texts, _WHOLE_FLOAT, r"\1")
    has_exponent = pc.and_kleene(texts.is_valid(), pc.match_substring_regex(texts, _WITH_EXPONENT))
    if not has_exponent.true_count:
        return texts
    written_out = map_distinct(texts.filter(has_exponent), _written_out)
    if written_out.null_count:
        raise DataError.within(
            place,
            f"a spreadsheet has rounded the column {name} to numbers such as 1,01E+10.",
            "Ask for the file again, with that column as text.",
        )
    return pc.replace_with_mask(texts, has_exponent, written_out)


def _written_out(text: str) -> str | None:
    """Gives the digits of a number with an exponent, or None if some of them may be lost."""
    number = Decimal(text.replace(",", "."))
    if number != int(number):
        return text
    digits, written = str(int(number)), len(number.as_tuple().digits)
    if written >= len(digits) or (written == 1 and len(digits) <= _DIGITS_IN_A_SPREADSHEET):
        return digits  # R writes 100000 as 1e+05
    # Programs leave out zeros at the end. The check digits can show that nothing else is gone.
    is_checked = len(digits) in (10, 11) and is_identity_number(digits.zfill(11))
    return digits if is_checked and written > _DIGITS_IN_A_SPREADSHEET else None


def candidates_in(texts: pa.Array) -> Candidates:
    """Finds the cells that hold ten or eleven digits in a usual spelling, and nothing else."""
    lengths = np.diff(parts_of(texts)[0])
    is_decimal = pc.ascii_is_decimal(texts)
    if lengths.max(initial=0) <= 11 and not is_decimal.false_count:
        is_candidate = lengths >= FEWEST_DIGITS
        rows = np.flatnonzero(is_candidate & flags_of(is_decimal) if texts.null_count else is_candidate)
        found = _take(texts, rows)
    else:
        rows = np.flatnonzero(matches(texts, _WHOLE_CELL))
        found = _take(texts, rows)
        if pc.ascii_is_decimal(found).false_count or lengths[rows].max(initial=0) > 11:
            found = pc.replace_substring_regex(found, _WHOLE_CELL, r"\1")
            found = pc.replace_substring_regex(found, "[^0-9]", "")
    if np.ptp(parts_of(found)[0]) != 11 * len(found):
        found = pc.ascii_lpad(found, 11, "0")
    offsets, content = parts_of(found)
    digits = np.ascontiguousarray(content[offsets[0] : offsets[-1]].reshape(-1, 11).T) - np.uint8(48)
    is_valid = grades_of(digits) >= Grade.VALID_2032
    is_respelled = is_valid
    if is_valid.any():
        is_respelled = is_valid & flags_of(pc.not_equal(found, _take(texts, rows)))
    return Candidates(rows, found, digits, is_valid, is_respelled)


def with_eleven_digits(texts: pa.Array, candidates: Candidates) -> pa.Array:
    """Writes each valid number with its leading zero and without separators. Other cells are unchanged."""
    respelled = np.flatnonzero(candidates.is_respelled)
    if not respelled.size:
        return texts
    sources = np.arange(len(texts))
    sources[candidates.rows[respelled]] = len(texts) + respelled
    return pa.concat_arrays([texts, candidates.texts]).take(array_of(pa.int64(), sources))


def _take(texts: pa.Array, rows: Vector) -> pa.Array:
    return texts if len(rows) == len(texts) else texts.take(array_of(pa.int64(), rows))
