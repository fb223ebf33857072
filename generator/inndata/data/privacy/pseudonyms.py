"""Replacing the values of some columns with pseudonyms, in a file or in a table."""

import logging
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

import pyarrow as pa
import pyarrow.compute as pc

from inndata.contract.errors import DataError
from inndata.data.core.columns import Names, folded, matching
from inndata.data.core.counts import Counts, counts_in_words
from inndata.data.core.frames import as_pandas_text, is_pandas_type, series_as_arrow
from inndata.data.keys import AnyKey, load_key
from inndata.data.privacy.column_names import Meaning, meaning_of
from inndata.data.privacy.encryption import decrypt, encrypt
from inndata.data.privacy.evidence import Evidence, Hint
from inndata.data.privacy.respelling import STANDARDS, Kind, prepare
from inndata.data.values.text import standard_by_name
from inndata.data.values.to_text import identifier_text

Table = TypeVar("Table")
Columns = Names | Mapping[str, str | None]  # a mapping gives each column's kind


@dataclass
class _Column:
    """One column's kind, and what its values have shown so far."""

    kind: Kind | None
    is_stated: bool
    evidence: Evidence = field(default_factory=Evidence)
    has_other_spellings: bool = False
    has_missing_marks: bool = False

    def doubt(self) -> str | None:
        """Tells why the kind may be wrong, if the other kind would give some value another pseudonym."""
        if self.is_stated or self.kind is Kind.IDENTITY_NUMBER:
            return None
        holds_identity_numbers = self.evidence.shows_identity_numbers(Hint.NOTHING)
        if self.kind is Kind.TEXT:
            if self.has_other_spellings and holds_identity_numbers and self.evidence.valid_count > 1:
                return "is named as if it held other numbers, but its values look like identity numbers"
        elif self.has_other_spellings and not holds_identity_numbers:
            return "has a few values that could be identity numbers, among other numbers of that length"
        if self.has_missing_marks and self.evidence.shows_identity_numbers(Hint.OTHER_NUMBERS):
            return "seems to hold identity numbers, and marks for missing ones that would become one person"
        return None


class Pseudonymiser:
    """Makes the pseudonyms for one pass over one file."""

    def __init__(
        self, columns: Columns, key: AnyKey, place: str, counts: Counts, is_standardised: bool = False
    ) -> None:
        """`is_standardised` says that the caller has seen to the addresses and the postcodes."""
        self._stated = stated_kinds(columns)
        self._is_standardised = is_standardised
        self._key = load_key(key)
        self._place, self._counts = place, counts
        self._columns: dict[str, _Column] = {}

    def apply(self, name: str, array: pa.Array) -> pa.Array:
        """Returns the pseudonyms for one batch of a column, which may have any type."""
        if name not in self._columns:
            stated = self._stated.get(folded(name))
            if stated in STANDARDS and self._is_standardised:
                stated = Kind.TEXT
            self._columns[name] = _Column(stated or _kind_by_name(name), is_stated=stated is not None)
        column = self._columns[name]
        texts, candidates, missing_marks = prepare(array, column.kind, name, self._place)
        if column.kind is Kind.IDENTITY_NUMBER:
            invalid = len(texts) - texts.null_count - int(candidates.is_valid.sum())
            self._counts.add("marks for a missing identity number read as null", missing_marks, name)
            self._counts.add("invalid identity numbers", invalid, name)
        elif not column.is_stated:
            column.evidence.add(candidates.digits)
            column.has_other_spellings |= bool(candidates.is_respelled.any())
            column.has_missing_marks |= missing_marks > 0
            if not self._is_standardised:
                self._require_standard_spelling(name, texts)
        return encrypt(texts, self._key)

    def _require_standard_spelling(self, name: str, texts: pa.Array) -> None:
        """Refuses a value to which `to_inndata` would give another pseudonym."""
        kind = standard_by_name(name)
        if kind and pc.not_equal(STANDARDS[Kind(kind)](texts), texts).true_count:
            raise DataError.within(
                self._place,
                f"the column {name} has values that `to_inndata` writes in a standard way "
                "before it makes their pseudonyms.",
                f'To get the same pseudonyms, give `pseudonymise` as {{"{name}": "{kind}"}}. To take the '
                f'values as they are written, give {{"{name}": "text"}}. In a command, write '
                f"{name}={kind} or {name}=text.",
            )

    def finish(self) -> None:
        """Refuses a column whose kind is in doubt. Call it after the last batch, before storing anything."""
        for name, column in self._columns.items():
            if doubt := column.doubt():
                raise DataError.within(
                    self._place,
                    f"the column {name} {doubt}.",
                    f'Say what it holds: give `pseudonymise` as {{"{name}": "identity_number"}} or '
                    f'{{"{name}": "text"}}. In a command, write {name}=identity_number or {name}=text.',
                )


