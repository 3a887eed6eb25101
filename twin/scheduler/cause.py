"""Says in plain words why a pod fits nowhere.

No upstream file: kube-scheduler only counts the nodes for each reason.
"""

from typing import Final

import numpy as np

from twin.scheduler.arrays import Mask
from twin.scheduler.filtering import Filtering
from twin.scheduler.plugin import Filter, Rejection, Some, Tie
from twin.scheduler.plugins.node_affinity import NodeAffinity, describe
from twin.scheduler.plugins.node_unschedulable import NodeUnschedulable
from twin.scheduler.plugins.taint_toleration import TaintToleration
from twin.scheduler.plugins.volume_binding import REASON_IMMEDIATE
from twin.scheduler.preemption import UNDER_WAY, Preemption
from twin.words import listed

_MAX_CLAUSES: Final = 3
_Failures = list[tuple[Filter, Rejection]]


def cause_of(filtering: Filtering, preemption: Preemption) -> str:
    """Set aside the nodes that the pod could never use, and say why it fits none of the rest.

    Volumes narrow the nodes first, then node affinity, then cordons and taints. An example
    of the result is "none of the 2 remaining nodes has 4 CPUs free".
    """
    pod, cluster = filtering.pod, filtering.cluster
    if not cluster.nodes.count:
        return "the cluster has no nodes"
    if filtering.pre_filter_message == REASON_IMMEDIATE:
        unbound = (c.name for c in cluster.claims_of(pod) if c.status.phase != "Bound")
        return f"its claim {listed(unbound)} is not bound to a volume"
    if filtering.pre_filter_message:
        return filtering.pre_filter_message
    if candidate := preemption.candidate:
        victims = listed((victim.name for victim in candidate.victims), 3)
        return f"it preempts {victims} to make room on {cluster.nodes.names[candidate.row]}"
    if preemption.ineligible == UNDER_WAY:
        return f"it waits for the pods preempted on {pod.nominated_node} to stop"

    failures = [(plugin, r) for plugin, own in filtering.rejections for r in own]
    scope = ~cluster.nodes.absent
    tie = None
    for _, rejection in failures:
        if isinstance(rejection.detail, Tie) and (rejection.nodes & scope).any():
            tie, scope = tie or rejection.detail, scope > rejection.nodes
    if tie:
        return _volume_cause(filtering, tie, failures, scope)

    selected = _passing(failures, scope, NodeAffinity)
    if not selected.any():
        return _clauses(filtering, [r for r in failures if isinstance(r[0], NodeAffinity)], scope)
    if (remaining := _passing(failures, selected, NodeUnschedulable, TaintToleration)).any():
        narrowed = np.count_nonzero(remaining) < cluster.nodes.count
        return _clauses(filtering, failures, remaining, "remaining " if narrowed else "")
    if np.count_nonzero(selected) < cluster.nodes.count and (rule := describe(pod.template)):
        return f"it needs {rule}, and {_clauses(filtering, failures, selected, 'matching ')}"
    return _clauses(filtering, failures, selected)


def _volume_cause(filtering: Filtering, tie: Tie, failures: _Failures, scope: Mask) -> str:
    places = listed(dict.fromkeys(tie.places), 3)
    noun = next((word for word in ("zone", "region") if word in tie.label), "node")
    opening = f"it cannot leave its volume's {noun}: claim {tie.claim} is"
    if not scope.any():
        return f"{opening} {'on' if noun == 'node' else 'in'} {places}, which no node can reach"
    if noun == "node":
        clauses = _clauses(filtering, failures, scope, single="that node")
        return f"{opening} on {places}, and {clauses}"
    return f"{opening} in {places}, where {_clauses(filtering, failures, scope)}"


def _passing(failures: _Failures, scope: Mask, *plugins: type[Filter]) -> Mask:
    for plugin, rejection in failures:
        if isinstance(plugin, plugins):
            scope = scope > rejection.nodes
    return scope


def _clauses(
    filtering: Filtering, failures: _Failures, scope: Mask, adjective: str = "", single: str = ""
) -> str:
    """Name a reason that rejects all of `scope`, or else the most common first failures."""
    pod, cluster = filtering.pod, filtering.cluster
    total = int(np.count_nonzero(scope))
    for plugin, rejection in failures:
        if not (scope > rejection.nodes).any():
            text = f"{'the' if adjective else 'all'} {total:,} {adjective}nodes"
            if total == 1:
                text = single or f"the only {adjective}node"
            return plugin.explain(pod, cluster, rejection, Some(text, scope, total, True))
    parts = []
    for plugin, rejection in failures:
        nodes = scope & rejection.nodes
        if number := int(np.count_nonzero(nodes)):
            some = Some(f"{number:,} node{'s' if number > 1 else ''}", nodes, number, False)
            parts.append((number, plugin.explain(pod, cluster, rejection, some)))
            scope = scope > nodes
    parts.sort(key=lambda part: -part[0])
    return ", and ".join(clause for _, clause in parts[:_MAX_CLAUSES])
