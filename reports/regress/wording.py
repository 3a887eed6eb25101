"""What a night found, in the words that every format uses."""

from collections import Counter

from twin.reports.regress.nightly import STATUSES, Entry, Nightly
from twin.reports.render.outline import sentence
from twin.reports.words import count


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


def title(entry: Entry) -> str:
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


def facts(entry: Entry) -> dict[str, str]:
    """Return what there is to say of a regression or a waived finding, by label."""
    finding = entry.finding
    every = {"changed": changed(entry), "waiver": waiver(entry), "why": finding.cause}
    every |= {"fix": finding.fix, "id": finding.id, "rerun": entry.command}
    return {label: text for label, text in every.items() if text}


def notes(nightly: Nightly) -> list[str]:
    hint = "Run with --update to keep what is fixed from coming back unnoticed."
    return [*nightly.notes, *([hint] if nightly.of("fixed") and not nightly.updated else [])]
