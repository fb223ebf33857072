"""Reading, converting and editing data files."""
