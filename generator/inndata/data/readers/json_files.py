"""JSON and JSON Lines."""

import io
import json
from collections import Counter
from collections.abc import Iterator
from itertools import islice
from typing import IO, Any

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.files import read_whole
from inndata.data.readers.raw import WHOLE
from inndata.data.readers.records import Record, Records
from inndata.data.text import bounded_lines, decoded, decoding, encoding_of, without_mark


def _object(pairs: list[tuple[str, Any]]) -> Record:
    if len(record := dict(pairs)) < len(pairs):
        (key, _), *_ = Counter(key for key, _ in pairs).most_common()
        raise ValueError(f"the key {key[:40]!r} stands twice in one object")
    return record


class Json(Records):
    def records(self) -> Iterator[Any]:
        parse = json.JSONDecoder(object_pairs_hook=_object).decode
        with self.file.open() as stream:
            encoding = encoding_of(stream, self.path, self.options.encoding)
            with decoding(self.path, encoding):
                text = io.TextIOWrapper(stream, without_mark(encoding))
                if self._has_lines(parse, text):
                    text.seek(0)
                    yield from self._by_line(parse, text)
                    return
        whole = read_whole(self.path, limits.DOCUMENT_BYTES, "Save it as JSON Lines, which has no limit.")
        if document := decoded(whole, self.path, encoding).strip():
            yield from self.rows_of(self._parsed(parse, document, 0))

    def _by_line(self, parse: Any, text: IO[str]) -> Iterator[Any]:
        for number, line in enumerate(bounded_lines(text)):
            if len(line) >= limits.RECORD_BYTES:
                raise DataError(f"{self.path}, line {number + 1}: the row is over 1 MiB.", "Make it smaller.")
            if row := line.strip():
                yield self._parsed(parse, row, number)

    def _has_lines(self, parse: Any, text: IO[str]) -> bool:
        """Whatever its name says."""
        first = list(islice(filter(str.strip, bounded_lines(text)), 2))
        try:
            is_named_so = self.path.lower().removesuffix(".gz").endswith(("jsonl", "ndjson"))
            return bool(first) and isinstance(parse(first[0]), dict) and (len(first) > 1 or is_named_so)
        except ValueError:
            return False

    def _parsed(self, parse: Any, text: str, lines_above: int) -> Any:
        try:
            return parse(text)
        except ValueError as error:
            line = lines_above + getattr(error, "lineno", 1)
            cause = getattr(error, "msg", error)
            raise DataError(f"{self.path}, line {line}: this is not JSON ({cause}).", WHOLE) from None
