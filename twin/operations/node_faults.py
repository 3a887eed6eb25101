"""What a crash, a partition, a shutdown and a recovery do to a node.

Upstream: pkg/kubelet/nodeshutdown/nodeshutdown_manager.go,
pkg/kubelet/nodeshutdown/nodeshutdown_manager_linux.go, pkg/kubelet/nodestatus/setters.go.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Final

from msgspec.structs import replace

from twin.controllers.nodelifecycle import NodeLifecycleController
from twin.engine.clock import cancel_all
from twin.engine.config import LATE_RECONNECT, LONG_OUTAGE_MS, PROMPT_RECONNECT
from twin.engine.spans import SECOND_MS
from twin.kubelet.kubelets import Kubelets
from twin.kubelet.machine import Machine
from twin.kubelet.worker import PodWorker
from twin.model.pod import CRITICAL_PRIORITY
from twin.start.base import Base

# Assumed: the power goes this long after the kubelet has let the shutdown go on.
_POWER_OFF_MS: Final = SECOND_MS


class NodeFaults:
    def __init__(self, kubelets: Kubelets, lifecycle: NodeLifecycleController) -> None:
        self._kubelets, self._lifecycle = kubelets, lifecycle
        self._world = world = kubelets.world
        self._draws = world.draws("node-faults")
        # The zones in which the cloud starts no machine.
        self.down_zones = set(world.base.derived(_dead_zones))
        # Called when one of those is back.
        self.on_zone_back: list[Callable[[], None]] = []
        # Called with a node's name when it is lost or comes back.
        self.on_change: list[Callable[[str], None]] = []
        # The nodes whose machines are not `reachable`.
        self.unreachable = set(world.base.silent_since_ms)
        # The nodes that have not said that they are Ready since they rebooted.
        self._booted: set[str] = set()

    def crash(self, name: str, cause: str = "", detail: str = "") -> None:
        machine = self._kubelets.machines[name]
        self._world.history.node(name, "crashed", detail, cause, "inferred")
        machine.powered = machine.shutting_down = False
        machine.needs_reboot = True
        for pod in self._world.store.pods.on(name):
            if worker := self._kubelets.workers.get(pod.key):
                worker.power_off()
        self._disconnect(machine, f"node {name} crashed")

    def is_powered(self, name: str) -> bool:
        return self._kubelets.machines[name].powered

    def partition(self, name: str, cause: str = "") -> None:
        machine = self._kubelets.machines[name]
        self._world.history.node(name, "partitioned", cause=cause, basis="inferred")
        if machine.cut_off_ms is None:
            machine.cut_off_ms = self._world.clock.now_ms
        self._disconnect(machine, f"node {name} was cut off")

    def shut_down(self, name: str, cause: str = "", total_ms: int = 0) -> int:
        """Begin a graceful shutdown, and return how long until the power goes.

        A provider that configures the kubelet gives `total_ms`, half of it for critical pods.
        """
        # Upstream: processShutdownEvent.
        world, machine = self._world, self._kubelets.machines[name]
        critical_ms = total_ms // 2 or world.settings.shutdown_grace_period_critical_pods_ms
        total_ms = total_ms or world.settings.shutdown_grace_period_ms
        node = world.store.nodes.get(name)
        if not (total_ms and machine.connected and node):
            world.history.assume(
                "Graceful node shutdown is off, unless `shutdownGracePeriod` is set"
            )
            self.crash(name, cause)
            return 0
        machine.shutting_down = True
        world.api.update_node(node.with_condition("Ready", "False"), "it is shutting down")
        critical_ms = min(total_ms, critical_ms)
        # The critical pods' turn comes once the others have ended, or have had their time.
        # Upstream: killPods.
        spent_ms = 0
        for critical, grace_ms in ((False, total_ms - critical_ms), (True, critical_ms)):
            self._after(machine, spent_ms, self._end_pods, name, critical, grace_ms)
            stops = (w.stop_ms(own_ms) for w, own_ms in self._group(name, critical, grace_ms))
            spent_ms += min(grace_ms, max(stops, default=0))
        self._after(machine, spent_ms + _POWER_OFF_MS, self.crash, name, cause)
        return spent_ms + _POWER_OFF_MS

    def _group(self, name: str, critical: bool, grace_ms: int) -> Iterator[tuple[PodWorker, int]]:
        """Yield each pod of a priority group, with its grace period. Upstream: groupByPriority."""
        for pod in self._world.store.pods.on(name):
            if not pod.terminal and (pod.template.priority >= CRITICAL_PRIORITY) == critical:
                worker = self._kubelets.worker_of(pod)
                yield worker, min(worker.grace_seconds * SECOND_MS, grace_ms)

    def _end_pods(self, name: str, critical: bool, grace_ms: int) -> None:
        for worker, own_ms in self._group(name, critical, grace_ms):
            if worker.pod.active and not worker.pod.mirror:
                worker.evict("Terminated", f"node {name} shut down", own_ms)

    def _disconnect(self, machine: Machine, cause: str) -> None:
        cancel_all(machine.timers)
        machine.reachable = machine.connected = False
        self.unreachable.add(machine.name)
        self._lifecycle.heartbeats_stopped(machine.name)
        for pod in self._world.store.pods.on(machine.name):
            if pod.serving:
                self._world.api.update_status(pod, replace(pod, serving=False), cause)
        self._notify(machine.name)

    def recover(self, name: str, cause: str = "") -> None:
        """Restore the node's power and link, also if it was already NotReady in the snapshot."""
        world, machine = self._world, self._kubelets.machines[name]
        world.history.node(name, "recovered", cause=cause, basis="inferred")
        now_ms = world.clock.now_ms
        cut_off_ms, machine.cut_off_ms = machine.cut_off_ms, None
        cancel_all(machine.timers)
        machine.powered = machine.reachable = True
        self.unreachable.discard(name)
        machine.shutting_down = False
        if machine.needs_reboot:
            boot_ms = self._draws.span_ms(world.settings.kubelet_start_latency, name, now_ms)
            self._after(machine, boot_ms, self._boot, machine)
            return
        for pod in world.store.pods.on(name):
            if not pod.terminal and self._kubelets.has_seen(pod):
                self._kubelets.worker_of(pod).sync()
        self._notify(name)
        self.reconnect(machine, 0 if cut_off_ms is None else now_ms - cut_off_ms)

    def restore_zones(self, zones: Iterable[str]) -> None:
        if back := self.down_zones.intersection(zones):
            self.down_zones -= back
            for listener in self.on_zone_back:
                listener()

    def reconnect(self, machine: Machine, outage_ms: int) -> None:
        """The kubelet finds the API server again, which takes longer after a long outage."""
        spans = PROMPT_RECONNECT
        if outage_ms > LONG_OUTAGE_MS:
            spans = LATE_RECONNECT
            self._world.history.assume(
                "A kubelet that was cut off for long is back in about 30 s; it can take a minute"
            )
        lease_ms, watch_ms, status_ms = (
            self._draws.span_ms(span, machine.name, self._world.clock.now_ms + i)
            for i, span in enumerate(spans)
        )
        self._after(machine, lease_ms, self._lifecycle.heartbeats_resumed, machine.name)
        self._after(machine, watch_ms, self._connect, machine)
        self._after(machine, watch_ms + status_ms, self._post_ready, machine)

    def _boot(self, machine: Machine) -> None:
        kubelets = self._kubelets
        pods = [p for p in self._world.store.pods.on(machine.name) if not p.terminal]
        workers = [kubelets.worker_of(pod) for pod in pods if kubelets.has_seen(pod)]
        machine.needs_reboot = False
        self._booted.add(machine.name)
        machine.connected = self._world.api.up
        self._notify(machine.name)
        self._lifecycle.heartbeats_resumed(machine.name)
        self._post_ready(machine)
        for worker in workers:
            worker.reboot()
        self._connect(machine)

    def _connect(self, machine: Machine) -> None:
        machine.connected = self._world.api.up
        for pod in self._world.store.pods.on(machine.name):
            self._kubelets.catch_up(pod.key)
        self._kubelets.volumes.node_returned(machine.name)

    def await_network(self, name: str) -> None:
        """The kubelet turns Ready once its network is up."""
        machine = self._kubelets.machines[name]
        if not machine.shutting_down:
            self._post_ready(machine, "its network is up")

    def _post_ready(self, machine: Machine, cause: str = "") -> None:
        """Upstream: ReadyCondition."""
        world, name, plugins = self._world, machine.name, self._kubelets.plugins
        if not ((node := world.store.nodes.get(name)) and machine.connected):
            return
        if plugin := plugins.holding_unready(node, booted=name in self._booted):
            if plugins.is_joining(name):
                plugin.note_wait(node, f"bring up the network of {name}")
            plugin.when_acting(partial(world.clock.after, 0, self.await_network, name))
            world.api.update_node(node.with_condition("Ready", "False"), "its network is not up")
            return
        self._booted.discard(name)
        if not node.ready:
            world.api.update_node(node.with_condition("Ready", "True"), cause)

    def _notify(self, name: str) -> None:
        for listener in self.on_change:
            listener(name)

    def _after(
        self, machine: Machine, delay_ms: int, call: Callable[..., None], *args: object
    ) -> None:
        machine.timers.append(self._world.clock.after(delay_ms, call, *args))


def _dead_zones(base: Base) -> frozenset[str]:
    """Return the zones that had several nodes at time zero, all of them silent."""
    nodes, silent = base.store.nodes, base.silent_since_ms
    dead = Counter(nodes[name].zone for name in silent)
    alive = {node.zone for node in nodes if node.name not in silent} if dead else ()
    return frozenset(zone for zone, count in dead.items() if zone and count > 1) - {*alive}
