"""Gathers harms into risks, one for each root cause, and ranks them."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Final

from twin.graph import Graph, Tier
from twin.reports.audit.change import DECIDING, Slot, Status, slot_of
from twin.reports.audit.faults import ROLLOUT, ROUTINE, Kind
from twin.reports.audit.harms import CAPACITY, Harm
from twin.reports.verdict.judgement import SEVERITY_RANK, Severity, counts

# The brief describes this many risks in full, and `--fix` works on the same ones.
TOP: Final = 5


@dataclass(frozen=True)
class Risk:
    # The root cause, as in `Harm.root`.
    id: str
    # The one to fix; None if the cause is the whole cluster's.
    workload: str | None
    tier: Tier
    # Worst first. With a change, those that it causes come first.
    harms: tuple[Harm, ...]
    # What a change does to the first harm; None without a change.
    status: Status | None = None

    @property
    def worst(self) -> Harm:
        return self.harms[0]

    @property
    def severity(self) -> Severity:
        return self.worst.finding.severity

    @property
    def in_background(self) -> bool:
        """Whether `--fail-on customer` passes over it."""
        return not counts(self.worst.finding, "customer")

    @property
    def fix(self) -> str:
        """Prefer the fix from a small fault if that differs: a large one may add a second cause."""
        worst, key = self.worst, (self.worst.finding.id, self.severity)
        same = [each for each in self.harms if (each.finding.id, each.finding.severity) == key]
        small = next((each for each in same if each.fault.is_small), worst)
        mixed = self.status is None and small.finding.category != worst.finding.category
        return next(filter(None, (each.finding.fix for each in [small] * mixed + same)), "")

    @property
    def blocking(self) -> Harm | None:
        """The worst drain that it blocks, unless that is already its worst harm."""
        blocks = (h for h in self.by_kind.values() if h.finding.code == "drain-blocked")
        return None if self.worst.finding.code == "drain-blocked" else next(blocks, None)

    @cached_property
    def by_kind(self) -> dict[Kind, Harm]:
        """The worst harm in each kind of fault in which it is as severe, worst first."""
        found: dict[Kind, Harm] = {}
        for harm in self.harms:
            if harm.finding.severity == self.severity:
                found.setdefault(harm.fault.kind, harm)
        return found

    @property
    def is_routine(self) -> bool:
        return any(kind in ROUTINE for kind in self.by_kind)

    @property
    def rank(self) -> tuple[object, ...]:
        """What customers lose comes first, then a blocked drain, then what others need."""
        worst, severity = self.worst, SEVERITY_RANK[self.severity]
        felt = worst.seconds if worst.losses else 0
        first = self.status in DECIDING and self.severity != "warning"
        blocks = any(harm.finding.code == "drain-blocked" for harm in self.by_kind.values())
        needed = self.tier == "customer" or worst.vital
        unfelt = self.tier != "background", blocks, needed, worst.seconds
        return first, not self.in_background, severity, felt, *unfelt, worst.fault.kind in ROUTINE


def risks_of(
    harms: Iterable[Harm], graph: Graph, statuses: Mapping[Slot, Status] | None = None
) -> list[Risk]:
    """Return the risks, worst first."""

    def status(harm: Harm) -> Status | None:
        return statuses[slot_of(harm)] if statuses else None

    def order(harm: Harm) -> tuple[object, ...]:
        """Among harms that customers do not feel, the one in the simplest fault comes first."""
        serious, fault = harm.finding.severity != "warning", harm.fault
        caused = serious and status(harm) in DECIDING
        felt = harm.seconds if harm.losses else 0
        counted = serious and counts(harm.finding, "customer")
        simple = fault is ROLLOUT, fault.is_small
        last = harm.seconds, fault.kind in ROUTINE
        return caused, counted, harm.weight[0], felt, harm.lasts, *simple, *last

    by_root: dict[str, list[Harm]] = {}
    for harm in sorted(harms, key=order, reverse=True):
        by_root.setdefault(harm.root, []).append(harm)
    risks = []
    for root, own in by_root.items():
        workload = _workload(root, own)
        tier = graph.tier_of(workload) if workload else "platform"
        tier = "customer" if tier == "background" and own[0].losses else tier
        risks.append(Risk(root, workload, tier, tuple(own), status(own[0])))
    return sorted(sorted(risks, key=lambda risk: risk.id), key=lambda r: r.rank, reverse=True)


def _workload(root: str, harms: list[Harm]) -> str | None:
    if root == CAPACITY or not harms[0].finding.workload:
        return None
    own = (each.finding.workload for each in harms if each.finding.id.endswith(f":{root}"))
    return next(own, root)
