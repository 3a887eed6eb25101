"""Answers `twin explain`: where would the scheduler put a pod, and why?"""
