"""XML, JSON and Avro, where a column is a path through groups of fields."""
