"""Keeps real national identity numbers out of the repo."""
