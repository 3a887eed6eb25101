"""Questions that take many runs: sweep, search, fix and plan."""
