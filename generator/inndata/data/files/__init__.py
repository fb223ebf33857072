"""Files on a disk or in a bucket: opening them, their encodings, writing Parquet, and the memory allowed."""
