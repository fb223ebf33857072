"""What `to_inndata` does to each column that it keeps."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial, reduce
from typing import TYPE_CHECKING, Any

import pyarrow as pa
import pyarrow.compute as pc

from inndata.data.core.batches import Batches, StartOverError
from inndata.data.core.columns import NamedColumns, Names, folded, matching
from inndata.data.core.counts import Counts
from inndata.data.privacy.column_names import Meaning, meaning_of
from inndata.data.privacy.identity_numbers import candidates_in, with_eleven_digits
from inndata.data.privacy.labels import Labeller, labels_to_pseudonymise
from inndata.data.readers.raw import RawTable, Wanted
from inndata.data.readers.type_guessing import TypeGuesser
from inndata.data.treatments.codes import CodeList
from inndata.data.values.text import (
    CODE_NAME,
    composed,
    standard_address,
    standard_by_name,
    standard_postcode,
    standard_text,
)
from inndata.data.values.to_text import identifier_text

if TYPE_CHECKING:
    from inndata.data.privacy.pseudonyms import Pseudonymiser

Step = Callable[[pa.Array], pa.Array]

_LABELS = (b"label", b"format", b"value_labels")


@dataclass
class Treatments:
    """The options of `to_inndata` that name columns."""

    keep: NamedColumns | None
    pseudonymise: Names | Mapping[str, str]
    codes: dict[str, CodeList]
    text: NamedColumns
    dates: NamedColumns
    addresses: NamedColumns | None  # None leaves it to the columns' names
    postcodes: NamedColumns | None
    allowed: NamedColumns  # to hold identity numbers
    missing: NamedColumns  # with marks of their own
    key: Any = None
    standardised: dict[str, str] = field(default_factory=dict)  # each such column, and as what

    @cached_property
    def secret(self) -> NamedColumns:
        return NamedColumns(self.pseudonymise)

    @cached_property
    def wanted(self) -> Wanted:
        optional = (*(self.keep or ()), *(self.addresses or ()), *(self.postcodes or ()))
        named = NamedColumns([*optional, *self._named_as_text, *self.dates, *self.missing])
        if self.keep is None:
            return Wanted(None, named, self.secret)
        only_secret = NamedColumns(name for name in self.secret if name not in self.keep)
        return Wanted(NamedColumns([*self.keep, *only_secret]), named, only_secret)

    @cached_property
    def _named_as_text(self) -> NamedColumns:
        return NamedColumns([*self.secret, *self.codes, *self.text, *self.allowed])

    @cached_property
    def _stated_kinds(self) -> dict[str, str]:
        kinds = self.pseudonymise if isinstance(self.pseudonymise, Mapping) else {}
        return {folded(name): kind for name, kind in kinds.items() if kind}

    def _has_standard(self, name: str, standard: str, named: NamedColumns | None) -> bool:
        """A kind that is stated in `pseudonymise` comes first, so that it means the same in every call."""
        if stated := self._stated_kinds.get(folded(name)):
            return stated == standard
        return standard_by_name(name) == standard if named is None else name in named

    def _is_address(self, name: str) -> bool:
        return self._has_standard(name, "address", self.addresses)

    def _is_postcode(self, name: str) -> bool:
        return self._has_standard(name, "postcode", self.postcodes)

    def is_text(self, name: str) -> bool:
        is_named = name in self._named_as_text
        return is_named or self._is_address(name) or self._is_postcode(name) or bool(CODE_NAME.search(name))

    def apply(self, batches: Batches, table: TypeGuesser, raw: RawTable) -> Batches:
        """One pass over `table`, whose `batches` these are."""
        steps: dict[str, list[Step]] = {}
        pseudonymiser = self._pseudonymiser(raw)
        self.standardised.clear()
        for batch in batches:
            if not steps:
                self._require_columns(table, batches, raw.path)
                sources = matching(self.wanted.keep or batch.column_names, table.names, raw.path)
                fields = dict(zip(batch.column_names, batch.schema, strict=True))
                steps = {
                    name: list(self._steps(name, fields[source], raw, pseudonymiser))
                    for name, source in sources.items()
                }
                labels = {name: self._labels(name, fields[source]) for name, source in sources.items()}
            given = dict(zip(batch.column_names, batch.columns, strict=True))
            arrays = {
                name: reduce(lambda array, step: step(array), steps[name], given[source])
                for name, source in sources.items()
            }
            schema = pa.schema(
                pa.field(name, array.type, metadata=labels[name]) for name, array in arrays.items()
            )
            yield pa.RecordBatch.from_arrays(list(arrays.values()), schema=schema)
        if pseudonymiser:
            pseudonymiser.finish()

    def _pseudonymiser(self, raw: RawTable) -> "Pseudonymiser | None":
        if not self.secret:
            return None
        from inndata.data.privacy.pseudonyms import Pseudonymiser  # Tink takes a while to load

        return Pseudonymiser(self.pseudonymise, self.key, raw.path, raw.counts, is_standardised=True)

    def _labels(self, name: str, source: pa.Field) -> dict[bytes, bytes] | None:
        """The labels of values go when the values do, since they would show what the pseudonyms hide."""
        is_replaced = name in self.secret or name in NamedColumns(self.codes)
        kept = _LABELS[:1] if is_replaced else _LABELS
        return {key: text for key, text in (source.metadata or {}).items() if key in kept} or None

    def _require_columns(self, table: TypeGuesser, rest: Batches, path: str) -> None:
        named = self.wanted.named
        if set(map(folded, named)) - set(map(folded, table.names)):
            for _ in rest:  # it may yet come, in a file whose rows name their own fields
                pass
            matching(named, table.names, path)
            raise StartOverError

    def _steps(
        self, name: str, source: pa.Field, raw: RawTable, pseudonymiser: "Pseudonymiser | None"
    ) -> Iterator[Step]:
        may_use_labels = name in self.secret and name not in NamedColumns(self.codes)
        if may_use_labels and (labels := labels_to_pseudonymise(source, raw.numbers_its_texts)):
            yield Labeller(labels, name, raw.path).apply
        is_date = name in self.dates
        is_changed = name in NamedColumns(self.codes) or self._is_address(name) or self._is_postcode(name)
        # A pseudonym is made from the value as it was read, as it is by every other way in.
        if self.is_text(name) and not is_date and (is_changed or name not in self.secret):
            yield partial(exact_text, name=name)
        # The cells of other formats were trimmed when their types were found.
        tidy = standard_text if raw.is_typed else composed
        yield lambda array: tidy(array) if array.type == pa.string() else array
        if self._is_address(name) and not is_date:
            self.standardised[name] = "address"
            yield partial(_counting_changes, standard_address, "addresses standardised", name, raw.counts)
        if self._is_postcode(name) and not is_date:
            self.standardised[name] = "postcode"
            yield partial(_counting_changes, standard_postcode, "postcodes standardised", name, raw.counts)
        for column, codes in self.codes.items():
            if folded(column) == folded(name):
                yield partial(codes.apply, path=raw.path)
        if pseudonymiser and name in self.secret:
            yield partial(pseudonymiser.apply, name)


def _counting_changes(step: Step, what: str, name: str, counts: Counts, before: pa.Array) -> pa.Array:
    after = step(before)
    counts.add(what, pc.not_equal(before, after).true_count, name)
    return after


def exact_text(array: pa.Array, name: str) -> pa.Array:
    """Makes a column text. Under a name such as `fnr`, identity numbers get their leading zero back."""
    texts = identifier_text(array, name)
    is_number = pa.types.is_primitive(array.type) or pa.types.is_decimal(array.type)
    if is_number and meaning_of(name) is Meaning.IDENTITY_NUMBER:
        return with_eleven_digits(texts, candidates_in(texts))
    return texts
