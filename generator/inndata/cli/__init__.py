"""The `generate` command: its entry point, its verbs, and the steps that they share."""
