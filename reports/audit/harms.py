"""Splits a run's findings into harms, each of which has one root cause."""

from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Final, NamedTuple

from msgspec.structs import replace

from twin.graph import Graph
from twin.reports.audit.faults import ROLLOUT, Fault, Tried
from twin.reports.rehearsal import ROLLOUT_SUFFIX
from twin.reports.verdict.addon_waits import providing
from twin.reports.verdict.identity import finding_id
from twin.reports.verdict.judgement import (
    SEVERITY_RANK,
    EntryPointResult,
    Finding,
    Judgement,
    Severity,
)
from twin.reports.verdict.rules.customers import ERROR_SECONDS, WARNING_SECONDS
from twin.reports.words import listing, lost_seconds, percent
from twin.run import Initial

CAPACITY: Final = "capacity"
NO_ROOM: Final = ("no-capacity", "no-scale-up")
# The mechanisms without which other workloads cannot get a new pod serving.
_VITAL: Final = frozenset(
    f"provides {each}"
    for each in ("dns", "network", "volumes", "mesh", "nodes", "load-balancers", "control-plane")
)
# To rank a failure that does not end by itself, somebody is taken to mend it in this time.
_REPAIR_SECONDS: Final = 900
_SHORT_ALREADY: Final = (
    "it lacks Ready pods right now: let its rollout finish, or mend the pods that are not Ready, "
    "before any node goes; `twin explain` says why one is Pending"
)


class Loss(NamedTuple):
    """What one root cause costs one entry point."""

    seconds: float
    # The share of its requests that goes on failing.
    lasting: float = 0.0

    @property
    def with_repair(self) -> float:
        return self.seconds + _REPAIR_SECONDS * self.lasting


class Harm(NamedTuple):
    # What a fix must change: a workload, `capacity`, or a finding's code for the whole cluster.
    root: str
    # Its id names a workload, never an entry point, a node or a step.
    finding: Finding
    fault: Fault
    seed: int
    # By entry point, worst first.
    losses: dict[str, Loss]
    # The share of its replicas that the workload goes on lacking.
    lacking: float = 0.0
    # Whether other workloads need its root cause in order to get a new pod serving.
    vital: bool = False

    @property
    def lost_seconds(self) -> float:
        return round(sum(loss.seconds for loss in self.losses.values()), 3)

    @property
    def lasts(self) -> bool:
        return bool(self.lacking) or any(x.lasting for x in self.losses.values())

    @property
    def seconds(self) -> float:
        """Its lost seconds, or else its time dark, with a repair for what does not end."""
        lasting = self.lacking + sum(loss.lasting for loss in self.losses.values())
        return self.finding.downtime_seconds + _REPAIR_SECONDS * lasting

    @property
    def weight(self) -> tuple[int, bool, float]:
        return SEVERITY_RANK[self.finding.severity], bool(self.losses), self.seconds


