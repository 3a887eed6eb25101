"""Reads and writes recorded clusters."""
