"""What Parquedit refuses. Each leaves the tables and the log as they were."""

from inndata.contract.errors import InndataError


class ParqueditError(InndataError, ValueError):
    """A ValueError too, since that is what notebooks written for ssb-parquedit catch."""


class DuplicateKeyError(ParqueditError):
    """Two rows would have the same key."""


class StaleEditError(ParqueditError):
    """The row is no longer as the editor saw it."""


class ConflictError(ParqueditError):
    """Other writers stayed in the way."""


class MissingKeyError(ParqueditError):
    """The journal cannot be read without its key."""

    def __init__(self, path: str) -> None:
        super().__init__(
            f"The latest edits are encrypted with the key in {path}, which is missing or damaged.",
            "Check the data folder's path, or put the file back from a backup or an older version.",
        )
