"""A SAS input script as a layout. Each statement is applied, is known to change nothing, or is refused."""

import re
from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any, NamedTuple

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.readers.fixedwidth.fields import Field, Layout
from inndata.data.readers.fixedwidth.sas.if_statement import IfStatement
from inndata.data.readers.fixedwidth.sas.input_statement import InputStatement, numbered_names
from inndata.data.readers.fixedwidth.sas.proc_format import Formats
from inndata.data.readers.fixedwidth.sas.tokens import Statement, Token, statements

_HARMLESS = re.compile(r"(TITLE|FOOTNOTE)\d*|LIBNAME|ODS|X|DM|GOPTIONS|PAGE|SKIP|ENDSAS|PUT|PUTLOG|LIST")
_REPORTS = ("CONTENTS", "EXPORT", "FORMAT", "FREQ", "MEANS", "PRINT", "PRINTTO", "SUMMARY", "UNIVARIATE")
_HARMLESS_OPTIONS = (
    *("FLOWOVER", "STOPOVER", "NOPAD", "END", "EOF", "LENGTH", "BLKSIZE", "TERMSTR", "N", "DISK"),
    *("IGNOREDOSEOF", "PRINT", "NOPRINT", "CARDS", "DATALINES", "PIPE", "COLUMN", "LINE"),
)
_ENCODINGS = {"WLATIN1": "cp1252", "LATIN9": "iso8859-15", "PCOEM850": "cp850", "PCOEM865": "cp865"}
_AFTERWARDS = "Take it out of the script, and make that change to the converted table."


def sas_layout(script: str, origin: str) -> Layout:
    every = list(statements(script, origin)) if re.search("(?i)input", script) else []
    if not any(statement.peek().word == "INPUT" for statement in every):
        raise DataError(
            f"No INPUT statement found in {origin}.",
            "Give the SAS script as the layout. Are the data and the layout swapped?",
            place=origin,
        )
    program = _Program(origin)
    for statement in every:
        program.run(statement)
    return program.layout()


class _Selection(NamedTuple):
    choices: list[tuple[Statement, bool]]  # KEEP as true, and DROP
    renamed: dict[str, str]


