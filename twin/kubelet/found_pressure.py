"""Nodes that the snapshot shows short of memory, disk space or process IDs.

No upstream file: a real kubelet measures what is left, and a snapshot has only its conclusion.
"""

from typing import Final

from twin.ending.blind_spots.report import doubt_unless_inert
from twin.engine.store import Table
from twin.model.meta import find_condition
from twin.model.node import NO_SCHEDULE, PRESSURES, Node, Taint
from twin.model.pod import Pod
from twin.start.base import Base
from twin.words import listed
from twin.world import World

SHORT_OF: Final = {
    "MemoryPressure": "memory",
    "DiskPressure": "disk space",
    "PIDPressure": "process IDs",
}
_REMEDY: Final = "relieve the node, and take a new snapshot; if it evicts nothing, {}"
_NAME: Final = "nodePressure"


def take_over_pressure(world: World) -> None:
    """Keep each such node under pressure, and doubt the pods that its kubelet may evict.

    The condition outlasts the shortage by minutes, and the snapshot does not show what pods use.
    So whether any more are evicted, and which, cannot be simulated.
    """
    history, exposed = world.history, dict[str, list[Pod]]()
    for node in world.base.derived(_under_pressure):
        if node != world.store.nodes[node.name]:
            world.store.nodes.put(node)
        history.assume("Nodes under pressure in the snapshot stay so, and evict no pod", node.name)
        for pod in world.store.pods.on(node.name):
            if pod.ready and pod.active and _may_be_evicted(pod, node):
                exposed.setdefault(pod.workload, []).append(pod)
    for workload, pods in exposed.items():
        nodes = listed(sorted({pod.node for pod in pods}))
        if len(pods) < sum(pod.ready for pod in world.base.pods_of(workload)):
            summary = f"has a pod on {nodes}, whose kubelet is under pressure and may evict it"
            doubt_unless_inert(world, _NAME, workload, summary, _REMEDY)
        else:
            summary = f"{workload} runs only on {nodes}, whose kubelet may evict it under pressure"
            doubt_unless_inert(world, _NAME, None, summary, _REMEDY)


def _may_be_evicted(pod: Pod, node: Node) -> bool:
    """A daemon serves only its own node. For memory, pods within their requests go last."""
    if pod.critical or pod.owner_kind == "DaemonSet":
        return False
    return node.pressures != ["MemoryPressure"] or not pod.template.requests.get("memory")


def pressed_nodes(nodes: Table[Node]) -> set[str]:
    """Return the names of those with a condition of pressure."""
    return {node.name for node in nodes if node.pressures}


def _under_pressure(base: Base) -> list[Node]:
    """Return the nodes, each with both the condition and the taint if it showed only one."""
    found, pressed = [], base.store.nodes.derived(pressed_nodes)
    for node in base.store.nodes:
        if not (node.spec.taints or node.name in pressed):
            continue
        whole = node
        for pressure, key in PRESSURES.items():
            tainted = node.has_taint(key, NO_SCHEDULE)
            if tainted and not find_condition(node.status.conditions, pressure):
                whole = whole.with_condition(pressure, "True")
            elif not tainted and pressure in node.pressures:
                whole = whole.with_taints((*whole.spec.taints, Taint(key, NO_SCHEDULE)))
        if whole.pressures and node.readiness != "Unknown":
            found.append(whole)
    return found
