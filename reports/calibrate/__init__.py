"""Fits a profile to real runs: what containers do, and how quick the control plane is."""