@dataclass(frozen=True)
class Blamer:
    """Knows enough of one cluster to name the root cause of a finding."""

    graph: Graph
    initial: Initial
    # The workloads that serve a fail-closed webhook on pods.
    webhooks: Collection[str]

    def harms(self, tried: Iterable[Tried]) -> list[Harm]:
        harms = [harm for each in tried for harm in self._of_run(each)]
        # One workload that fits nowhere is its own cause. Several show that the cluster is full.
        if len({harm.finding.workload for harm in harms if _lacks_room(harm)}) < 2:
            return harms
        return [harm._replace(root=CAPACITY) if _lacks_room(harm) else harm for harm in harms]

    def _of_run(self, tried: Tried) -> Iterator[Harm]:
        fault, judgement = tried.fault, tried.outcome.judgement
        found = list(self._losses(judgement))
        for finding in judgement.findings:
            if not finding.entry_point:
                found.append((replace(finding, id=_id_of(finding)), {}))
        dark = [f.workload for f in judgement.findings if f.code == "dark" and f.workload]
        wanted = {each.workload: each.desired for each in judgement.workloads if found}
        for finding, losses in found:
            missing, root = finding.missing_replicas, self._root(finding, dark)
            lacking = missing and missing / max(wanted.get(finding.workload or "", 0), missing)
            short = finding.workload in self._short and fault is not ROLLOUT
            if short and finding.severity == "error":
                finding = replace(finding, fix=_SHORT_ALREADY)
            vital = root in self._vital
            yield Harm(root, finding, fault, tried.outcome.seed, losses, lacking, vital)

    @cached_property
    def _vital(self) -> set[str]:
        addons = (a for a in self.graph.addons if not _VITAL.isdisjoint(a.mechanisms))
        return {*self.webhooks, *(ref for addon in addons for ref in addon.workloads)}

    @cached_property
    def _short(self) -> set[str]:
        return set(self.initial.short)

    def _root(self, finding: Finding, dark: list[str]) -> str:
        suspects = [w for a in self.graph.addons if a.name == finding.addon for w in a.workloads]
        suspects.sort(key=lambda ref: ref not in dark)
        if finding.category == "create-refused":
            suspects = [ref for ref in dark if ref in self.webhooks]
        elif finding.category == "mesh-down" and finding.workload not in dark:
            suspects = [ref for ref in dark if providing(self.graph, ref, "mesh")]
        if suspects:
            return self._name(suspects[0])
        return finding.id.partition(":")[2] if finding.workload else finding.id

    def _name(self, ref: str) -> str:
        """Leave out the parts of a name that change from night to night."""
        return finding_id("dark", ref, self.initial.workloads.get(ref)).partition(":")[2]

    def _losses(self, judgement: Judgement) -> Iterator[tuple[Finding, dict[str, Loss]]]:
        """The verdict has a finding for each entry point. Yield one for each root cause."""
        told = {f.entry_point: f for f in judgement.findings if f.entry_point}
        parts: dict[str, list[tuple[Finding, str, Loss]]] = {}
        for result in judgement.entry_points:
            if finding := told.get(result.entry_point):
                for ref, part, loss in _parts(finding, result, judgement):
                    parts.setdefault(ref, []).append((part, result.entry_point, loss))
        for ref, own in parts.items():
            own.sort(key=lambda each: each[2][::-1], reverse=True)
            losses = {name: loss for _, name, loss in own}
            first = max(own, key=lambda e: (SEVERITY_RANK[e[0].severity], bool(e[0].fix)))[0]
            lost = round(sum(loss.seconds for loss in losses.values()), 3)
            key, summary = f"customer-impact:{self._name(ref)}", _summary(losses)
            figures = {"downtime_seconds": lost, "objects": tuple(losses)}
            yield replace(first, id=key, workload=ref, summary=summary, **figures), losses


def _lacks_room(harm: Harm) -> bool:
    """A restart takes no node away, so there the workload's own requests are to blame."""
    return harm.finding.category in NO_ROOM and harm.fault.kind != "restart"


def _id_of(finding: Finding) -> str:
    """Every fault is step 1, so a step's findings are told apart by their category."""
    if finding.code in ("step-failed", "step-unfinished"):
        return f"{finding.code}:{finding.category}"
    return finding.id.removesuffix(ROLLOUT_SUFFIX)


def _parts(
    finding: Finding, result: EntryPointResult, judgement: Judgement
) -> Iterator[tuple[str, Finding, Loss]]:
    """Split an entry point's loss among its root causes.

    The finding is about the first cause, which also gets the seconds that no other accounts for.
    """
    if not result.root_causes:
        yield result.entry_point, finding, Loss(result.lost_seconds, result.lasting_error_rate)
        return
    first, *others = result.root_causes
    rest = result.lost_seconds - sum(each.lost_seconds for each in others)
    seconds = min(max(first.lost_seconds, rest), result.lost_seconds)
    yield first.ref, finding, Loss(seconds, result.lasting_error_rate)
    for each in others:
        if (seconds := min(each.lost_seconds, result.lost_seconds)) > WARNING_SECONDS:
            severity: Severity = finding.severity if seconds > ERROR_SECONDS else "warning"
            own = (f for f in judgement.findings if f.workload == each.workload and not f.objects)
            stories = (w.cause for w in judgement.workloads if w.workload == each.workload)
            bare = Finding("", severity, None, "", next(stories, ""), category="traffic")
            part = replace(next(own, bare), severity=severity, missing_replicas=0, tier="customer")
            yield each.ref, part, Loss(seconds)


def _summary(losses: dict[str, Loss]) -> str:
    where = listing(losses, 2) if len(losses) < 3 else f"{len(losses)} entry points"
    if lasting := max(loss.lasting for loss in losses.values()):
        return f"leaves {where} failing {percent(lasting)} of requests, with no end"
    most = lost_seconds(max(loss.seconds for loss in losses.values()))
    return f"costs {where} up to {most} each" if len(losses) > 1 else f"costs {where} {most}"
