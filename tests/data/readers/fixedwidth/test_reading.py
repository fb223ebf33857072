"""One file by one layout, as SAS would read it but with no silent loss."""

import gzip
import json
from datetime import date

import pyarrow as pa
import pytest

from inndata import read_fixed_width
from inndata.contract.errors import DataError
from inndata.data.core.counts import counts_in_words
from inndata.data.readers.fixedwidth import records

DATADOK = """
DATA sas_data;
   INFILE '/arkiv/personer.dat' MISSOVER PAD LRECL=36;
   INPUT
      @1 pers_id 6.0
      @7 kjonn $CHAR6.0
      @13 navn $CHAR13.0;
RUN;
"""
PEOPLE = "012345      Ola Nordmann \n345678KvinneKari Nordmann\n"


def counts(table):
    return counts_in_words(json.loads(table.schema.metadata[b"inndata"])["counts"])


@pytest.fixture
def table(tmp_path):
    def table(data, layout, **options):
        (tmp_path / "a.dat").write_bytes(data if isinstance(data, bytes) else data.encode())
        return read_fixed_width(tmp_path / "a.dat", layout, **options)

    return table


@pytest.fixture
def read(table):
    def read(data, fields, infile="", after="", before="", **options):
        script = f"DATA a; {before} INFILE 'a' {infile};\nINPUT {fields};\n{after} RUN;"
        return table(data, script, **options).to_pydict()

    return read


def test_a_datadok_script_and_plain_widths_read_the_same_people(table):
    rest = {"kjonn": [None, "Kvinne"], "navn": ["Ola Nordmann", "Kari Nordmann"]}
    assert table(PEOPLE, DATADOK).to_pydict() == {"pers_id": [12345, 345678], **rest}
    as_text = {"pers_id": ["012345", "345678"], **rest}
    assert table(PEOPLE, DATADOK, text="PERS_ID").to_pydict() == as_text
    assert table(PEOPLE, {"pers_id": 6, "kjonn": 6, "navn": 13}).to_pydict() == as_text
    assert table(PEOPLE, DATADOK, keep=["navn", "pers_id"]).column_names == ["navn", "pers_id"]


@pytest.mark.parametrize(
    ("informat", "cells", "values"),
    [
        ("5.2", ["01250", "12.50", "  -12", "    .", "     "], [12.5, 12.5, -0.12, None, None]),
        ("1-5 .1", ["1250 ", "12.50", "1.5E2", "  1e2"], [125.0, 12.5, 150.0, 10.0]),
        ("1-5.1", ["   15"], [1.5]),
        ("4.", ["  12", "+7  ", "-0  ", " 1E3", " 12."], [12, 7, 0, 1000, 12]),
        ("3.", ["  1", "1.5"], [1.0, 1.5]),
        ("20.", [f"{2**63 - 1:20}", f"{-(2**53) - 1:20}"], [2**63 - 1, -(2**53) - 1]),
        ("22.", ["0.12345678901234567891"], [0.12345678901234567891]),
        ("BZ4.", [" 1 2", "12  ", "    "], [102, 1200, None]),
        ("COMMA8.", ["   1,234", "($1,000)", "    12,5"], [1234, -1000, 125]),
        ("COMMAX8.", ["1.234,50"], [1234.5]),
        ("NUMX4.", ["12,5"], [12.5]),
        ("$4.", ["0301", "NA  ", " a b", "  . ", "..  ", "    "], ["0301", "NA", "a b", None, "..", None]),
        ("$CHAR4.", [" a b", ".   ", "    "], [" a b", ".", None]),
        ("$UPCASE2.", ["ab"], ["AB"]),
        (
            "YYMMDD8.",
            ["20240229", "00000000", "        ", "2024-2-9"],
            [date(2024, 2, 29), None, None, date(2024, 2, 9)],
        ),
        ("DDMMYY10.", ["31.12.1899", "01022024  "], [date(1899, 12, 31), date(2024, 2, 1)]),
        ("MMDDYY10.", ["12/31/2024"], [date(2024, 12, 31)]),
        ("DATE9.", ["01mar2024"], [date(2024, 3, 1)]),
        ("YYMMN6.", ["202403"], [date(2024, 3, 1)]),
        ("JULIAN7.", ["2024366"], [date(2024, 12, 31)]),
    ],
)
def test_each_informat_gives_its_values_in_its_type(read, informat, cells, values):
    assert repr(read("\n".join(cells), f"x {informat}")["x"]) == repr(values)


