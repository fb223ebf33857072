"""Columns whose real values are their value labels, while their cells hold only codes."""

from collections.abc import Mapping

import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract.errors import Advice, DataError
from inndata.data.core.arrays import string_array
from inndata.data.privacy.guard import holds_identity_numbers, value_labels_of
from inndata.data.values.to_text import identifier_text


def labels_to_pseudonymise(field: pa.Field, may_be_numbered: bool) -> dict[str, str] | None:
    """Returns the column's labels by code, if its pseudonyms must be made from them.

    Stata's `encode` and pandas number a column's texts from 1 or 0, anew in each file. The pseudonyms of
    such numbers would join the wrong persons. `may_be_numbered` says whether the format is used in that way.
    """
    labels = value_labels_of(field)
    numberings = [{str(first + number) for number in range(len(labels))} for first in (0, 1)]
    is_numbered = may_be_numbered and len(labels) > 1 and set(labels) in numberings
    return labels if is_numbered or holds_identity_numbers(list(labels.values()), field.name) else None


class Labeller:
    """Replaces each code in a column with its label."""

    def __init__(self, labels: Mapping[str, str], name: str, place: str) -> None:
        self._codes, self._labels = string_array(list(labels)), string_array(list(labels.values()))
        self._name, self._place = name, place

    def apply(self, codes: pa.Array) -> pa.Array:
        positions = pc.index_in(identifier_text(codes, self._name), self._codes)
        if positions.null_count > codes.null_count:
            raise DataError.within(
                self._place,
                f"the values of the column {self._name} are in its value labels, but some "
                "of its codes have no label.",
                Advice(
                    "If such a code stands for no value, list it in the option {missing}. Otherwise ask the "
                    "supplier to send the column as text."
                ),
            )
        return self._labels.take(positions)
