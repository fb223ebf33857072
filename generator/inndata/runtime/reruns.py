"""Keeps a file that runs again from counting twice in a partitioned dataset.

pandas and pyarrow give each part of a dataset a random name, so a new run overwrites none of the old parts.
"""

import re
from collections.abc import Sequence

from inndata.gateway.transaction import Transaction
from inndata.state.ledger import Step
from inndata.state.logs import Log

_RANDOM_NAME = re.compile(r"/[0-9a-f]{32}-\d+\.parquet\Z")


def replace_earlier_parts(transaction: Transaction, steps: Sequence[Step], log: Log) -> None:
    """Deletes the parts from the last run of the same generation. `steps` is the history, newest first."""
    last_done = next((step for step in steps if step.state == "done"), None)
    if last_done is None or not any(_RANDOM_NAME.search(output.name) for output in transaction.outputs()):
        return
    urls = [output.url for output in last_done.outputs if _RANDOM_NAME.search(output.url)]
    if last_done.generation == transaction.input.generation:
        transaction.delete_unless_changed([url.removeprefix(transaction.url_of("")) for url in urls])
    elif urls:
        # The new generation may be a correction, or the next day's rows under the same name.
        log.write(
            "WARNING",
            f"The parts from the file's earlier generation, such as {urls[0]}, are kept. For a new "
            "generation to replace them, give the writer a `basename_template` made from the file's name.",
        )
