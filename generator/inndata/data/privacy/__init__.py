"""Pseudonyms, and the guard against national identity numbers."""
