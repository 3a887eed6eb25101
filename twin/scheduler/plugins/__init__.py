"""The default plugins, one to a file."""
