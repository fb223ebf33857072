"""From a file or an archive, and its scripts, to a task for each file."""

import hashlib
import json
import os
import posixpath
from collections import Counter
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import pyarrow as pa

from inndata.contract.errors import DataError, FrontEnd
from inndata.data.archives.conversion import Conversion, Task, convert
from inndata.data.archives.script_choice import dated, script_for, stem_of
from inndata.data.archives.workers import Progress, convert_all
from inndata.data.core.columns import NamedColumns, Names, folded, listed, matching, options_of
from inndata.data.files.access import ListedFile, Place, files_below, is_folder, remove, version_of
from inndata.data.files.parquet import stored
from inndata.data.privacy.guard import Allowed, allowed_names
from inndata.data.readers.fixedwidth.fields import Layout
from inndata.data.readers.fixedwidth.layouts import AnyLayout, layout_of
from inndata.data.readers.fixedwidth.options import FixedWidthOptions

_NOT_DATA = (
    *(".md", ".pdf", ".doc", ".docx", ".odt", ".rtf", ".htm", ".html", ".log", ".sps", ".do", ".dct"),
    *(".sas7bdat", ".xpt", ".sav", ".dta", ".xls", ".xlsx", ".ods", ".csv", ".json", ".xml", ".zip"),
)

_REMOVED = "Its earlier output was not pseudonymised, and has been removed."


def convert_fixed_width(
    data: Place,
    layout: AnyLayout,
    out: Place,
    *,
    allow_identity_numbers: Allowed = (),
    jobs: int | None = None,
    processes: bool = False,
    progress: Progress = lambda done, total: None,
    front_end: FrontEnd | None = None,
    **options: Any,
) -> list[Conversion]:
    """Convert a fixed-width file, or a folder of them, to Parquet. Returns how each file went.

    `layout` may be a folder of SAS scripts, and the options are those of `read_fixed_width`. One file that is
    bad raises its error. In a folder it is reported as failed, and the others go on. Files that are already
    converted are left as they are. `processes` is quicker for many small files, but a script must then
    have a `__main__` guard. `front_end` is for a command, whose messages name the options in its own way.
    """
    data, out, chosen = os.fspath(data), os.fspath(out), options_of(FixedWidthOptions, options)
    if chosen.pseudonymise:
        from inndata.data.keys import load_key
        from inndata.data.privacy.pseudonyms import stated_kinds

        stated_kinds(chosen.pseudonymise)  # a wrong kind stops the run before anything is removed
        chosen = replace(chosen, key=load_key(chosen.key))
    is_archive = is_folder(data)
    tasks = _archive_tasks(data, out) if is_archive else [_single_task(data, out)]
    _give_layouts([task for task in tasks if task.result.out and not task.result.error], layout, is_archive)
    _agree_on_columns([task for task in tasks if task.layout], chosen)
    recipes: dict[str, str] = {}
    for task in (ready := [task for task in tasks if task.layout]):
        task.allowed = allow_identity_numbers is True or sorted(
            map(folded, allowed_names(allow_identity_numbers))
        )
        task.front_end = front_end
        task.is_pseudonymising = bool(chosen.pseudonymise)
        task.recipe = recipes[task.result.layout] = recipes.get(task.result.layout) or _recipe(task)
    outputs = [task.result.out for task in tasks if task.result.out and chosen.pseudonymise]
    removed = _remove_clear_outputs(listed(outputs), NamedColumns(chosen.pseudonymise))
    if not is_archive:
        return [_convert_single(tasks[0], bool(removed))]
    convert_all(ready, jobs or os.cpu_count() or 1, progress, processes)
    for result in (task.result for task in tasks):
        if result.error and result.out in removed:
            result.error += f" {_REMOVED}"
    return [task.result for task in tasks]


def _convert_single(task: Task, was_output_removed: bool) -> Conversion:
    try:
        return convert(task).result
    except DataError as error:
        worded = error.recast(DataError, task.front_end)
        if was_output_removed:
            raise DataError(worded.problem, f"{worded.remedy} {_REMOVED}", place=worded.place) from None
        raise worded from None


def _recipe(task: Task) -> str:
    """Hashes all that the output depends on, other than the data."""
    key = task.options.key.id if task.options.pseudonymise else None
    parts = [task.layout and task.layout[1:], vars(task.options) | {"key": key}, task.allowed]
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


