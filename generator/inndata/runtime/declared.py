"""The processor's side of a declared source: what it hands to the child, and what it takes back."""

import json
from pathlib import Path
from typing import Any

from inndata.contract import limits
from inndata.gateway.transaction import Transaction, WrittenTable
from inndata.publishing.deliveries import unversioned_name
from inndata.runtime.attempt import Attempt


class TableExchange:
    """A small file and its tables pass through the attempt's scratch folder, since the requests to the
    gateway would take longer than all the rest. That folder is memory on Cloud Run, so large ones do not.
    """

    def __init__(self, transaction: Transaction, scratch: Path, has_script: bool) -> None:
        self._transaction = transaction
        self._result_file = scratch / ".tables.json"
        self._input_copy = None if has_script else self._copy_small_input(scratch / ".input")
        self._targets = {
            table.name: str(scratch / f".{number}.parquet")
            if self._input_copy
            else transaction.url_of(unversioned_name(table.name))
            for number, table in enumerate(transaction.behaviour.tables)
        }

    def _copy_small_input(self, copy: Path) -> str | None:
        transaction, bucket = self._transaction, self._transaction.settings.source_bucket
        found = transaction.find(bucket, transaction.input.name)
        if found is None or found.size > limits.SMALL_INPUT_BYTES:
            return None
        copy.write_bytes(b"".join(transaction.chunks(bucket, found, 0, found.size)))
        return str(copy)

    def task(self, attempt: Attempt) -> dict[str, Any]:
        """The arguments of `write_declared_tables` in the child."""
        return {
            "input_copy": self._input_copy,
            "targets": self._targets,
            "result_file": str(self._result_file),
            "parts": attempt.parts,
            "may_be_correction": bool(attempt.parts) or attempt.is_overwrite,
        }

    def collect(self) -> None:
        """Puts what the child has written, or the faults that stopped it, in the transaction."""
        transaction = self._transaction
        try:
            result = json.loads(self._result_file.read_bytes())
        except (FileNotFoundError, ValueError):  # the child failed before it had written the result
            return
        transaction.faults = result["faults"]
        for name, fields in result["tables"].items():
            transaction.written_tables[name] = WrittenTable(*fields)
            if self._input_copy:
                content = transaction.work.keep(Path(self._targets[name]).read_bytes())
                transaction.put(
                    transaction.settings.product_bucket, unversioned_name(name), content, {}, None
                )
