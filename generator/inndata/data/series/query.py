"""SQL over a declared source's tables, with DuckDB on this machine."""

import duckdb
import pyarrow as pa

from inndata.config.behaviour import Behaviour
from inndata.contract.errors import InndataError
from inndata.data.declared.schema import arrow_schema
from inndata.data.series.reading import current_deliveries, no_deliveries
from inndata.publishing.deliveries import table_path

# A query needs only the tables that it is given.
_SETTINGS = {"enable_external_access": False, "autoinstall_known_extensions": False}


def query_tables(bucket: str, folder_prefix: str, behaviour: Behaviour, sql: str) -> pa.Table:
    """`bucket` is the product bucket's URL or folder. In SQL, `_` may stand for the `-` in a table's name."""
    with duckdb.connect(config=dict(_SETTINGS)) as connection:
        for table in behaviour.tables:
            spellings, schema = {table.name, table.name.replace("-", "_")}, arrow_schema(table)
            rows = None
            if any(spelling.lower() in sql.lower() for spelling in spellings):  # only those are read
                path = f"{bucket}/{table_path(table, folder_prefix)}"
                rows = current_deliveries(path, declared=schema, keeps_dictionaries=True)
            for spelling in spellings:
                connection.register(
                    spelling, no_deliveries(schema, behaviour.part_names) if rows is None else rows
                )
        try:
            return connection.execute(sql).to_arrow_table()
        except duckdb.Error as error:
            tables = ", ".join(table.name.replace("-", "_") for table in behaviour.tables)
            raise InndataError(
                f"The query failed: {error}\n",
                f"Write it in DuckDB's SQL. The source's tables are: {tables}.",
            ) from None
