"""Proposes changes that clear findings, and proves each by reruns."""
