"""A source's periods as a strip, with one mark for each, and the suppliers that are missing."""

import textwrap
from collections.abc import Iterator, Sequence

from click import style

from inndata.config.suppliers import Supplier, Suppliers
from inndata.contract.escape import printable
from inndata.state.period_states import PeriodStatus, today

_MARKS = {
    "delivered": ("#", "green"),
    "late": ("!", "red"),
    "failed": ("x", "red"),
    "held": ("?", "yellow"),
    "open": (".", None),
}
_MEANINGS = {"open": "not delivered"}
_CAUSES = {
    "failed": ", and its file has failed",
    "held": ", and its file is held",
    "deleted": ", and its versions have been deleted",
    "waiting": ", and its file is not yet processed",
    "withdrawn": ", and its file is withdrawn",
}
_LONGEST_STRIP = 62
_MOST_LATE_LISTED = 6
_MOST_NAMED = 30
_LINE_WIDTH = 110
_UNBROKEN_SPACE = "\N{NO-BREAK SPACE}"  # keeps a supplier's code and name on one line
_INDENT = " " * 13


def _mark_of(status: PeriodStatus) -> str:
    stopped = (standing for standing in ("failed", "held") if standing in status.suppliers.values())
    return next(stopped, "open") if status.state == "open" else status.state


def period_lines(periods: Sequence[PeriodStatus], suppliers: Suppliers, everything: bool) -> Iterator[str]:
    """Draw the latest periods, or all of them in several strips, and then say what is missing."""
    shown = periods if everything else periods[-_LONGEST_STRIP:]
    if not shown:
        return
    for start in range(0, len(shown), _LONGEST_STRIP):
        row = shown[start : start + _LONGEST_STRIP]
        strip = "".join(style(*_MARKS[_mark_of(status)]) for status in row)
        yield f"  {'periods' if start == 0 else '':<10} {row[0].period} {strip} {row[-1].period}"
    used = set(map(_mark_of, shown))
    legend = (f"{mark} {_MEANINGS.get(name, name)}" for name, (mark, _) in _MARKS.items() if name in used)
    yield f"{_INDENT}{style('  '.join(legend), dim=True)}"
    late = [status for status in periods if status.state == "late"]
    listed = late if everything else late[-_MOST_LATE_LISTED:]
    # The newest two that any supplier has sent a file for tell how the collection is going.
    begun = [each for each in periods if each.has_suppliers and set(each.suppliers.values()) != {"absent"}]
    for status in sorted(listed + [each for each in begun[-2:] if each.state != "late"]):
        state = style(f"{status.state:<10}", _MARKS[status.state][1])
        tense = "was" if status.deadline and status.deadline < today() else "is"
        line = f"  {state} {status.period} {tense} due by {status.deadline}"
        if status.has_suppliers:
            yield f"{line}, and {status.share} have delivered"
            yield from _supplier_lines(status, suppliers, everything)
        else:
            yield line + _CAUSES.get(status.suppliers[()], "")
    if len(late) > len(listed):
        yield f"  and {len(late) - len(listed):,} earlier late periods, which --all shows"


def _supplier_lines(status: PeriodStatus, suppliers: Suppliers, everything: bool) -> Iterator[str]:
    def label(supplier: Supplier) -> str:
        return printable(suppliers.label(supplier)).replace(" ", _UNBROKEN_SPACE)

    for text in status.missing_lines(label, None if everything else _MOST_NAMED):
        lines = textwrap.wrap(
            text,
            _LINE_WIDTH,
            initial_indent=_INDENT,
            subsequent_indent=f"{_INDENT}  ",
            break_long_words=False,
            break_on_hyphens=False,
        )
        yield from (line.replace(_UNBROKEN_SPACE, " ") for line in lines)
