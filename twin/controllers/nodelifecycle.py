"""The node lifecycle controller: notices silent nodes, and taints unhealthy ones.

Every write waits for the controller's limit on requests. So when many nodes die together, their
pods stay Ready, and keep getting requests, for about a second longer for each twenty of them.

Upstream: pkg/controller/nodelifecycle/node_lifecycle_controller.go,
pkg/controller/util/node/controller_utils.go.
"""

from collections import Counter
from collections.abc import Callable
from functools import partial
from typing import Final

from msgspec.structs import replace

from twin.apiserver.admission.webhooks import Attributes
from twin.controllers.nodetaints import (
    BY_READINESS,
    REQUESTS_PER_TAINT,
    NodeTaints,
    managed_taints,
    no_execute_keys,
)
from twin.controllers.workers import Job, Workers
from twin.controllers.zones import Zone
from twin.engine import features
from twin.engine.clock import RateLimiter, Timer, next_tick_ms
from twin.engine.config import LEASE_JITTER_PERCENT, RENEWALS_PER_LEASE
from twin.engine.spans import Span
from twin.errors import RefusedError
from twin.model import node as n
from twin.start.base import Base
from twin.world import World

_EXCLUDED: Final = "node.kubernetes.io/exclude-disruption"
# Upstream constant: nodeUpdateWorkerSize.
_WORKERS: Final = 8
# Webhooks' rules do not tell one pod or namespace from another.
_POD_STATUS: Final = Attributes("UPDATE", "pods/status", "default", {})


