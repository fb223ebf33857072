"""One module for each verb of the `generate` command."""
