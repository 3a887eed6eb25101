"""NodePorts: two pods cannot hold the same port of one node.

Upstream: pkg/scheduler/framework/plugins/nodeports/node_ports.go,
k8s.io/kube-scheduler/framework/types.go.
"""

from collections.abc import Sequence
from typing import Final

from twin.model.pod import Pod
from twin.scheduler.cluster import Cluster
from twin.scheduler.plugin import BuiltInFilter, Rejection, Some
from twin.scheduler.pod_info import HostPort
from twin.scheduler.topology_counts import Group

REASON: Final = "node(s) didn't have free ports for the requested pod ports"
_EVERY_ADDRESS: Final = "0.0.0.0"


class NodePorts(BuiltInFilter):
    name = "NodePorts"

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        """Upstream: fitsPorts."""
        if not pod.template.host_ports:
            return ()
        return [Rejection(REASON, cluster.hosts_of(self.groups(pod, cluster)))]

    def groups(self, pod: Pod, cluster: Cluster) -> list[Group]:
        """Upstream: HostPortInfo.CheckConflict."""
        return [
            cluster.topology.using(HostPort(protocol, number, other))
            for protocol, number, address in pod.template.host_ports
            for other in ([None] if address == _EVERY_ADDRESS else [address, _EVERY_ADDRESS])
        ]

    def explain(self, pod: Pod, cluster: Cluster, rejection: Rejection, nodes: Some) -> str:
        numbers = dict.fromkeys(str(number) for _, number, _ in pod.template.host_ports)
        return f"its host port {' or '.join(numbers)} is taken on {nodes}"
