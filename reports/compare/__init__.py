"""Compares runs, such as a twin's forecast with what really happened."""
