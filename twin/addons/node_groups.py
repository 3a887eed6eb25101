"""Node groups add nodes for unschedulable pods, like Cluster Autoscaler, and replace dead ones.

Upstream: k8s.io/autoscaler/cluster-autoscaler/core/scaleup/orchestrator/orchestrator.go.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Final

from twin.controllers.workqueue import WorkQueue
from twin.engine.clock import Timer, next_tick_ms
from twin.engine.config import NodeGroup
from twin.engine.spans import SECOND_MS
from twin.model.meta import HOSTNAME
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.quantity import PODS, amounts
from twin.model.template import Template
from twin.operations.nodes import NodeOperations
from twin.refs import split_ref
from twin.run import Doubt
from twin.scheduler.scheduler import Scheduler
from twin.start.base import Base
from twin.start.daemonset_nodes import belongs_on, daemon_template
from twin.world import World

# Upstream constant: Cluster Autoscaler's --scan-interval.
_SCAN_MS: Final = 10 * SECOND_MS
# Upstream constant: --expendable-pods-priority-cutoff. No node is added for a pod below it.
_EXPENDABLE_BELOW: Final = -10
_AUTOSCALERS: Final = {
    "cluster-autoscaler": "Cluster Autoscaler",
    "aws-cluster-autoscaler": "Cluster Autoscaler",
    "karpenter": "Karpenter",
}


@dataclass
class _Upcoming:
    """A node that is booting, and the pods that it is meant for."""

    group: NodeGroup
    like: Node
    free: Counter[str]
    pods: dict[str, Template] = field(default_factory=dict)

    def try_add(self, pod: Pod) -> bool:
        asked = Counter(pod.template.requests) + Counter({PODS: 1})
        if any(amount > self.free[name] for name, amount in asked.items()):
            return False
        if any(_conflict(pod.template, other) for other in self.pods.values()):
            return False
        self.free.subtract(asked)
        self.pods[pod.key] = pod.template
        return True


class NodeGroupController:
    def __init__(self, world: World, scheduler: Scheduler, nodes: NodeOperations) -> None:
        self._world, self._scheduler, self._nodes = world, scheduler, nodes
        self._groups = world.config.node_groups or ()
        self._queue = WorkQueue(world, "node-groups", self.reconcile)
        self._draws = world.draws("node-groups")
        self._upcoming: list[_Upcoming] = []
        self._replacing: dict[str, Timer] = {}
        if self._groups:
            world.store.pods.watch(self._pod_changed)
            world.store.nodes.watch(self._node_changed)
            world.on_resume.append(self._check_all)
            self._check_all()

    def doubt_pending(self) -> None:
        """Doubt Pending pods if there is an autoscaler, but the profile has no node groups."""
        world = self._world
        # A real autoscaler has already declined the pods that were unschedulable in the snapshot.
        pending = (pod for pod in world.store.pods.on("") if pod.unschedulable)
        stuck = [p for p in pending if not p.snapshot_pod or p.snapshot_pod.spec.scheduling_gates]
        if stuck and world.config.node_groups is None and (name := world.base.derived(_autoscaler)):
            summary = f"has a Pending pod that {name} may add a node for"
            remedy = "declare `nodeGroups` in the profile (`[]` if nothing can grow)"
            for pod in stuck:
                world.history.doubt(Doubt("autoscaler", pod.workload, summary, remedy, True))

    def _check_all(self) -> None:
        self._scan_soon()
        for node in self._world.store.nodes:
            self._node_changed(None, node)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new and new.unschedulable and (old is None or old.unschedulable != new.unschedulable):
            self._scan_soon()

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        node = new or old
        group = next((g for g in self._groups if node and g.selector.matches(node.labels)), None)
        if node is None or group is None:
            return
        if (new is None or new.ready) and node.name in self._replacing:
            self._replacing.pop(node.name).cancel()
        if new and not new.ready and node.name not in self._replacing:
            wait_ms = self._draws.span_ms(group.replace_after, node.name)
            self._replacing[node.name] = self._world.clock.after(
                wait_ms, self._replace, group, node
            )
        if not (old and new):
            self._scan_soon()

    def _scan_soon(self) -> None:
        phase_ms = self._draws.below(_SCAN_MS, "scan")
        self._queue.add_at("", next_tick_ms(self._world.clock.now_ms, _SCAN_MS, phase_ms))

    def _replace(self, group: NodeGroup, node: Node) -> None:
        del self._replacing[node.name]
        if self._world.api.up:
            self._nodes.retire(node.name, "its node group replaced it")
            self._boot(self._plan(group, node))

    def reconcile(self, _: str) -> None:
        """Upstream: ScaleUpToNodeGroupMinSize, ScaleUp."""
        samples = [(group, node) for group in self._groups for node in self._sample_nodes(group)]
        for group, node in samples:
            while self._size(group) < group.min:
                self._boot(self._plan(group, node))
        placed = {key for upcoming in self._upcoming for key in upcoming.pods}
        for pod in self._world.store.pods.on(""):
            waits = pod.unschedulable and not (pod.gates or pod.nominated_node or pod.key in placed)
            if waits and pod.template.priority >= _EXPENDABLE_BELOW:
                self._scale_up_for(pod, samples)

    def _scale_up_for(self, pod: Pod, samples: list[tuple[NodeGroup, Node]]) -> None:
        def fits_on(like: Node) -> bool:
            return self._scheduler.fits(pod, self._nodes.blank_like(like, "upcoming"))

        if any(fits_on(upcoming.like) and upcoming.try_add(pod) for upcoming in self._upcoming):
            return
        for group, node in samples:
            if self._size(group) < group.max and fits_on(node):
                upcoming = self._plan(group, node)
                if upcoming.try_add(pod):
                    self._boot(upcoming)
                    return

    def _sample_nodes(self, group: NodeGroup) -> list[Node]:
        """Return a node to copy for each of the group's zones, the zones with Ready nodes first."""
        members = [n for n in self._world.base.store.nodes if group.selector.matches(n.labels)]
        now = [node for node in self._world.store.nodes if group.selector.matches(node.labels)]
        healthy = Counter(node.zone for node in now if node.ready)
        samples = {node.zone: node for node in members}.values()
        return sorted(samples, key=lambda node: (not healthy[node.zone], healthy[node.zone]))

    def _size(self, group: NodeGroup) -> int:
        up = sum(group.selector.matches(node.labels) for node in self._world.store.nodes)
        return up + sum(upcoming.group is group for upcoming in self._upcoming)

    def _plan(self, group: NodeGroup, like: Node) -> _Upcoming:
        free, blank = Counter(amounts(like.allocatable)), self._nodes.blank_like(like, "upcoming")
        for template in map(daemon_template, self._world.store.daemon_sets):
            if belongs_on(template, blank, running=False):
                free.subtract(template.requests | {PODS: 1})
        return _Upcoming(group, like, free)

    def _boot(self, upcoming: _Upcoming) -> None:
        self._world.history.assume("Node groups get the machines that they ask for, in any zone")
        self._upcoming.append(upcoming)
        boot_time = upcoming.group.boot_time
        boot_ms = self._draws.span_ms(boot_time, upcoming.like.name, len(self._upcoming))
        self._world.clock.after(boot_ms, self._world.api.keep_trying, partial(self._join, upcoming))

    def _join(self, upcoming: _Upcoming) -> None:
        if self._world.api.up:
            self._nodes.add(upcoming.like, cause="its node group grew")
        self._upcoming = [other for other in self._upcoming if other is not upcoming]


def _conflict(a: Template, b: Template) -> bool:
    """Whether two pods cannot share a node."""
    return not set(a.host_ports).isdisjoint(b.host_ports) or any(
        term.topology_key == HOSTNAME
        and term.label_selector is not None
        and term.label_selector.matches(other.labels)
        for one, other in ((a, b), (b, a))
        for term in one.spec.affinity.pod_anti_affinity.required
    )


def _autoscaler(base: Base) -> str:
    """Return the name of the node autoscaler that the snapshot shows, if any."""
    if any(key.startswith("karpenter.sh/") for node in base.store.nodes for key in node.labels):
        return "Karpenter"
    for ref, workload in base.initial.workloads.items():
        keys = ("app", "k8s-app", "app.kubernetes.io/name")
        names = [labels.get(key) for labels in workload.labels[:1] for key in keys]
        for name in (split_ref(ref)[2], *names):
            if name in _AUTOSCALERS and workload.desired:
                return _AUTOSCALERS[name]
    images = {c.image for template in base.store.templates for c in template.spec.containers}
    found = (
        name
        for image in sorted(images)
        for part, name in _AUTOSCALERS.items()
        if f"/{part}:" in image or f"/{part}/" in image
    )
    return next(found, "")
