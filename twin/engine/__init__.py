"""The simulator's machinery: time, randomness, settings, the object store and the history."""
