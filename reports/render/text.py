"""A rehearsal for the terminal: the verdict, the workloads worst first, and the assumptions."""

from typing import Final

from twin.reports.rehearsal import Rehearsal
from twin.reports.render import outline as say
from twin.reports.render.page import BOLD, DIM, MOST_LINES, Page
from twin.reports.verdict.change import Change
from twin.reports.verdict.judgement import Finding

_MOST_PROBLEMS: Final = 12


def render_text(
    rehearsal: Rehearsal, color: bool = False, width: int | None = None, everything: bool = False
) -> str:
    """Without a `width`, lines are not wrapped."""
    page = Page(color, width, everything)
    page.add(rehearsal.verdict, say.headline(rehearsal), BOLD)
    page.add("", say.provenance(rehearsal), DIM)
    outline = say.outline(rehearsal)
    if rehearsal.change is None:
        _add_problems(page, rehearsal, outline.problems)
    else:
        _add_change(page, rehearsal, rehearsal.change)
    unharmed = [
        f"{result.workload}: {say.figures(rehearsal, result)}"
        + (f"; {result.cause}" if result.cause else "")
        for result in outline.unharmed
    ]
    page.add_list("ok", unharmed, most=8)
    if everything:
        page.add_list("info", [_note(finding) for finding in outline.notes])
    else:
        page.add_list("info", [": ".join(filter(None, n)) for n in say.notes(outline.notes)])
    page.add_list("assumed", rehearsal.assumptions, most=2 * MOST_LINES)
    return page.text()


def _note(finding: Finding) -> str:
    return say.sentence(finding) + (f": {finding.cause}" if finding.cause else "")


def _add_problems(page: Page, rehearsal: Rehearsal, entries: list[say.Entry]) -> None:
    shown = page.room(len(entries), _MOST_PROBLEMS)
    fixes: set[str] = set()
    for entry in entries[:shown]:
        page.gap()
        told: set[str] = set()
        for finding in entry.findings:
            first = finding is entry.findings[0]
            text = say.sentence(finding) if first else f"it also {finding.summary}"
            if not first and finding.summary.startswith("is "):
                text = f"it is also {finding.summary[3:]}"
            page.add(finding.severity, text + _seed(rehearsal, finding), BOLD if first else "")
            if first and entry.result and entry.result.desired:
                page.add("", say.figures(rehearsal, entry.result), DIM)
            _add_reasons(page, finding, told, fixes)
    if shown < len(entries):
        page.gap()
        page.add("", f"{say.rest(entries[shown:])}; --all lists them")


def _add_reasons(page: Page, finding: Finding, causes: set[str], fixes: set[str]) -> None:
    """A cause or a fix is given once."""
    if finding.cause and not any(finding.cause in told for told in causes):
        page.add("", f"why: {finding.cause}", hang=5)
        causes.add(finding.cause)
    if finding.fix and finding.fix not in fixes:
        page.add("", f"fix: {finding.fix}", hang=5)
        fixes.add(finding.fix)


def _seed(rehearsal: Rehearsal, finding: Finding) -> str:
    seed = rehearsal.seed_of(finding)
    return "" if seed == rehearsal.worst.run.seed else f" (seed {seed})"


def _add_change(page: Page, rehearsal: Rehearsal, change: Change) -> None:
    regressions = change.regressions
    shown = page.room(len(regressions), _MOST_PROBLEMS)
    fixes: set[str] = set()
    for difference in regressions[:shown]:
        finding = difference.finding
        page.gap()
        text = f"{finding.severity}: {say.moved(difference)}{_seed(rehearsal, finding)}"
        page.add(difference.status, text, BOLD)
        _add_reasons(page, finding, set(), fixes)
    page.add_rest(len(regressions) - shown)
    page.add_list("fixed", [say.moved(each) for each in change.of("fixed")])
    page.add_list("better", [say.moved(each) for each in change.of("better")])
    page.add_list("rollout", [say.rollout(rehearsal)])
    old = [f"{each.finding.severity}: {_note(each.finding)}" for each in change.of("unchanged")]
    page.add_list("same", old)
