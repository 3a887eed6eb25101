"""Renders a rehearsal as text, Markdown, JUnit or JSON."""
