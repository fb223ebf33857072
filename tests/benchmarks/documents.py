"""XML, JSON and JSON Lines against pandas, as whole processes, and the memory that large files take."""

import json
import sys

import pandas as pd

from tests.benchmarks.file_import import made_up_csv
from tests.benchmarks.measure import MIB, medians, peak_mib, report, seconds

OURS = "import inndata, sys; inndata.to_inndata(sys.argv[1])"
PEER = "import json, pandas, sys; path = sys.argv[1]; pandas.{}.to_parquet(path + '.peer')"
LARGE_BYTES = 100_000_000


def _nested(table):
    """Rows with a group, a list and a field that most rows lack, in a wrapper."""
    rows = [
        {"id": row.id, "bosted": {"kommunenr": row.kommunenr, "sted": row.sted}, "beloep": row.beloep}
        | {"koder": [1, 2, 3][: row.id % 4], "dato": row.dato}
        | ({"merke": row.merke} if row.id % 5 == 0 else {})
        for row in table.itertuples()
    ]
    return json.dumps({"periode": "K4", "data": rows}, indent=2)


def _sparse_xml(table):
    """A namespace, an attribute, and elements that some rows lack."""
    rows = [
        f'<post id="{row.id}"><sted>{row.sted}</sted><dato>{row.dato}</dato><beloep>{row.beloep}</beloep>'
        + (f"<merke>{row.merke}</merke>" if row.id % 5 == 0 else "")
        + (f"<kommunenr>{row.kommunenr}</kommunenr>" if row.id % 2 else "")
        + "</post>"
        for row in table.itertuples()
    ]
    return f'<melding xmlns="urn:skjema">{"".join(rows)}</melding>'


SHAPES = {
    "flat.json": (lambda table: table.to_json(orient="records"), "read_json(path)"),
    "flat.jsonl": (lambda table: table.to_json(orient="records", lines=True), "read_json(path, lines=True)"),
    "by column.json": (lambda table: table.to_json(), "read_json(path)"),
    "flat.xml": (lambda table: table.to_xml(index=False), "read_xml(path)"),
    "nested.json": (_nested, "json_normalize(json.load(open(path)), 'data', 'periode')"),
    "sparse.xml": (_sparse_xml, "read_xml(path)"),
}


def _speed(folder, rows):
    table = pd.read_csv(made_up_csv(folder / "a.csv", rows), dtype={"kommunenr": str})
    for name, (write, read) in SHAPES.items():
        path = folder / name
        path.write_text(write(table), encoding="utf-8")
        commands = [[sys.executable, "-c", code, path] for code in (OURS, PEER.format(read))]
        ours, theirs = medians(3, *(lambda command=command: seconds(command) for command in commands))
        report(f"{rows:,} rows of {name}, against pandas", theirs / ours, "x", f"{ours:.2f} s", at_least=2)


def _memory(folder):
    def json_row(number):
        return json.dumps({"id": number, "sted": f"Sted {number % 300}", "beloep": number / 8})

    def xml_row(number):
        return f"<p><id>{number}</id><a>1</a><b>2</b><c>x</c></p>"

    def long_row(number):
        return json.dumps({"id": number, "tekst": f"{number:09} " * 2000})

    files = {
        "list.json": ("[", json_row, ",", "]"),
        "wrapped.json": ('{"data": [', json_row, ",", '], "periode": "K4"}'),
        "rows of 20 kB.jsonl": ("", long_row, "\n", "\n"),
        "rows.xml": ("<s><periode>K4</periode><poster>", xml_row, "", "</poster></s>"),
    }
    for name, (start, row, between, end) in files.items():
        path = folder / name
        rows = map(row, range(LARGE_BYTES // len(row(500_000))))
        path.write_text(start + between.join(rows) + end)
        peak, size = peak_mib([sys.executable, "-c", OURS, path]), path.stat().st_size / MIB
        report(f"Memory for {name}", peak, "MiB", f"{size:.0f} MiB of file", at_most=400)
        path.unlink()


def run(folder):
    for rows in (100_000, 200_000):
        _speed(folder, rows)
    _memory(folder)
