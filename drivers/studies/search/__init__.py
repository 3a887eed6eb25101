"""Searches for short sequences of faults that break an expectation."""
