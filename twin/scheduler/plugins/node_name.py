"""NodeName: holds a pod that names its node to that node.

Upstream: pkg/scheduler/framework/plugins/nodename/node_name.go.
"""

from collections.abc import Sequence
from typing import Final

from twin.model.pod import Pod
from twin.scheduler.cluster import Cluster
from twin.scheduler.plugin import BuiltInFilter, Rejection, Some

REASON: Final = "node(s) didn't match the requested node name"


class NodeName(BuiltInFilter):
    """A pod with a nodeName never enters the queue, so only `twin explain` needs this."""

    name = "NodeName"
    reads_nodes_only = True

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        """Upstream: NodeName.Filter."""
        return [Rejection(REASON, ~cluster.nodes.named([pod.node]), True)] if pod.node else ()

    def explain(self, pod: Pod, cluster: Cluster, rejection: Rejection, nodes: Some) -> str:
        return f"its nodeName {pod.node} rules out {nodes}"
