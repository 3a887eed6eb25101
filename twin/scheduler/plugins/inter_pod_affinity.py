"""InterPodAffinity: draws pods toward other pods, or keeps them apart."""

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
from twin.scheduler.pod_constraints import Target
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
        template = pod.template
        found = []
        if template.spec.affinity.pod_affinity.required:
            found.append(Rejection(REASON_AFFINITY, _apart(template, cluster), True))
        for reason, rivals in (
            (REASON_ANTI_AFFINITY, _avoided(template, cluster)),
            (REASON_EXISTING, _avoiding(template, cluster)),
        ):
            barred = None
            for group, key in rivals:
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
        template, topology = pod.template, cluster.topology
        pulls = [
            (topology.selected(term.target), term.topology_key, term.weight)
            for term in topology.terms_of(template)
            if not term.required
        ]
        if pulls or not self.ignore_preferred_of_existing:
            pulls += [
                (
                    topology.holding(term),
                    term.topology_key,
                    self.hard_affinity_weight if term.required else term.weight,
                )
                for term in topology.terms_about(template)
                if not term.required or term.weight > 0
            ]
        if not pulls:
            return 0
        raw = np.zeros(len(rows), np.int64)
        for group, key, weight in pulls:
            if group.rows:
                domains = cluster.nodes.domains(key)
                raw += weight * topology.tally(group, domains).take(domains.ids.take(rows))
        low, high = raw.min(), raw.max()
        if low == high:
            return 0
        scores: Scores = (MAX_NODE_SCORE * ((raw - low) / (high - low))).astype(np.int64)
        return scores

    def groups(self, pod: Pod, cluster: Cluster) -> Iterator[Group]:
        if pod.template.spec.affinity.pod_affinity.required:
            yield _sought(pod.template, cluster)
        for group, _ in _avoided(pod.template, cluster) + _avoiding(pod.template, cluster):
            yield group

    def node_hint(self, pod: Pod, old: Node | None, new: Node | None) -> Hint:
        # A deleted node's pods stop counting at once.
        return Hint.UNNOTICED if new is None else super().node_hint(pod, old, new)

    def pod_hint(self, pod: Pod, other: Pod, change: PodChange, cluster: Cluster) -> Hint:
        groups = cluster.topology.groups_of(other.template)
        if change is not PodChange.GONE:
            sought = pod.template.spec.affinity.pod_affinity.required
            placed = change is PodChange.PLACED
            return helpful_if(placed and sought and _sought(pod.template, cluster) in groups)
        # Before queueing hints, any deletion woke the pod.
        avoided = [group for group, _ in _avoided(pod.template, cluster)]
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
    return any(_near(group, key, cluster)[row] for group, key in _avoided(template, cluster))


def _sought_targets(template: Template) -> list[Target]:
    """Return the targets of the required affinity terms; none if one of them can never match."""
    required = template.spec.affinity.pod_affinity.required
    targets = [target for term in required if (target := Target.of(term, template.namespace))]
    return targets if len(targets) == len(required) else []


def _sought(template: Template, cluster: Cluster) -> Group:
    """Only a pod that matches all the required terms counts for any of them."""
    targets = _sought_targets(template)
    return cluster.topology.selected(*targets) if targets else cluster.topology.nobody


def _apart(template: Template, cluster: Cluster) -> Mask:
    keys = [term.topology_key for term in template.spec.affinity.pod_affinity.required]
    near = [_near(_sought(template, cluster), key, cluster) for key in keys]
    targets = _sought_targets(template)
    first = not any(mask.any() for mask in near)
    if first and targets and all(target.matches(template, cluster.store) for target in targets):
        # The first of a set of pods that seek each other may go to any node that has the keys.
        near = [cluster.nodes.domains(key).ids > 0 for key in keys]
    apart: Mask = ~np.logical_and.reduce(near)
    return apart


def _avoided(template: Template, cluster: Cluster) -> list[tuple[Group, str]]:
    if not template.spec.affinity.pod_anti_affinity.required:
        return []
    return [
        (cluster.topology.selected(term.target), term.topology_key)
        for term in cluster.topology.terms_of(template)
        if term.required and term.weight < 0
    ]


def _avoiding(template: Template, cluster: Cluster) -> list[tuple[Group, str]]:
    return [
        (cluster.topology.holding(term), term.topology_key)
        for term in cluster.topology.terms_about(template)
        if term.required and term.weight < 0
    ]


def _near(group: Group, key: str, cluster: Cluster) -> Mask:
    domains = cluster.nodes.domains(key)
    near: Mask = domains.by_node(cluster.topology.tally(group, domains) > 0)
    return near
