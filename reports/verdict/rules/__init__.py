"""The rules that turn what happened into findings."""
