"""Compares two judgements: which findings are new, worse, better, fixed or unchanged."""

from collections.abc import Iterable
from typing import Final, Literal, get_args

from msgspec import Struct

from twin.reports import DEFAULT_TOLERANCE_SECONDS
from twin.reports.verdict.judgement import SEVERITY_RANK, Finding, Severity
from twin.reports.words import span
from twin.scenarios.findings import LOST_SECONDS

Status = Literal["new", "worse", "better", "fixed", "unchanged"]
STATUSES: Final[tuple[Status, ...]] = get_args(Status)


class Difference(Struct, frozen=True, rename="camel"):
    status: Status
    before: Finding | None
    after: Finding | None
    # What moved, if it is worse or better: `downtime 20 s → 6 min`.
    reason: str = ""

    @property
    def finding(self) -> Finding:
        finding = self.after or self.before
        assert finding is not None
        return finding

    @property
    def regressed(self) -> bool:
        return self.status in ("new", "worse")


class Change(Struct, frozen=True, rename="camel"):
    """The differences are ordered by status, and then worst first."""

    differences: tuple[Difference, ...]

    def of(self, *statuses: Status) -> list[Difference]:
        return [each for each in self.differences if each.status in statuses]

    @property
    def regressions(self) -> list[Difference]:
        return [each for each in self.differences if each.regressed]


def worst_findings(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Keep the worst finding of each id, worst first: this merges several seeds' findings."""
    worst: dict[str, Finding] = {}
    for finding in sorted(findings, key=weight, reverse=True):
        worst.setdefault(finding.id, finding)
    return tuple(worst.values())


def weight(finding: Finding) -> tuple[int, int, float, int]:
    """Within a severity, what customers lose comes first, and background workloads last.

    What stopped a game day comes before all else.
    """
    code = finding.code
    impact = 2 if code in LOST_SECONDS else finding.tier != "background"
    if code == "abort" and finding.severity == "error":
        impact = 3
    return (
        SEVERITY_RANK[finding.severity],
        impact,
        finding.downtime_seconds,
        finding.missing_replicas,
    )


def compare_findings(
    before: Iterable[Finding],
    after: Iterable[Finding],
    tolerance_seconds: float = DEFAULT_TOLERANCE_SECONDS,
) -> Change:
    """Match findings by id, each at its worst over the seeds. Mere notes are left out."""
    old = {finding.id: finding for finding in worst_findings(before)}
    new = {finding.id: finding for finding in worst_findings(after)}
    differences = [
        _difference(old.get(key), new.get(key), tolerance_seconds)
        for key in {**new, **old}
        if _matters(old.get(key)) or _matters(new.get(key))
    ]
    differences.sort(key=lambda each: weight(each.finding), reverse=True)
    differences.sort(key=lambda each: STATUSES.index(each.status))
    return Change(tuple(differences))


def _matters(finding: Finding | None) -> bool:
    return finding is not None and finding.severity != "info"


def _difference(before: Finding | None, after: Finding | None, tolerance: float) -> Difference:
    if before is None or not _matters(before):
        return Difference("new", None, after)
    if after is None or not _matters(after):
        return Difference("fixed", before, None)
    if before.severity != after.severity:
        return _moved(before, after, before.severity, after.severity)
    # An outage that never ends is as long as the run, so only its missing replicas are compared.
    longer = 0 if before.missing_replicas else after.downtime_seconds - before.downtime_seconds
    more = after.missing_replicas - before.missing_replicas
    downtime = f"downtime {span(before.downtime_seconds)} → {span(after.downtime_seconds)}"
    missing = f"missing replicas {before.missing_replicas} → {after.missing_replicas}"
    if longer > tolerance or more > 0:
        return Difference("worse", before, after, downtime if longer > tolerance else missing)
    if longer < -tolerance or more < 0:
        return Difference("better", before, after, downtime if longer < -tolerance else missing)
    return Difference("unchanged", before, after)


def _moved(before: Finding, after: Finding, old: Severity, new: Severity) -> Difference:
    status: Status = "worse" if SEVERITY_RANK[new] > SEVERITY_RANK[old] else "better"
    return Difference(status, before, after, f"{old} → {new}")
