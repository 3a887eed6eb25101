"""NodeAffinity: a pod's node selector, and its required and preferred node affinity.

Upstream: pkg/scheduler/framework/plugins/nodeaffinity/node_affinity.go.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final

from twin.model import podspec
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.selector import LabelSelector
from twin.model.template import Template
from twin.scheduler.arrays import Ints, Mask, Rows
from twin.scheduler.cluster import Cluster
from twin.scheduler.nodes import NodeTable
from twin.scheduler.plugin import (
    SKIP,
    BuiltInFilter,
    Rejection,
    Score,
    Scores,
    Some,
    scaled_to_best,
)

REASON: Final = "node(s) didn't match Pod's node affinity/selector"
REASON_ENFORCED: Final = "node(s) didn't match scheduler-enforced node affinity"
REASON_PINNED: Final = "node(s) didn't satisfy plugin(s) [NodeAffinity]"
REASON_CONFLICT: Final = "pod affinity terms conflict"


@dataclass(frozen=True)
class NodeAffinity(BuiltInFilter, Score):
    name = "NodeAffinity"
    reads_nodes_only = True

    added: podspec.NodeAffinity = field(default_factory=podspec.NodeAffinity)

    def pre_filter(self, pod: Pod, cluster: Cluster) -> str | Rejection | None:
        """If every term names its nodes, skip all others. Upstream: NodeAffinity.PreFilter."""
        required = pod.template.spec.affinity.node_affinity.required
        if required is None or not required.node_selector_terms:
            return None
        names: set[str] = set()
        for term in required.node_selector_terms:
            pins = [set(pin.values) for pin in term.match_fields if pin.operator == "In"]
            if not pins:
                return None
            names |= set.intersection(*pins)
        if not names:
            return REASON_CONFLICT
        return Rejection(REASON_PINNED, ~cluster.nodes.named(names), True)

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        """Upstream: NodeAffinity.Filter."""
        own = unselected(pod.template, cluster.nodes)
        if self.added.required is None:
            return () if own is None else [Rejection(REASON, own, True)]
        allowed = cluster.nodes.matching(self.added.required)
        enforced = Rejection(REASON_ENFORCED, ~allowed, True)
        return [enforced] if own is None else [enforced, Rejection(REASON, own & allowed, True)]

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Scores:
        """Upstream: NodeAffinity.Score."""
        preferred = pod.template.spec.affinity.node_affinity.preferred + self.added.preferred
        if not preferred:
            return SKIP
        nodes = cluster.nodes
        weights: Ints | None = nodes.by_labels.get(preferred)
        if weights is None:
            weights = nodes.zeros()
            for term in preferred:
                weights += term.weight * nodes.matching_term(term.preference)
            nodes.by_labels.keep(preferred, weights)
        return scaled_to_best(weights[rows])

    def explain(self, pod: Pod, cluster: Cluster, rejection: Rejection, nodes: Some) -> str:
        if rejection.reason == REASON_ENFORCED:
            return f"the scheduler's addedAffinity rules out {nodes}"
        if nodes.number == cluster.nodes.count:
            return f"no node matches its {describe(pod.template)}"
        return f"its {describe(pod.template)} rules out {nodes}"


def unselected(template: Template, nodes: NodeTable) -> Mask | None:
    """Return the nodes that the pod's selector or required affinity rules out, if it has either."""
    labels, required = template.spec.node_selector, template.spec.affinity.node_affinity.required
    if not labels and required is None:
        return None
    key = tuple(labels.items()), required
    mask: Mask | None = nodes.by_labels.get(key)
    if mask is None:
        mask = ~nodes.selected_by(LabelSelector(labels))
        if required is not None:
            mask |= ~nodes.matching(required)
        nodes.by_labels.keep(key, mask)
    return mask


def describe(template: Template, node: Node | None = None) -> str:
    """Describe the pod's node selector and affinity; given a node, only what that fails."""
    labels, required = template.spec.node_selector, template.spec.affinity.node_affinity.required
    parts = []
    if labels and not (node and labels.items() <= node.labels.items()):
        parts.append(f"node selector {','.join(f'{k}={v}' for k, v in labels.items())}")
    if required and not (node and required.matches(node.name, node.labels)):
        terms = required.node_selector_terms
        rules = (", ".join(map(str, term.match_expressions + term.match_fields)) for term in terms)
        parts.append(f"node affinity {' or '.join(rules)}")
    return " with ".join(parts)
