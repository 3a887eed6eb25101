"""The `twin` command: a module for each subcommand."""
