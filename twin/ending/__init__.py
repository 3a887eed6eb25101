"""What is worked out when a run ends: its doubts, its assumptions and its final state."""
