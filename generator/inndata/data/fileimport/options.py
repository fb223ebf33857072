"""The config.yaml in an import's bucket. It is not read as YAML, which misreads a bare `|`, `,` or `\t`."""

import io
import re
from typing import Any

from inndata.contract import imports, limits
from inndata.contract.errors import DataError
from inndata.contract.reading import ReadingOptions
from inndata.contract.store import Store
from inndata.data.text import decoded

_TOP = "file_import_config"
_KEYS = {
    "field_delimiter": ("delimiter", r"[\t -~]", 'one character, as in ";"'),
    "encoding": ("encoding", r"[\w-]+", "a name, such as cp865"),
    "header_row": ("header_row", "[1-9][0-9]?", "a row's number"),
    "decimal": ("decimal", "[.,]", '"," or "."'),
    "day_first": ("day_first", "(?i)true|false", "true or false"),
    "year_cutoff": ("year_cutoff", "[0-9]{4}", "a year"),
    "sheet": ("sheet", ".+", "a sheet's name"),
    "totals": ("totals", "keep|drop", "keep or drop"),
    "rows": ("rows", ".+", "the name of a list"),
}
_LINE = re.compile(r"""\s*["']?(\w+)["']?\s*: *(?:"(.*?)"|'(.*?)'|(.*?))(?:\s+#.*| *)""")
WHERE = f"Options go in {imports.OPTIONS_FILE} in the bucket, under `{_TOP}`."


def bucket_options(store: Store, bucket: str) -> ReadingOptions:
    found = store.stat(bucket, imports.OPTIONS_FILE)
    path = f"gs://{bucket}/{imports.OPTIONS_FILE}"
    if found and found.size > limits.YAML_BYTES:
        raise DataError(f"{path} is too large.", "Keep only options in it.")
    content = found and store.read(bucket, imports.OPTIONS_FILE)
    return parse_options(decoded(io.BytesIO(content), path), path) if content else ReadingOptions()


def parse_options(text: str, path: str) -> ReadingOptions:
    options: dict[str, Any] = {}
    for number, line in enumerate(text.splitlines(), 1):
        if re.fullmatch(rf"\s*(---|\.\.\.|\{{\}}|{_TOP}\s*:\s*(\{{\}})?)?\s*(#.*)?", line):
            continue
        found = _LINE.fullmatch(re.sub(rf"^{_TOP}:\s*\{{(.*)\}}\s*$", r"\1", line))
        if found is None or found[1].lower() not in _KEYS:
            raise DataError(
                f"{path}, line {number}: this is not an option.",
                f"Write `{_TOP}:`, and below it a line such as `  field_delimiter: ;`. The options are "
                f"{', '.join(_KEYS)}.",
            )
        name, pattern, form = _KEYS[found[1].lower()]
        value = found[2] or found[3] or found[4] or ""
        value = "\t" if name == "delimiter" and value.lower() in (r"\t", "tab") else value
        if name in options or not re.fullmatch(pattern, value):
            raise DataError(f"{path}, line {number}: {found[1]} is wrong.", f"Give it once, as {form}.")
        options[name] = value
    if "day_first" in options:
        options["day_first"] = options["day_first"].lower() == "true"
    for name in options.keys() & {"header_row", "year_cutoff"}:
        options[name] = int(options[name])
    return ReadingOptions(**options)
