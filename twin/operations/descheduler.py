"""One pass of the descheduler: it evicts pods that the scheduler would not put where they are.

Upstream: sigs.k8s.io/descheduler/pkg/descheduler/node/node.go,
sigs.k8s.io/descheduler/pkg/framework/plugins/defaultevictor/defaultevictor.go,
sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatingnodeaffinity/node_affinity.go,
sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatingnodetaints/node_taint.go,
sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatinginterpodantiaffinity/pod_antiaffinity.go,
sigs.k8s.io/descheduler/pkg/framework/plugins/removepodsviolatingtopologyspreadconstraint/topologyspreadconstraint.go.
"""

from twin.apiserver.eviction import EvictionRefusedError
from twin.model.node import NO_SCHEDULE, UNSCHEDULABLE, Node
from twin.model.pod import RUNNING, Pod
from twin.model.selector import LabelSelector
from twin.scheduler.cluster import Cluster
from twin.scheduler.plugins import inter_pod_affinity, pod_topology_spread
from twin.scheduler.plugins.node_affinity import describe
from twin.world import World

# Bare, DaemonSet and static pods are never evicted. Upstream: DefaultEvictor.Filter.
_PROTECTED_OWNERS = ("", "DaemonSet", "Node")
_SPREAD = pod_topology_spread.PodTopologySpread()


def deschedule(world: World, namespace: str | None, selector: LabelSelector | None) -> None:
    """Evict the misplaced pods that match. An eviction that a PDB refuses is not tried again."""
    world.api.check_reachable()
    for pod, reason in misplaced(world):
        matches = namespace in (None, pod.namespace) and (
            selector is None or selector.matches(pod.labels)
        )
        if matches and pod.owner_kind not in _PROTECTED_OWNERS:
            try:
                world.api.evict(pod, f"the descheduler evicted it: {reason}")
            except EvictionRefusedError as error:
                budgets = " ".join(error.budgets)
                world.history.inside_pod(pod, "evictionBlocked", budgets, str(error))


def misplaced(world: World) -> list[tuple[Pod, str]]:
    """Return each running pod that breaks one of its scheduling rules, with the reason.

    A pod on the list counts as gone, so of two pods that repel each other only one is listed:
    an evictable one if possible, then the one with the lower priority, then the newer one.
    """
    cluster = Cluster(world)
    # A node that is not Ready is in no topology domain. Upstream: ReadyNodes.
    for down in [node for node in world.store.nodes if not node.ready]:
        cluster.on_node(down, None)
    running = [pod for pod in world.store.pods if pod.phase == RUNNING and not pod.terminating]
    running.sort(
        key=lambda p: (p.owner_kind in _PROTECTED_OWNERS, p.template.priority, -p.created_ms)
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
    return found


def _against_node(pod: Pod, node: Node) -> str:
    # Upstream: RemovePodsViolatingNodeAffinity.Deschedule.
    if not pod.template.selects(node):
        return f"{node.name} no longer meets its {describe(pod.template, node)}"
    # Upstream: RemovePodsViolatingNodeTaints.Deschedule.
    for taint in node.spec.taints:
        # Unlike upstream's default, the twin lets pods stay on a node that is only cordoned.
        barring = taint.effect == NO_SCHEDULE and taint.key != UNSCHEDULABLE
        if barring and not pod.template.tolerates(taint):
            return f"it does not tolerate the taint {taint} of {node.name}"
    return ""


def _against_pods(pod: Pod, cluster: Cluster, row: int) -> str:
    # Upstream: RemovePodsViolatingInterPodAntiAffinity.Deschedule.
    if inter_pod_affinity.beside_avoided(pod.template, cluster, row):
        return f"its anti-affinity bars {pod.node}"
    # Upstream: RemovePodsViolatingTopologySpreadConstraint.Balance.
    for rejection in _SPREAD.filter(pod, cluster):
        if rejection.reason == pod_topology_spread.REASON and rejection.nodes[row]:
            return f"it breaks its hard spread over {rejection.detail[0].topology_key}"
    return ""
