"""Making a log's edits again in another table, such as the next delivery of the same data."""
