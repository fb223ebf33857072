"""Searching one column of plain values, a batch at a time, and giving the verdict on it."""

from collections import defaultdict
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract import limits
from inndata.contract.identity import FEWEST_DIGITS
from inndata.data.core.arrays import array_of, parts_of, values_of
from inndata.data.privacy.column_names import Meaning, meaning_of
from inndata.data.privacy.evidence import Evidence, Hint
from inndata.data.privacy.text_search import find_numbers

_SMALLEST = 10 ** (FEWEST_DIGITS - 1)
# Up to 1 in 11 accounts are valid identity numbers, and 1 in 121 other numbers. So with one more number than
# these, fewer than 1 in 1,000 columns have only valid ones.
_ACCOUNTS_BY_CHANCE, _OTHERS_BY_CHANCE = 2, 1
_ROWS_AT_ONCE = 65_536
_BYTES_AT_ONCE = 2 * limits.MIB
_NUMPY_TYPES: dict[pa.DataType, Any] = {
    pa.int32(): np.int32,
    pa.uint32(): np.uint32,
    pa.int64(): np.int64,
    pa.uint64(): np.uint64,
    pa.float64(): np.float64,
}
_TEXT_TYPES = (
    pa.string(),
    pa.large_string(),
    pa.string_view(),
    pa.binary(),
    pa.large_binary(),
    pa.binary_view(),
)


class ColumnSearch:
    """Collects the evidence for one column, apart for each way in which its numbers are written."""

    def __init__(self, name: str, waiting_room: int = 0) -> None:
        """`waiting_room` is how many bytes of cells it may gather, since each search takes a fixed time."""
        self._name = name
        self._waiting_room = min(waiting_room, _BYTES_AT_ONCE // 2)  # a large part need not wait
        self._waiting: list[pa.Array] = []
        self._waiting_bytes = 0
        self._is_amount = False
        self._evidence: dict[tuple[str, Hint], Evidence] = defaultdict(Evidence)

    def add(self, array: pa.Array) -> None:
        kind = array.type
        if kind in _TEXT_TYPES or pa.types.is_fixed_size_binary(kind):
            self._search(array, pa.binary())
        elif len(array) and (numbers := self._long_numbers(array)) is not None:
            self._search(numbers, pa.string())

    def _search(self, array: pa.Array, as_type: pa.DataType) -> None:
        """Searches a part at a time, so that a large batch takes little further memory."""
        rows = _BYTES_AT_ONCE * len(array) // max(array.nbytes, 1)
        step = min(max(rows, 1), _ROWS_AT_ONCE)
        for start in range(0, len(array), step):
            part = array.slice(start, step)
            cells = (part if part.type == pa.string() else part.cast(as_type)).view(pa.binary())
            if np.diff(parts_of(cells)[0]).max() >= FEWEST_DIGITS:
                self._waiting.append(cells)
                self._waiting_bytes += cells.get_total_buffer_size() + limits.KIB
            if self._waiting_bytes > self._waiting_room or not self._evidence:
                self._search_waiting()

    def _search_waiting(self) -> None:
        if not self._waiting:
            return
        cells = self._waiting[0] if len(self._waiting) == 1 else pa.concat_arrays(self._waiting)
        self._waiting, self._waiting_bytes = [], 0
        for found in find_numbers(cells):
            if found.digits.size:
                self._evidence[found.spelling, found.hint].add(found.digits)

    def _long_numbers(self, array: pa.Array) -> pa.Array | None:
        """Picks the whole numbers of ten digits or more. Dates, times and small types hold none."""
        if pa.types.is_decimal(array.type):
            # Some databases give every number nine decimals or more, so those say nothing.
            self._is_amount = 0 < array.type.scale < 9
            if (pc.max(array).as_py() or 0) < _SMALLEST:
                return None
            array = array.cast(pa.string()).cast(pa.float64())  # the direct cast is not exact
        if (numpy_type := _NUMPY_TYPES.get(array.type)) is None:
            return None
        is_float = numpy_type is np.float64
        must_look_for_fractions = is_float and not self._is_amount
        if not must_look_for_fractions and values_of(array, numpy_type).max() < _SMALLEST:
            return None
        numbers = values_of(array.drop_null(), numpy_type)
        if is_float:
            self._is_amount |= bool((np.floor(numbers) < numbers).any())
            numbers = numbers[(np.floor(numbers) == numbers) & (numbers <= limits.EXACT_IN_A_FLOAT)]
        return array_of(pa.uint64(), numbers[numbers >= _SMALLEST].astype(np.uint64, copy=False))

    def holds_identity_numbers(self) -> bool:
        self._search_waiting()
        return self._has_only_valid_numbers() or any(
            evidence.shows_identity_numbers(self._hint_for(spelling, hint))
            for (spelling, hint), evidence in self._evidence.items()
        )

    def _has_only_valid_numbers(self) -> bool:
        """Tells whether all its numbers are valid, and too many for its name or its type to excuse them."""
        groups = [evidence for (_, hint), evidence in self._evidence.items() if hint is Hint.NOTHING]
        counts = [evidence.valid_and_other_counts() for evidence in groups]
        if not counts or any(others for _, others in counts):
            return False
        is_account = meaning_of(self._name) is Meaning.ACCOUNT_NUMBER
        return sum(valid for valid, _ in counts) > (_ACCOUNTS_BY_CHANCE if is_account else _OTHERS_BY_CHANCE)

    def _hint_for(self, spelling: str, hint: Hint) -> Hint:
        """Adds what the column's name and type say, unless the words beside the numbers have settled it."""
        if hint in (Hint.IDENTITY_NUMBERS, Hint.OTHER_NUMBERS):
            return hint
        meaning = meaning_of(self._name)
        if meaning is Meaning.IDENTITY_NUMBER:
            return Hint.IDENTITY_NUMBERS
        if hint is Hint.RARE_SPELLING:
            return Hint.OTHER_NUMBERS
        if meaning is Meaning.PHONE_NUMBER:
            # A Norwegian phone number never has eleven digits, and a foreign one is told by its plus.
            return Hint.NOTHING if spelling.startswith(("11 digits", "parts")) else Hint.OTHER_NUMBERS
        is_other = meaning in (Meaning.ACCOUNT_NUMBER, Meaning.OTHER_NUMBER) or self._is_amount
        return Hint.OTHER_NUMBERS if is_other else Hint.NOTHING
