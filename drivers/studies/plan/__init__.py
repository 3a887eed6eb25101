"""Plans the maintenance of a node pool."""
