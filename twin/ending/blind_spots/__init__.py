"""Says which blind spots a run touched, and doubts those that may have decided it."""
