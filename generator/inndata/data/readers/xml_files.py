"""XML."""

from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any

from lxml import etree

from inndata.contract import limits
from inndata.contract.errors import DataError
from inndata.data.files import read_whole
from inndata.data.readers.raw import WHOLE
from inndata.data.readers.records import Record, Records


class Xml(Records):
    quotes_text = False

    def records(self) -> Iterator[Any]:
        content = read_whole(self.path, limits.DOCUMENT_BYTES, "Split it into several files.")
        parser = etree.XMLParser(resolve_entities="internal", remove_comments=True, remove_pis=True)
        try:
            root = etree.parse(content, parser).getroot()
        except etree.XMLSyntaxError as error:
            raise DataError(
                f"{self.path}, line {error.lineno}: this is not XML ({error.msg}).", WHOLE
            ) from None
        document = _element(root)
        rows = list(self.rows_of(document if isinstance(document, dict) else {_local(root.tag): document}))
        self._ends = Counter(path.rpartition(".")[2] for path in _paths(rows))
        yield from rows

    def columns(self, records: list[Any], stem: str, depth: int) -> Iterator[tuple[str, list[Any]]]:
        """An element has its own name where no other has it, so that a list of one reads as a list of two."""
        for name, values in super().columns(records, stem, depth):
            end = name.rpartition(".")[2]
            yield end if not depth and self._ends[end] == 1 else name, values


def _paths(records: list[Record]) -> set[str]:
    if dict not in set(map(type, chain.from_iterable(map(dict.values, records)))):
        return set(chain.from_iterable(records))
    nested: dict[str, list[Record]] = {}
    plain = set()
    for key, value in chain.from_iterable(map(dict.items, records)):
        if type(value) is dict:
            nested.setdefault(key, []).append(value)
        else:
            plain.add(key)
    return plain | {f"{key}.{path}" for key, own in nested.items() for path in _paths(own)}


@lru_cache(maxsize=limits.COLUMNS)
def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _element(element: Any) -> Any:
    """Its text, or else a record in which what repeats is a list."""
    attributes = element.items()
    pairs = attributes and [
        (_local(key), value) for key, value in attributes if "XMLSchema-instance" not in key
    ]
    if not pairs and not len(element):
        return element.text
    between = element.text or ""
    for child in element:
        pairs.append((_local(child.tag), _element(child) if len(child) or child.keys() else child.text))
        between += child.tail or ""
    if between.strip():
        pairs.insert(0, (_local(element.tag), "".join(element.itertext())))
    if len(record := dict(pairs)) == len(pairs):
        return record
    fields: dict[str, list[Any]] = {}
    for key, value in pairs:
        fields.setdefault(key, []).append(value)
    return {key: values[0] if len(values) == 1 else values for key, values in fields.items()}
