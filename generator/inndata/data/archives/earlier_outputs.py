"""Removing outputs in the clear from a folder that is about to get pseudonymised ones."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor

import pyarrow as pa

from inndata.contract.errors import DataError
from inndata.data.core.columns import NamedColumns
from inndata.data.files.access import remove
from inndata.data.files.parquet import stored

REMOVED = "Its earlier output was not pseudonymised, and has been removed."


def remove_clear_outputs(paths: Sequence[str], pseudonymise: NamedColumns) -> set[str]:
    """Returns the paths that it removed. It runs first, so that no failure or Ctrl-C can leave one behind."""

    def remove_if_clear(path: str) -> bool:
        is_clear = _is_clear(path, pseudonymise)
        if is_clear:
            remove(path)
        return is_clear

    with ThreadPoolExecutor() as pool:
        return {
            path
            for path, is_removed in zip(paths, pool.map(remove_if_clear, paths), strict=True)
            if is_removed
        }


def _is_clear(path: str, pseudonymise: NamedColumns) -> bool:
    try:
        written, metadata = stored(path)
    except (DataError, pa.ArrowException):
        return False
    if "recipe" not in metadata:  # `convert` did not write it, and so cannot make it again
        return False
    hidden = NamedColumns(metadata["pseudonymised"])
    has_clear_column = any(name in pseudonymise and name not in hidden for name in written.schema.names)
    # A year may have none of the named columns, and hold the same values under another name.
    return has_clear_column or not (hidden or metadata.get("is_from_pseudonymising_run"))
