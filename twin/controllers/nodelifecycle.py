"""The node lifecycle controller: notices silent nodes, and taints unhealthy ones.

Upstream: pkg/controller/nodelifecycle/node_lifecycle_controller.go,
pkg/controller/util/node/controller_utils.go.
"""

from collections import Counter
from typing import Final

from msgspec.structs import replace

from twin.controllers.workqueue import WorkQueue
from twin.controllers.zones import Zone
from twin.engine import features
from twin.engine.clock import Timer, next_tick_ms
from twin.engine.config import LEASE_JITTER_PERCENT, RENEWALS_PER_LEASE, Span
from twin.model import node as n
from twin.start.base import Base
from twin.world import World

_EXCLUDED: Final = "node.kubernetes.io/exclude-disruption"
_BY_READINESS: Final = {"False": n.NOT_READY, "Unknown": n.UNREACHABLE}
_BY_CONDITION: Final = {
    "MemoryPressure": n.MEMORY_PRESSURE,
    "DiskPressure": n.DISK_PRESSURE,
    "PIDPressure": n.PID_PRESSURE,
    "NetworkUnavailable": n.NETWORK_UNAVAILABLE,
}
_MANAGED: Final = frozenset({*_BY_READINESS.values(), *_BY_CONDITION.values(), n.UNSCHEDULABLE})


