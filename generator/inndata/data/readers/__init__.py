"""Tables in the formats that people deliver, for `to_inndata` and for file imports."""
