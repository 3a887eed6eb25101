"""Finds running pods that the scheduler would no longer put where they are."""

from collections.abc import Iterator

from twin.model.node import NO_SCHEDULE, UNSCHEDULABLE, Node
from twin.model.pod import RUNNING, Pod
from twin.scheduler.cluster import Cluster
from twin.scheduler.plugins import inter_pod_affinity, pod_topology_spread
from twin.scheduler.plugins.node_affinity import describe
from twin.world import World

# The descheduler evicts no bare, daemon or static pod, so of two the other is named.
_STAYING = ("", "DaemonSet", "Node")
_SPREAD = pod_topology_spread.PodTopologySpread()


def misplaced(world: World) -> Iterator[tuple[Pod, str]]:
    """Yield each with its reason, the least important and newest first.

    A pod that is yielded counts as gone, so of two that bar each other only one is named.
    The answer is worked out beforehand: the caller may evict as it goes.
    """
    cluster = Cluster(world)
    # As for the descheduler, a node that is not Ready is in no domain: nothing could move there.
    for down in [node for node in world.store.nodes if not node.ready]:
        cluster.on_node(down, None)
    running = [pod for pod in world.store.pods if pod.phase == RUNNING and not pod.terminating]
    running.sort(
        key=lambda pod: (pod.owner_kind in _STAYING, pod.template.priority, -pod.created_ms)
    )
    found = []
    for pod in running:
        node = world.store.nodes.get(pod.node)
        if node is not None and (reason := _against_node(pod, node)):
            cluster.lift(pod, cluster.nodes.row_of[pod.node])
            found.append((pod, reason))
    for pod in running:
        row = cluster.locate(pod)
        spec = pod.template.spec
        if row is None or cluster.nodes.absent[row]:
            continue
        if spec.affinity.pod_anti_affinity.required or spec.topology_spread_constraints:
            cluster.lift(pod, row)
            if reason := _against_pods(pod, cluster, row):
                found.append((pod, reason))
            else:
                cluster.put_back(pod, row)
    return iter(found)


def _against_node(pod: Pod, node: Node) -> str:
    if not pod.template.selects(node):
        return f"{node.name} no longer meets its {describe(pod.template, node)}"
    for taint in node.spec.taints:
        # A cordon is meant to leave running pods alone.
        barring = taint.effect == NO_SCHEDULE and taint.key != UNSCHEDULABLE
        if barring and not pod.template.tolerates(taint):
            return f"it does not tolerate the taint {taint} of {node.name}"
    return ""


def _against_pods(pod: Pod, cluster: Cluster, row: int) -> str:
    if inter_pod_affinity.beside_avoided(pod.template, cluster, row):
        return f"its anti-affinity bars {pod.node}"
    for rejection in _SPREAD.filter(pod, cluster):
        if rejection.reason == pod_topology_spread.REASON and rejection.nodes[row]:
            return f"it breaks its hard spread over {rejection.detail[0].topology_key}"
    return ""
