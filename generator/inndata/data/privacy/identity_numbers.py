"""National identity numbers in whole columns."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract.identity import DAYS, FIRST_WEIGHTS, MONTHS, SECOND_WEIGHTS
from inndata.data.arrays import Vector, array_of, parts_of, values_of

# Ten digits are one that has lost its leading zero, as it does when it is read as a number.
_WRITTEN = r"[0-9]{1,2}[ .]?[0-9]{2}[ .]?[0-9]{2}[ \x{a0}._-]?[0-9]{3} ?[0-9]{2}"
_AMONG_TEXT = rf"(?:^|[^0-9])(?P<number>{_WRITTEN})(?:$|[^0-9])"
_ALONE = rf"^{_WRITTEN}(\.0)?$"
_WEIGHTS = np.array([FIRST_WEIGHTS, SECOND_WEIGHTS], np.int32).T


def _digits(written: pa.Array) -> pa.Array:
    if not pc.all(pc.ascii_is_decimal(written)).as_py():
        written = pc.replace_substring_regex(written, r"\.0$|[^0-9]", "")
    return pc.ascii_lpad(written, 11, "0")


def _are_valid(elevens: pa.Array) -> Vector:
    offsets, content = parts_of(elevens)
    digits = content[offsets[0] : offsets[-1]].reshape(-1, 11).astype(np.int32) - 48
    has_day = np.isin(digits[:, 0] * 10 + digits[:, 1], list(DAYS))
    has_month = np.isin(digits[:, 2] * 10 + digits[:, 3], list(MONTHS))
    valid: Vector = has_day & has_month & ~(digits @ _WEIGHTS % 11).any(axis=1)
    return valid


def _may_hold(texts: pa.Array) -> bool:
    return len(texts) > 0 and bool(np.diff(parts_of(texts)[0]).max() >= 10)


def _is_telling(valid: int, alike: int) -> bool:
    """By chance, 3 in 1,000 other numbers pass the checks, and 3 in 100 bank accounts."""
    return valid > 0 and valid >= alike * (0.5 if valid < 10 else 0.15)


def _alike(column: pa.Array) -> pa.Array:
    """All in a column that has the form of one."""
    kind = column.type
    if pa.types.is_dictionary(kind):
        return _alike(column.dictionary)
    if kind in (pa.binary(), pa.large_binary()) or pa.types.is_fixed_size_binary(kind):
        return _alike(column.cast(pa.binary()).view(pa.string()))
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_decimal(kind):
        numbers = values_of(column.drop_null().cast(pa.float64(), safe=False), np.float64)
        numbers = numbers[(numbers >= 1e9) & (numbers < 1e11) & (numbers == np.floor(numbers))]
        return array_of(pa.int64(), numbers.astype(np.int64)).cast(pa.string())
    if kind != pa.string() or not _may_hold(column):
        return pa.nulls(0, pa.string())
    found = column.filter(pc.match_substring_regex(column, _WRITTEN))
    if not pc.match_substring_regex(found, "^[0-9]{10,11}$").false_count:
        return found
    runs = pc.split_pattern_regex(found, "[^0-9]+").flatten()
    spaced = pc.struct_field(pc.extract_regex(found, _AMONG_TEXT), "number").drop_null()
    return pa.concat_arrays([runs.filter(pc.match_substring_regex(runs, "^[0-9]{10,11}$")), spaced])


def with_eleven_digits(texts: pa.Array) -> pa.Array:
    """If these are identity numbers, each valid one without spaces and with its leading zero."""
    if not _may_hold(texts):
        return texts
    if pc.min(pc.binary_length(texts)).as_py() == 11 and not pc.ascii_is_decimal(texts).false_count:
        return texts
    is_alike = pc.and_kleene(texts.is_valid(), pc.match_substring_regex(texts, _ALONE))
    if not is_alike.true_count:
        return texts
    alike = texts.filter(is_alike)
    elevens = _digits(alike)
    if not _is_telling(int(_are_valid(distinct := elevens.unique()).sum()), len(distinct)):
        return texts
    return pc.replace_with_mask(texts, is_alike, pc.if_else(_are_valid(elevens), elevens, alike))
