"""Renders what a command has to say as text, Markdown, JUnit or JSON."""
