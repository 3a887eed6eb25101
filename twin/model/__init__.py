"""Kubernetes objects, reduced to the fields that decide an outage."""
