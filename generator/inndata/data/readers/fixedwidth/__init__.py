"""Fixed-width files, read by a SAS input script or by names and widths."""