class _Program:
    def __init__(self, origin: str) -> None:
        self._origin = origin
        self._input: InputStatement | None = None
        self._procedure = ""
        self._mentions = 0
        self._has_run = False  # after which no option concerns the reading
        self._variables: dict[str, dict[str, Any]] = {}  # by capitals, in the order that SAS gives them
        self._texts: set[str] = set()  # the variables that are declared as text, in capitals
        # SAS applies the statements first, and then the data set's own options.
        self._in_step, self._on_output = _Selection([], {}), _Selection([], {})
        self._options: dict[str, Any] = {}
        self._flags: set[str] = set()
        self._filenames: dict[str, Statement] = {}
        self._formats = Formats()
        self._has_output = False  # whether the row is already written, so that an IF comes too late
        self._tested = ""  # the variable of the last IF

    def run(self, statement: Statement) -> None:
        first = statement.take()
        anywhere: dict[str, Callable[[Statement], None]] = {
            "DATA": self._data,
            "PROC": self._proc,
            "OPTIONS": self._system_options,
            "FILENAME": self._filename,
            "MISSING": self._missing,
        }
        in_data_step: dict[str, Callable[[Statement], None]] = {
            "INFILE": self._infile,
            "INPUT": self._read_input,
            "IF": self._if,
            "ELSE": self._else,
            "LABEL": self._label,
            "ATTRIB": self._attrib,
            "LENGTH": self._length,
            "FORMAT": lambda rest: self._formats_of_variables(rest, "format"),
            "INFORMAT": lambda rest: self._formats_of_variables(rest, "informat"),
            "KEEP": lambda rest: self._choose(rest, True, self._in_step),
            "DROP": lambda rest: self._choose(rest, False, self._in_step),
            "RENAME": lambda rest: self._rename(rest, self._in_step),
        }
        if first.word == "%" and not statement.accept("LET", "PUT"):
            raise statement.refusal("a macro may change anything", "Write out the statements that it makes.")
        is_harmless = _HARMLESS.fullmatch(first.word) or (
            first.word == "OUTPUT" and self._input and not statement
        )
        self._has_output |= first.word == "OUTPUT" and not self._procedure
        self._has_run |= bool(self._input) and first.word in ("RUN", "PROC")
        if statement.peek().word in ("=", *("+[{(" if is_harmless else "")) and not self._procedure:
            raise statement.refusal(f"the assignment to {first.text} changes the data", _AFTERWARDS)
        if first.word in anywhere:
            anywhere[first.word](statement)
        elif first.word == "VALUE" and self._procedure == "FORMAT":
            self._formats.read_value(statement)
        elif first.word == "INVALUE" and self._procedure == "FORMAT":
            self._formats.read_invalue(statement)
        elif self._procedure or first.word in ("%", "RUN", "QUIT") or is_harmless:
            pass
        elif first.word in in_data_step:
            in_data_step[first.word](statement)
        else:
            raise statement.refusal(
                f"`{first.text[:40]}` may change the data, and is not applied", _AFTERWARDS
            )

    def _proc(self, statement: Statement) -> None:
        self._procedure = statement.take().word
        if self._procedure not in _REPORTS:
            raise statement.refusal(f"PROC {self._procedure} may change the data", _AFTERWARDS)

    def _data(self, statement: Statement) -> None:
        self._procedure = ""
        if self._input:
            raise statement.refusal("a second DATA step may change the data", _AFTERWARDS)
        while statement and not statement.accept("("):
            statement.take()
        while statement and not statement.accept(")"):
            option = statement.take().word
            statement.expect("=")
            if option in ("KEEP", "DROP"):
                self._choose(statement, option == "KEEP", self._on_output)
            elif option == "RENAME" and statement.accept("("):
                self._rename(statement, self._on_output)
                statement.expect(")")
            elif option in ("LABEL", "COMPRESS"):
                statement.take()
            else:
                raise statement.refusal(f"the option {option} may change the data", _AFTERWARDS)
        if statement:
            raise statement.refusal(
                "the DATA step makes more than one data set", "Keep the one that you need."
            )

    def _system_options(self, statement: Statement) -> None:
        while statement and not self._has_run:
            option = statement.take().word
            if option == "YEARCUTOFF" and statement.accept("="):
                self._options["year_cutoff"] = statement.number()
            elif option in ("OBS", "FIRSTOBS") and statement.accept("="):
                self._limit_lines(statement, option)

    def _limit_lines(self, statement: Statement, option: str) -> None:
        key = "last_line" if option == "OBS" else "first_line"
        self._options.pop(key, None)
        if not statement.accept("MAX"):
            self._options[key] = statement.number()

    def _filename(self, statement: Statement) -> None:
        """Remembers the statement, whose options count only if INFILE names the file."""
        self._filenames[statement.take().word] = statement

    def _missing(self, statement: Statement) -> None:
        while statement:
            self._options["missing_letters"] = (
                self._options.get("missing_letters", "") + statement.take().word
            )

    def _infile(self, statement: Statement) -> None:
        statement.accept("&")
        if filename := self._filenames.get(statement.take().word):
            self._file_options(filename)
        self._file_options(statement)

    def _file_options(self, statement: Statement) -> None:
        while statement:
            token = statement.take()
            option, has_value = token.word, statement.accept("=")
            if option in ("MISSOVER", "TRUNCOVER", "PAD"):
                self._flags.add(option)
            elif option in ("LRECL", "LINESIZE", "LS"):
                self._options["record_length"] = statement.number()
            elif option in ("OBS", "FIRSTOBS"):
                self._limit_lines(statement, option)
            elif option == "RECFM" and statement.peek().word in ("F", "V"):
                self._options["has_line_ends"] = statement.take().word == "V"
            elif option == "ENCODING":
                name = statement.take().text
                self._options["encoding"] = _ENCODINGS.get(name.upper(), name)
            elif option in ("DLM", "DELIMITER", "DLMSTR", "DSD"):
                raise statement.refusal(
                    f"{option} means list input, which is not fixed width", "Read it as CSV."
                )
            elif token.kind == "name" and option not in _HARMLESS_OPTIONS:
                raise statement.refusal(
                    f"the option {option} is not applied", "Take it out if it makes no difference."
                )
            elif has_value:
                statement.take()

    def _read_input(self, statement: Statement) -> None:
        self._input = self._input or InputStatement(self._formats)
        if not self._input.holds_record or self._has_output or self._has_run:
            raise statement.refusal("there is a second INPUT statement", "Make them one, with `/` between.")
        known = len(self._input.fields)
        self._input.read(statement, self._texts)
        for key, field in islice(self._input.fields.items(), known, None):
            length = self._variable(field.name).get("length", field.informat.width)
            if key in self._texts and length < field.informat.width:
                raise statement.refusal(
                    f"{field.name} has a LENGTH of {length}, which would cut its text",
                    "Raise its LENGTH.",
                )
            if field.end > self._options.get("record_length", field.end):
                raise statement.refusal(f"{field.name} ends after the record does", "Raise LRECL.")
        if not self._options.get("has_line_ends", True) and not self._options.get("record_length"):
            raise statement.refusal("RECFM=F needs the records' length", "Add LRECL= to INFILE.")

    def _if(self, statement: Statement) -> None:
        fields = self._input.fields if self._input and not (self._has_output or self._has_run) else {}
        parsed = IfStatement(statement, fields)
        self._tested, field = parsed.variable, fields[parsed.variable]
        fields[parsed.variable] = field._replace(missing_if=(*field.missing_if, parsed.condition))

    def _else(self, statement: Statement) -> None:
        """Applies ELSE IF. About the same variable as the IF before it, it means the same as a plain IF."""
        earlier = self._tested
        if statement.accept("IF"):
            self._if(statement)
            if self._tested == earlier:
                return
        raise statement.refusal("`ELSE` may change the data, and is not applied", _AFTERWARDS)

    def _variable(self, name: str) -> dict[str, Any]:
        return self._variables.setdefault(name.upper(), {})

    def _names(self, statement: Statement) -> Iterator[str]:
        """Takes a list of variables, up to the length, format or label that follows it."""
        for name in self._listed(statement):
            self._mentions += 1
            if self._mentions > 50 * limits.COLUMNS:
                raise statement.refusal("the lists of variables are too long", "Name each variable once.")
            yield name

    def _listed(self, statement: Statement) -> Iterator[str]:
        while statement.peek().kind == "name" and statement.peek(1).word != "=":
            if statement.peek(1).word not in ("--", ":") and statement.peek().word != "_ALL_":
                yield from numbered_names(statement)
                continue
            first, known = statement.take().word, list(self._variables)
            last = statement.take().word if statement.accept("--") else None
            if last is None:
                stem = first if statement.accept(":") else ""
                yield from (name for name in known if name.startswith(stem))
            elif first in known and last in known:
                yield from known[known.index(first) : known.index(last) + 1]
            else:
                raise statement.refusal(f"`{first}--{last}` names no variables yet", "List them one by one.")

    def _label(self, statement: Statement) -> None:
        while statement:
            variable = self._variable(statement.expect("a variable's name", "name").text)
            statement.expect("=")
            label = ""
            while statement and statement.peek(1).word != "=":
                is_continued = statement.peek(-1).kind == statement.peek().kind == "string"
                label += ("" if is_continued else " ") + statement.take().text
            variable["label"] = label.strip()

    def _describe(self, statement: Statement, names: list[str], what: str) -> None:
        is_text = statement.accept("$")
        token = statement.take()
        for name in names:
            variable = self._variable(name)
            if what != "label" and (is_text or token.text.startswith("$")):
                self._texts.add(name.upper())
            if what == "length":
                digits = token.text.strip("$.")
                if not digits.isdecimal():
                    raise statement.refusal(
                        f"a length was expected, not `{token.text}`", "Correct the script."
                    )
                variable[what] = int(digits[:9])
            else:
                variable[what] = "$" * is_text + (token.text if what == "label" else token.word)

    def _length(self, statement: Statement) -> None:
        while statement:
            names = list(self._names(statement))
            if statement.accept("DEFAULT"):
                statement.expect("=")
            self._describe(statement, names, "length")

    def _formats_of_variables(self, statement: Statement, what: str) -> None:
        while (names := list(self._names(statement))) and statement:
            self._describe(statement, names, what)

    def _attrib(self, statement: Statement) -> None:
        while names := list(self._names(statement)):
            while statement.peek(1).word == "=":
                what = statement.take().word.lower()
                statement.take()
                self._describe(statement, names, what)

    def _choose(self, statement: Statement, keeps: bool, selection: _Selection) -> None:
        """Saves a KEEP or DROP for later, since `a--c` can be read only when all the variables are known."""
        tokens: list[Token] = [statement.peek(-1)]
        while statement and statement.peek().word != ")" and statement.peek(1).word != "=":
            tokens.append(statement.take())
        names = Statement(tokens, self._origin)
        names.take()
        selection.choices.append((names, keeps))

    def _rename(self, statement: Statement, selection: _Selection) -> None:
        while statement and statement.peek().word != ")":
            old = numbered_names(statement)
            statement.expect("=")
            selection.renamed.update(zip(map(str.upper, old), numbered_names(statement), strict=False))

    def _selected(self, fields: list[Field], selection: _Selection) -> list[Field]:
        chosen: dict[bool, set[str]] = {}
        known = {*self._variables, *(field.name.upper() for field in fields)}
        for statement, keeps in selection.choices:
            names = set(map(str.upper, self._names(statement)))
            if statement or names - known:
                odd = statement.peek().text if statement else min(names - known)
                raise statement.refusal(f"`{odd}` is not a variable that INPUT reads", "Correct the list.")
            chosen.setdefault(keeps, set()).update(names)
        wanted = chosen.get(True, known) - chosen.get(False, set())
        kept = (field for field in fields if field.name.upper() in wanted)
        return [field._replace(name=selection.renamed.get(field.name.upper(), field.name)) for field in kept]

    def layout(self) -> Layout:
        if self._input is None:
            raise DataError(
                f"The INPUT statement of {self._origin} is in no DATA step.",
                "Add `DATA;` before it.",
                place=self._origin,
            )
        read = self._input.fields
        described = [
            read[key]._replace(label=attributes.get("label", ""), format=attributes.get("format", ""))
            for key, attributes in self._variables.items()
            if key in read
        ]
        fields = tuple(self._selected(self._selected(described, self._in_step), self._on_output))
        if not 0 < len(fields) == len({field.name.upper() for field in fields}):
            raise DataError.about(
                self._origin,
                "ends with no variables, or with two of one name.",
                "Check KEEP, DROP and RENAME.",
            )
        widths = [0] * self._input.lines
        for field in read.values():
            widths[field.line] = max(widths[field.line], field.end)
        pads = self._flags & {"PAD", "TRUNCOVER"}
        return Layout(
            self._origin,
            fields,
            tuple(widths),
            "pad" if pads else "null" if self._flags else "refuse",
            value_labels=self._formats.value_labels,
            **self._options,
        )
