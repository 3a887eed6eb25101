"""Reads calls and start-up times from Prometheus."""
