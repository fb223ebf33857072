"""The call `to_inndata`: its options, its plan for the columns, and where it writes."""
