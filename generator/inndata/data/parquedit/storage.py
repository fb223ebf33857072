"""Files on this machine or in a bucket. Those that are saved here are private, and whole or absent."""

import os
import shutil
import tempfile
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path

import fsspec
from fsspec.core import strip_protocol

from inndata.data.files.access import is_url


def filesystem(path: str) -> fsspec.AbstractFileSystem:
    # Without a cache of listings, since other writers add files all the time.
    return fsspec.filesystem("gs", use_listings_cache=False) if is_url(path) else fsspec.filesystem("file")


def publish(made: Path, destination: str) -> None:
    if is_url(destination):
        filesystem(destination).put_file(str(made), destination)
        return
    target = Path(destination).expanduser()
    target.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as beside:
        copy = shutil.copy(made, beside)
        os.chmod(copy, 0o600)
        with open(copy, "rb+") as file:
            os.fsync(file.fileno())
        os.replace(copy, target)


def remove(paths: Collection[str], root: str) -> None:
    """Removes those of the files that exist, and the tables' folders below `root` that are then empty."""
    system = filesystem(root)
    for path in paths:
        with suppress(FileNotFoundError):
            system.rm_file(path)
    if not is_url(root):
        for path in paths:
            for folder in Path(path).parents:  # a partition's folder is named after a value
                if Path(root) in folder.parent.parents:
                    with suppress(OSError):
                        folder.rmdir()


def missing(paths: Collection[str], root: str) -> list[str]:
    """The paths that have no file. One listing answers for all that lie below `root`."""
    system = filesystem(root)
    present = set(system.find(root))
    return [path for path in paths if strip_protocol(path) not in present and not system.exists(path)]
