"""Starts runs, and touches the outside."""
