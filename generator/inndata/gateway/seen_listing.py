"""What a listing of the product bucket has shown a script, so that a later change there can be noticed."""

from dataclasses import dataclass

from inndata.contract import names
from inndata.storage.store import StoredObject


@dataclass
class SeenListing:
    prefix: str
    shallow: bool  # it shows each subfolder as one entry
    is_probe: bool  # it only asked whether a folder exists
    last: str = ""  # the last name that it has come to
    digest: int = 0  # of the subfolders and the source's outputs that it has shown

    def note(self, item: StoredObject, source: str) -> None:
        self.last = item.name
        first_part, slash, _ = item.name.removeprefix(self.prefix).partition("/")
        if self.shallow and slash:
            self.digest = hash((self.digest, first_part))
        elif item.size and item.metadata.get(names.LINEAGE["source"]) == source:
            self.digest = hash((self.digest, item.name, item.generation))

    def covers(self, name: str) -> bool:
        """Whether the listing would have shown an object with this name."""
        is_deeper = self.shallow and "/" in name.removeprefix(self.prefix)
        return name.startswith(self.prefix) and not is_deeper and name <= self.last
