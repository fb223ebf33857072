"""The errors that a user can put right."""

from collections.abc import Collection, Mapping
from string import Formatter
from typing import NamedTuple, Self, TypeVar


class Setting(NamedTuple):
    """An option with the value that it should get."""

    option: str
    value: str


class FrontEnd(NamedTuple):
    """How one way of using Inndata writes the options. The default is a call in Python."""

    renamed: Mapping[str, str] = {}
    lacks: Collection[str] = ()
    setting: str = "{option}={value!r}"
    where_options_go: str = ""  # a sentence that ends a remedy which names any


class Advice:
    """Sentences of a remedy that name options, as a template that each front end puts into its own words.

    `{sheet}` stands for the option `sheet`, unless `values` has that key. A front end that lacks one of the
    options gets the template `otherwise`.
    """

    def __init__(self, template: str, /, otherwise: str = "", **values: object) -> None:
        self._template, self._otherwise, self._values = template, otherwise, values

    def in_words(self, front_end: FrontEnd) -> tuple[str, list[str]]:
        """Also returns the options that the words name."""
        words, options = self._filled(self._template, front_end)
        is_offered = not any(option in front_end.lacks for option in options)
        return (words, options) if is_offered else self._filled(self._otherwise, front_end)

    def __str__(self) -> str:
        return self.in_words(FrontEnd())[0]

    def _filled(self, template: str, front_end: FrontEnd) -> tuple[str, list[str]]:
        values, options = dict(self._values), []
        for key in dict.fromkeys(key for _, key, _, _ in Formatter().parse(template) if key):
            if key not in values:
                options.append(key)
                values[key] = f"`{front_end.renamed.get(key, key)}`"
            elif isinstance(setting := values[key], Setting):
                options.append(setting.option)
                values[key] = front_end.setting.format(**setting._asdict())
        return template.format_map(values), options


Remedy = str | Advice | list[str | Advice]
_Error = TypeVar("_Error", bound="InndataError")


class InndataError(Exception):
    """An error for the user. `problem` names the place and the cause, and `remedy` says what to do.

    Those two are for people. Code uses `place`, `cause` and `options`, and never reads the words.
    """

    exit_code = 1
    is_outage = False  # whether it is a fault of Google's that minutes may mend

    def __init__(self, problem: str, remedy: Remedy, *, place: str = "") -> None:
        self.problem, self.place, self.cause = problem, place, problem
        self._advice = remedy if isinstance(remedy, list) else [remedy]
        self.remedy, self.options = self._remedy_for(FrontEnd())  # the options that may settle it
        super().__init__(problem, self.remedy)

    @classmethod
    def at(cls, place: str, cause: str, remedy: Remedy) -> Self:
        """Reads as in "f.csv, line 3: the row is too long"."""
        return cls(f"{place}: {cause}", remedy)._with(place, cause)

    @classmethod
    def about(cls, place: str, cause: str, remedy: Remedy) -> Self:
        """Reads as in "f.csv is empty"."""
        return cls(f"{place} {cause}", remedy)._with(place, cause)

    @classmethod
    def within(cls, place: str, cause: str, remedy: Remedy) -> Self:
        """Reads as in "In f.csv, the separator could be..."."""
        return cls(f"In {place}, {cause}", remedy)._with(place, cause)

    def _with(self, place: str, cause: str) -> Self:
        self.place, self.cause = place, cause
        return self

    def recast(self, kind: type[_Error], front_end: FrontEnd | None = None) -> _Error:
        """Returns the same error as another kind, with its remedy in the front end's words."""
        remedy, options = self._remedy_for(front_end or FrontEnd())
        error = kind(self.problem, remedy)._with(self.place, self.cause)
        error.options = options
        return error

    def _remedy_for(self, front_end: FrontEnd) -> tuple[str, tuple[str, ...]]:
        parts = [
            part.in_words(front_end) if isinstance(part, Advice) else (part, []) for part in self._advice
        ]
        options = tuple(dict.fromkeys(option for _, named in parts for option in named))
        sentences = [words for words, _ in parts] + [front_end.where_options_go if options else ""]
        return " ".join(filter(None, sentences)), options

    def __str__(self) -> str:
        return f"{self.problem} {self.remedy}"


class NewerFormatError(InndataError):
    def __init__(self, what: str, version: object) -> None:
        super().__init__(f"{what} has format {version}, which this release cannot read.", "Upgrade Inndata.")
        self.place = what


class DataError(InndataError, ValueError):
    """A file, or what was said about it, is wrong. Trying again cannot help."""


class FinalError(InndataError):
    """A processor gives the file no further attempt."""


class ConflictError(InndataError):
    """Somebody else changed an object first. A processor tries again, and that uses up no attempt."""


class UsageError(InndataError):
    """The command was given the wrong arguments."""

    exit_code = 2


def open_writer_error(url: str) -> InndataError:
    return InndataError(
        f"{url} was still open for writing when main returned, so nothing was written.",
        "Close it before main returns, for example by opening it in a `with` statement.",
    )
