"""A source in the local buckets: deploying its script there, and putting files under its prefix."""

import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from inndata.contract.errors import UsageError
from inndata.contract.settings import ProcessorSettings
from inndata.gateway.folder_store import FolderStore
from inndata.repo.layout import is_ignored
from inndata.repo.model import Source
from inndata.state.releases import Bundle, ReleaseStore


class LocalSource(NamedTuple):
    label: str  # its name, with its stage where two have the same
    source: Source
    settings: ProcessorSettings
    bundle: Bundle
    key_file: Path | None = None

    @property
    def most_at_once(self) -> int:
        # In the cloud each file has a /tmp to itself. Here they would overwrite each other's.
        return 1 if b"/tmp" in self.bundle.code() else self.settings.config.max_instances


def local_key(store: FolderStore, environment: str) -> Path:
    """Made on first use, and never the cloud's: pseudonyms from here join with no others."""
    file = store.own / "keys" / f"{environment}.json"
    if not file.exists():
        from inndata.data.keys import create_key_file

        create_key_file(file)
    return file


def deploy(store: FolderStore, source: LocalSource, commit: str) -> None:
    settings = source.settings
    for bucket, folder in (
        (settings.source_bucket, settings.config.folder_prefix),
        (settings.product_bucket, ""),
    ):
        (store.root / bucket / folder).mkdir(parents=True, exist_ok=True)
    ReleaseStore(store, settings.scripts_bucket, settings.source).release(
        source.bundle, commit, settings.config
    )


def _named(paths: Sequence[Path]) -> Iterator[tuple[str, Path]]:
    for path in paths:
        if not path.is_dir():
            yield path.name, path
            continue
        for file in sorted(path.rglob("*")):
            if file.is_file() and not any(map(is_ignored, file.relative_to(path).parts)):
                yield file.relative_to(path).as_posix(), file


def copy_in(store: FolderStore, source: LocalSource, paths: Sequence[Path]) -> None:
    """A folder's files keep their places below it. As with an upload, each copy is a new generation."""
    files: dict[str, Path] = {}
    for name, path in _named(paths):
        if not files.setdefault(name, path).samefile(path):
            raise UsageError(f"{files[name]} and {path} would both become {name}.", "Rename one of them.")
    for name, path in files.items():
        upload = store.new_upload()
        try:
            shutil.copyfile(path, upload)
            store.commit(
                source.settings.source_bucket, source.settings.config.folder_prefix + name, upload, {}
            )
        finally:
            upload.unlink(missing_ok=True)
