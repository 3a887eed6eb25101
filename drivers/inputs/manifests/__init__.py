"""Reads, validates and merges manifests."""
