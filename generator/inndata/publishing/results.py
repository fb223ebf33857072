"""What a publication gives, as the ledger records it."""

from typing import NamedTuple


class Output(NamedTuple):
    url: str  # with identity numbers masked
    rows: int | None = None  # if it is a table


class Result(NamedTuple):
    """What the file's `done` step says, once the changes are made."""

    outputs: tuple[Output, ...] = ()
    remark: str = ""
    arrived: float | None = None
    replaces_all: bool | None = None
    is_warning: bool = False  # whether the remark is one, which raises an alert
    is_conversion: bool = False  # whether its versions were made from stored ones