def stated_kinds(columns: Columns) -> dict[str, Kind]:
    """Gives the kinds that a mapping states, by folded name, and refuses one that does not exist."""
    kinds = {}
    for name, kind in columns.items() if isinstance(columns, Mapping) else ():
        if kind not in (None, *Kind):
            raise DataError(
                f"In `pseudonymise`, the column {name} cannot have the kind {kind!r}.",
                'Give it as "identity_number", "text", "address" or "postcode".',
            )
        if kind is not None:
            kinds[folded(name)] = Kind(kind)
    return kinds


def _kind_by_name(name: str) -> Kind | None:
    meaning = meaning_of(name)
    if meaning is Meaning.UNKNOWN:
        return None
    return Kind.IDENTITY_NUMBER if meaning is Meaning.IDENTITY_NUMBER else Kind.TEXT


def pseudonymise(table: Table, columns: Columns, key: AnyKey = None) -> Table:
    """Returns a copy of a pandas, polars or Arrow table, with pseudonyms in the named columns.

    Equal values get equal pseudonyms in every file and year, and nulls stay null. `columns` may map each name
    to its kind: "identity_number", "text", "address" or "postcode". A processor knows its key. Elsewhere,
    `key` is a Tink keyset, its path, or its name in Secret Manager.
    """
    counts = Counts()
    pseudonymiser = Pseudonymiser(columns, key, "the table", counts)

    def pseudonyms_of(name: str, array: pa.Array) -> pa.Array:
        pseudonyms = pseudonymiser.apply(name, array)
        if pseudonyms.null_count == array.null_count:
            return pseudonyms
        texts = identifier_text(array, name)
        return pc.if_else(pc.equal(texts, ""), texts, pseudonyms)  # in a table, empty text is not null

    result = _change_columns(table, columns, pseudonyms_of)
    pseudonymiser.finish()
    for line in counts_in_words(counts.as_metadata()):
        logging.getLogger("inndata").warning("The table has %s", line)
    return result


def depseudonymise(table: Table, columns: Columns, key: AnyKey = None) -> Table:
    """Reverses `pseudonymise`, for those who hold the key. The values come back as text."""
    loaded = load_key(key)
    return _change_columns(
        table, columns, lambda name, array: decrypt(identifier_text(array, name), loaded, name)
    )


def _change_columns(original: Table, columns: Names, change: Callable[[str, pa.Array], pa.Array]) -> Table:
    """Returns a copy of a pandas, polars or Arrow table, in which `change` has replaced the named columns."""
    table: Any = original
    library = type(table).__module__.partition(".")[0]
    if isinstance(table, pa.Table | pa.RecordBatch):
        library, names = "pyarrow", table.column_names
    elif hasattr(table, "columns") and hasattr(table, "shape"):
        names = list(table.columns)
    else:
        raise DataError(f"A {type(table).__name__} is not a table.", "Give a pandas, polars or Arrow one.")
    chosen = set(matching(columns, map(str, names), "The table").values())
    if in_index := chosen & set(getattr(getattr(table, "index", None), "names", ())):
        raise DataError.about(
            in_index.pop(), "is the table's index too.", "Call .reset_index(drop=True) first."
        )
    table = table.copy(deep=False) if library not in ("pyarrow", "polars") else table
    for index, name in enumerate(names):
        if str(name) not in chosen:
            continue
        if library == "pyarrow":
            column, values = table.field(index), _in_one_piece(table.column(index))
            if is_pandas_type(column):
                column, values = column.remove_metadata(), as_pandas_text(values, column)
            table = table.set_column(index, column.with_type(pa.string()), change(name, values))
        elif library == "polars":
            import polars as pl

            table = table.with_columns(pl.Series(name, change(name, _in_one_piece(table[name].to_arrow()))))
        else:
            values = _in_one_piece(series_as_arrow(str(name), table.iloc[:, index]))
            table.isetitem(index, change(str(name), values).to_pandas().array)
    if library == "pyarrow" and b"pandas" in (metadata := table.schema.metadata or {}):
        # It would have pandas turn the pseudonyms back into the columns' old types.
        table = table.replace_schema_metadata({key: metadata[key] for key in metadata if key != b"pandas"})
    return cast(Table, table)


def _in_one_piece(column: Any) -> pa.Array:
    return column.combine_chunks() if isinstance(column, pa.ChunkedArray) else column
