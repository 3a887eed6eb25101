"""Turns what a watch on the API shows into a timeline."""
