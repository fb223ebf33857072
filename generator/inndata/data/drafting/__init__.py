"""Guessing a first declaration from a sample file. A draft has names, types and options, and no value."""
