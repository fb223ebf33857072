"""Notices a script that has returned, though its results have reached no bucket."""

from collections.abc import Iterator
from pathlib import Path

from inndata.contract.errors import FinalError
from inndata.gateway.transaction import Transaction
from inndata.state.releases import Bundle

_TABLE_SUFFIXES = {
    *(".csv", ".tsv", ".txt", ".json", ".jsonl", ".ndjson", ".xml", ".xlsx", ".ods", ".parquet", ".pq"),
    *(".feather", ".arrow", ".ipc", ".orc", ".avro", ".dta", ".sav", ".xpt", ".pkl", ".pickle"),
    *(".zip", ".gz", ".bz2", ".xz", ".zst"),
}


def refuse_lost_tables(
    transaction: Transaction, bundle: Bundle, folder: Path, has_caught_error: bool
) -> None:
    """Fails an attempt that has written to no bucket, and has caught an error or left a table in `folder`.

    A file that was meant for a bucket, and lies in `folder`, fails it whatever else was written.
    """
    if any(path.is_file() for path in folder.glob("gs:/**/*")):
        transaction.fail(
            FinalError(
                "The script took a gs:// URL for a local path, so it wrote a file to its working folder, "
                "which is deleted when main returns.",
                "Give the URL to pandas or gcsfs as text. `Path`, `os.makedirs` and `open` know no buckets.",
            )
        )
        return
    if transaction.has_had_writes or transaction.held or not transaction.holds_writes:
        return
    if has_caught_error:
        transaction.fail(
            FinalError(
                "The script caught an error, logged it, and wrote nothing to a bucket.",
                "`generate logs` shows it. If such a file should give no result, log a warning instead.",
            )
        )
    elif lost := next(_new_tables(bundle, folder), None):
        # A name that the script does not spell out may come from the data.
        name = lost.name if lost.name.encode(errors="replace") in bundle.code() else f"a {lost.suffix} file"
        transaction.fail(
            FinalError(
                f"The script wrote nothing to a bucket, but left {name} in its working folder, which is "
                "deleted when main returns.",
                f'Write it to `product_path(source_file, "{lost.suffix}")`. If it is only a scratch file, '
                "make it with `tempfile`, or delete it before main returns.",
            )
        )


def _new_tables(bundle: Bundle, folder: Path) -> Iterator[Path]:
    with bundle.open() as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
        for path in sorted(folder.rglob("*")):
            if path.suffix.lower() in _TABLE_SUFFIXES and path.is_file():
                name = path.relative_to(folder).as_posix()
                if sizes.get(name) != path.stat().st_size or archive.read(name) != path.read_bytes():
                    yield path
