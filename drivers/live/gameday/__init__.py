"""Plays a scenario on a real cluster."""
