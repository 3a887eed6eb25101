"""Reads, watches and disrupts a real cluster."""
