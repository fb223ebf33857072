"""Buckets of objects: the interface, with Cloud Storage and a folder behind it."""
