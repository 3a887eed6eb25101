"""Judges a run against a scenario: pure, incremental, and without pandas."""
