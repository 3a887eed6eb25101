"""Writes the taints that the node lifecycle controller keeps in step with a node's conditions.

Upstream: pkg/controller/nodelifecycle/node_lifecycle_controller.go,
pkg/controller/util/node/controller_utils.go, pkg/controller/controller_utils.go.
"""

from functools import partial
from typing import Final

from twin.controllers.workers import Job, Workers
from twin.controllers.workqueue import WorkQueue
from twin.engine.clock import RateLimiter
from twin.engine.spans import MINUTE_MS
from twin.errors import RefusedError
from twin.model import node as n
from twin.world import World

BY_READINESS: Final = {"False": n.NOT_READY, "Unknown": n.UNREACHABLE}
_BY_CONDITION: Final = n.PRESSURES | {"NetworkUnavailable": n.NETWORK_UNAVAILABLE}
_MANAGED: Final = frozenset({*BY_READINESS.values(), *_BY_CONDITION.values(), n.UNSCHEDULABLE})
# The node is read, then patched. Upstream: AddOrUpdateTaintOnNode, RemoveTaintOffNode.
REQUESTS_PER_TAINT: Final = 2
# Upstream constant: UpdateWorkerSize.
_WORKERS: Final = 8
# Upstream constant: the default of nodeStatusReportFrequency.
_STATUS_REPORT_MS: Final = 5 * MINUTE_MS


class NodeTaints:
    def __init__(self, world: World, limiter: RateLimiter) -> None:
        self._world, self._nodes = world, world.store.nodes
        self._workers = Workers(world, limiter, _WORKERS)
        self._queue = WorkQueue(world, "node-conditions", self._reconcile)
        # The nodes whose NoSchedule taints are known to be wrong.
        self._behind: dict[str, None] = {}
        self._nodes.watch(self._node_changed)
        world.on_resume.append(self._restart)

    def follow_conditions(self, name: str) -> None:
        self._queue.add(name)

    def may_write(self, name: str) -> bool:
        node = self._nodes.get(name)
        try:
            if node:
                self._world.api.check_write("UPDATE", node)
        except RefusedError:
            return False
        return True

    def set_no_execute(self, name: str, key: str | None, cause: str = "") -> bool:
        """Return False if the write is refused. Upstream: SwapNodeControllerTaint."""
        if not self.may_write(name):
            return False
        if node := self._nodes.get(name):
            ours = BY_READINESS.values()
            taints = [t for t in node.spec.taints if t.effect != n.NO_EXECUTE or t.key not in ours]
            taints += [n.Taint(key, n.NO_EXECUTE)] if key else []
            self._world.api.update_node(node.with_taints(taints), cause)
        return True

    def _node_changed(self, old: n.Node | None, new: n.Node | None) -> None:
        if new and new.name in self._behind:
            self._queue.add(new.name)

    def _reconcile(self, name: str) -> None:
        node = self._nodes.get(name)
        if node and _with_no_schedule(node) != node:
            self._behind[name] = None
            self._workers.run([self._write_no_schedule(name)])
        else:
            self._behind.pop(name, None)

    def _write_no_schedule(self, name: str) -> Job:
        """A refused write is tried again only when the node changes or posts its status."""
        # Upstream: doNodeProcessingPassWorker.
        for _ in range(REQUESTS_PER_TAINT):
            yield 1
        node = self._nodes.get(name)
        if node and self.may_write(name):
            self._behind.pop(name, None)
            self._world.api.update_node(_with_no_schedule(node))
        elif node and node.readiness != "Unknown":
            may_work = partial(self.may_write, name)
            self._world.clock.retry(_STATUS_REPORT_MS, may_work, self._queue.add, name)

    def _restart(self) -> None:
        self._workers.stop()
        self._queue.add_all(self._behind)


def managed_taints(node: n.Node) -> set[str]:
    return {str(taint) for taint in node.spec.taints if taint.key in _MANAGED}


def no_execute_keys(node: n.Node) -> list[str]:
    return [key for key in BY_READINESS.values() if node.has_taint(key, n.NO_EXECUTE)]


def _with_no_schedule(node: n.Node) -> n.Node:
    """Upstream: doNoScheduleTaintingPass."""
    active = [c.type for c in node.status.conditions if c.status == "True"]
    keys = [BY_READINESS.get(node.readiness), *map(_BY_CONDITION.get, active)]
    keys += [n.UNSCHEDULABLE] if node.spec.unschedulable else []
    taints = [
        taint
        for taint in node.spec.taints
        if taint.effect != n.NO_SCHEDULE or taint.key not in _MANAGED or taint.key in keys
    ]
    taints += [
        n.Taint(key, n.NO_SCHEDULE)
        for key in keys
        if key and not node.has_taint(key, n.NO_SCHEDULE)
    ]
    return node.with_taints(taints)
