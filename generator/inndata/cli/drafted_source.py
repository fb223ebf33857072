"""The files of a source whose tables are drafted from a sample."""

import json
import re
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from inndata.config.periods import split_at_period
from inndata.config.tables.parsing import parse_tables
from inndata.contract import names
from inndata.contract.errors import UsageError
from inndata.contract.escape import printable
from inndata.contract.identity import mask
from inndata.data.drafting.draft import DraftTable, draft_tables
from inndata.data.drafting.guesses import Guess
from inndata.repo.scaffold import FileNames, declared_source_files
from inndata.repo.yaml_documents import DocumentError, parse_document

# The words that YAML, or an editor, takes for something other than text.
_NOT_TEXT = ("null", "true", "false", "yes", "no", "on", "off", "y", "n")
_ENDING = re.compile(r"\.[a-z][a-z0-9]+(\.gz)?$", re.IGNORECASE)
_WORDS = re.compile(r"(?:[^\W\d]|[ .()-])*")  # with no digit, and no sign that means something in a pattern
_DATA_IN_A_SCRIPT = re.compile(rb"(?i)\b(datalines|cards|lines)4?\s*;")


def drafted_files(folder: str, prefix: str, sample: Path, read: Sequence[str]) -> dict[str, bytes]:
    """Return the new source's files by their paths. `read` has the reading options, each as KEY=VALUE."""
    given = _reading_options(read)
    tables, refusal, left_out = draft_tables(str(sample), folder.rpartition("/")[2], given)
    if refusal:
        click.echo(f"Warning: the sample does not pass the draft yet. {refusal}", err=True)
    for options in left_out:
        place = " of ".join(f"the {key} {options[key]!r}" for key in ("sheet", "member") if key in options)
        note = f"Left out {place}, which does not look like a table. If it is one, add it under `tables`."
        click.echo(printable(mask(note)))
    files = {}
    if isinstance(given.get("layout"), str):
        layout = Path(given["layout"])
        files[f"{folder}/{layout.name}"] = _layout_script(layout)
        tables[0].read["layout"] = Guess(
            layout.name, f"A copy of the script that you gave, beside {names.CONFIG_FILE}."
        )
    lines = [line for table in tables for line in _lines(table)]
    return declared_source_files(folder, prefix, _file_names(sample.name), lines) | files


def _file_names(sample_name: str) -> FileNames:
    """Guess the pattern `lonn_{period}*.csv` from the name `lonn_2026-01.csv`.

    Only a name whose digits are all in the period is used. Other digits may identify somebody, or differ
    from file to file.
    """
    name = unicodedata.normalize("NFC", sample_name)
    ending = found[0] if (found := _ENDING.search(name)) else ""
    before, period, after = split_at_period(name.removesuffix(ending))
    if not (period and _WORDS.fullmatch(before + after)):
        return FileNames(f"*{{period}}*{ending}")
    pattern = f"{before}{{period}}{after}*{ending}"
    return FileNames(pattern, period.unit, str(period), is_from_sample=True)


def _reading_options(settings: Sequence[str]) -> dict[str, Any]:
    """Check the options of --read, in the same way as those under `read` in config.yaml."""
    written = {}
    for setting in settings:
        key, _, value = setting.partition("=")
        is_yaml = value.startswith(("[", "{"))
        try:
            written[key] = parse_document("--read", value.encode()).data if is_yaml else value
        except DocumentError as error:
            remedy = "Close each bracket, and put the whole option in quotes, as in --read 'names=[a, b]'."
            raise UsageError(f"In --read {key}: {error.problem}", remedy) from error
    (table,), mistakes = parse_tables({"table": {"read": written, "columns": {"a": "text"}}})
    if mistakes:
        raise UsageError(f"In --read: {mistakes[0].problem}", mistakes[0].remedy)
    return dict(table.read)


def _layout_script(path: Path) -> bytes:
    """Read a SAS script that will be copied into the repo, and refuse one that holds data."""
    content = path.read_bytes()
    if _DATA_IN_A_SCRIPT.search(content):
        raise UsageError(
            f"{path} has lines of data, and would be copied into the repo.", "Remove those lines."
        )
    return content


def _lines(table: DraftTable) -> list[str]:
    """Write one table as YAML, with its reason after each guess."""
    lines = ["read:", *(f"  {line}" for line in _guess_lines(table.read))] if table.read else []
    if table.read and not any(guess.is_in_use for guess in table.read.values()):
        lines[0] = "# read:"
    if table.is_empty_in_sample:
        lines.append("min_rows: 0  # The sample has no rows here. Without this line, such a file fails.")
    lines += [
        "# key: [...]  # Name the columns whose values no two rows share.",
        "# max_bad_rows: 1%  # Without it, one bad cell fails the file.",
        "columns:",
    ]
    columns = {
        name: guess._replace(value=guess.value["type"]) if len(guess.value) == 1 else guess
        for name, guess in table.columns.items()
    }
    lines += [f"  {line}" for line in _guess_lines(columns)]
    return [f"{_yaml(table.name)}:", *(f"  {line}" for line in lines)]


def _guess_lines(guesses: dict[str, Guess]) -> list[str]:
    return [
        f"{'' if guess.is_in_use else '# '}{_yaml(name)}: {_yaml(guess.value)}  # {guess.reason}"
        for name, guess in guesses.items()
    ]


def _yaml(value: Any) -> str:
    """Write a value as YAML on one line, with quotes only where they are needed."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_yaml(key)}: {_yaml(item)}" for key, item in value.items()) + "}"
    is_plain = isinstance(value, str) and re.fullmatch(r"(?:[^\W\d]|/)[\w/-]*", value)
    if is_plain and value.lower() not in _NOT_TEXT:
        return str(value)
    return "".join(
        character if character.isprintable() else f"\\U{ord(character):08x}"
        for character in json.dumps(value, ensure_ascii=False)
    )
