"""How an archive's conversion went, in words."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import date
from itertools import groupby, pairwise

from inndata.contract.escape import counted
from inndata.data.archives.conversion import Conversion
from inndata.data.archives.script_choice import dated


def schema_changes(results: Sequence[Conversion]) -> Iterator[str]:
    """Says which columns come and go from each file to the next of its series, and which were widened."""
    files = [(dated(result.name), result) for result in results if result.columns and not result.error]
    files.sort(key=lambda pair: (pair[0].series, pair[0].first or date.min, pair[0].name))
    for _, series in groupby(files, key=lambda pair: pair[0].series):
        for (_, old), (_, new) in pairwise(series):
            added = [name for name in new.columns if name not in old.columns]
            dropped = [name for name in old.columns if name not in new.columns]
            parts = [
                f"{verb} {', '.join(names)}" for verb, names in (("adds", added), ("lacks", dropped)) if names
            ]
            if parts:
                yield f"{new.name} {' and '.join(parts)}"
    widened = {name: result.columns[name] for _, result in files for name in result.widened}
    yield from (f"{name} is {kind} in every file, since it must be in some" for name, kind in widened.items())


def report(results: Sequence[Conversion]) -> list[str]:
    good = [result for result in results if result.columns and not result.error]
    files, rows = Counter(result.layout for result in good), Counter[str]()
    for result in good:
        rows[result.layout] += result.rows
    sections = {
        "Layouts": [
            f"{name}: {counted(n, 'file')}, {counted(rows[name], 'row')}" for name, n in files.items()
        ],
        "Schema changes": list(schema_changes(results)),
        "Notes": [f"{result.name} has {note}" for result in good for note in result.notes],
        "Skipped, as not fixed width": [result.name for result in results if result.state == "skipped"],
        "Failed": [f"{result.name}: {result.error}" for result in results if result.error],
    }
    lines = [
        line
        for title, entries in sections.items()
        if entries
        for line in (title, *(f"  {each}" for each in entries))
    ]
    states = Counter(result.state for result in results)
    tally = ", ".join(
        f"{states[state]:,} {state}"
        for state in ("converted", "unchanged", "skipped", "failed")
        if states[state]
    )
    return [*lines, f"{counted(len(results), 'file')}: {tally}. {counted(rows.total(), 'row')} in all."]
