"""What Parquedit does in DuckLake 1.0's own tables, where DuckLake has no function for it.

When DuckLake is upgraded, check this package, `lake_names.py` and the query in `journal.py`. An argument
`schema` names the place that holds those tables: `connection.metadata`, or an attached export.
"""
