"""The guard that keeps national identity numbers out of what is written."""

from collections import Counter
from collections.abc import Callable

from inndata.contract.errors import DataError
from inndata.contract.identity import mask
from inndata.data.columns import NamedColumns, Names
from inndata.data.parquet import Batches
from inndata.data.privacy.identity_numbers import _alike, _are_valid, _digits, _is_telling

Allowed = Names | bool

REMEDY = (
    "Name it in `pseudonymise`, or leave it out of `keep`. If all who read the result "
    "may see them, name it in `allow_identity_numbers`."
)


def allowed_names(allowed: Allowed) -> NamedColumns:
    """The columns that the option `allow_identity_numbers` names. True and False name none."""
    return NamedColumns(() if isinstance(allowed, bool) else allowed)


def allowing(allowed: Allowed, pseudonymised: Names = ()) -> Callable[[str], bool]:
    """Makes the guard's `is_allowed` from the options `allow_identity_numbers` and `pseudonymise`."""
    names = NamedColumns([*allowed_names(allowed), *NamedColumns(pseudonymised)])
    return lambda name: allowed is True or name in names


def refuse_identity_numbers(
    batches: Batches, is_allowed: Callable[[str], bool], place: str, remedy: str = REMEDY
) -> Batches:
    """The same batches. After the last, and so before a file is stored, it refuses identity numbers."""
    valid, alike = Counter[str](), Counter[str]()
    for batch in batches:
        for name, column in zip(batch.column_names, batch.columns, strict=True):
            if not is_allowed(name) and len(found := _alike(column)):
                distinct = _digits(found).unique()  # or a common placeholder would hide the rest
                valid[name] += int(_are_valid(distinct).sum())
                alike[name] += len(distinct)
        if mask(names := "\n".join(batch.column_names)) != names:
            raise DataError(
                f"{place} has identity numbers for column names.", "Make them the values of a column."
            )
        yield batch
    if exposed := [name for name in alike if _is_telling(valid[name], alike[name])]:
        raise DataError(
            f"In {place}, the column {' and '.join(exposed)} holds national identity numbers, "
            "so nothing was written.",
            remedy,
        )
