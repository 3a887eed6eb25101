"""What people and providers do to a cluster, through its API and its machines."""
