"""Sends a game day's requests with Locust, from this machine or from a pod, and counts them."""
