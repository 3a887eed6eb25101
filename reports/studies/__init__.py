"""What the studies found, and its wording."""
