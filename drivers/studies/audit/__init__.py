"""Chooses the faults of `twin audit`, and rehearses them."""
