"""Judges runs, whoever made them."""

# Two runs agree on a time or a duration if they differ by no more than this.
DEFAULT_TOLERANCE_SECONDS = 15.0
