"""Bootstraps a project, builds the runtime image and releases scripts."""
