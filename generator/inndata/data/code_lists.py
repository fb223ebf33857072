"""The forms in which a user may give a code list: a mapping, a file with two columns, or Klass's exports."""

import os
from collections.abc import Mapping
from typing import Any

from inndata.contract.errors import DataError
from inndata.data.core.columns import folded
from inndata.data.files.access import Place
from inndata.data.pipeline import Plan, open_table, read_table
from inndata.data.readers.type_guessing import TypeGuesser
from inndata.data.treatments import CodeList

AnyCodes = Place | Mapping[Any, Any]

# The columns of the old and the new code, in each export from Klass.
_CORRESPONDENCE, _CHANGES = ("sourcecode", "targetcode"), ("oldcode", "newcode")
_CLASSIFICATIONS = (("name", "code"), ("navn", "kode"))


def code_list(given: AnyCodes) -> CodeList:
    if isinstance(given, Mapping):
        return CodeList(given.items(), "its code list")
    path = os.fspath(given)
    raw = open_table(path, {})
    table = read_table(Plan(raw, TypeGuesser(raw, is_text=lambda name: True).typed))
    columns = {folded(name): values for name, values in table.to_pydict().items()}
    exports = (_CORRESPONDENCE, _CHANGES, *_CLASSIFICATIONS)
    export = next((names for names in exports if set(names) <= set(columns)), None)
    if export is None and len(columns) != 2:
        raise DataError.about(
            path,
            "is not a code list.",
            "Give an export from Klass, or two columns: the old code and the new.",
        )
    olds, news = (columns[name] for name in export or columns)
    pairs = list(zip(olds, news, strict=True))
    if export in _CLASSIFICATIONS:  # a cell may hold the code already
        pairs += zip(news, news, strict=True)
    return CodeList((pair for pair in pairs if pair[0] is not None), path, export == _CHANGES)
