"""InterPodAffinity: draws pods toward other pods, or keeps them apart.

Upstream: pkg/scheduler/framework/plugins/interpodaffinity/filtering.go,
pkg/scheduler/framework/plugins/interpodaffinity/scoring.go,
pkg/scheduler/framework/plugins/interpodaffinity/plugin.go.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Final, NamedTuple

import numpy as np

from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.template import Template
from twin.scheduler import features
from twin.scheduler.arrays import Mask, Rows
from twin.scheduler.cluster import Cluster
from twin.scheduler.plugin import (
    MAX_NODE_SCORE,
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
from twin.scheduler.pod_info import AffinityTerm, PodSelector
from twin.scheduler.topology_counts import Group

REASON_AFFINITY: Final = "node(s) didn't match pod affinity rules"
REASON_ANTI_AFFINITY: Final = "node(s) didn't match pod anti-affinity rules"
REASON_EXISTING: Final = "node(s) didn't satisfy existing pods anti-affinity rules"


class _Terms(NamedTuple):
    """The groups of pods that bear on a template, each with the term that makes it so."""

    # By the template's own required anti-affinity, and by its preferred terms.
    avoided: list[tuple[Group, AffinityTerm]]
    preferred: list[tuple[Group, AffinityTerm]]
    # By the required anti-affinity of those pods, and by their other terms.
    avoiding: list[tuple[Group, AffinityTerm]]
    preferring: list[tuple[Group, AffinityTerm]]


_NO_TERMS: Final = _Terms([], [], [], [])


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
        terms = _terms(template, cluster)
        if terms is _NO_TERMS:
            return found
        judged = []
        for reason, groups in (
            (REASON_ANTI_AFFINITY, terms.avoided),
            (REASON_EXISTING, terms.avoiding),
        ):
            barred = None
            for group, term in groups:
                # Pods that avoid each other are in both lists, and bar the same nodes in each.
                if group.rows and (where := (term.topology_key, group.rows)) not in judged:
                    judged.append(where)
                    near = _near(group, term.topology_key, cluster)
                    barred = near if barred is None else barred | near
            if barred is not None:
                # A node reports only the first of the three reasons.
                for earlier in found:
                    barred = barred > earlier.nodes
                found.append(Rejection(reason, barred))
        return found

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Scores:
        """Upstream: InterPodAffinity.processExistingPod, InterPodAffinity.NormalizeScore."""
        _, preferred, _, preferring = _terms(pod.template, cluster)
        if not preferred and (self.ignore_preferred_of_existing or not preferring):
            return SKIP
        raw = np.zeros(len(rows), np.int64)
        for group, term in preferred + preferring:
            if group.rows:
                domains = cluster.nodes.domains(term.topology_key)
                counts = cluster.topology.per_domain(group, domains).take(domains.ids.take(rows))
                raw += counts * (self.hard_affinity_weight if term.required else term.weight)
        low, high = raw.min(), raw.max()
        if low == high:
            return 0
        scores: Scores = (MAX_NODE_SCORE * ((raw - low) / (high - low))).astype(np.int64)
        return scores

    def groups(self, pod: Pod, cluster: Cluster) -> Iterator[Group]:
        if pod.template.spec.affinity.pod_affinity.required:
            yield _affinity_group(pod.template, cluster)
        terms = _terms(pod.template, cluster)
        for group, _ in terms.avoided + terms.avoiding:
            yield group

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
        avoided = [group for group, _ in _terms(pod.template, cluster).avoided]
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
    avoided = _terms(template, cluster).avoided
    return any(_near(group, term.topology_key, cluster)[row] for group, term in avoided)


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


def _terms(template: Template, cluster: Cluster) -> _Terms:
    """Upstream: getIncomingAffinityAntiAffinityCounts, getExistingAntiAffinityCounts."""
    topology = cluster.topology
    terms: _Terms | None = topology.by_template.get(template)
    if terms is None:
        terms = _Terms([], [], [], [])
        for term in topology.terms_of(template):
            if not term.required:
                terms.preferred.append((topology.selected(term.pods), term))
            elif term.weight < 0:
                terms.avoided.append((topology.selected(term.pods), term))
        for term in topology.terms_matching(template):
            bars = term.required and term.weight < 0
            (terms.avoiding if bars else terms.preferring).append((topology.using(term), term))
        terms = topology.by_template[template] = terms if any(terms) else _NO_TERMS
    return terms


def _near(group: Group, key: str, cluster: Cluster) -> Mask:
    """Return the nodes that share their value of the label `key` with a pod of the group."""
    return cluster.topology.near(group, cluster.nodes.domains(key))
