"""Node-pressure eviction: the kubelet ends pods once they use more memory than the node has.

Upstream: pkg/kubelet/eviction/eviction_manager.go, pkg/kubelet/eviction/helpers.go.
"""

from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from twin.engine.clock import Timer, next_tick_ms
from twin.engine.spans import SECOND_MS
from twin.kubelet.container import KILLED, ContainerRun
from twin.kubelet.machine import Machine
from twin.kubelet.memory import first_over_ms, use_bytes
from twin.model.pod import Pod
from twin.model.quantity import MEMORY, amount
from twin.world import World

if TYPE_CHECKING:
    from twin.kubelet.worker import PodWorker

# Upstream constant: evictionMonitoringPeriod.
_PERIOD_MS: Final = 10 * SECOND_MS


class MemoryPressure:
    def __init__(self, world: World, worker_of: Callable[[Pod], "PodWorker"]) -> None:
        self._world = world
        self._worker_of = worker_of
        self._checks: dict[str, Timer] = {}
        self._clear_timers: dict[str, Timer] = {}

    def watch(self, machine: Machine) -> None:
        """Check the node again, because a container's memory use has started to grow."""
        self._check_after(0, self._plan_check, machine)

    def _plan_check(self, machine: Machine) -> None:
        workers, allocatable = self._workers(machine), self._allocatable(machine)
        now_ms = self._world.clock.now_ms
        over_ms = first_over_ms(_containers(workers), allocatable, now_ms)
        if over_ms is not None:
            due_ms = next_tick_ms(over_ms, _PERIOD_MS, machine.relist_phase_ms)
            self._check_after(due_ms - now_ms, self._evict_one, machine)

    def _evict_one(self, machine: Machine) -> None:
        """Upstream: managerImpl.synchronize."""
        workers, now_ms = self._workers(machine), self._world.clock.now_ms
        if _use(workers, now_ms) <= self._allocatable(machine):
            self._plan_check(machine)
            return

        def excess(worker: "PodWorker") -> int:
            return _use([worker], now_ms) - worker.pod.template.requests.get(MEMORY, 0)

        def rank(worker: "PodWorker") -> tuple[int, ...]:
            """The lowest is evicted first. Upstream: rankMemoryPressure."""
            return excess(worker) <= 0, worker.pod.template.priority, -excess(worker)

        self._post_condition(machine, "True")
        if machine.name in self._clear_timers:
            self._clear_timers[machine.name].cancel()
        linger_ms = self._world.settings.eviction_pressure_transition_period_ms
        timer = self._world.clock.after(linger_ms, self._post_condition, machine, "False")
        self._clear_timers[machine.name] = timer
        candidates = [worker for worker in workers if not worker.pod.critical]
        if candidates:
            victim = min(candidates, key=rank)
            why = (
                "it used more than it requests" if excess(victim) > 0 else "its priority is lowest"
            )
            victim.evict("Evicted", f"node {machine.name} ran out of memory, and {why}", 0)
        else:
            # The kubelet never evicts critical pods, so the kernel's OOM killer acts instead.
            containers = (c for c in _containers(workers) if c.running)
            max(containers, key=lambda c: c.memory_bytes(now_ms)).exit(KILLED, "OOMKilled")
        self._check_after(_PERIOD_MS, self._evict_one, machine)

    def _post_condition(self, machine: Machine, status: str) -> None:
        node = self._world.store.nodes.get(machine.name)
        if node and machine.connected:
            self._world.api.update_node(node.with_condition("MemoryPressure", status))

    def _workers(self, machine: Machine) -> list["PodWorker"]:
        pods = self._world.store.pods.on(machine.name) if machine.powered else []
        return [w for pod in pods if pod.active and not (w := self._worker_of(pod)).ending]

    def _allocatable(self, machine: Machine) -> int:
        node = self._world.store.nodes.get(machine.name)
        return amount(MEMORY, node.allocatable.get(MEMORY, 0)) if node else 2**63

    def _check_after(self, delay_ms: int, check: Callable[..., None], machine: Machine) -> None:
        if machine.name in self._checks:
            self._checks[machine.name].cancel()
        self._checks[machine.name] = self._world.clock.after(delay_ms, check, machine)


def _containers(workers: list["PodWorker"]) -> list[ContainerRun]:
    return [container for worker in workers for container in worker.containers]


def _use(workers: list["PodWorker"], at_ms: int) -> int:
    return use_bytes(_containers(workers), at_ms)