class NodeLifecycleController:
    def __init__(self, world: World) -> None:
        self._world = world
        self._clock, self._nodes, self._settings = world.clock, world.store.nodes, world.settings
        self._draws = world.draws("node-monitor")
        self._period_ms = world.settings.node_monitor_period_ms
        self._phase_ms = self._draws.span_ms(Span(1, self._period_ms), "phase")
        settings = world.settings
        self._limiter = RateLimiter(world.clock, settings.kube_api_qps, settings.kube_api_burst)
        self._taints = NodeTaints(world, self._limiter)
        self._workers = Workers(world, self._limiter, _WORKERS, self._end_pass)
        self._zones: dict[tuple[str, str], Zone] = {}
        self._silent: dict[str, Timer] = {}
        self._expired: dict[str, None] = {}
        self._dirty: dict[str, None] = {}
        # The nodes whose pods are yet to be marked not Ready.
        self._unmarked: set[str] = set()
        # The nodes that were waiting for their taint when the pass began.
        self._untainted: set[str] = set()
        # The nodes for which a write was refused, each with a test of whether it would work now.
        self._refused: dict[str, Callable[[], bool]] = {}
        self._tick: Timer | None = None
        self._retry: Timer | None = None
        self._pass_began_ms: int | None = None
        self._writes = 0
        self._all_down = False

        counts, unhealthy = world.base.derived(_initial_health)
        for (domain, ready), count in counts.items():
            self._count(domain, ready, count)
        for name in unhealthy:
            self._take_over(self._nodes[name])
        for name, last_ms in world.base.silent_since_ms.items():
            if self._nodes[name].readiness != "Unknown":
                world.history.assume("Nodes whose Lease is overdue in the snapshot are down", name)
                self._await_heartbeat(name, last_ms)
        self._nodes.watch(self._node_changed)
        world.on_resume.append(self._restart)

    def _take_over(self, node: n.Node) -> None:
        """Finish what the snapshot's controller had begun for a node that is not healthy."""
        for taint in node.spec.taints:
            if taint.effect == n.NO_EXECUTE and taint.key in no_execute_keys(node):
                added_ms = self._world.base.offsets[taint.time_added]
                self._zone(node.failure_domain).tainted_at(added_ms)
        if node.readiness == "Unknown":
            self._unmarked.add(node.name)
        self._taints.follow_conditions(node.name)
        self._check_soon(node.name)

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
            self._expired.pop(name, None)
            self._unmarked.discard(name)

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
        self._arm(self._clock.now_ms - 1)

    def _node_changed(self, old: n.Node | None, new: n.Node | None) -> None:
        if old and new and old.status is new.status and old.metadata is new.metadata:
            # Only the spec changed. The controller undoes other people's changes to its taints.
            lifted = managed_taints(old) - managed_taints(new)
            if lifted or old.spec.unschedulable != new.spec.unschedulable:
                self._taints.follow_conditions(new.name)
                if not new.ready:
                    self._check_soon(new.name)
            elif new.ready and managed_taints(new) != managed_taints(old):
                self._taints.follow_conditions(new.name)
                self._check_soon(new.name)
            return
        for node, sign in ((old, -1), (new, 1)):
            if node and _EXCLUDED not in node.labels:
                self._count(node.failure_domain, node.ready, sign)
        if old and new is None:
            self.heartbeats_resumed(old.name)
            self._zone(old.failure_domain).remove(old.name)
        if node := new or old:
            self._taints.follow_conditions(node.name)
            self._check_soon(node.name)

    def _zone(self, domain: tuple[str, str]) -> Zone:
        if domain not in self._zones:
            taint, may_taint = self._taint_no_execute, self._taints.may_write
            self._zones[domain] = Zone(self._clock, self._settings, taint, may_taint)
        return self._zones[domain]

    def _count(self, domain: tuple[str, str], ready: bool, count: int) -> None:
        zone = self._zone(domain)
        zone.size += count
        zone.unready += 0 if ready else count

    def _check_soon(self, name: str) -> None:
        self._dirty[name] = None
        self._arm(self._clock.now_ms)

    def _arm(self, after_ms: int) -> None:
        if self._tick is None and self._pass_began_ms is None:
            wait_ms = self._next_tick_ms(after_ms) - self._clock.now_ms
            # The second timer lets all that is due at the tick happen first.
            self._tick = self._clock.after(wait_ms, self._clock.after, 0, self._monitor)

    def _monitor(self) -> None:
        """Begin one pass over the nodes. Passes with nothing to do are skipped."""
        # Upstream: monitorNodeHealth.
        self._tick = None
        if self._retry:
            self._retry.cancel()
        if self._world.control_plane_up:
            self._pass_began_ms = self._clock.now_ms
            # In a long pass, a silent node's grace period may run out before its turn comes.
            names = {**self._silent, **self._dirty, **self._refused}
            self._dirty |= dict.fromkeys(self._refused)
            self._refused.clear()
            queued = (name for zone in self._zones.values() for name in zone.queue)
            self._untainted = {name for name in queued if not no_execute_keys(self._nodes[name])}
            self._workers.run(map(self._check, names))

    def _end_pass(self) -> None:
        now_ms = self._clock.now_ms
        self._rate_zones()
        if took_time := self._pass_began_ms != now_ms:
            # The period counts from the end of a pass.
            self._phase_ms = now_ms % self._period_ms
        self._pass_began_ms = None
        if took_time or self._dirty or self._expired.keys() - self._refused.keys():
            self._arm(now_ms)
        elif self._refused:
            wait_ms = self._next_tick_ms(now_ms) - now_ms - 1
            self._retry = self._clock.retry(wait_ms, self._may_retry, self._arm, now_ms)

    def _may_retry(self) -> bool:
        return any(may_work() for may_work in self._refused.values())

    def _rate_zones(self) -> None:
        """Only now are the zones judged, so during a long pass taints come at the old rate."""
        # Upstream: handleDisruption.
        zones = [zone for zone in self._zones.values() if zone.size]
        all_down = bool(zones) and all(zone.all_down for zone in zones)
        for zone in self._zones.values():
            zone.set_rate(0 if all_down else zone.eviction_rate())
        if all_down != self._all_down:
            self._all_down = all_down
            if all_down:
                self._world.history.assume(
                    "With every node down, none is tainted unless the controller is slow to see "
                    "it; a real one sometimes taints the last that it notices, and evicts its pods"
                )
            for name in [node.name for node in self._nodes if not node.ready]:
                for requests in self._update_no_execute(name):
                    self._limiter.reserve_ms(requests)

    def _check(self, name: str) -> Job:
        node, noticed = self._nodes.get(name), False
        if name in self._untainted and node and not node.ready:
            # Each goes to the back of the queue, even if it got its taint during the pass. Such a
            # node is not moved again, so after the next pass it comes first, and wastes a turn.
            # Upstream: markNodeForTainting. Measured: zone-large-mostly-down.
            self._zone(node.failure_domain).add_last(name)
        if name in self._expired and node and node.readiness != "Unknown":
            yield self._write_and_event()
            noticed = name in self._expired and self._mark_unknown(self._nodes[name])
        if name not in self._refused:
            self._expired.pop(name, None)
        if name in self._dirty and not (
            noticed and self._world.base.version < features.TAINT_ON_SAME_TICK
        ):
            del self._dirty[name]
            yield from self._update_no_execute(name)
        if name in self._unmarked:
            yield from self._mark_pods(name)

    def _write_and_event(self) -> int:
        """Return the requests that a write costs. Events take turns, as one more worker."""
        # Measured: zone-large-down.
        self._writes += 1
        return 2 if self._writes % (len(self._workers.waiting) + 1) == 0 else 1

    def _mark_unknown(self, node: n.Node) -> bool:
        """Upstream: tryUpdateNodeHealth."""
        if not self._admitted(node.name, partial(self._may_post, "nodes", "", node.labels)):
            return False
        if node.ready:
            self._unmarked.add(node.name)
        unknown = node.with_condition("Ready", "Unknown")
        self._world.api.update_node(unknown, "its heartbeats stopped")
        return True

    def _mark_pods(self, name: str) -> Job:
        """Upstream: MarkPodsNotReady."""
        pods, cause = self._world.store.pods, f"node {name} stopped posting its status"
        began_ms, webhooks = self._clock.now_ms, self._world.api.admission.webhooks
        for key in [pod.key for pod in pods.on(name) if pod.ready]:
            yield self._write_and_event()
            pod = pods.get(key)
            if name not in self._unmarked or pod is None or pod.node != name:
                continue
            if pod.serving and self._clock.now_ms > began_ms:
                # The node has come back meanwhile, and its kubelet would undo the write.
                continue
            if not webhooks.covering(_POD_STATUS) or self._admitted(
                name, partial(self._may_post, "pods", pod.namespace, pod.labels)
            ):
                self._world.api.update_status(pod, replace(pod, ready=False), cause)
        if name not in self._refused:
            self._unmarked.discard(name)

    def _may_post(self, resource: str, namespace: str, labels: dict[str, str]) -> bool:
        webhooks = self._world.api.admission.webhooks
        try:
            webhooks.call(Attributes("UPDATE", f"{resource}/status", namespace, labels))
        except RefusedError:
            return False
        return True

    def _admitted(self, name: str, may_work: Callable[[], bool]) -> bool:
        """A write that is refused is tried again in each later pass."""
        if not (admitted := may_work()):
            self._refused[name] = may_work
        return admitted

    def _update_no_execute(self, name: str) -> Job:
        """Upstream: processTaintBaseEviction."""
        node = self._nodes.get(name)
        if node is None:
            return
        zone, has = self._zone(node.failure_domain), no_execute_keys(node)
        wanted = None if self._all_down else BY_READINESS.get(node.readiness)
        if wanted and not has:
            zone.add(name)
            return
        # Lifting a taint, or swapping one for the other, does not wait for the zone's turn.
        zone.remove(name)
        if has != ([wanted] if wanted else []):
            yield REQUESTS_PER_TAINT
            cause = (
                "every node is down, so the controller suspects itself" if self._all_down else ""
            )
            if not self._taints.set_no_execute(name, wanted, cause):
                self._refused[name] = partial(self._taints.may_write, name)

    def _taint_no_execute(self, name: str) -> bool:
        """Upstream: doNoExecuteTaintingPass."""
        node = self._nodes.get(name)
        if node is None or node.ready or not self._world.control_plane_up:
            return True
        self._limiter.reserve_ms(REQUESTS_PER_TAINT)
        return self._taints.set_no_execute(name, BY_READINESS[node.readiness])

    def _restart(self) -> None:
        """A restarted controller has empty queues, and gives each node a new grace period."""
        self._workers.stop()
        self._expired.clear()
        self._pass_began_ms = None
        for name, timer in list(self._silent.items()):
            timer.cancel()
            self._await_heartbeat(name, self._clock.now_ms)
        for zone in self._zones.values():
            zone.clear()
        unready = (node.name for node in self._nodes if not node.ready)
        for name in [*self._dirty, *self._refused, *unready]:
            self._check_soon(name)


def _initial_health(base: Base) -> tuple[Counter[tuple[tuple[str, str], bool]], list[str]]:
    """Count the nodes by zone and readiness, and list those whose taints may have to change."""
    nodes = base.store.nodes
    counts = Counter(
        (node.failure_domain, node.ready) for node in nodes if _EXCLUDED not in node.labels
    )
    unhealthy = [node.name for node in nodes if not node.ready or no_execute_keys(node)]
    return counts, unhealthy
