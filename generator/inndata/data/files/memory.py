"""How much memory a reader may take for a file that it cannot read in pieces."""

import os
from typing import NamedTuple

from inndata.contract import limits
from inndata.contract.errors import Advice, DataError
from inndata.contract.settings import variable_name


class Allowance(NamedTuple):
    size: int  # in bytes
    can_be_raised: bool

    def refusal(self, place: str, need: str, other_remedy: str) -> DataError:
        """Builds the error for a file that needs more. `other_remedy` starts with a small letter."""
        return DataError.about(place, self._cause(need), self._remedy(other_remedy))

    def refusal_of_columns(self, place: str, need: str) -> DataError:
        """Builds the error for a file that would need less if it had fewer columns."""
        chosen, asked = "choose fewer columns with the option {keep}", "ask the supplier for fewer columns"
        remedy = Advice(self._remedy(chosen), otherwise=self._remedy(asked))
        return DataError.about(place, self._cause(need), remedy)

    def _cause(self, need: str) -> str:
        return f"{need} That takes more than the {self.size // limits.MIB:,} MiB allowed."

    def _remedy(self, other: str) -> str:
        if self.can_be_raised:
            return f"Raise memory_size in config.yaml, or {other}."
        return f"{other[0].upper()}{other[1:]}."


def memory_allowance() -> Allowance:
    """Follows `memory_size` in a processor. Elsewhere it is half of the machine's memory."""
    if gibibytes := os.environ.get(variable_name("memory_size")):
        spare = int(float(gibibytes) * 1024 * limits.MIB) - limits.STREAMING_MEMORY_BYTES
        return Allowance(max(spare, limits.LEAST_ALLOWANCE_BYTES), can_be_raised=True)
    import psutil

    return Allowance(psutil.virtual_memory().total // 2, can_be_raised=False)
