"""The calls for fixed-width files: reading one, and converting one or a whole archive."""
