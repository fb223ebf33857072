"""Editable Parquet tables, with a log of who changed what and why. See docs/parquedit.md."""

from importlib.util import find_spec

from inndata.contract.errors import InndataError

_NEEDED = (
    *("duckdb", "duckdb_extension_ducklake", "duckdb_extension_httpfs", "duckdb_extension_postgres_scanner"),
    *(
        "duckdb_extension_sqlite_scanner",
        "cryptography",
        "filelock",
        "gcsfs",
        "pandas",
        "polars",
        "psycopg",
        "pyarrow",
    ),
)

if _missing := [package for package in _NEEDED if not find_spec(package)]:
    raise InndataError(
        f"Parquedit needs packages that are not installed: {', '.join(_missing)}.",
        "In a clone of Inndata, run: pip install '.[parquedit]'",
    )

from inndata.data.parquedit.client import ParquEdit  # noqa: E402
from inndata.data.parquedit.errors import (  # noqa: E402
    ConflictError,
    DuplicateKeyError,
    ParqueditError,
    StaleEditError,
)

__all__ = ["ConflictError", "DuplicateKeyError", "ParquEdit", "ParqueditError", "StaleEditError"]
