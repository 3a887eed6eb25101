"""Rehearses the scenarios of `twin regress`."""
