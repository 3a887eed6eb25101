"""Which nodes a DaemonSet wants a pod on.

Upstream: pkg/controller/daemon/daemon_controller.go, pkg/controller/daemon/util/daemonset_util.go.
"""

from typing import Final

from msgspec.structs import replace

from twin.engine.store import Store
from twin.model import node as n
from twin.model.pod import Pod
from twin.model.template import Template
from twin.model.workloads import DaemonSet

_TOLERATED: Final = (
    (n.NOT_READY, n.NO_EXECUTE),
    (n.UNREACHABLE, n.NO_EXECUTE),
    (n.DISK_PRESSURE, n.NO_SCHEDULE),
    (n.MEMORY_PRESSURE, n.NO_SCHEDULE),
    (n.PID_PRESSURE, n.NO_SCHEDULE),
    (n.UNSCHEDULABLE, n.NO_SCHEDULE),
)


def daemon_template(daemon_set: DaemonSet) -> Template:
    """Return the set's template with the tolerations that the controller adds."""
    # Upstream: AddOrUpdateDaemonPodTolerations.
    template = daemon_set.spec.template
    spec = template.spec
    pairs = [*_TOLERATED, *([(n.NETWORK_UNAVAILABLE, n.NO_SCHEDULE)] * spec.host_network)]
    own = [t for t in spec.tolerations if t.operator != "Exists" or (t.key, t.effect) not in pairs]
    added = [n.Toleration(key, "Exists", effect=effect) for key, effect in pairs]
    spec = replace(spec, tolerations=(*own, *added))
    return Template(daemon_set.namespace, template.metadata.labels, spec)


def belongs_on(template: Template, node: n.Node, *, running: bool) -> bool:
    """A pod that is already `running` need not tolerate NoSchedule taints."""
    # Upstream: NodeShouldRunDaemonPod.
    return (
        template.spec.node_name in ("", node.name)
        and template.selects(node)
        and template.tolerates_node(node, running=running)
    )


def target_node(pod: Pod) -> str:
    """Return the node that a daemon pod is bound or pinned to. Upstream: GetTargetNodeName."""
    required = pod.template.spec.affinity.node_affinity.required
    if pod.node or required is None:
        return pod.node
    fields = (field for term in required.node_selector_terms for field in term.match_fields)
    return next((field.values[0] for field in fields if field.values), "")


def wanted_nodes(daemon_set: DaemonSet, store: Store) -> list[str]:
    """Return the nodes that should get a pod, or may keep the one that they have."""
    template = daemon_template(daemon_set)
    having = {target_node(pod) for pod in store.pods.owned_by(daemon_set.ref) if pod.active}
    return [
        node.name for node in store.nodes if belongs_on(template, node, running=node.name in having)
    ]
