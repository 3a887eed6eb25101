"""Shows what the twin believes of a cluster's requests: as a brief, and as diagrams."""
