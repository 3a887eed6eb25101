"""Chooses the runs that an audit's page can show, and says how bad each is."""

from collections import Counter
from typing import NamedTuple

from twin.reports.audit.faults import KINDS, ROUTINE, Fault, Kind, Tried
from twin.reports.audit.result import Audit
from twin.reports.audit.words import loss_figure
from twin.reports.render.impact import in_background
from twin.reports.verdict.judgement import SEVERITY_RANK, EntryPointResult, Severity
from twin.reports.words import count


class Shown(NamedTuple):
    """A run that harms something, or that could not be made."""

    tried: Tried
    # An error of a background workload counts as a warning, unless it can fail the audit.
    tone: Severity
    hurt: list[EntryPointResult]

    @property
    def id(self) -> str:
        return run_id(self.tried.fault, self.tried.outcome.seed)

    @property
    def worst_loss(self) -> tuple[float, float]:
        return max(((e.lasting_error_rate, e.lost_seconds) for e in self.hurt), default=(0, 0))

    @property
    def figure(self) -> str:
        """What the worst hit entry point loses, unless something else is worse."""
        judgement = self.tried.outcome.judgement
        if self.tried.outcome.refusal:
            return "not run"
        if self.hurt and self.tone in ("info", *judgement.loss_severities.values()):
            lasting, seconds = self.worst_loss
            return loss_figure(seconds, lasting)
        return count(len(judgement.findings), "finding")


class Tally(NamedTuple):
    """How many faults of one kind were rehearsed, how many harm anything, and how many fail."""

    kind: Kind
    heading: str
    routine: bool
    tried: int
    harmful: int
    failed: int


def run_id(fault: Fault, seed: int) -> str:
    return f"{fault.kind}:{fault.target}:{seed}"


def shown_runs(audit: Audit) -> list[Shown]:
    """Return them worst first."""
    runs = []
    for tried in audit.tried:
        judgement = tried.outcome.judgement
        hurt = judgement.hurt_entry_points
        tones: list[Severity] = ["unknown"] if tried.outcome.refusal else []
        for finding in judgement.findings:
            aside = audit.fail_on == "customer" and in_background(finding)
            tones.append("warning" if aside else finding.severity)
        if tones or hurt:
            runs.append(Shown(tried, max([*tones, "info"], key=SEVERITY_RANK.__getitem__), hurt))
    return sorted(runs, key=_badness, reverse=True)


def _badness(run: Shown) -> tuple[int, float, float, int]:
    return SEVERITY_RANK[run.tone], *run.worst_loss, len(run.tried.outcome.judgement.findings)


def tallies(audit: Audit, runs: list[Shown]) -> list[Tally]:
    groups = audit.tried, (r.tried for r in runs), (r.tried for r in runs if r.tone == "error")
    numbers = [Counter(kind for kind, _ in {t.fault[:2] for t in group}) for group in groups]
    return [
        Tally(kind, KINDS[kind].heading, kind in ROUTINE, *(each[kind] for each in numbers))
        for kind in audit.kinds
    ]
