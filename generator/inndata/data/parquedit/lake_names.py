"""The names and messages that Parquedit shares with DuckLake 1.0."""

import re

LOG_SCHEMA = "edit_log"  # its files lie in the folder of the name below
FORMAT_1_LOG_SCHEMA = "edit_logs"
JOURNAL_TABLE = "inndata_journal"
RESERVED_COLUMN_PREFIX = "_ducklake"
STORED_ROWID = "_ducklake_internal_row_id"  # a column in the files that hold edited or rewritten rows

# The commit messages by which the triggers know Inndata's upkeep. DuckLake also puts the message, in quotes,
# in place of {COMMIT_MESSAGE} in a user's text. With || in it, the SQL around that text stays valid.
FOLD_MESSAGE = "|| /* inndata: fold */"
MERGE_MESSAGE = "|| /* inndata: merge */"

# What the database says when two writers have taken the same snapshot id.
SNAPSHOT_TAKEN = r"(UNIQUE constraint failed: |unique constraint \")(ducklake_snapshot|inndata_journal)"

# DuckLake fills in these words in its SQL after it has put users' text there: names, comments, partition
# values, and each file's smallest and largest values. The last do no harm, since a trigger blanks them.
PLACEHOLDER = re.compile(
    r"\{(?:AUTHOR|COMMIT_EXTRA_INFO|COMMIT_MESSAGE|DATA_PATH|METADATA_[A-Z_]+"
    r"|NEXT_CATALOG_ID|NEXT_FILE_ID|SCHEMA_VERSION|SNAPSHOT_ID|TABLE_ID)\}"
)
# These bring quotes that break the SQL. No setting stops DuckLake from noting those values, in any write.
QUOTED_PLACEHOLDER = re.compile(
    r"\{(?:DATA_PATH|METADATA_PATH|METADATA_CATALOG_NAME_LITERAL|METADATA_SCHEMA_NAME_LITERAL)\}"
)

# Inlining is DuckLake's word for keeping small writes in the catalogue. Format 1 did that.
INLINED_TABLE = re.compile(r"ducklake_inlined_(?:data|delete)_(?P<table_id>[0-9]+)(_[0-9]+)?")


def metadata_database(alias: str) -> str:
    """The name under which DuckLake attaches the database of the catalogue `alias`."""
    return f"__ducklake_metadata_{alias}"
