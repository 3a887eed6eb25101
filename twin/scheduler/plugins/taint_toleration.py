"""TaintToleration: steers pods away from taints that they do not tolerate.

Upstream: pkg/scheduler/framework/plugins/tainttoleration/taint_toleration.go.
"""

from collections.abc import Sequence
from typing import Final

import numpy as np

from twin.model import node as n
from twin.model.pod import Pod
from twin.model.template import Template
from twin.scheduler import features
from twin.scheduler.arrays import Ints, Mask, Rows
from twin.scheduler.cluster import Cluster
from twin.scheduler.nodes import NodeTable
from twin.scheduler.plugin import (
    MAX_NODE_SCORE,
    BuiltInFilter,
    Hint,
    Rejection,
    Score,
    Scores,
    Skip,
    Some,
    helpful_if,
    scaled_to_best,
)

REASON: Final = "node(s) had untolerated taint(s)"
_ALL_TOLERATED: Final = Skip(MAX_NODE_SCORE)
_STATES: Final = {
    n.UNREACHABLE: "unreachable",
    n.NOT_READY: "not ready",
    n.OUT_OF_SERVICE: "out of service",
    n.UNSCHEDULABLE: "cordoned",
}


class TaintToleration(BuiltInFilter, Score):
    name = "TaintToleration"
    reads_nodes_only = True

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        """Upstream: TaintToleration.Filter."""
        nodes, template = cluster.nodes, pod.template
        if len(nodes.taint_lists) == 1:
            return ()
        reasons = [_reason(template, taints, cluster.version) for taints in nodes.taint_lists]
        return [
            Rejection(reason, np.array([r == reason for r in reasons]).take(nodes.taint_ids), True)
            for reason in dict.fromkeys(reasons)
            if reason
        ]

    def score(self, pod: Pod, cluster: Cluster, rows: Rows) -> Scores:
        """Upstream: countIntolerableTaintsPreferNoSchedule, TaintToleration.NormalizeScore."""
        nodes, template = cluster.nodes, pod.template
        if not nodes.soft_taints:
            return _ALL_TOLERATED
        key = n.PREFER_NO_SCHEDULE, template.spec.tolerations
        if key not in nodes.by_taints:
            by_list = [
                sum(t.effect == n.PREFER_NO_SCHEDULE and not template.tolerates(t) for t in taints)
                for taints in nodes.taint_lists
            ]
            nodes.by_taints.keep(key, np.array(by_list)[nodes.taint_ids] if any(by_list) else None)
        counts: Ints | None = nodes.by_taints[key]
        return _ALL_TOLERATED if counts is None else MAX_NODE_SCORE - scaled_to_best(counts[rows])

    def node_hint(self, pod: Pod, old: n.Node | None, new: n.Node | None) -> Hint:
        """Upstream: TaintToleration.isSchedulableAfterNodeChange."""
        tolerates = pod.template.tolerates_node
        return helpful_if(old and new and tolerates(new) and not tolerates(old))

    def explain(self, pod: Pod, cluster: Cluster, rejection: Rejection, nodes: Some) -> str:
        lists = list(cluster.nodes.taint_lists)
        states: dict[str, None] = {}
        for number in np.bincount(cluster.nodes.taint_ids[nodes.mask]).nonzero()[0]:
            taint = _untolerated(pod.template, lists[number])[0]
            states[_STATES.get(taint.key, f"tainted {taint}")] = None
        return f"{nodes.verb('is', 'are')} {' or '.join(list(states)[:3])}"


def tolerated(template: Template, nodes: NodeTable) -> Mask:
    by_list = np.array([not _untolerated(template, taints) for taints in nodes.taint_lists])
    return by_list.take(nodes.taint_ids)


def _untolerated(template: Template, taints: tuple[n.Taint, ...]) -> list[n.Taint]:
    return [t for t in taints if t.effect != n.PREFER_NO_SCHEDULE and not template.tolerates(t)]


def _reason(template: Template, taints: tuple[n.Taint, ...], version: tuple[int, int]) -> str:
    untolerated = _untolerated(template, taints)
    if untolerated and version < features.NEW_TAINT_MESSAGE:
        return f"node(s) had untolerated taint {{{untolerated[0].key}: {untolerated[0].value}}}"
    return REASON if untolerated else ""
