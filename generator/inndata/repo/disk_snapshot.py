"""Notices when anything that the sources at a location are made from has changed on disk."""

from collections.abc import Mapping

from inndata.contract import names
from inndata.repo.layout import environment_folders, source_folders, visible_entries
from inndata.repo.location import Location
from inndata.repo.settings import SETTINGS_SCHEMAS
from inndata.repo.tree import EntryType, is_within

_SOURCE_FOLDER_DEPTH = 3  # automation/source-data/<team>-<env>/<source> has three slashes


class Snapshot:
    """Covers the settings, each source's config and the files that it runs, and the folders they lie in."""

    def __init__(self, location: Location) -> None:
        self._location = location
        self._listings: dict[str, Mapping[str, EntryType] | None] = {}
        files = list(SETTINGS_SCHEMAS)
        tree, scope = location.tree, location.scope
        # A new source or file shows as a change in the listing of the folder above it.
        self._note_listings(scope or names.AUTOMATION)
        self._note_listings(names.SHARED_FOLDER)
        for environment in environment_folders(tree, default_team=None):
            for source in source_folders(tree, environment):
                if is_within(source.path, scope):
                    files += [source.config_path, *source.files.values()]
        self._times = {path: self._modified_time(path) for path in files}

    def is_outdated(self) -> bool:
        if any(self._modified_time(path) != time for path, time in self._times.items()):
            return True
        return any(self._listing(path) != listing for path, listing in self._listings.items())

    def _note_listings(self, folder: str) -> None:
        """Note what a folder holds, and do the same for the folders in it, down to those of sources."""
        entries = self._listings[folder] = self._listing(folder)
        for name, entry_type in (entries or {}).items():
            if entry_type is EntryType.FOLDER and folder.count("/") < _SOURCE_FOLDER_DEPTH:
                self._note_listings(f"{folder}/{name}")

    def _listing(self, folder: str) -> Mapping[str, EntryType] | None:
        try:
            return visible_entries(self._location.tree, folder)
        except OSError:
            return None

    def _modified_time(self, file: str) -> int | None:
        try:
            return (self._location.root / file).stat().st_mtime_ns
        except OSError:
            return None
