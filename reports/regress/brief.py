"""The brief of a nightly regression, and the phrases that its HTML page uses too."""

from collections import Counter
from typing import Final

from twin.reports.regress.nightly import STATUSES, Entry, Nightly
from twin.reports.regress.store import FORMAT
from twin.reports.render import brief as b
from twin.reports.render.outline import sentence
from twin.reports.words import count

_MOST_REGRESSIONS: Final = 12
UNCOVERED: Final = "New only because the twin sees more"
MOVED: Final = "New only because pods have moved"


def nightly_brief(nightly: Nightly) -> b.Brief:
    regressions = [
        b.Item(entry.status, f"{entry.finding.severity}: {_title(entry)}", _details(entry))
        for entry in nightly.regressions
    ]
    waived = [f"{_title(entry)}; waived {waiver(entry)}" for entry in nightly.of("waived")]
    same = [(entry.finding.severity, _title(entry)) for entry in nightly.of("unchanged")]
    changes = [(each.object.lstrip("/"), each.change) for each in nightly.changes]
    sections: list[b.Section] = [
        b.Items("", regressions, _MOST_REGRESSIONS, ("changed", "fix")),
        b.Notes(UNCOVERED, "seen", [*map(_title, nightly.of("uncovered"))], _MOST_REGRESSIONS),
        b.Notes(MOVED, "moved", [*map(_title, nightly.of("moved"))]),
        b.Notes("Waived", "waived", waived, b.UNLIMITED),
        b.Notes("Fixed", "fixed", [*map(_title, nightly.of("fixed"))], b.UNLIMITED),
        b.Notes("Better", "better", [*map(_title, nightly.of("better"))], b.UNLIMITED),
        b.Table("Unchanged", ("", "Finding"), same, folded=True, only="markdown"),
        b.Table(
            "Changes in the cluster", ("Object", "Change"), changes, folded=True, only="markdown"
        ),
        b.Notes("Notes", "note", notes(nightly), b.UNLIMITED),
    ]
    return b.Brief(
        sections,
        lambda: _document(nightly),
        lambda: {each.name: _cases(nightly, each.name) for each in nightly.scenarios},
        nightly.verdict,
        headline(nightly),
        more_flag="-o json",
    )


def headline(nightly: Nightly) -> str:
    scenarios = count(len(nightly.scenarios), "scenario")
    if all(each.baseline_at is None for each in nightly.scenarios):
        return (
            f"Wrote the baseline: {count(len(nightly.of('unchanged')), 'finding')} in {scenarios}"
        )
    statuses = Counter(entry.status for entry in nightly.entries)
    tally = ", ".join(f"{statuses[status]:,} {status}" for status in STATUSES if statuses[status])
    if nightly.updated:
        return f"Updated the baseline of {scenarios}: {tally or 'no findings'}"
    if nightly.regressions:
        return f"{count(len(nightly.regressions), 'regression')} in {scenarios}"
    return f"Nothing is new or worse in {scenarios}: {tally or 'no findings'}"


def _title(entry: Entry) -> str:
    text = f"{entry.scenario}: {'no longer: ' * (entry.status == 'fixed')}{sentence(entry.finding)}"
    return text + (f" ({entry.reason})" if entry.reason else "")


def changed(entry: Entry) -> str:
    """Say what explains a regression; nothing for any other entry."""
    if entry.regressed and not entry.explained_by:
        return "nothing that bears on it directly"
    return "; ".join(entry.explained_by)


def waiver(entry: Entry) -> str:
    if entry.waiver is None:
        return ""
    until = "until" if entry.status == "waived" else "expired on"
    return f"{until} {entry.waiver.expires}: {entry.waiver.reason}"


def _details(entry: Entry) -> list[tuple[str, str]]:
    finding = entry.finding
    every = {"changed": changed(entry), "waiver": waiver(entry), "why": finding.cause}
    every |= {"fix": finding.fix, "id": finding.id, "rerun": entry.command}
    return [(key, text) for key, text in every.items() if text]


def notes(nightly: Nightly) -> list[str]:
    hint = "Run with --update to keep what is fixed from coming back unnoticed."
    seen = "The twin sees more than when the baseline was accepted. What is new for that reason "
    seen += "alone fails nothing, and has been added to the baseline."
    due = {seen: nightly.of("uncovered"), hint: nightly.of("fixed") and not nightly.updated}
    return [*nightly.notes, *(text for text, is_due in due.items() if is_due)]


def _cases(nightly: Nightly, scenario: str) -> list[b.JunitCase]:
    entries = [entry for entry in nightly.entries if entry.scenario == scenario]
    return [_case(entry, nightly.updated) for entry in entries] or [b.JunitCase("no findings")]


def _case(entry: Entry, accepted: bool) -> b.JunitCase:
    message = f"{entry.status}: {_title(entry)}"
    lines = [message, *(f"{label}: {text}" for label, text in _details(entry))]
    if entry.regressed and not accepted:
        return b.JunitCase(entry.finding.id, "failure", message, lines)
    excused = entry.status in {"waived", "uncovered", "moved"}
    return b.JunitCase(entry.finding.id, "skipped" if excused else "passed", message, lines)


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
