"""PodTopologySpread: evens a workload's pods out over zones, hosts or any other label.

Upstream: pkg/scheduler/framework/plugins/podtopologyspread/filtering.go,
pkg/scheduler/framework/plugins/podtopologyspread/scoring.go,
pkg/scheduler/framework/plugins/podtopologyspread/common.go,
pkg/scheduler/framework/plugins/podtopologyspread/plugin.go,
pkg/scheduler/framework/plugins/helper/spread.go.
"""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np

from twin.engine.store import Store
from twin.model.meta import HOSTNAME, ZONE
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.podspec import TopologySpreadConstraint
from twin.model.selector import LabelSelector, Requirement
from twin.model.template import Template
from twin.model.workloads import ReplicaSet, StatefulSet
from twin.scheduler import features
from twin.scheduler.arrays import Ints, Mask, Rows
from twin.scheduler.cluster import Cluster
from twin.scheduler.nodes import Domains
from twin.scheduler.plugin import (
    SKIP,
    BuiltInFilter,
    Hint,
    PodChange,
    Rejection,
    Score,
    Scores,
    Some,
    helpful_if,
)
from twin.scheduler.plugins.node_affinity import unselected
from twin.scheduler.plugins.taint_toleration import tolerated
from twin.scheduler.pod_info import FrozenSelector, PodSelector
from twin.scheduler.spread_scores import spread_scores
from twin.scheduler.topology_counts import Group

REASON: Final = "node(s) didn't match pod topology spread constraints"
REASON_NO_LABEL: Final = f"{REASON} (missing required label)"
HARD: Final = "DoNotSchedule"
SOFT: Final = "ScheduleAnyway"
_SYSTEM_DEFAULTS: Final = (
    TopologySpreadConstraint(3, HOSTNAME, SOFT),
    TopologySpreadConstraint(5, ZONE, SOFT),
)
_NOUNS: Final = {ZONE: "zone", HOSTNAME: "host"}


class _Constraint(NamedTuple):
    spec: TopologySpreadConstraint
    group: Group
    # 1 if the selector matches the incoming pod, else 0.
    self_match: int


