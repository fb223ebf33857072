"""Finds samples that no source will run, as after a source has been renamed."""

from collections.abc import Iterator

from inndata.checks import rules
from inndata.checks.findings import Finding, quoted
from inndata.contract import names
from inndata.repo.loading import LoadedRepo
from inndata.repo.samples import sample_folders
from inndata.repo.tree import EntryType


def check_samples(loaded: LoadedRepo) -> Iterator[Finding]:
    if loaded.tree.entries("").get(names.SAMPLES_FOLDER) is not EntryType.FOLDER:
        return
    sources = [source.folder for folder in loaded.folders for source in folder.sources]
    used = {path for source in sources for path in sample_folders(source)}
    entries = loaded.tree.entries(names.SAMPLES_FOLDER)
    without = sorted({source.folder_name for source in sources} - entries.keys())
    for name, kind in sorted(entries.items()):
        path = f"{names.SAMPLES_FOLDER}/{name}"
        if kind is EntryType.FOLDER and path not in used and not name.startswith("."):
            new_name = without[0] if len(without) == 1 else "<its new name>"
            yield rules.SAMPLES_UNUSED.at(
                path,
                None,
                f"No source is called {quoted(name.removesuffix('.bucket'))}, so its samples never run.",
                f"If the source has been renamed, rename this folder to {names.SAMPLES_FOLDER}/{new_name}, "
                f"and its file in {names.RESULTS_FOLDER}/ too. Otherwise delete them.",
            )
