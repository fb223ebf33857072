"""Finds what differs between two versions of a repo, and says it as text, Markdown and JSON."""
