"""Picks the renderer that `-o` names."""

import msgspec

from twin.reports.folder.summary import overview, summarise
from twin.reports.rehearsal import Rehearsal
from twin.reports.render.document import json_document
from twin.reports.render.text import render_text


def render(
    rehearsal: Rehearsal,
    output: str = "text",
    *,
    color: bool = False,
    width: int | None = None,
    everything: bool = False,
) -> str:
    """The keywords shape the text; the other formats have no use for them."""
    if output == "json":
        return render_json(rehearsal)
    if output == "markdown":
        from twin.reports.render.markdown import render_markdown

        return render_markdown(rehearsal)
    if output == "junit":
        from twin.reports.render.junit import render_junit

        return render_junit(rehearsal)
    return render_text(rehearsal, color, width, everything)


def render_json(rehearsal: Rehearsal) -> str:
    """As run.json, but with the findings of every seed, each with the seed that shows it."""
    findings = [
        {**msgspec.to_builtins(finding), "seed": rehearsal.seed_of(finding)}
        for finding in rehearsal.findings
    ]
    document = {
        **summarise(*rehearsal.worst),
        **overview(rehearsal),
        "findings": findings,
        "assumptions": rehearsal.assumptions,
    }
    return json_document(document)
