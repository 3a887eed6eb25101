"""Real Kubernetes on one machine: clusters for tests, and the recorder of `tests/recordings`."""
