"""The nightly regression: findings against a baseline, and what in the cluster explains them."""