@pytest.mark.parametrize(
    ("fields", "expected"),
    [
        ("@3 a 1. +1 b 1. +(-5) c 2.", {"a": [3], "b": [5], "c": [12]}),
        ("a 2 - 3 b $ 1 c $2-4", {"a": [23], "b": ["1"], "c": ["234"]}),
        ("(v01-v03) (1. +1)", {"v01": [1], "v02": [3], "v03": [5]}),
        ("(a b c) (2*1. $2.)", {"a": [1], "b": [2], "c": ["34"]}),
        ("'år ett'n 1", {"år ett": [1]}),
    ],
)
def test_pointers_ranges_and_lists_find_their_columns(read, fields, expected):
    assert read("123456\n", fields) == expected


def test_several_lines_make_one_row(read):
    assert read("1\na\nx\n2\nb\ny\n\n", "n 1. / t $1. #3 u $1.") == {
        "n": [1, 2],
        "t": ["a", "b"],
        "u": ["x", "y"],
    }
    with pytest.raises(DataError, match="line 3: the file ends in the middle of a record"):
        read("1\na\n2\n", "n 1. / t $1.")


def test_comments_and_strings_hide_no_statement_and_labels_are_kept(table):
    script = """
        /* INPUT wrong 1-9; */ * don't INPUT this;
        PROC FORMAT; VALUE kj 1 = 'Mann' 2 = 'Kvinne; voksen';
        data a (drop=c rename=(a=alder)); LENGTH b $ 2 DEFAULT=4;
        input A 1-2 b 3-4 c 5 kjonn 6;
        ATTRIB a LABEL='Kari''s alder; i år'; LABEL b = "Kode" kjonn = Kjønn nå; FORMAT kjonn kj.;
        PROC FREQ; TABLES b; RUN;
    """
    read = table("420312\n", script)
    assert read.to_pydict() == {"b": ["03"], "alder": [42], "kjonn": [2]}
    assert read.column_names == ["b", "alder", "kjonn"]
    labels = json.loads(read.schema.metadata[b"inndata"])["labels"]
    assert labels == {"b": "Kode", "alder": "Kari's alder; i år", "kjonn": "Kjønn nå"}
    assert json.loads(read.field("kjonn").metadata[b"value_labels"])["2"] == "Kvinne; voksen"


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ({"after": "IF x = 9 THEN x = 0;"}, "line 3: this `IF` does more"),
        ({"after": "IF x = 9 THEN x = .5;"}, "line 3: this `IF` does more"),
        ({"after": "IF x = 9;"}, "line 3: this `IF` does more"),
        ({"after": "IF x = 9 THEN DELETE;"}, "line 3: this `IF` does more"),
        ({"after": "IF x = 9 THEN y = .;", "fields": "x 1 y 2"}, "line 3: this `IF` does more"),
        ({"after": "OUTPUT; IF x = 9 THEN x = .;"}, "line 3: this `IF` does more"),
        ({"before": "IF x = 9 THEN x = .;"}, "line 1: this `IF` does more"),
        ({"after": "IF x = 9 THEN x = .; ELSE x = 1;"}, "line 3: `ELSE` may change"),
        ({"after": "IF x=9 THEN x=.; ELSE IF y=9 THEN y=.;", "fields": "x 1 y 2"}, "`ELSE` may change"),
        ({"after": "x = x * 2;"}, "line 3: the assignment"),
        ({"after": "x+1;"}, "line 3: the assignment"),
        ({"after": "label = 2;"}, "line 3: the assignment"),
        ({"after": "INPUT y 2;"}, "line 3: there is a second INPUT"),
        ({"after": "%fix(a);"}, "line 3: a macro"),
        ({"after": "PROC SORT NODUPKEY;"}, "line 3: PROC SORT"),
        ({"after": "DATA b; SET a;"}, "line 3: a second DATA"),
        ({"after": "DROP y;"}, "line 3: `Y` is not a variable"),
        ({"after": "LABEL x = 'open;"}, "line 3: the ' here is never closed"),
        ({"fields": "x y"}, "line 2: x is read as list input"),
        ({"fields": "x : 2."}, "line 2: x is read as list input"),
        ({"fields": "x 1 @y"}, "line 2: `@` without"),
        ({"fields": "x 1 @@"}, "line 2: `@@` without"),
        ({"fields": "x PD4."}, "line 2: `PD4.` is an informat"),
        ({"fields": "x 1 X 2"}, "line 2: X is read twice"),
        ({"fields": "x 5-2"}, "line 2: x has the columns 5 to 2"),
        ({"fields": "x $ 1-9999999"}, "line 2: a record can have"),
        ({"infile": "DSD"}, "line 1: DSD means list input"),
        ({"infile": "LRECL=1", "fields": "x 2."}, "x ends after the record"),
        ({"before": "LENGTH x $1;", "fields": "x $2."}, "would cut"),
    ],
)
def test_what_cannot_be_honoured_is_refused_with_its_line(read, said, cause):
    with pytest.raises(DataError, match=cause):
        read("12\n", **{"fields": "x 1"} | said)


