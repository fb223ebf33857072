"""The rule for the paths in the source bucket that a script spells out."""

import ast
from collections.abc import Iterator, Sequence

from inndata.checks import rules
from inndata.checks.findings import Finding, quoted
from inndata.checks.scripts.constants import Constants
from inndata.checks.scripts.parsing import Script

# Calls that take a path as mere text. So do those whose names end in Error.
_TEXT_CALLS = frozenset(
    "replace startswith endswith removeprefix removesuffix split rsplit partition rpartition strip lstrip "  # noqa: SIM905
    "find index count len match fullmatch search sub compile print debug info warning error exception "
    "critical product_path".split()
)


def check_readable_paths(
    script: Script, bucket: str, folders: Sequence[str], source_path: str
) -> Iterator[Finding]:
    """Find the calls that are given a path in the source bucket, outside the `folders` that it may read."""
    if not any(
        isinstance(node.value, str) and bucket in node.value for node, _ in script.nodes(ast.Constant)
    ):
        return
    constants = Constants(script)
    for call, _ in script.nodes(ast.Call):
        called = script.full_name(call.func).rpartition(".")[2]
        if called in _TEXT_CALLS or called.endswith("Error"):
            continue
        for argument in (*call.args, *(keyword.value for keyword in call.keywords)):
            named_bucket, _, name = constants.start_of(argument).removeprefix("gs://").partition("/")
            # The text may be only the start of the path, and go on into one of the folders.
            if named_bucket == bucket and not any(name.startswith(f) or f.startswith(name) for f in folders):
                folder = name.rpartition("/")[0]
                remedy = f"Add {quoted(folder)}" if folder else "Have the file put in a folder, and add that"
                yield rules.PATH_UNREADABLE.at(
                    script.path,
                    argument.lineno,
                    f"{quoted(name)} lies outside the folders that this source may read.",
                    f"{remedy} to `read_prefixes` in {source_path}/config.yaml.",
                )
