"""Reads what users give: clusters, manifests and a scheduler's configuration."""
