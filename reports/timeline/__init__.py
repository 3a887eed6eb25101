"""Reads a run's timeline, for the verdict and the downtime split alike."""