@pytest.mark.parametrize(
    ("script", "expected"),
    [
        ("INPUT a 1; RUN; OPTIONS OBS=1; PROC PRINT;", {"a": [0, 4]}),
        ("OPTIONS OBS=1; INFILE x OBS=MAX; COMMENT don't; INPUT a 1; OUTPUT;", {"a": [0, 4]}),
        ("LENGTH k $4; INPUT k 4.;", {"k": ["0301", "4601"]}),
        ("DATA x(KEEP=c); INPUT a 1 b 2; KEEP a b; RENAME a=c;", {"c": [0, 4]}),
    ],
)
def test_statements_count_when_and_as_they_do_in_sas(table, script, expected):
    assert table("0301\n4601\n" + "\n" * 5000, script).to_pydict() == expected


@pytest.mark.parametrize(
    ("script", "data", "expected"),
    [
        ("input @1 a $2. @; input @3 b 2.;", "ab12", {"a": ["ab"], "b": [12]}),
        ("input @; input a $2. @; if a='ab' then a=' '; input b 2. @;", "ab12", {"a": [None], "b": [12]}),
        ("input a 1-2; if a=99 then a=.;", "12\n99", {"a": [12, None]}),
        ("input a 2.; IF (a = 98 OR a EQ -9) THEN a = .A;", "98\n-9\n 9", {"a": [None, None, 9]}),
        ("input a 2.; if a >= 7 and a < 9 then call missing(a);", "06\n07\n09", {"a": [6, None, 9]}),
        ("input a 2.; if a in (7, 8) then a=.; else if a=9 then a=.;", "08\n09\n10", {"a": [None, None, 10]}),
        ("input a 3.1; if a = 99.9 then a = .;", "999\n123", {"a": [None, 12.3]}),
        ("input a 2.; if a=9 then a=.; rename a=b;", " 9\n10", {"b": [None, 10]}),
    ],
)
def test_a_held_record_and_an_if_that_makes_values_missing_are_applied(table, script, data, expected):
    assert table(data, f"data a; infile x; {script} run;").to_pydict() == expected


def test_an_if_also_applies_to_a_number_that_is_read_as_text(read):
    assert read("09\n01\n", "a 2.", after="if a = 9 then a = .;", text="a") == {"a": [None, "01"]}


INVALUES = """
proc format;
  invalue n2p '-9'=. '-8', '-7' = .A other=(|2.|);
  invalue n4p1f '-9.9' = . OTHER = [4.1];
  invalue date10f '-999999999' = .C other = (|MMDDYY10.|);
  invalue grade 'A' = 6 'B' = 5;
run;
"""


def test_an_informat_that_the_script_defines_reads_its_codes_as_missing(table):
    read = table(
        "-9-9.9-999999999\n12012512/31/2024\n-7  -1          \n",
        f"{INVALUES} data a; input a n2p. b N4P1F. c date10f.;",
    )
    assert read.to_pydict() == {
        "a": [None, 12, None],
        "b": [None, 12.5, -0.1],
        "c": [None, date(2024, 12, 31), None],
    }
    assert counts(read) == [
        f"special missing values read as null: {n}" for n in ("2 in a", "1 in b", "1 in c")
    ]
    with pytest.raises(DataError, match="line 6: the informat GRADE does more"):
        table("A\n", f"{INVALUES} data a; input a grade1.;")


