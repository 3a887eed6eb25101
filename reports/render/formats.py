"""Renders a brief in the format that `-o` names."""

import json

import msgspec

from twin.reports.render.brief import Brief
from twin.reports.render.markdown import render_markdown
from twin.reports.render.text import Terminal


def render(
    brief: Brief,
    output: str = "text",
    *,
    color: bool = False,
    width: int | None = None,
    everything: bool = False,
) -> str:
    """The keyword arguments apply only to text. Without a `width`, lines are not wrapped."""
    if output == "json":
        # ASCII only, so that no control character reaches a terminal.
        compact = json.dumps(msgspec.to_builtins(brief.document()), ensure_ascii=True)
        return msgspec.json.format(compact, indent=2) + "\n"
    if output == "junit":
        from twin.reports.render.junit import render_junit

        return render_junit(brief.suites())
    if output == "markdown":
        return render_markdown(brief)
    return Terminal(brief, color, width, everything).render()
