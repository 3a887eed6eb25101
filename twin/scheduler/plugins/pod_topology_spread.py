"""PodTopologySpread: evens a workload's pods out over zones, hosts or any other label."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Final, NamedTuple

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
from twin.scheduler.nodes import Domains, NodeTable
from twin.scheduler.plugin import (
    MAX_NODE_SCORE,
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
from twin.scheduler.pod_constraints import Selector, Target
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


class Rule(NamedTuple):
    constraint: TopologySpreadConstraint
    group: Group
    # 1 if the pod would itself be counted.
    itself: int


@dataclass(frozen=True)
class PodTopologySpread(BuiltInFilter, Score):
    name = "PodTopologySpread"

    # For pods that have no constraints of their own; None means the system's.
    defaults: tuple[TopologySpreadConstraint, ...] | None = None

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        if not (pod.template.spec.topology_spread_constraints or self.defaults):
            return ()
        rules = self._rules(pod, cluster, HARD)
        keys = tuple(rule.constraint.topology_key for rule in rules)
        found: list[Rejection] = []
        for rule in rules:
            constraint = rule.constraint
            domains = cluster.nodes.domains(constraint.topology_key)
            counted = _counted(pod.template, constraint, keys, cluster.nodes)
            tally = cluster.topology.tally(rule.group, counted)
            least = 0
            if len(counted.populated) >= max(constraint.min_domains, 1):
                least = int(tally.take(counted.populated).min())
            skewed = domains.by_node(tally > constraint.max_skew + least - rule.itself)
            detail = constraint, counted, tally, least
            for reason, nodes in ((REASON_NO_LABEL, domains.missing), (REASON, skewed)):
                if nodes is not None:
                    # A node reports only the first constraint that it breaks.
                    for earlier in found:
                        nodes = nodes > earlier.nodes
                    found.append(Rejection(reason, nodes, reason != REASON, detail))
        return found

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Scores:
        rules, nodes = self._rules(pod, cluster, SOFT), cluster.nodes
        if not rules:
            return 0
        # Under the system's defaults, a node that lacks one key is still rated on the other.
        strict = bool(pod.template.spec.topology_spread_constraints) or self.defaults is not None
        keys = tuple(rule.constraint.topology_key for rule in rules) if strict else ()
        lacking = [mask for key in keys if (mask := nodes.domains(key).missing) is not None]
        if not lacking:
            return _rate(pod.template, rules, keys, cluster, rows)
        rated = ~np.logical_or.reduce(lacking)[rows]
        scores = np.zeros(len(rows), np.int64)
        if rated.any():
            scores[rated] = _rate(pod.template, rules, keys, cluster, rows[rated])
        return scores

    def groups(self, pod: Pod, cluster: Cluster) -> list[Group]:
        return [rule.group for rule in self._rules(pod, cluster, HARD)]

    def node_hint(self, pod: Pod, old: Node | None, new: Node | None) -> Hint:
        if old is None or new is None or old.labels != new.labels:
            return Hint.HELPFUL
        tolerates = pod.template.tolerates_node
        return helpful_if(self.minds_new_taints(pod) and tolerates(old) != tolerates(new))

    def pod_hint(self, pod: Pod, other: Pod, change: PodChange, cluster: Cluster) -> Hint:
        # Before queueing hints, any update to a placed pod woke it.
        missed = change is PodChange.TERMINATING and cluster.version >= features.QUEUEING_HINTS
        return Hint.UNNOTICED if missed else Hint.HELPFUL

    def minds_new_taints(self, pod: Pod) -> bool:
        constraints = pod.template.spec.topology_spread_constraints or self.defaults or ()
        return any(constraint.node_taints_policy == "Honor" for constraint in constraints)

    def explain(self, pod: Pod, cluster: Cluster, rejection: Rejection, nodes: Some) -> str:
        constraint, counted, tally, least = rejection.detail
        noun = _NOUNS.get(constraint.topology_key, constraint.topology_key)
        spread = f"its hard {noun} spread"
        if rejection.reason == REASON_NO_LABEL:
            return f"{spread} needs the label {constraint.topology_key}, missing on {nodes}"
        if len(counted.populated) < constraint.min_domains:
            have = len(counted.populated)
            return f"{spread} wants {constraint.min_domains} domains (minDomains) and has {have}"
        table = cluster.nodes
        emptiest = counted.populated[tally[counted.populated] == least]
        usable = tolerated(pod.template, table) & ~table.cordoned
        closed = emptiest[np.bincount(counted.ids, usable, counted.size)[emptiest] == 0]
        if not len(emptiest):
            return f"{spread} bars {nodes}"
        if not len(closed):
            return f"{spread} bars {nodes} until {noun} {counted.values[emptiest[0]]} takes a pod"
        members = counted.ids == closed[0]
        state = "cordoned" if table.cordoned[members].all() else "tainted"
        if not any(table.objects[row].ready for row in members.nonzero()[0]):
            state = "dead"
        return f"{spread} still counts the {state} {noun} {counted.values[closed[0]]}"

    def _rules(self, pod: Pod, cluster: Cluster, kind: str) -> list[Rule]:
        template = pod.template
        if own := template.spec.topology_spread_constraints:
            return [
                Rule(constraint, *_group(template, _own_selector(constraint, template), cluster))
                for constraint in own
                if constraint.when_unsatisfiable == kind
            ]
        defaults = _SYSTEM_DEFAULTS if self.defaults is None else self.defaults
        wanted = [constraint for constraint in defaults if constraint.when_unsatisfiable == kind]
        selector = _default_selector(pod, cluster.store) if wanted else None
        if selector is None:
            return []
        group, itself = _group(template, selector, cluster)
        return [Rule(constraint, group, itself) for constraint in wanted]


def _rate(
    template: Template, rules: list[Rule], keys: tuple[str, ...], cluster: Cluster, rows: Rows
) -> Ints:
    nodes = cluster.nodes
    # Adding a half makes the truncation below round.
    crowding: Any = 0.5
    for constraint, group, _ in rules:
        domains = nodes.domains(constraint.topology_key)
        if constraint.topology_key == HOSTNAME:
            size = len(rows)
            counts = cluster.topology.tally(group, nodes.each_alone())[1:].take(rows)
        else:
            ids = domains.ids.take(rows)
            size = int(np.count_nonzero(np.bincount(ids)))
            counted = _counted(template, constraint, keys, nodes)
            counts = cluster.topology.tally(group, counted).take(ids)
        share, slack = counts * math.log(size + 2), constraint.max_skew - 1
        if domains.missing is None:
            crowding = crowding + slack + share
        else:
            crowding = crowding + (share + slack) * ~domains.missing.take(rows)
    raw: Ints = crowding.astype(np.int64)
    most = int(raw[raw.argmax()])
    if not most:
        return raw + MAX_NODE_SCORE
    return (most + int(raw[raw.argmin()]) - raw) * MAX_NODE_SCORE // most


def _counted(
    template: Template,
    constraint: TopologySpreadConstraint,
    keys: tuple[str, ...],
    nodes: NodeTable,
) -> Domains:
    """Return the constraint's domains over the nodes whose pods it counts."""
    spec = template.spec
    selection = tolerations = None
    if constraint.node_affinity_policy == "Honor":
        selection = tuple(spec.node_selector.items()), spec.affinity.node_affinity.required
    if constraint.node_taints_policy == "Honor":
        tolerations = spec.tolerations
    memo = nodes.by_labels if tolerations is None else nodes.by_taints
    key = constraint.topology_key, keys, selection, tolerations
    counted: Domains | None = memo.get(key)
    if counted is None:
        eligible: Mask = nodes.filled(True) if tolerations is None else tolerated(template, nodes)
        if selection and (outside := unselected(template, nodes)) is not None:
            eligible &= ~outside
        for label in keys:
            eligible &= nodes.domains(label).ids > 0
        counted = nodes.domains(constraint.topology_key).among(eligible)
        memo.keep(key, counted)
    return counted