@dataclass(frozen=True)
class PodTopologySpread(BuiltInFilter, Score):
    name = "PodTopologySpread"

    # For pods that have no constraints of their own; None means the system's.
    defaults: tuple[TopologySpreadConstraint, ...] | None = None

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        """Upstream: PodTopologySpread.calPreFilterState, PodTopologySpread.Filter."""
        if not (pod.template.spec.topology_spread_constraints or self.defaults):
            return ()
        if not (constraints := self._constraints(pod, cluster, HARD)):
            return ()
        keys = tuple([c.spec.topology_key for c in constraints])
        found: list[Rejection] = []
        for constraint, group, self_match in constraints:
            domains = cluster.nodes.domains(constraint.topology_key)
            eligible = _eligible_domains(pod.template, constraint, keys, cluster)
            counts = cluster.topology.per_domain(group, eligible)
            least = 0
            if len(eligible.populated) >= max(constraint.min_domains, 1):
                populated = counts.take(eligible.populated)
                least = populated.item(populated.argmin())
            skewed = domains.by_node(counts > constraint.max_skew + least - self_match)
            detail = constraint, eligible, group
            for reason, nodes in ((REASON_NO_LABEL, domains.missing), (REASON, skewed)):
                if nodes is not None:
                    # A node reports only the first constraint that it breaks.
                    for earlier in found:
                        nodes = nodes > earlier.nodes
                    found.append(Rejection(reason, nodes, reason != REASON, detail))
        return found

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Scores:
        """Upstream: PodTopologySpread.PreScore."""
        constraints, nodes = self._constraints(pod, cluster, SOFT), cluster.nodes
        if not constraints:
            return SKIP
        # Under the system's defaults, a node that lacks one key is still scored on the other.
        if self.defaults is None and not pod.template.spec.topology_spread_constraints:
            return _scores(pod.template, constraints, (), cluster, rows)
        keys = tuple([c.spec.topology_key for c in constraints])
        lacking = [mask for key in keys if (mask := nodes.domains(key).missing) is not None]
        if not lacking:
            return _scores(pod.template, constraints, keys, cluster, rows)
        scored = ~np.logical_or.reduce(lacking)[rows]
        scores = np.zeros(len(rows), np.int64)
        if scored.any():
            scores[scored] = _scores(pod.template, constraints, keys, cluster, rows[scored])
        return scores

    def groups(self, pod: Pod, cluster: Cluster) -> list[Group]:
        if not (pod.template.spec.topology_spread_constraints or self.defaults):
            return []
        return [constraint.group for constraint in self._constraints(pod, cluster, HARD)]

    def node_hint(self, pod: Pod, old: Node | None, new: Node | None) -> Hint:
        """Upstream: PodTopologySpread.isSchedulableAfterNodeChange."""
        if old is None or new is None or old.labels != new.labels:
            return Hint.HELPFUL
        tolerates = pod.template.tolerates_node
        return helpful_if(self.minds_new_taints(pod) and tolerates(old) != tolerates(new))

    def pod_hint(self, pod: Pod, other: Pod, change: PodChange, cluster: Cluster) -> Hint:
        """The hint misses a pod that starts terminating. Upstream: isSchedulableAfterPodChange."""
        missed = change is PodChange.TERMINATING and cluster.version >= features.QUEUEING_HINTS
        return Hint.UNNOTICED if missed else Hint.HELPFUL

    def minds_new_taints(self, pod: Pod) -> bool:
        constraints = pod.template.spec.topology_spread_constraints or self.defaults or ()
        return any(constraint.node_taints_policy == "Honor" for constraint in constraints)

    def explain(self, pod: Pod, cluster: Cluster, rejection: Rejection, nodes: Some) -> str:
        constraint, eligible, group = rejection.detail
        noun = _NOUNS.get(constraint.topology_key, constraint.topology_key)
        spread = f"its hard {noun} spread"
        if rejection.reason == REASON_NO_LABEL:
            return f"{spread} needs the label {constraint.topology_key}, missing on {nodes}"
        if len(eligible.populated) < constraint.min_domains:
            have = len(eligible.populated)
            return f"{spread} wants {constraint.min_domains} domains (minDomains) and has {have}"
        table = cluster.nodes
        counts = cluster.topology.per_domain(group, eligible)[eligible.populated]
        emptiest = eligible.populated[counts == counts.min(initial=sys.maxsize)]
        usable = tolerated(pod.template, table) & ~table.cordoned
        unusable = emptiest[np.bincount(eligible.ids, usable, eligible.size)[emptiest] == 0]
        if not len(emptiest):
            return f"{spread} bars {nodes}"
        if not len(unusable):
            return f"{spread} bars {nodes} until {noun} {eligible.values[emptiest[0]]} takes a pod"
        members = eligible.ids == unusable[0]
        state = "cordoned" if table.cordoned[members].all() else "tainted"
        if not any(table.objects[row].ready for row in members.nonzero()[0]):
            state = "dead"
        return f"{spread} still counts the {state} {noun} {eligible.values[unusable[0]]}"

    def _constraints(self, pod: Pod, cluster: Cluster, kind: str) -> list[_Constraint]:
        """Upstream: filterTopologySpreadConstraints, buildDefaultConstraints."""
        template, memo = pod.template, cluster.topology.by_template
        own = template.spec.topology_spread_constraints
        specs = own or (_SYSTEM_DEFAULTS if self.defaults is None else self.defaults)
        key = template, pod.owner, kind
        kept = memo.get(key)
        if kept is None or kept[0] is not specs:
            wanted = [spec for spec in specs if spec.when_unsatisfiable == kind]
            found = []
            if own:
                found = [
                    _Constraint(c, *_group(template, _own_selector(c, template), cluster))
                    for c in wanted
                ]
            elif wanted and (selector := _default_selector(pod, cluster.store)):
                group, self_match = _group(template, selector, cluster)
                found = [_Constraint(spec, group, self_match) for spec in wanted]
            kept = memo[key] = specs, found
        constraints: list[_Constraint] = kept[1]
        return constraints


