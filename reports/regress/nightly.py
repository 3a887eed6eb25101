"""Compares one night's findings with the baseline."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import date, datetime
from typing import Final, Literal, get_args

from msgspec import Struct
from msgspec.structs import replace

from twin.reports.regress.causes import ClusterChange, changes_between, explain
from twin.reports.regress.facts import Facts, digest
from twin.reports.regress.sight import is_only_seen_now
from twin.reports.regress.store import FORMAT, Accepted, Baseline, Figures, Night
from twin.reports.regress.waivers import Waiver
from twin.reports.verdict.change import Difference, compare_findings, weight, worst_findings
from twin.reports.verdict.judgement import Finding, Verdict
from twin.reports.words import listing

# `uncovered` is new or worse only because the twin sees more than when the baseline was accepted.
# `moved` is new or worse only because pods have moved, and customers do not feel it.
EntryStatus = Literal[
    "new", "worse", "uncovered", "moved", "waived", "better", "fixed", "unchanged"
]
STATUSES: Final[tuple[EntryStatus, ...]] = get_args(EntryStatus)


@dataclass(frozen=True)
class Outcome:
    """What one scenario found tonight, over all its seeds and targets."""

    name: str
    verdict: Verdict
    # Each finding once, at its worst.
    findings: tuple[Finding, ...]
    # By a finding's id: the command that reproduces it.
    commands: dict[str, str] = field(default_factory=dict)
    # These two become the fields of the same name in `Accepted`.
    inputs: dict[str, str] = field(default_factory=dict)
    spread_seconds: dict[str, float] = field(default_factory=dict)
    real_error_seconds: float | None = None
    sight: tuple[str, ...] = ()
    # The ids of the findings that count only if an edit explains them.
    minor: frozenset[str] = frozenset()


class Entry(Struct, frozen=True, rename="camel"):
    scenario: str
    status: EntryStatus
    # Tonight's finding, or the baseline's if it is fixed.
    finding: Finding
    # What moved, if it is worse or better: `downtime 20 s → 6 min`.
    reason: str = ""
    # For a regression: the changes since the baseline that explain it.
    explained_by: tuple[str, ...] = ()
    # A waiver that covers it, or would if it had not expired.
    waiver: Waiver | None = None
    command: str = ""

    @property
    def regressed(self) -> bool:
        return self.status in {"new", "worse"}


class ScenarioResult(Struct, frozen=True, rename="camel"):
    name: str
    verdict: Verdict
    # Both are None on the scenario's first night.
    baseline_verdict: Verdict | None
    baseline_at: datetime | None
    figures: Figures


@dataclass(frozen=True)
class Nightly:
    at: datetime
    scenarios: tuple[ScenarioResult, ...]
    # Sorted by status, then worst first.
    entries: tuple[Entry, ...]
    changes: tuple[ClusterChange, ...]
    notes: tuple[str, ...]
    # Whether tonight's findings replace the baseline's.
    updated: bool
    # What the baseline is after tonight.
    baseline: Baseline

    def of(self, *statuses: EntryStatus) -> list[Entry]:
        return [entry for entry in self.entries if entry.status in statuses]

    @property
    def regressions(self) -> list[Entry]:
        return self.of("new", "worse")

    @property
    def verdict(self) -> Verdict:
        return "FAIL" if self.regressions and not self.updated else "PASS"

    @property
    def night(self) -> Night:
        return Night(self.at, {each.name: each.figures for each in self.scenarios})


def hold_against(
    baseline: Baseline,
    outcomes: Sequence[Outcome],
    facts: Facts,
    *,
    at: datetime,
    tolerance_seconds: float,
    waivers: Sequence[Waiver] = (),
    update: bool = False,
) -> Nightly:
    cluster = digest(facts)
    clusters = {**baseline.clusters, cluster: facts}
    accepted = dict(baseline.scenarios)
    changes: dict[str, list[ClusterChange]] = {}
    entries, results = [], []
    for outcome in outcomes:
        old = baseline.scenarios.get(outcome.name)
        before = clusters.get(old.cluster, facts) if old else facts
        key = old.cluster if old else cluster
        if key not in changes:
            changes[key] = changes_between(before, facts)
        found = []
        sees_more = bool(old and set(outcome.sight) - set(old.sight))
        for each in _differences(old, outcome, tolerance_seconds):
            entry = _entry(outcome, each, waivers, at.date(), first=old is None)
            if old and each.regressed:
                causes = explain(entry.finding, changes[key], before, facts)
                edited = [k for k, v in outcome.inputs.items() if old.inputs.get(k, v) != v]
                said = (*map(str, causes), *(f"the {name} changed" for name in edited))
                entry = replace(entry, explained_by=said)
                # If no input was edited, a twin that sees more, or chance, may explain it.
                if entry.regressed and not edited:
                    by_chance = all(cause.incidental for cause in causes)
                    if sees_more and is_only_seen_now(entry.finding, causes, changes[key]):
                        entry = replace(entry, status="uncovered", explained_by=())
                    elif by_chance and _hovers(each, tolerance_seconds):
                        entry = replace(entry, status="unchanged", reason="", explained_by=())
                    elif by_chance and entry.finding.id in outcome.minor:
                        entry = replace(entry, status="moved")
            found.append(entry)
        if old is None or update:
            kept = _to_accept(old, outcome, found)
            tonight = outcome.inputs, outcome.spread_seconds, outcome.sight
            accepted[outcome.name] = Accepted(at, outcome.verdict, kept, cluster, *tonight)
        elif sees_more:
            accepted[outcome.name] = _with_uncovered(old, outcome, found)
        entries += found
        results.append(_result(outcome, old, found))
    entries.sort(key=lambda entry: weight(entry.finding), reverse=True)
    used = {each.cluster for each in accepted.values()}
    return Nightly(
        at,
        tuple(results),
        tuple(sorted(entries, key=lambda entry: STATUSES.index(entry.status))),
        tuple(dict.fromkeys(change for each in changes.values() for change in each)),
        tuple(_notes(baseline, outcomes, waivers, at.date())),
        update,
        Baseline(FORMAT, accepted, {key: each for key, each in clusters.items() if key in used}),
    )


def _differences(old: Accepted | None, outcome: Outcome, tolerance: float) -> Sequence[Difference]:
    # More missing replicas alone are no regression: a workload that grows has more to lose.
    before, after = (
        [replace(finding, missing_replicas=0) for finding in findings]
        for findings in (old.findings if old else (), outcome.findings)
    )
    return [
        Difference("unchanged", each.before, each.after)
        if old and _is_chance(each, old, outcome, tolerance)
        else each
        for each in compare_findings(before, after, tolerance).differences
    ]


def _is_chance(difference: Difference, old: Accepted, outcome: Outcome, tolerance: float) -> bool:
    """Whether the worst seed alone moved, and by no more than the seeds differ anyway."""
    before, after = difference.before, difference.after
    if before is None or after is None or before.severity != after.severity:
        return False
    spread, spread_now = (each.spread_seconds.get(after.id, 0) for each in (old, outcome))
    worst_moved = after.downtime_seconds - before.downtime_seconds
    best_moved = worst_moved - spread_now + spread
    all_moved = abs(best_moved) > tolerance and best_moved * worst_moved > 0
    return not all_moved and abs(worst_moved) <= tolerance + spread


def _hovers(difference: Difference, tolerance: float) -> bool:
    """Whether a loss has only crossed a threshold, as it may whenever pods have moved."""
    before, after = difference.before, difference.finding
    moved = after.downtime_seconds - (before.downtime_seconds if before else 0)
    small = moved <= tolerance and (before is not None or after.severity == "warning")
    return small and after.code in ("customer-impact", "failover")


def _entry(
    outcome: Outcome, difference: Difference, waivers: Sequence[Waiver], today: date, *, first: bool
) -> Entry:
    finding = difference.finding
    status: EntryStatus = difference.status
    waiver = None
    if difference.regressed:
        covering = (each for each in waivers if each.covers(outcome.name, finding))
        waiver = max(covering, key=lambda each: each.expires, default=None)
        if waiver and waiver.expires >= today:
            status = "waived"
        elif first:
            status, waiver = "unchanged", None
    command = outcome.commands.get(finding.id, "") if difference.after else ""
    return Entry(outcome.name, status, finding, difference.reason, (), waiver, command)


def _to_accept(old: Accepted | None, outcome: Outcome, found: list[Entry]) -> tuple[Finding, ...]:
    """Leave out what is waived, so that it comes back when its waiver expires."""
    waived = {entry.finding.id for entry in found if entry.status == "waived"}
    tonight = (f for f in outcome.findings if f.id not in waived and f.severity != "info")
    earlier = (f for f in (old.findings if old else ()) if f.id in waived)
    return worst_findings([*tonight, *earlier])


def _with_uncovered(old: Accepted, outcome: Outcome, found: list[Entry]) -> Accepted:
    """Accept what the twin has only now seen, so that from tomorrow it is held to that."""
    seen = {entry.finding.id: entry.finding for entry in found if entry.status == "uncovered"}
    findings = worst_findings([*seen.values(), *(f for f in old.findings if f.id not in seen)])
    spreads = old.spread_seconds | {k: v for k, v in outcome.spread_seconds.items() if k in seen}
    return replace(old, findings=findings, spread_seconds=spreads, sight=outcome.sight)


def _result(outcome: Outcome, old: Accepted | None, found: list[Entry]) -> ScenarioResult:
    severities = [finding.severity for finding in outcome.findings]
    dark: dict[str, float] = {}
    for finding in outcome.findings:
        if finding.workload and finding.severity != "info":
            dark[finding.workload] = max(dark.get(finding.workload, 0), finding.downtime_seconds)
    figures = Figures(
        outcome.verdict,
        severities.count("error"),
        severities.count("warning"),
        sum(entry.regressed for entry in found),
        round(sum(dark.values()), 1),
        outcome.real_error_seconds,
    )
    verdict, at = (old.verdict, old.accepted_at) if old else (None, None)
    return ScenarioResult(outcome.name, outcome.verdict, verdict, at, figures)


def _notes(
    baseline: Baseline, outcomes: Sequence[Outcome], waivers: Sequence[Waiver], today: date
) -> Iterator[str]:
    names = [outcome.name for outcome in outcomes]
    if baseline.scenarios and (first := [name for name in names if name not in baseline.scenarios]):
        yield f"New to the baseline, and accepted as found: {listing(first, 8)}."
    if skipped := [name for name in baseline.scenarios if name not in names]:
        yield f"In the baseline, and not run tonight: {listing(skipped, 8)}."
    for waiver in waivers:
        if waiver.expires < today:
            yield f"The waiver for {waiver} expired on {waiver.expires}."
        elif not any(waiver.covers(o.name, finding) for o in outcomes for finding in o.findings):
            yield f"The waiver for {waiver} matches no finding."
