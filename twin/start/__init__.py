"""Turns a snapshot into the cluster at time zero."""
