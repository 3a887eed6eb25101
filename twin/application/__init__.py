"""What the user's containers and their clients do, which Kubernetes does not decide."""
