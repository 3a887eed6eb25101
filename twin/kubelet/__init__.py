"""Nodes from the inside: their power and link, their kubelets, pods and containers."""
