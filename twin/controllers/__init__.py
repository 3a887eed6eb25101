"""The controllers of kube-controller-manager, and those that clusters commonly add."""
