"""Argo Rollouts: the controller that updates, scales and restarts a Rollout's pods."""
