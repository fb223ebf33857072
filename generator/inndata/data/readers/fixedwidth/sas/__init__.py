"""Reading a SAS input script as a layout."""
