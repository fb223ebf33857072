"""Spreadsheets. `excel.py` in the package above turns their cells into a table."""
