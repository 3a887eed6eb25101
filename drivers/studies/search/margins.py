"""A workload's margin: 0 or less if faults should break it, and 1 if it is far from breaking."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final

from msgspec.json import encode

from twin.drivers.studies.search.faults import DRAIN_TIMEOUT_MS, Fault
from twin.engine.spans import SECOND_MS
from twin.model.quantity import scaled
from twin.model.template import Template
from twin.model.workloads import Deployment
from twin.refs import kind_of, namespace_of
from twin.reports.verdict.judgement import WorkloadResult
from twin.scenarios.expectations import Expectation
from twin.scenarios.format import Scenario
from twin.start.base import Base

# The margin of a workload that is slow to recover, or has few other nodes to move to.
_AT_RISK: Final = 0.1
# The margin if a single fault should break it. It is negative, so that the fault is tried first.
_BREAKS_ALONE: Final = -0.25


@dataclass(frozen=True)
class Headroom:
    """How many pods a workload must keep, and how many a single fault can take from it."""

    replicas: int
    minimum: int
    recovery_seconds: float
    most_on_a_node: int
    # How many pods its own rollout may take down at once.
    rollout_takes: int
    budget_allows: int | None
    # How many nodes it could run on but does not use.
    spare_nodes: int

    def estimated_margin(self, fault: Fault, ref: str, faults_left: int) -> float:
        """Estimate the margin from the snapshot alone, before the fault has been tried."""
        takes = self.rollout_takes if fault.kind == "rollout" else fault.pods_hit[ref]
        # A rollout that must add a pod before it removes one needs somewhere to put it.
        if fault.kind == "gate" or (fault.kind == "rollout" and not takes and not self.spare_nodes):
            return _BREAKS_ALONE
        if fault.kind == "drain" and self.budget_allows is not None:
            if self.budget_allows <= 0:
                return _BREAKS_ALONE
            takes = min(takes, self.budget_allows)
        if not self._margin(self.replicas - takes, 0):
            return _BREAKS_ALONE
        cramped = fault.on_node and self.spare_nodes <= faults_left
        return min(self._margin(self.replicas - takes, faults_left), _AT_RISK if cramped else 1)

    def observed_margin(self, result: WorkloadResult, faults_left: int) -> float:
        left = self._margin(min(result.min_serving, result.min_ready), faults_left)
        took = result.recovered_after_seconds
        slow = took is None or self.spare_nodes <= faults_left
        time_left = 0 if slow else 1 - (took or 0) / self.recovery_seconds
        return min(left, max(time_left, _AT_RISK))

    def _margin(self, up: int, faults_left: int) -> float:
        spare = up - faults_left * self.most_on_a_node - self.minimum
        return max((spare + 1) / max(self.replicas, 1), 0.0)


def headroom_of(base: Base, skeleton: Scenario, faults: Sequence[Fault]) -> dict[str, Headroom]:
    most: dict[str, int] = {}
    for fault in faults:
        for ref, hit in fault.pods_hit.items():
            most[ref] = max(most.get(ref, 1), hit if fault.on_node else 1)
    eligible: dict[bytes, int] = {}
    headroom = {}
    for ref, most_on_a_node in most.items():
        pods = [pod for pod in base.pods_of(ref) if pod.active]
        template, wanted = pods[0].template, base.initial.workloads[ref].desired
        spec = template.spec
        # Most workloads have the same placement rules, so the count of eligible nodes is cached.
        key = encode((spec.node_selector, spec.affinity.node_affinity, spec.tolerations))
        if key not in eligible:
            nodes = base.store.nodes
            eligible[key] = sum(template.selects(n) and template.tolerates_node(n) for n in nodes)
        everywhere = kind_of(ref) == "DaemonSet"
        spare = len(base.store.nodes) if everywhere else eligible[key] - len({p.node for p in pods})
        minimum, recovery_ms = _expectations(base, skeleton, ref, wanted)
        headroom[ref] = Headroom(
            sum(pod.ready for pod in pods),
            minimum,
            recovery_ms / SECOND_MS,
            most_on_a_node,
            _rollout_takes(base, ref, wanted),
            _budget_allows(base, template),
            max(spare, 0),
        )
    return headroom


def _expectations(base: Base, skeleton: Scenario, ref: str, wanted: int) -> tuple[int, int]:
    minimum, recovery_ms = 1, DRAIN_TIMEOUT_MS
    for entry in skeleton.expect:
        if _covers(entry, skeleton, base, ref):
            for least in filter(None, (entry.min_ready, entry.min_serving)):
                minimum = max(minimum, scaled(least, wanted, round_up=True))
            if entry.max_unavailable is not None:
                minimum = max(
                    minimum, wanted - scaled(entry.max_unavailable, wanted, round_up=False)
                )
            recovery_ms = min(recovery_ms, entry.recovers_within_ms or recovery_ms)
    return minimum, recovery_ms


def _budget_allows(base: Base, template: Template) -> int | None:
    budgets = base.store.budgets_of(template)
    if len(budgets) != 1:
        # The API refuses to evict a pod that is under two budgets.
        return 0 if budgets else None
    selected = base.store.selected(template.namespace, budgets[0].selector)
    return budgets[0].allows(sum(pod.ready for pod in selected))


def _rollout_takes(base: Base, ref: str, wanted: int) -> int:
    workload = base.store.find(ref)
    if not isinstance(workload, Deployment):
        return 1
    strategy = workload.spec.strategy
    limit = "100%" if strategy.type == "Recreate" else strategy.rolling_update.max_unavailable
    return scaled("25%" if limit is None else limit, wanted, round_up=False)


def _covers(entry: Expectation, skeleton: Scenario, base: Base, ref: str) -> bool:
    if entry.selector is None:
        return entry.workload_key(skeleton.namespace) == ref
    inside = namespace_of(ref) == (entry.namespace or skeleton.namespace)
    return inside and any(map(entry.selector.matches, base.initial.workloads[ref].labels))
