"""Exported files, on this machine or in a bucket. They are private, and whole or absent."""

import os
import shutil
import tempfile
from collections.abc import Iterable
from pathlib import Path

import fsspec

from inndata.data.files import is_url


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
        os.replace(copy, target)


def remove_all(folder: str, but: Iterable[str]) -> None:
    system = filesystem(folder)
    kept = {system._strip_protocol(path) for path in but}
    found = system.find(folder)
    if unwanted := [path for path in found if path not in kept]:
        system.rm(unwanted)
    if not is_url(folder) and len(unwanted) == len(found) and system.exists(folder):
        shutil.rmtree(folder)  # a partition's folder is named after a value


def missing(paths: Iterable[str], root: str) -> list[str]:
    """One listing answers for all that lie below `root`."""
    system = filesystem(root)
    present = set(system.find(root))
    return [path for path in paths if system._strip_protocol(path) not in present and not system.exists(path)]
