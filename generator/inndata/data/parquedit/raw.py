"""DuckDB's connection as users get it from `_get_connection().raw`."""

from collections.abc import Callable
from typing import Any

import duckdb

_STARTS_A_QUERY = frozenset(
    {
        "append",
        "begin",
        "execute",
        "executemany",
        "query",
        "sql",
        "table",
        "table_function",
        "values",
        "view",
    }
)
# Such as from_df and read_parquet. Their relations can be joined with a table, or inserted into one.
_MAKES_A_RELATION = ("from_", "read_")


class RawConnection:
    """Stands in for the connection, and calls `before_query` ahead of each query.

    SQL cannot see the journal. A notebook keeps `raw` in a variable, so folding it once is not enough.
    """

    def __init__(self, connection: duckdb.DuckDBPyConnection, before_query: Callable[[], None]) -> None:
        self._connection, self._before_query = connection, before_query

    @property  # type: ignore[misc]
    def __class__(self) -> type:
        """Libraries that take a connection check it with `isinstance`, and DuckDB allows no subclass."""
        return duckdb.DuckDBPyConnection

    def __getattr__(self, name: str) -> Any:
        # DuckDB's own method is returned, since it looks for data frames among its caller's variables.
        if name in _STARTS_A_QUERY or name.startswith(_MAKES_A_RELATION):
            self._before_query()
        return getattr(self._connection, name)

    def cursor(self) -> "RawConnection":
        self._before_query()
        return RawConnection(self._connection.cursor(), self._before_query)

    duplicate = cursor

    def __enter__(self) -> "RawConnection":
        return self

    def __exit__(self, *error: object) -> None:
        self._connection.close()