def test_a_label_may_be_divided_into_several_strings(table):
    read = table(
        "1a\n",
        """proc format; value k_f 1 = "lang " "tekst" 2 = "to"; value $t 'a' = 'x' 'y' 'b', 'c' = 'z'; run;
        data a; input k 1 t $ 2; format k k_f. t $t.; label k = "Et " "navn";""",
    )
    assert json.loads(read.field("k").metadata[b"value_labels"]) == {"1": "lang tekst", "2": "to"}
    assert json.loads(read.field("t").metadata[b"value_labels"]) == {"a": "xy", "b,c": "z"}
    assert read.field("k").metadata[b"label"] == b"Et navn"


def test_marks_for_missing_are_null_and_counted_in_any_type_of_field(table):
    data, layout = (
        "  -ukjent-       \n099Bodø  20240131\n 12-     99999999\n",
        {"n": "3.", "t": 6, "d": "YYMMDD8."},
    )
    read = table(data, layout, missing=["-", "ukjent", 99, 99999999])
    assert read.to_pydict() == {
        "n": [None, None, 12],
        "t": [None, "Bodø", None],
        "d": [None, date(2024, 1, 31), None],
    }
    assert [line.partition(": ")[2] for line in counts(read)] == ["2 in d", "2 in n", "2 in t"]
    assert table(data, layout, keep=["n", "t"], missing={"N": "-"})["t"].to_pylist() == [
        "ukjent",
        "Bodø",
        "-",
    ]
    with pytest.raises(DataError, match="no column 'm'"):
        table(data, layout, missing={"m": "-"})


@pytest.mark.parametrize("chunk_bytes", [3, 7, 1000])
def test_skipped_lines_are_counted(table, monkeypatch, chunk_bytes):
    monkeypatch.setattr(records, "CHUNK_BYTES", chunk_bytes)
    read = table("t\n1\n\n2\n3\nsum\nend", "INFILE a FIRSTOBS=2 OBS=4; INPUT n 1;")
    assert read["n"].to_pylist() == [1, 2]
    assert counts(read) == [
        "empty lines that were skipped: 1",
        "lines after OBS that were skipped: 3",
        "lines before FIRSTOBS that were skipped: 1",
    ]


def test_a_number_read_as_text_keeps_its_zeros_and_its_point(read):
    assert read("01110\n47.11\n   -5\n", "nace 5.3", text="nace") == {"nace": ["01.110", "47.11", "-0.005"]}


def test_swapped_files_are_named_as_such(tmp_path):
    (tmp_path / "a.dat").write_text("O'Brien 12\n")
    with pytest.raises(DataError, match="No INPUT statement found"):
        read_fixed_width(tmp_path / "a.sas", tmp_path / "a.dat")


@pytest.mark.parametrize(("infile", "n"), [("MISSOVER", None), ("TRUNCOVER", 12), ("MISSOVER PAD", 12)])
def test_a_short_record_follows_the_scripts_option(read, infile, n):
    assert read("AB12\n\nCD1234\n\n", "a $2. n 4.", infile) == {"a": ["AB", None, "CD"], "n": [n, None, 1234]}


@pytest.mark.parametrize(
    ("data", "fields", "message"),
    [
        ("AB1234\nAB12\n", "a $2. n 4.", "line 2, column 5: the line is short.*field n"),
        ("AB1234\n  \nAB1x34\n", "a $2. n 4.", "line 3, column 3, field n: '1x34' is not a number"),
        ("1 2\n", "n 3.", "is not a number"),
        ("1-2\n", "n 3.", "is not a number"),
        ("1,5\n", "n 3.", "is not a number"),
        ("20230229\n", "d YYMMDD8.", "field d: '20230229' is not a date"),
        ("250101\n", "d YYMMDD6.", "two digits.*year_cutoff"),
        ("9" * 19 + "\n", "n 19.", "too many digits"),
        ("ab12" * 50 + "\n", "a $2. n 2.", "RECFM=F"),
    ],
)
def test_a_bad_cell_fails_with_its_place(read, data, fields, message):
    with pytest.raises(DataError, match=message):
        read(data, fields)


def test_a_processors_message_shows_only_a_cells_form(read, monkeypatch):
    monkeypatch.setenv("INNDATA_SOURCE", "a")
    with pytest.raises(DataError, match="the form 'xxx 9'"):
        read("Ola 1\n", "n 5.")