class NodeLifecycleController:
    def __init__(self, world: World) -> None:
        self._world = world
        self._clock, self._nodes, self._settings = world.clock, world.store.nodes, world.settings
        self._draws = world.draws("node-monitor")
        self._period_ms = world.settings.node_monitor_period_ms
        self._phase_ms = self._draws.span_ms(Span(1, self._period_ms), "phase")
        self._conditions = WorkQueue(world, "node-conditions", self._taint_by_conditions)
        self._zones: dict[tuple[str, str], Zone] = {}
        self._silent: dict[str, Timer] = {}
        self._expired: dict[str, None] = {}
        self._dirty: dict[str, None] = {}
        self._tick: Timer | None = None
        self._all_down = False

        counts, unhealthy = world.base.derived(_initial_health)
        for (domain, ready), count in counts.items():
            self._count(domain, ready, count)
        for name in unhealthy:
            self._conditions.add(name)
            self._check_soon(name)
        self._nodes.watch(self._node_changed)
        world.on_resume.append(self._restart)

    def heartbeats_stopped(self, name: str) -> None:
        """Start the grace period from the node's last lease renewal, up to one period ago."""
        if name not in self._silent:
            period_ms = self._settings.node_lease_duration_seconds * 1000 // RENEWALS_PER_LEASE
            period_ms += period_ms * LEASE_JITTER_PERCENT // 100
            age_ms = self._draws.span_ms(Span(0, period_ms), name, self._clock.now_ms)
            self._await_heartbeat(name, self._clock.now_ms - age_ms)

    def heartbeats_resumed(self, name: str) -> None:
        if name in self._silent:
            self._silent.pop(name).cancel()

    def _await_heartbeat(self, name: str, last_ms: int) -> None:
        # The grace period runs from the tick that saw the heartbeat, and ends on a tick.
        # Upstream: tryUpdateNodeHealth.
        seen_ms = self._next_tick_ms(last_ms)
        due_ms = self._next_tick_ms(seen_ms + self._settings.node_monitor_grace_period_ms - 1)
        self._silent[name] = self._clock.after(due_ms - self._clock.now_ms, self._expire, name)

    def _next_tick_ms(self, after_ms: int) -> int:
        return next_tick_ms(after_ms, self._period_ms, self._phase_ms)

    def _expire(self, name: str) -> None:
        self._expired[name] = None
        if len(self._expired) == 1:
            self._clock.after(0, self._monitor)

    def _node_changed(self, old: n.Node | None, new: n.Node | None) -> None:
        if old and new and old.status is new.status and old.metadata is new.metadata:
            # Only the spec changed. The controller undoes other people's changes to its taints.
            lifted = _managed_taints(old) - _managed_taints(new)
            if lifted or old.spec.unschedulable != new.spec.unschedulable:
                self._conditions.add(new.name)
                if not new.ready:
                    self._check_soon(new.name)
            elif new.ready and _managed_taints(new) != _managed_taints(old):
                self._conditions.add(new.name)
                self._check_soon(new.name)
            return
        for node, sign in ((old, -1), (new, 1)):
            if node and _EXCLUDED not in node.labels:
                self._count(node.failure_domain, node.ready, sign)
        if old and new is None:
            self.heartbeats_resumed(old.name)
            self._zone(old.failure_domain).remove(old.name)
        if node := new or old:
            self._conditions.add(node.name)
            self._check_soon(node.name)

    def _zone(self, domain: tuple[str, str]) -> Zone:
        if domain not in self._zones:
            self._zones[domain] = Zone(self._clock, self._settings, self._taint_no_execute)
        return self._zones[domain]

    def _count(self, domain: tuple[str, str], ready: bool, count: int) -> None:
        zone = self._zone(domain)
        zone.size += count
        zone.unready += 0 if ready else count

    def _check_soon(self, name: str) -> None:
        self._dirty[name] = None
        if self._tick is None:
            now_ms = self._clock.now_ms
            self._tick = self._clock.after(self._next_tick_ms(now_ms) - now_ms, self._monitor)

    def _monitor(self) -> None:
        """One tick of the monitor loop. Ticks with nothing to do are skipped."""
        # Upstream: monitorNodeHealth.
        expired, self._expired = self._expired, {}
        up = self._world.control_plane_up
        for name in expired if up else ():
            self._mark_unknown(name)
        if self._tick:
            self._tick.cancel()
            self._tick = None
        if not up:
            return
        # Upstream: handleDisruption.
        zones = [zone for zone in self._zones.values() if zone.size]
        all_down = bool(zones) and all(zone.all_down for zone in zones)
        if all_down != self._all_down:
            self._all_down = all_down
            if all_down:
                self._world.history.assume(
                    "With every node down, none is tainted; a real controller sometimes taints "
                    "the last that it notices first, and then evicts that node's pods"
                )
            self._dirty.update((node.name, None) for node in self._nodes if not node.ready)
        for zone in self._zones.values():
            zone.set_rate(0 if all_down else zone.eviction_rate())
        dirty, self._dirty = self._dirty, {}
        for name in dirty:
            if name in expired and self._world.base.version < features.TAINT_ON_SAME_TICK:
                self._check_soon(name)
            elif node := self._nodes.get(name):
                self._update_no_execute(node)

    def _mark_unknown(self, name: str) -> None:
        """Upstream: tryUpdateNodeHealth, MarkPodsNotReady."""
        node, api = self._nodes.get(name), self._world.api
        if node is None or node.readiness == "Unknown":
            return
        api.update_node(node.with_condition("Ready", "Unknown"), "its heartbeats stopped")
        if node.ready:
            cause = f"node {name} stopped posting its status"
            for pod in self._world.store.pods.on(name):
                if pod.ready:
                    api.update_status(pod, replace(pod, ready=False), cause)

    def _update_no_execute(self, node: n.Node) -> None:
        """Upstream: processTaintBaseEviction."""
        zone = self._zone(node.failure_domain)
        wanted = None if self._all_down else _BY_READINESS.get(node.readiness)
        has = [key for key in _BY_READINESS.values() if node.has_taint(key, n.NO_EXECUTE)]
        if wanted and not has:
            zone.add(node.name)
        else:
            # Lifting a taint, or swapping one for the other, is not rate limited.
            zone.remove(node.name)
            if has != ([wanted] if wanted else []):
                self._set_no_execute(node, wanted)

    def _taint_no_execute(self, name: str) -> None:
        """Upstream: doNoExecuteTaintingPass."""
        node = self._nodes.get(name)
        if node and not node.ready and self._world.control_plane_up:
            self._set_no_execute(node, _BY_READINESS[node.readiness])

    def _set_no_execute(self, node: n.Node, key: str | None) -> None:
        """Upstream: SwapNodeControllerTaint."""
        ours = _BY_READINESS.values()
        taints = [t for t in node.spec.taints if t.effect != n.NO_EXECUTE or t.key not in ours]
        taints += [n.Taint(key, n.NO_EXECUTE)] if key else []
        cause = "every node is down, so the controller suspects itself" if self._all_down else ""
        self._world.api.update_node(node.with_taints(taints), cause)

    def _taint_by_conditions(self, name: str) -> None:
        """Upstream: doNoScheduleTaintingPass."""
        node = self._nodes.get(name)
        if node is None:
            return
        active = [c.type for c in node.status.conditions if c.status == "True"]
        keys = [_BY_READINESS.get(node.readiness), *map(_BY_CONDITION.get, active)]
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
        self._world.api.update_node(node.with_taints(taints))

    def _restart(self) -> None:
        """A restarted controller has empty queues, and gives each node a new grace period."""
        for name, timer in list(self._silent.items()):
            timer.cancel()
            self._await_heartbeat(name, self._clock.now_ms)
        for zone in self._zones.values():
            zone.clear()
        for name in [*self._dirty, *(node.name for node in self._nodes if not node.ready)]:
            self._check_soon(name)


def _managed_taints(node: n.Node) -> set[str]:
    return {str(taint) for taint in node.spec.taints if taint.key in _MANAGED}


def _initial_health(base: Base) -> tuple[Counter[tuple[tuple[str, str], bool]], list[str]]:
    """Count the nodes by zone and readiness, and list those whose taints may have to change."""
    nodes = base.store.nodes
    counts = Counter(
        (node.failure_domain, node.ready) for node in nodes if _EXCLUDED not in node.labels
    )
    unhealthy = [
        node.name
        for node in nodes
        if not node.ready
        or any(node.has_taint(key, n.NO_EXECUTE) for key in _BY_READINESS.values())
    ]
    return counts, unhealthy