def _single_task(data: str, out: str) -> Task:
    name = os.path.basename(data)
    if out.endswith(("/", os.sep)) or is_folder(out):
        out = posixpath.join(out, f"{stem_of(name)}.parquet")
    if not out.lower().endswith(".parquet") or os.path.abspath(out) == os.path.abspath(data):
        raise DataError.about(
            out, "cannot take the result.", "Give a name that ends in .parquet, or a folder."
        )
    return Task(ListedFile(name, data, version_of(data)), Conversion(name, out))


def _archive_tasks(data: str, out: str) -> list[Task]:
    files = [file for file in files_below(data) if not file.name.lower().endswith((".sas", ".parquet"))]
    tasks = [Task(f, Conversion(f.name, posixpath.join(out, f"{stem_of(f.name)}.parquet"))) for f in files]
    for task in tasks:
        if task.file.name.lower().endswith(_NOT_DATA):
            task.result.state, task.result.out = "skipped", ""
    targets = Counter(task.result.out.lower() for task in tasks if task.result.out)
    if not targets:
        raise DataError.about(data, "has no data files.", "Are the data and the layout swapped?")
    for result in (task.result for task in tasks):
        if targets[result.out.lower()] > 1:
            result.error = f"Another file would become {result.out} too. Rename or remove one of them."
    return tasks


def _give_layouts(tasks: Sequence[Task], given: AnyLayout, is_archive: bool) -> None:
    if not (isinstance(given, str | os.PathLike) and ";" not in str(given) and is_folder(os.fspath(given))):
        layout = layout_of(given)
        for task in tasks:
            task.layout, task.result.layout = layout, os.path.basename(layout.origin)
        return
    paths = {f.name: f.path for f in files_below(os.fspath(given)) if f.name.lower().endswith(".sas")}
    if not paths:
        raise DataError.about(str(given), "has no .sas files.", "Are the data and the layout swapped?")
    scripts, files = [dated(name) for name in paths], [dated(task.file.name) for task in tasks]
    series = {file.series for file in files}
    if not is_archive and len({script.series for script in scripts}) > 1:
        series |= {script.series for script in scripts}
    layouts: dict[str, Layout] = {}
    for task, file in zip(tasks, files, strict=True):
        try:
            name = task.result.layout = script_for(file, scripts, series)
            task.layout = layouts[name] = layouts.get(name) or layout_of(paths[name])
        except DataError as error:
            if not is_archive:
                raise
            task.result.error = str(error)


def _agree_on_columns(tasks: Sequence[Task], options: FixedWidthOptions) -> None:
    """Gives a column its first spelling in every file, and makes it text if the layouts disagree."""
    layouts = {task.result.layout: task.layout for task in tasks if task.layout}
    spellings: dict[str, str] = {}
    kinds: dict[str, set[str]] = {}
    for field in (field for layout in layouts.values() for field in layout.fields):
        kinds.setdefault(spellings.setdefault(folded(field.name), field.name), set()).add(field.informat.kind)
    if layouts:
        origin = next(iter(layouts.values())).origin
        matching(options.named_columns, kinds, origin if len(layouts) == 1 else "The archive")
    mixed = [name for name, found in kinds.items() if len(found) > 1]
    texts = [*listed(options.text), *mixed]
    agreed = {}
    for name, layout in layouts.items():
        fields = tuple(field._replace(name=spellings[folded(field.name)]) for field in layout.fields)
        present = {folded(field.name) for field in fields}
        agreed[name] = layout._replace(fields=fields), _for_columns(replace(options, text=texts), present)
    for task in tasks:
        task.layout, task.options = agreed[task.result.layout]
        task.result.widened = list(mixed)
        if options.keep is not None and not (task.options.keep or task.options.pseudonymise):
            task.layout, task.result.error = None, "Its layout has none of the columns in `keep`."


def _for_columns(options: FixedWidthOptions, present: set[str]) -> FixedWidthOptions:
    """Narrows the options to the columns of one layout, since a year may lack a column that they name."""

    def only_present(names: Names) -> Any:
        if isinstance(names, Mapping):
            return {name: value for name, value in names.items() if folded(name) in present}
        return [name for name in listed(names) if folded(name) in present]

    categorical, missing = options.categorical, options.missing
    return replace(
        options,
        keep=None if options.keep is None else only_present(options.keep),
        text=only_present(options.text),
        pseudonymise=only_present(options.pseudonymise),
        categorical=categorical if isinstance(categorical, bool) else only_present(categorical),
        missing=only_present(missing) if isinstance(missing, Mapping) else missing,
    )


def _remove_clear_outputs(paths: Sequence[str], pseudonymise: NamedColumns) -> set[str]:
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
