"""The kubelet's admission check. A pod that it rejects is Failed, and is never rescheduled.

Upstream: pkg/kubelet/lifecycle/predicate.go, pkg/kubelet/eviction/eviction_manager.go.
"""

from twin.model.node import MEMORY_PRESSURE, NO_SCHEDULE, Node, Taint
from twin.model.pod import Pod
from twin.model.quantity import PODS, amounts, format_amount


def rejection(pod: Pod, node: Node, others: list[Pod]) -> tuple[str, str] | None:
    """Return the status reason and an explanation, if the pod does not fit beside the others."""
    # Upstream: predicateAdmitHandler.Admit, generalFilter.
    template, allocatable = pod.template, amounts(node.allocatable)
    if len(others) >= allocatable.get(PODS, 0):
        return "OutOfpods", f"node {node.name} runs as many pods as it may"
    for name, asked in template.requests.items():
        used = sum(other.template.requests.get(name, 0) for other in others)
        free = allocatable.get(name, 0) - used
        if asked and asked > free:
            wanted, left = format_amount(name, asked), format_amount(name, max(0, free))
            return f"OutOf{name}", f"it requests {wanted} of {name}; {node.name} has {left} free"
    if not template.selects(node):
        return "NodeAffinity", f"node {node.name} does not meet its node affinity"
    taken = [port for other in others for port in other.template.host_ports]
    for protocol, port, address in template.host_ports:
        if any(
            (protocol, port) == t[:2] and (address == t[2] or "0.0.0.0" in (address, t[2]))
            for t in taken
        ):
            return "NodePorts", f"port {port} of node {node.name} is taken"
    if not template.tolerates_node(node, running=True):
        return "TaintToleration", f"it does not tolerate a NoExecute taint of node {node.name}"
    return None


def refusing_pressure(pod: Pod, node: Node) -> str:
    """Return the node's condition for which the pod is refused. Upstream: managerImpl.Admit."""
    pressures, template = node.pressures, pod.template
    if not pressures or pod.critical:
        return ""
    # No toleration gets a pod past a shortage of disk or of process IDs.
    if others := [each for each in pressures if each != "MemoryPressure"]:
        return others[0]
    tolerant = template.tolerates(Taint(MEMORY_PRESSURE, NO_SCHEDULE))
    return "MemoryPressure" if template.best_effort and not tolerant else ""
