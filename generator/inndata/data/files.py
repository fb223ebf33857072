"""Paths and gs:// URLs alike: reading them, and writing them whole or not at all."""

import errno
import gzip
import io
import os
import uuid
import zlib
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple, cast

from inndata.contract import limits
from inndata.contract.errors import DataError

Place = str | os.PathLike[str]

_BLOCK_BYTES = 8 * limits.MIB
_BUFFER_BYTES = 64 * limits.KIB


class Listed(NamedTuple):
    name: str  # below the folder, with slashes
    path: str
    version: str


def is_url(path: str) -> bool:
    return path.startswith("gs://")


def _gcs() -> Any:
    from gcsfs import GCSFileSystem

    return GCSFileSystem(use_listings_cache=False)


def _version(status: dict[str, Any] | os.stat_result) -> str:
    return str(status["generation"]) if isinstance(status, dict) else f"{status.st_size}-{status.st_mtime_ns}"


def version_of(path: str) -> str:
    """Returns a text that changes when the file does. For an object, it is the generation."""
    try:
        return _version(_gcs().info(path) if is_url(path) else os.stat(path))
    except FileNotFoundError as error:
        raise _absent(path) from error


def _absent(path: str) -> DataError:
    return DataError(f"There is no file {path}.", "Check the path.")


def is_folder(path: str) -> bool:
    return bool(_gcs().isdir(path)) if is_url(path) else os.path.isdir(path)


def remove(path: str) -> None:
    if is_url(path):
        _gcs().rm_file(path)
    else:
        os.remove(path)


def files_below(folder: str) -> list[Listed]:
    if is_url(folder):
        top = folder.removeprefix("gs://").rstrip("/") + "/"
        found = _gcs().find(top, detail=True).items()
        files = [
            Listed(key[len(top) :], f"gs://{key}", _version(status))
            for key, status in found
            if key[-1] != "/"
        ]
    else:
        paths = (path for path in Path(folder).rglob("*") if path.is_file())
        files = [Listed(p.relative_to(folder).as_posix(), str(p), _version(p.stat())) for p in paths]
    return sorted(file for file in files if not any(part[0] == "." for part in file.name.split("/") if part))


class _Download(io.RawIOBase):
    """An object in a bucket. It remembers a read that failed, since some libraries hide such an error."""

    def __init__(self, remote: IO[bytes]) -> None:
        self._remote = remote
        self.failure: Exception | None = None

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = os.SEEK_SET) -> int:
        try:
            return self._remote.seek(offset, whence)
        except ValueError as error:  # zipfile expects what a local file raises for a place before its start
            raise OSError(errno.EINVAL, str(error)) from error

    def readinto(self, buffer: Any) -> int:
        try:
            block = self._remote.read(len(buffer))
        except Exception as error:
            self.failure = error
            raise
        buffer[: len(block)] = block
        return len(block)


@contextmanager
def _downloading(remote: IO[bytes]) -> Iterator[IO[bytes]]:
    """A failed download is raised as itself, so that it is tried again and not taken for a damaged file."""
    download = _Download(remote)
    with remote:
        try:
            yield io.BufferedReader(download, _BUFFER_BYTES)
        except Exception:
            if download.failure is None:
                raise
        if download.failure is not None:
            raise download.failure


def reading_stored(path: str) -> AbstractContextManager[IO[bytes]]:
    """Opens a file as it is stored, without unpacking it."""
    try:
        return (
            _downloading(_gcs().open(path, "rb", block_size=_BLOCK_BYTES))
            if is_url(path)
            else open(path, "rb")
        )
    except (FileNotFoundError, IsADirectoryError) as error:
        raise _absent(path) from error


@contextmanager
def reading(path: str) -> Iterator[IO[bytes]]:
    """Opens a file as a stream that can seek. A name that ends in .gz is unpacked."""
    with reading_stored(path) as stream:
        if not path.lower().endswith(".gz"):
            yield stream
            return
        try:
            yield cast(IO[bytes], gzip.GzipFile(fileobj=stream))
        except (gzip.BadGzipFile, zlib.error, EOFError) as error:
            raise DataError(
                f"{path} cannot be unpacked: it is cut short or damaged, or it is not packed with gzip.",
                "Ask the supplier to pack it and send it again.",
            ) from error


def read_whole(path: str, most_bytes: int, remedy: str) -> io.BytesIO:
    whole = io.BytesIO()
    with reading(path) as stream:
        while block := stream.read(limits.MIB):
            whole.write(block)
            if whole.tell() > most_bytes:
                raise DataError(f"{path} is over the limit of {most_bytes // limits.MIB} MiB.", remedy)
    whole.seek(0)
    return whole


@contextmanager
def writing(path: str) -> Iterator[IO[bytes]]:
    """The file appears, or replaces the old one, only if the block ends well."""
    if is_url(path):
        upload = _gcs().open(path, "wb", block_size=_BLOCK_BYTES)
        try:
            yield upload
        except BaseException:
            upload.closed = True  # first, since closing it is what would store it
            upload.discard()
            raise
        upload.close()
        return
    target = Path(path)
    target.parent.mkdir(parents=True, exist_ok=True)
    partial = target.with_name(f".{uuid.uuid4().hex}.partial")
    try:
        with partial.open("wb") as stream:
            yield stream
        os.replace(partial, target)
    finally:
        partial.unlink(missing_ok=True)
