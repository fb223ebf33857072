"""Pseudonyms and the guard for one declared table. A column's declared type is its kind."""

from typing import Any

from inndata.config.tables.model import DeclaredTable
from inndata.contract.errors import DataError
from inndata.data.core.batches import Batches
from inndata.data.privacy.guard import Allowed, allowing, refuse_identity_numbers

_REMEDY = (
    "Declare it as `{type: identity_number, pseudonymise: true}`, or leave it out of `columns`. If all who "
    "read the result may see them, name it in `allow_identity_numbers`."
)


class Protection:
    def __init__(self, table: DeclaredTable, key: Any, allow_identity_numbers: Allowed) -> None:
        self._secret = {
            place: column.name for place, column in enumerate(table.columns) if column.pseudonymise
        }
        self._is_allowed = allowing(allow_identity_numbers, self._secret.values())
        for column in table.columns:
            if column.type == "identity_number" and not self._is_allowed(column.name):
                raise DataError(
                    f"The column {column.name} would hold identity numbers in the clear.", _REMEDY
                )
        if self._secret:
            from inndata.data.keys import load_key  # Tink takes a while to load

            self._key = load_key(key)

    def apply(self, batches: Batches, place: str) -> Batches:
        return refuse_identity_numbers(self._pseudonymised(batches), self._is_allowed, place, _REMEDY)

    def _pseudonymised(self, batches: Batches) -> Batches:
        """The values were written in their kind's one way when they were read."""
        for batch in batches:
            for place in self._secret:
                from inndata.data.privacy.encryption import encrypt

                batch = batch.set_column(place, batch.field(place), encrypt(batch.column(place), self._key))
            yield batch
