"""NodeUnschedulable: keeps pods off cordoned nodes.

Upstream: pkg/scheduler/framework/plugins/nodeunschedulable/node_unschedulable.go.
"""

from collections.abc import Sequence
from typing import Final

from twin.model.node import NO_SCHEDULE, UNSCHEDULABLE, Node, Taint
from twin.model.pod import Pod
from twin.scheduler.cluster import Cluster
from twin.scheduler.plugin import BuiltInFilter, Hint, Rejection, Some, helpful_if

REASON: Final = "node(s) were unschedulable"
_CORDON: Final = Taint(UNSCHEDULABLE, NO_SCHEDULE)


class NodeUnschedulable(BuiltInFilter):
    name = "NodeUnschedulable"
    reads_nodes_only = True

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        """Upstream: NodeUnschedulable.Filter."""
        cordoned = cluster.nodes.cordoned
        if not cordoned.any() or pod.template.tolerates(_CORDON):
            return ()
        return [Rejection(REASON, cordoned, True)]

    def node_hint(self, pod: Pod, old: Node | None, new: Node | None) -> Hint:
        """Upstream: NodeUnschedulable.isSchedulableAfterNodeChange."""
        return helpful_if(old and new and old.spec.unschedulable and not new.spec.unschedulable)

    def explain(self, pod: Pod, cluster: Cluster, rejection: Rejection, nodes: Some) -> str:
        return f"{nodes.verb('is', 'are')} cordoned"
