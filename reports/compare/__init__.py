"""Holds runs against each other: a twin's forecast against what really happened."""
