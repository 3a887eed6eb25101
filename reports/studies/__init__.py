"""The results of sweep, search, fix and plan, and their briefs."""