def _scores(
    template: Template, soft: list[_Constraint], keys: tuple[str, ...], cluster: Cluster, rows: Rows
) -> Scores:
    nodes, topology = cluster.nodes, cluster.topology
    on_hosts: list[tuple[Group, Domains, int]] = []
    in_zones: list[tuple[Ints, Domains, int]] = []
    for constraint, group, _ in soft:
        domains, skew = nodes.domains(constraint.topology_key), constraint.max_skew - 1
        if constraint.topology_key == HOSTNAME:
            on_hosts.append((group, domains, skew))
        else:
            counted = _eligible_domains(template, constraint, keys, cluster)
            in_zones.append((topology.per_domain(group, counted), domains, skew))
    return spread_scores(on_hosts, in_zones, cluster, rows)


def _eligible_domains(
    template: Template, spread: TopologySpreadConstraint, keys: tuple[str, ...], cluster: Cluster
) -> Domains:
    """Return the domains of the nodes whose pods count. Upstream: matchNodeInclusionPolicies."""
    nodes, rules = cluster.nodes, cluster.topology.node_rules(template)
    by_affinity, by_taints = (
        spread.node_affinity_policy == "Honor",
        spread.node_taints_policy == "Honor",
    )
    memo = nodes.by_taints if by_taints else nodes.by_labels
    key = spread.topology_key, keys, by_affinity, rules
    domains: Domains | None = memo.get(key)
    if domains is None:
        eligible: Mask = tolerated(template, nodes) if by_taints else nodes.filled(True)
        if by_affinity and (outside := unselected(template, nodes)) is not None:
            eligible &= ~outside
        for label in keys:
            eligible &= nodes.domains(label).ids > 0
        domains = nodes.domains(spread.topology_key).among(eligible)
        memo.keep(key, domains)
    return domains


def _group(
    template: Template, selector: LabelSelector | None, cluster: Cluster
) -> tuple[Group, int]:
    """An empty selector matches the pod but counts no other. Upstream: countPodsMatchSelector."""
    if selector is None or selector.empty:
        return cluster.topology.empty, int(selector is not None)
    pods = PodSelector(FrozenSelector.of(selector), (template.namespace,))
    group = cluster.topology.selected(pods, terminating=False)
    return group, int(selector.matches(template.labels))


def _own_selector(constraint: TopologySpreadConstraint, template: Template) -> LabelSelector | None:
    """Before 1.34 the API server left `matchLabelKeys` for the scheduler to merge."""
    selector, labels = constraint.label_selector, template.labels
    if selector is None or not constraint.match_label_keys:
        return selector
    own = [Requirement(k, "In", (labels[k],)) for k in constraint.match_label_keys if k in labels]
    expressions = dict.fromkeys([*selector.match_expressions, *own])
    return LabelSelector(selector.match_labels, tuple(expressions))


def _default_selector(pod: Pod, store: Store) -> LabelSelector | None:
    """Combine the selectors of the pod's Services and controller. Upstream: DefaultSelector."""
    labels: dict[str, str] = {}
    for service in store.services_of(pod.template):
        labels |= service.spec.selector
    expressions: tuple[Requirement, ...] = ()
    owner = store.find(pod.owner) if pod.owner else None
    if isinstance(owner, ReplicaSet | StatefulSet):
        labels |= owner.spec.selector.match_labels
        expressions = owner.spec.selector.match_expressions
    return LabelSelector(labels, expressions) if labels or expressions else None
