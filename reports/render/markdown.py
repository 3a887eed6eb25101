"""A rehearsal as Markdown, short enough for a comment on a pull request."""

from collections.abc import Sequence
from typing import Final

from twin.reports.rehearsal import Rehearsal
from twin.reports.render import outline as say
from twin.reports.render.escaping import markdown
from twin.reports.verdict.change import Change
from twin.reports.verdict.judgement import Finding

_MOST_ROWS: Final = 20


def render_markdown(rehearsal: Rehearsal) -> str:
    outline = say.outline(rehearsal)
    blocks = [f"## {rehearsal.verdict}: {markdown(say.headline(rehearsal))}"]
    blocks.append(markdown(say.provenance(rehearsal)))
    if rehearsal.change is None:
        findings = [finding for entry in outline.problems for finding in entry.findings]
        blocks.append(_findings([(f.severity, say.sentence(f), f) for f in findings]))
    else:
        blocks += _change(rehearsal, rehearsal.change)
    workloads = [
        (
            result.workload,
            say.lowest(result),
            say.darkness(rehearsal, result),
            say.recovery(rehearsal, result),
        )
        for result in rehearsal.worst.judgement.workloads
    ]
    header = "Workload", "Serving at worst", "Dark", "Whole again after"
    blocks.append(folded("Affected workloads", len(workloads), table(header, workloads)))
    notes = say.notes(outline.notes)
    blocks.append(folded("Notes", len(notes), table(("Note", "Cause"), notes)))
    assumed = [(assumption,) for assumption in rehearsal.assumptions]
    blocks.append(folded("Assumptions", len(assumed), table(("Assumption",), assumed)))
    return "\n\n".join(filter(None, blocks)) + "\n"


def table(header: Sequence[str], rows: Sequence[Sequence[str]], most: int = _MOST_ROWS) -> str:
    """Return a table of plain text; nothing if it has no rows."""
    if not rows:
        return ""
    cells = [header, ["---"] * len(header), *(map(markdown, row) for row in rows[:most])]
    more = f"\n\nAnd {len(rows) - most:,} more." if len(rows) > most else ""
    return "\n".join(f"| {' | '.join(row)} |" for row in cells) + more


def folded(title: str, number: int, body: str) -> str:
    return body and f"<details><summary>{title} ({number:,})</summary>\n\n{body}\n\n</details>"


def _findings(rows: Sequence[tuple[str, str, Finding]]) -> str:
    cells = [(label, text, finding.cause, finding.fix) for label, text, finding in rows]
    return table(("", "Finding", "Cause", "Fix"), cells)


def _change(rehearsal: Rehearsal, change: Change) -> list[str]:
    worse = [
        (f"{each.status} {each.finding.severity}", say.moved(each), each.finding)
        for each in change.regressions
    ]
    better = [(each.status, say.moved(each)) for each in change.of("fixed", "better")]
    same = [each.finding for each in change.of("unchanged")]
    old = _findings([(finding.severity, say.sentence(finding), finding) for finding in same])
    rollout = say.rollout(rehearsal)
    return [
        f"### Worse with the change\n\n{_findings(worse)}" if worse else "Nothing gets worse.",
        f"### Better with the change\n\n{table(('', 'Finding'), better)}" if better else "",
        markdown(f"{rollout[0].upper()}{rollout[1:]}."),
        folded("There before the change", len(same), old),
    ]
