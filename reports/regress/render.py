"""A night's result as text, Markdown, JUnit or JSON."""

from typing import Final

from twin.reports.regress import wording
from twin.reports.regress.nightly import STATUSES, Entry, Nightly
from twin.reports.regress.store import FORMAT
from twin.reports.render.document import json_document
from twin.reports.render.escaping import markdown
from twin.reports.render.junit import JunitCase, junit_document
from twin.reports.render.markdown import folded, table
from twin.reports.render.page import BOLD, Page

_MOST_REGRESSIONS: Final = 12


def render(
    nightly: Nightly, output: str = "text", *, color: bool = False, width: int | None = None
) -> str:
    if output == "json":
        return json_document(_document(nightly))
    if output == "junit":
        return junit_document({each.name: _cases(nightly, each.name) for each in nightly.scenarios})
    return _markdown(nightly) if output == "markdown" else _text(nightly, color, width)


def _text(nightly: Nightly, color: bool, width: int | None) -> str:
    page = Page(color, width, False)
    page.add(nightly.verdict, wording.headline(nightly), BOLD)
    for entry in nightly.regressions[:_MOST_REGRESSIONS]:
        page.gap()
        page.add(entry.status, wording.title(entry), BOLD)
        for label, text in wording.facts(entry).items():
            page.add("", f"{label}: {text}", hang=len(label) + 2)
    page.add_rest(len(nightly.regressions) - _MOST_REGRESSIONS, "-o json")
    waived = [f"{wording.title(e)}; waived {wording.waiver(e)}" for e in nightly.of("waived")]
    lists = {
        "waived": waived,
        "fixed": [wording.title(entry) for entry in nightly.of("fixed")],
        "better": [wording.title(entry) for entry in nightly.of("better")],
        "note": wording.notes(nightly),
    }
    for label, texts in lists.items():
        page.add_list(label, texts, most=len(texts))
    return page.text()


def _markdown(nightly: Nightly) -> str:
    regressions = [
        (
            f"{entry.status} {entry.finding.severity}",
            wording.title(entry),
            wording.changed(entry),
            entry.finding.fix,
        )
        for entry in nightly.regressions
    ]
    moved = [(entry.status, wording.title(entry)) for entry in nightly.of("fixed", "better")]
    waived = [(wording.title(entry), wording.waiver(entry)) for entry in nightly.of("waived")]
    same = [(entry.finding.severity, wording.title(entry)) for entry in nightly.of("unchanged")]
    changes = [(each.object.lstrip("/"), each.change) for each in nightly.changes]
    blocks = [
        f"## {nightly.verdict}: {markdown(wording.headline(nightly))}",
        table(("", "Regression", "What changed", "Fix"), regressions),
        table(("", "Improvement"), moved),
        table(("Waived", "Waiver"), waived),
        folded("Unchanged", len(same), table(("", "Finding"), same)),
        folded("Changes in the cluster", len(changes), table(("Object", "Change"), changes)),
        *map(markdown, wording.notes(nightly)),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _cases(nightly: Nightly, scenario: str) -> list[JunitCase]:
    entries = [entry for entry in nightly.entries if entry.scenario == scenario]
    return [_case(entry, nightly.updated) for entry in entries] or [JunitCase("no findings")]


def _case(entry: Entry, accepted: bool) -> JunitCase:
    message = f"{entry.status}: {wording.title(entry)}"
    lines = [message, *(f"{label}: {text}" for label, text in wording.facts(entry).items())]
    if entry.regressed and not accepted:
        return JunitCase(entry.finding.id, "failure", message, lines)
    waived = entry.status == "waived"
    return JunitCase(entry.finding.id, "skipped" if waived else "passed", message, lines)


def _document(nightly: Nightly) -> dict[str, object]:
    return {
        "format": FORMAT,
        "verdict": nightly.verdict,
        "at": nightly.at,
        "updated": nightly.updated,
        **{status: nightly.of(status) for status in STATUSES},
        "changes": nightly.changes,
        "scenarios": nightly.scenarios,
        "notes": nightly.notes,
    }
