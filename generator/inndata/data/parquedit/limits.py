"""Parquedit's limits, and the version of each thing that it stores."""

CATALOGUE_FORMAT = 2  # the journal, and the other tables and triggers beside DuckLake's
TABLE_FORMAT = 2
LOG_FORMAT = 1
EXPORT_FORMAT = 2

TABLE_NAME_LENGTH = 20
COLUMN_NAME_BYTES = 63  # PostgreSQL's limit, and ssb-parquedit's
COLUMNS = 1500
SCHEMA_DEPTH = 20
COMMENT_CHARACTERS = 10_000
CLAUSE_CHARACTERS = 1_000_000
ROWS_PER_TRANSACTION = 100_000  # edited or deleted; each is held in memory with its log entry
PARTITION_FOLDER_CHARACTERS = 255  # the longest name that a file system takes
PARTITION_PATH_CHARACTERS = 700  # all of a row's folders. An object's whole name may have 1,024

LOCK_SECONDS = 300
COMMIT_ATTEMPTS = 10

EDITS_PER_FOLD = 250  # a larger transaction skips the journal
EDITS_IN_JOURNAL = 5000  # reached only if folds fail or fall behind. An edit must then fold first
ROW_GROUP = 30_720  # rows; the least that is read to find one