def _group(
    template: Template, selector: LabelSelector | None, cluster: Cluster
) -> tuple[Group, int]:
    """An empty selector matches the pod itself, yet counts no other."""
    if selector is None or selector.empty:
        return cluster.topology.nobody, int(selector is not None)
    target = Target(Selector.of(selector), (template.namespace,))
    group = cluster.topology.selected(target, terminating=False)
    return group, int(selector.matches(template.labels))


def _own_selector(constraint: TopologySpreadConstraint, template: Template) -> LabelSelector | None:
    """Before 1.34 the API server left `matchLabelKeys` for the scheduler to merge."""
    selector, labels = constraint.label_selector, template.labels
    if selector is None or not constraint.match_label_keys:
        return selector
    own = [Requirement(k, "In", (labels[k],)) for k in constraint.match_label_keys if k in labels]
    return LabelSelector(
        selector.match_labels, (*dict.fromkeys([*selector.match_expressions, *own]),)
    )


def _default_selector(pod: Pod, store: Store) -> LabelSelector | None:
    """Return what the pod's Services and its controller select, all together."""
    labels: dict[str, str] = {}
    for service in store.services_of(pod.template):
        labels |= service.spec.selector
    expressions: tuple[Requirement, ...] = ()
    owner = store.find(pod.owner) if pod.owner else None
    if isinstance(owner, ReplicaSet | StatefulSet):
        labels |= owner.spec.selector.match_labels
        expressions = owner.spec.selector.match_expressions
    return LabelSelector(labels, expressions) if labels or expressions else None
