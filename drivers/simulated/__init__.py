"""Plays scenarios on the twin."""
