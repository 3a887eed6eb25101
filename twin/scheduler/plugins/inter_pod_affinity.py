"""InterPodAffinity: draws pods toward other pods, or keeps them apart.

Upstream: pkg/scheduler/framework/plugins/interpodaffinity/filtering.go,
pkg/scheduler/framework/plugins/interpodaffinity/scoring.go,
pkg/scheduler/framework/plugins/interpodaffinity/plugin.go.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final

import numpy as np

from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.template import Template
from twin.scheduler import features
from twin.scheduler.arrays import Mask, Rows
from twin.scheduler.cluster import Cluster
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
from twin.scheduler.pod_info import PodSelector
from twin.scheduler.topology_counts import Group

REASON_AFFINITY: Final = "node(s) didn't match pod affinity rules"
REASON_ANTI_AFFINITY: Final = "node(s) didn't match pod anti-affinity rules"
REASON_EXISTING: Final = "node(s) didn't satisfy existing pods anti-affinity rules"


@dataclass(frozen=True)
class InterPodAffinity(BuiltInFilter, Score):
    name = "InterPodAffinity"

    hard_affinity_weight: int = 1
    ignore_preferred_of_existing: bool = False

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        """Upstream: InterPodAffinity.Filter."""
        template = pod.template
        found = []
        if template.spec.affinity.pod_affinity.required:
            found.append(Rejection(REASON_AFFINITY, _violating_affinity(template, cluster), True))
        for reason, terms in (
            (REASON_ANTI_AFFINITY, _anti_affinity(template, cluster)),
            (REASON_EXISTING, _others_anti_affinity(template, cluster)),
        ):
            barred = None
            for group, key in terms:
                if group.rows:
                    near = _near(group, key, cluster)
                    barred = near if barred is None else barred | near
            if barred is not None:
                # A node reports only the first of the three reasons.
                for earlier in found:
                    barred = barred > earlier.nodes
                found.append(Rejection(reason, barred))
        return found

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Scores:
        """Upstream: InterPodAffinity.processExistingPod, InterPodAffinity.NormalizeScore."""
        template, topology = pod.template, cluster.topology
        weighted = [
            (topology.selected(term.pods), term.topology_key, term.weight)
            for term in topology.terms_of(template)
            if not term.required
        ]
        if weighted or not self.ignore_preferred_of_existing:
            for term in topology.terms_matching(template):
                if not term.required or term.weight > 0:
                    weight = self.hard_affinity_weight if term.required else term.weight
                    weighted.append((topology.using(term), term.topology_key, weight))
        if not weighted:
            return 0
        raw = np.zeros(len(rows), np.int64)
        for group, key, weight in weighted:
            if group.rows:
                domains = cluster.nodes.domains(key)
                raw += weight * topology.per_domain(group, domains).take(domains.ids.take(rows))
        low, high = raw.min(), raw.max()
        if low == high:
            return 0
        scores: Scores = (MAX_NODE_SCORE * ((raw - low) / (high - low))).astype(np.int64)
        return scores

    def groups(self, pod: Pod, cluster: Cluster) -> Iterator[Group]:
        if pod.template.spec.affinity.pod_affinity.required:
            yield _affinity_group(pod.template, cluster)
        for terms in (_anti_affinity, _others_anti_affinity):
            yield from (group for group, _ in terms(pod.template, cluster))

    def node_hint(self, pod: Pod, old: Node | None, new: Node | None) -> Hint:
        """A deleted node's pods stop counting. Upstream: isSchedulableAfterNodeChange."""
        return Hint.UNNOTICED if new is None else super().node_hint(pod, old, new)

    def pod_hint(self, pod: Pod, other: Pod, change: PodChange, cluster: Cluster) -> Hint:
        """Upstream: InterPodAffinity.isSchedulableAfterPodChange."""
        groups = cluster.topology.groups_of(other.template)
        if change is not PodChange.GONE:
            seeks = change is PodChange.PLACED and pod.template.spec.affinity.pod_affinity.required
            return helpful_if(seeks and _affinity_group(pod.template, cluster) in groups)
        # The hint notices only a deleted pod that matched all of the pod's anti-affinity terms.
        avoided = [group for group, _ in _anti_affinity(pod.template, cluster)]
        noticed = avoided and all(group in groups for group in avoided)
        missed = not noticed and cluster.version >= features.QUEUEING_HINTS
        return Hint.UNNOTICED if missed else Hint.HELPFUL

    def explain(self, pod: Pod, cluster: Cluster, rejection: Rejection, nodes: Some) -> str:
        if rejection.reason == REASON_ANTI_AFFINITY:
            return f"its anti-affinity bars {nodes}"
        if rejection.reason == REASON_EXISTING:
            return f"the anti-affinity of other pods bars {nodes}"
        terms = pod.template.spec.affinity.pod_affinity.required
        sought = " and ".join(dict.fromkeys(str(term.label_selector) for term in terms))
        return f"its pod affinity finds no pod with {sought} on or near {nodes}"


def beside_avoided(template: Template, cluster: Cluster, row: int) -> bool:
    """Whether the pod's own required anti-affinity bars the node."""
    return any(_near(group, key, cluster)[row] for group, key in _anti_affinity(template, cluster))


def _affinity_selectors(template: Template) -> list[PodSelector]:
    """Return a selector for each required affinity term, or none if one can never match."""
    required = template.spec.affinity.pod_affinity.required
    selectors = [pods for term in required if (pods := PodSelector.of(term, template.namespace))]
    return selectors if len(selectors) == len(required) else []


def _affinity_group(template: Template, cluster: Cluster) -> Group:
    """Only a pod that matches all required terms counts. Upstream: podMatchesAllAffinityTerms."""
    selectors = _affinity_selectors(template)
    return cluster.topology.selected(*selectors) if selectors else cluster.topology.empty


def _violating_affinity(template: Template, cluster: Cluster) -> Mask:
    """Upstream: satisfyPodAffinity."""
    keys = [term.topology_key for term in template.spec.affinity.pod_affinity.required]
    near = [_near(_affinity_group(template, cluster), key, cluster) for key in keys]
    selectors = _affinity_selectors(template)
    first = not any(mask.any() for mask in near)
    if first and selectors and all(pods.matches(template, cluster.store) for pods in selectors):
        # The first of some pods with affinity to each other may go to any node that has the keys.
        near = [cluster.nodes.domains(key).ids > 0 for key in keys]
    apart: Mask = ~np.logical_and.reduce(near)
    return apart


def _anti_affinity(template: Template, cluster: Cluster) -> list[tuple[Group, str]]:
    """Upstream: InterPodAffinity.getIncomingAffinityAntiAffinityCounts."""
    if not template.spec.affinity.pod_anti_affinity.required:
        return []
    return [
        (cluster.topology.selected(term.pods), term.topology_key)
        for term in cluster.topology.terms_of(template)
        if term.required and term.weight < 0
    ]


def _others_anti_affinity(template: Template, cluster: Cluster) -> list[tuple[Group, str]]:
    """Upstream: InterPodAffinity.getExistingAntiAffinityCounts."""
    return [
        (cluster.topology.using(term), term.topology_key)
        for term in cluster.topology.terms_matching(template)
        if term.required and term.weight < 0
    ]


def _near(group: Group, key: str, cluster: Cluster) -> Mask:
    """Return the nodes that share their value of the label `key` with a pod of the group."""
    domains = cluster.nodes.domains(key)
    return domains.by_node(cluster.topology.per_domain(group, domains) > 0)
