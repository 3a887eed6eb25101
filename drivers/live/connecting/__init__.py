"""Finds a cluster's address, credentials and proxy, and opens connections, as client-go does."""
