"""How the results of a source's samples differ from those recorded before: columns, types, rows and cells."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence

from inndata.contract.escape import counted
from inndata.plan.points import Point, about, listed, named
from inndata.repo.results import Output, Results

_Row = tuple[str, ...]  # each cell as JSON, so that 1, 1.0 and true differ


def result_differences(old: Results, new: Results) -> Iterator[Point]:
    """The order of the rows does not count, since many libraries give no fixed order."""
    yield from about("samples_added", "New samples: {}.", (n for n in new.samples if n not in old.samples))
    yield from about(
        "samples_removed", "Removed samples: {}.", (n for n in old.samples if n not in new.samples)
    )
    for name, state in new.samples.items():
        if state != (before := old.samples.get(name, "done")):
            was = f", and was {named(before)}" if name in old.samples else ""
            sentence = f"The sample {named(name)} ends as {named(state)}{was}."
            yield Point("sample_state", sentence, (name,), is_warning=state == "failed")
    yield from about(
        "outputs_removed", "No longer written: {}.", (n for n in old.outputs if n not in new.outputs)
    )
    outputs_of: dict[Point, list[str]] = {}  # what is true of several outputs is said once
    for name, output in new.outputs.items():
        if name not in old.outputs:
            size = f"{counted(output.row_count, 'row')} and {counted(len(output.columns), 'column')}"
            yield Point("output_added", f"{named(name)} is new, with {size}.", (name,))
        else:
            points = list(_output_differences(old.outputs[name], output))
            if not points and _content(old.outputs[name]) != _content(output):
                points = [Point("cells_changed", "cells change that are not among those recorded.")]
            for point in points:
                outputs_of.setdefault(point, []).append(name)
    for point, outputs in outputs_of.items():
        yield point._replace(sentence=f"In {listed(outputs)}, {point.sentence}")


def _content(output: Output) -> object:
    return output.columns, output.digest, sorted(map(json.dumps, output.rows))


def _output_differences(old: Output, new: Output) -> Iterator[Point]:
    before, after = ({column.name: column for column in output.columns} for output in (old, new))
    common = [name for name in after if name in before]
    yield from about("columns_added", "columns are added: {}.", (n for n in after if n not in before))
    yield from about("columns_removed", "columns are removed: {}.", (n for n in before if n not in after))
    if common != [name for name in before if name in after]:
        yield Point("columns_moved", "the columns get another order.")
    for name in common:
        if before[name].type != after[name].type:
            change = f"from {named(before[name].type)} to {named(after[name].type)}"
            yield Point("type_changed", f"the type of {named(name)} changes {change}.", (name,))
        if before[name].pseudonymised != after[name].pseudonymised:
            state = "becomes" if after[name].pseudonymised else "is no longer"
            yield Point("pseudonyms_changed", f"{named(name)} {state} pseudonymised.", (name,))
    if old.row_count != new.row_count:
        yield Point("row_count", f"the rows go from {old.row_count:,} to {new.row_count:,}.")
    is_whole = all(output.row_count == len(output.rows) for output in (old, new))
    for point in _cell_differences(_rows_of(old, common), _rows_of(new, common), common):
        remark = "" if is_whole else " That counts only the rows that are recorded."
        yield point._replace(sentence=point.sentence + remark)


def _rows_of(output: Output, names: Sequence[str]) -> list[_Row]:
    places = {column.name: place for place, column in enumerate(output.columns)}
    return [tuple(json.dumps(row[places[name]], ensure_ascii=False) for name in names) for row in output.rows]


def _cell_differences(old: list[_Row], new: list[_Row], names: Sequence[str]) -> Iterator[Point]:
    """Rows that both have are set aside. The rest are paired, and compared cell by cell."""
    gone, come = (list((Counter(one) - Counter(other)).elements()) for one, other in ((old, new), (new, old)))
    if not (gone and come):
        return
    changes = _fewest_changes(gone, come, names) if len(gone) == len(come) else []
    have_nothing_in_common = len(names) > 1 and len(changes) == len(come) * len(names)
    if not changes or have_nothing_in_common:  # it is not known which row became which
        sentence = f"{counted(len(gone), 'old row')} and {counted(len(come), 'new row')} have no match."
        yield Point("rows_changed", sentence)
    else:
        columns = tuple(dict.fromkeys(name for name, _, _ in changes))
        name, before, after = changes[0]
        extent = f"{counted(len(changes), 'cell')} in {counted(len(come), 'row')}"
        sentence = (
            f"{extent} {'changes' if len(changes) == 1 else 'change'}, under {listed(columns)}. "
            f"The first, in {named(name)}, goes from {named(before)} to {named(after)}."
        )
        yield Point("cells_changed", sentence, columns)


def _fewest_changes(old: list[_Row], new: list[_Row], names: Sequence[str]) -> list[tuple[str, str, str]]:
    """Return the column, the old value and the new value of each cell that changes.

    The rows are paired in their order, or by the columns that keep their values, if that changes fewer.
    """

    def changes(old_rows: list[_Row], new_rows: list[_Row]) -> list[tuple[str, str, str]]:
        return [
            (name, before, after)
            for old_row, new_row in zip(old_rows, new_rows, strict=True)
            for name, before, after in zip(names, old_row, new_row, strict=True)
            if before != after
        ]

    def values_at(place: int, rows: list[_Row]) -> Counter[str]:
        return Counter(row[place] for row in rows)

    kept = [place for place in range(len(names)) if values_at(place, old) == values_at(place, new)]

    def in_order(rows: list[_Row]) -> list[_Row]:
        return sorted(rows, key=lambda row: [row[place] for place in kept])

    return min(changes(old, new), changes(in_order(old), in_order(new)), key=len)
