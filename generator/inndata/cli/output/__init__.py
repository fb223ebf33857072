"""Formats the results of commands for a terminal, and as JSON."""
