"""Random layouts and files, beside a reader that takes one cell at a time."""

import random
from contextlib import suppress
from datetime import date, datetime, timedelta
from fractions import Fraction

import pytest

from inndata import read_fixed_width
from inndata.contract.errors import DataError
from inndata.data.readers.fixedwidth import block_parser, reader, records, texts
from inndata.data.readers.fixedwidth.sas.script import sas_layout


def random_cell(chance, kind, width):
    if chance.random() < 0.15:
        return " " * width
    if kind == "YYMMDD":
        return f"{date(1900, 1, 1) + timedelta(chance.randrange(50_000)):%Y%m%d}"
    if kind:
        return "".join(chance.choices("ab .0æØ€", k=width))
    text = "".join(chance.choices("0123456789", k=chance.randint(1, min(width, 18))))
    if len(text) < width and chance.random() < 0.05:
        at = chance.randint(0, len(text) - 1)
        text = f"{text[:at]}.{text[at:]}"
    text = "-" * (len(text) < width and chance.random() < 0.3) + text
    return (" " * chance.randint(0, width - len(text)) + text).ljust(width)


def plain_column(cells, kind, decimals):
    if kind == "$CHAR":
        return [cell.rstrip(" ") or None for cell in cells]
    cells = [None if cell.strip(" ") in ("", ".") else cell.strip(" ") for cell in cells]
    if kind:
        return [
            cell and (cell if kind == "$" else datetime.strptime(cell, "%Y%m%d").date()) for cell in cells
        ]
    exact = [cell and Fraction(cell) / (1 if "." in cell else 10**decimals) for cell in cells]
    number = float if decimals or any("." in (cell or "") for cell in cells) else int
    return [None if value is None else number(value) for value in exact]


@pytest.mark.parametrize("seed", range(60))
def test_any_file_reads_as_it_does_cell_by_cell(tmp_path, monkeypatch, seed):
    chance = random.Random(seed)
    monkeypatch.setattr(records, "CHUNK_BYTES", chance.choice([257, 1000, 1 << 20]))
    monkeypatch.setattr(texts, "_FEW", chance.choice([1, 4096]))
    if seed % 2:  # take the paths of a large file
        monkeypatch.setattr(reader, "_BYTES_WORTH_A_THREAD", 0)
        monkeypatch.setattr(block_parser, "_TEXTS_WORTH_A_CALL", 0)
        monkeypatch.setattr(block_parser, "_PADDED_BYTES_AT_ONCE", 0)
        monkeypatch.setattr("inndata.data.readers.fixedwidth.cell_parsing._ROWS_IN_THE_CACHE", 2)
    kinds = chance.choices(["", "", "$", "$CHAR", "YYMMDD"], k=chance.randint(2, 9))
    fields = [
        (
            kind,
            8 if kind == "YYMMDD" else chance.choice([1, 2, 3, 5, 9, 12, 19]),
            0 if kind else chance.choice([0, 0, 2]),
        )
        for kind in kinds
    ]
    rows = [[random_cell(chance, *field[:2]) for field in fields] for _ in range(chance.randint(1, 120))]
    is_ragged, end = chance.random() < 0.5, chance.choice(["\n", "\r\n"])
    lines = [("".join(row).rstrip(" ") or " ") if is_ragged else "".join(row) for row in rows]
    encoding = chance.choice(["cp1252", "utf-8"])
    (tmp_path / "a").write_bytes((end.join(lines) + end * chance.randint(0, 2)).encode(encoding))
    inputs = " ".join(
        f"v{n} {kind}{width}.{decimals or ''}" for n, (kind, width, decimals) in enumerate(fields)
    )
    script = f"INFILE a {'TRUNCOVER' * is_ragged}; INPUT {inputs};"

    table = read_fixed_width(tmp_path / "a", script, positions="characters" if is_ragged else None)
    table.validate(full=True)
    for (kind, _, decimals), cells, column in zip(
        fields, zip(*rows, strict=True), table.columns, strict=True
    ):
        expected = plain_column(cells, kind, decimals)
        assert column.to_pylist() == expected
        assert list(map(type, column.to_pylist())) == list(map(type, expected))


def test_any_script_gives_a_layout_or_a_message():
    chance, understood = random.Random(5), 0
    pieces = [
        *";;;()-@+#/$='*?:,a127",
        "--",
        "a1",
        "a3",
        "4.",
        "$3.",
        ".1",
        "8.2",
        "DATE9.",
        "_ALL_",
        "/*",
        "*/",
    ]
    pieces += [
        f"; {word}" for word in ("DATA", "INFILE", "LABEL", "ATTRIB", "LENGTH", "FORMAT", "KEEP", "RENAME")
    ]
    pieces += [
        "; IF x =",
        "; IF (x IN (",
        "THEN x = .",
        "; ELSE",
        "; INPUT",
        "; PROC FORMAT; INVALUE a",
        "OTHER",
    ]
    for _ in range(4000):
        before, inside, after = (" ".join(chance.choices(pieces, k=chance.randint(0, 4))) for _ in range(3))
        with suppress(DataError):
            understood += bool(sas_layout(f"{before}; INPUT x 1 {inside}; {after}", "a.sas").fields)
    assert understood > 20