def test_nulls_that_were_asked_for_are_counted(table, caplog):
    read = table("1x\n.b\n R\n12\n", "MISSING r; INPUT n 2.;", bad_cells="null")
    assert read["n"].to_pylist() == [None, None, None, 12]
    assert "bad cells read as null: 1 in n" in caplog.text
    assert "special missing values read as null: 2 in n" in caplog.text


def test_two_digit_years_follow_the_cutoff(read):
    expected = {"d": [date(2025, 1, 1), date(1926, 1, 1)]}
    assert read("250101\n260101\n", "d YYMMDD6.", before="OPTIONS YEARCUTOFF=1926;") == expected
    assert read("01JAN25\n01JAN26\n", "d DATE7.", year_cutoff=1926) == expected


@pytest.mark.parametrize("encoding", ["latin-1", "utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("last", ["", "{0}", "{0}{0}", "{0}\x1a"])
def test_a_file_reads_the_same_however_it_was_saved(read, encoding, end, last):
    data = f"Bodø12{end}Oslo 7{last.format(end)}".encode(encoding)
    assert read(data, "by $4. n 2.") == {"by": ["Bodø", "Oslo"], "n": [12, 7]}


def test_utf8_positions_count_what_gives_even_lines_and_else_are_asked_for(read):
    assert read("Bodø12\n", "by $4. n 2.") == {"by": ["Bodø"], "n": [12]}
    assert read("Bodø12\nOslo 34\n", "by $5. n 2.") == {"by": ["Bodø", "Oslo"], "n": [12, 34]}
    assert read("Čáhc12\nOslo34\n", "by $4. n 2.")["by"] == ["Čáhc", "Oslo"]
    with pytest.raises(DataError, match=r"line 1, column 1, field by: .* a part of a character"):
        read("Bodø1\n", "by $4. n $2.", positions="bytes")
    with pytest.raises(DataError, match="count characters or bytes"):
        read("Bodø 12\nAl   1\n", "by $5. n 6.", "TRUNCOVER")


def test_lines_in_utf8_among_lines_in_windows_1252_are_refused(read):
    joined = "Bodø 12\n".encode("cp1252") + "Røros34\n".encode()
    with pytest.raises(DataError, match="some text in UTF-8 and some in Windows-1252"):
        read(joined, "by $5. n 2.")


def test_other_encodings_and_files_without_line_ends(read):
    assert read("Bodø12Oslo34".encode("cp865"), "by $4. n 2.", "RECFM=F LRECL=6", encoding="cp865")["by"] == [
        "Bodø",
        "Oslo",
    ]
    with pytest.raises(DataError, match="has line ends"):
        read("AB1\nCD2\nEF3\n", "a $3.", "RECFM=F LRECL=3")
    assert read("Oslo34\n".encode("cp037"), "by $4. n 2.", encoding="cp037")["n"] == [34]
    assert read("title\n1\n2\nsum\n", "n 1", "FIRSTOBS=2 OBS=3") == {"n": [1, 2]}


def test_miscounted_widths_do_not_drop_text(table):
    with pytest.raises(DataError, match="line 1, column 3: text follows"):
        table("abc\n", {"a": 2})
    assert table("ab  \na\n", {"a": 2}, pad=True)["a"].to_pylist() == ["ab", "a"]


def test_a_late_decimal_makes_the_whole_column_float(table, monkeypatch):
    monkeypatch.setattr(records, "CHUNK_BYTES", 64)
    assert repr(table("  1\n" * 100 + "1.5\n", {"x": "3."})["x"].to_pylist()) == repr([1.0] * 100 + [1.5])


def test_only_repeating_text_becomes_categorical(table):
    read = table("".join(f"{n:04}{'MK'[n % 2]}\n" for n in range(5000)), {"id": 4, "k": 1}, categorical=True)
    assert [pa.types.is_dictionary(kind) for kind in read.schema.types] == [False, True]
    assert read["k"].to_pylist() == ["M", "K"] * 2500


def test_empty_and_packed_files(table, tmp_path):
    assert table("", DATADOK).schema.types == [pa.int64(), pa.string(), pa.string()]
    (tmp_path / "a.dat.gz").write_bytes(gzip.compress(PEOPLE.encode()))
    assert read_fixed_width(tmp_path / "a.dat.gz", DATADOK).num_rows == 2
