"""Plays a recorded run again on the twin, and fits a profile to it."""
