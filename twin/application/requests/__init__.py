"""Follows requests from where they start to the pods that answer them."""
