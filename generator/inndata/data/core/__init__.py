"""What every other part of the library builds on: Arrow arrays and batches, frames, columns and counts."""
