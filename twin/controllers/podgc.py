"""The pod garbage collector: force-deletes pods that no kubelet will ever finish.

Upstream: pkg/controller/podgc/gc_controller.go.
"""

from typing import Final

from msgspec.structs import replace

from twin.controllers.workqueue import WorkQueue
from twin.engine.clock import next_tick_ms
from twin.engine.spans import SECOND_MS, Span
from twin.engine.store import Writes
from twin.model.node import OUT_OF_SERVICE, Node
from twin.model.pod import BY_POD_GC, FAILED, Pod
from twin.start.base import Base
from twin.world import World

# Upstream constant: gcCheckPeriod and quarantineTime.
_PERIOD_MS: Final = 20 * SECOND_MS
_QUARANTINE_MS: Final = 40 * SECOND_MS


def out_of_service(node: Node | None) -> bool:
    return node is not None and node.has_taint(OUT_OF_SERVICE) and not node.ready


class PodGarbageCollector:
    def __init__(self, world: World) -> None:
        self._world = world
        self._queue = WorkQueue(world, "pod-gc", self.reconcile)
        self._draws = world.draws("pod-gc")
        self._phase_ms = self._draws.span_ms(Span(1, _PERIOD_MS), "phase")
        self._watched: set[str] = set()
        world.store.nodes.watch(self._node_changed)
        world.store.pods.watch(self._pod_created, writes=Writes.TEMPLATES)
        for name in world.base.derived(_abandoned_nodes):
            if name not in world.store.nodes:
                world.history.assume("Nodes that pods name and the snapshot lacks are gone", name)
            self._watch(name)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if (node := new or old) and (new is None or out_of_service(new)):
            self._watch(node.name)

    def _pod_created(self, old: Pod | None, new: Pod | None) -> None:
        if old is None and new and new.node and new.node not in self._world.store.nodes:
            self._watch(new.node)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new and new.node in self._watched and new.terminating and not new.terminal:
            self._watch(new.node)

    def _watch(self, name: str) -> None:
        self._watched.add(name)
        self._world.store.pods.watch(self._pod_changed)
        due_ms = next_tick_ms(self._world.clock.now_ms, _PERIOD_MS, self._phase_ms)
        if name not in self._world.store.nodes:
            # The quarantine ends just before or just after a tick; if after, it takes one more.
            # Upstream: discoverDeletedNodes.
            due_ms += _QUARANTINE_MS + self._draws.span_ms(Span(0, 1), name) * _PERIOD_MS
        if self._world.store.pods.by_node[name]:
            self._queue.add_at(name, due_ms)

    def reconcile(self, name: str) -> None:
        """Upstream: gcOrphaned, gcTerminating."""
        api, node = self._world.api, self._world.store.nodes.get(name)
        cause = f"node {name} is out of service" if node else f"node {name} was deleted"
        for pod in self._world.store.pods.on(name):
            if node is None or (pod.terminating and out_of_service(node)):
                if not pod.terminal:
                    failed = replace(pod, phase=FAILED, disruption=pod.disruption or BY_POD_GC)
                    api.update_status(pod, replace(failed, serving=False), cause)
                api.delete_pod(pod, BY_POD_GC, cause, force=True)


def _abandoned_nodes(base: Base) -> list[str]:
    nodes = base.store.nodes
    bound = (name for name in base.store.pods.by_node.keys() if name)
    return [name for name in bound if name not in nodes or out_of_service(nodes[name])]
