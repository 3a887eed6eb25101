"""Judges runs, whoever made them."""
