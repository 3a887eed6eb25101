"""Node-pressure eviction: the kubelet ends pods once they use more memory than the node has."""

from bisect import bisect_left
from collections.abc import Callable
from typing import TYPE_CHECKING, Final

from twin.engine.clock import Timer, next_tick_ms
from twin.engine.config import SECOND_MS
from twin.kubelet.container import KILLED
from twin.kubelet.machine import Machine
from twin.model.pod import Pod
from twin.model.quantity import MEMORY, amount
from twin.world import World

if TYPE_CHECKING:
    from twin.kubelet.worker import PodWorker

_PERIOD_MS: Final = 10 * SECOND_MS
CRITICAL_PRIORITY: Final = 2_000_000_000


class MemoryPressure:
    def __init__(self, world: World, worker_of: Callable[[Pod], "PodWorker"]) -> None:
        self._world = world
        self._worker_of = worker_of
        self._checks: dict[str, Timer] = {}
        self._reliefs: dict[str, Timer] = {}

    def watch(self, machine: Machine) -> None:
        """Look at the node again, since its use of memory has changed course."""
        self._set(self._checks, machine, 0, self._plan)

    def _plan(self, machine: Machine) -> None:
        workers, room = self._workers(machine), self._room(machine)
        now_ms = self._world.clock.now_ms
        last_ms = max([now_ms, *(c.memory_full_ms for w in workers for c in w.containers)])
        # Use only grows until the next start, so the first moment of excess can be bisected.
        moments = range(now_ms, last_ms + 1)
        first = bisect_left(moments, True, key=lambda at: sum(_use(w, at) for w in workers) > room)
        if workers and first < len(moments):
            due_ms = next_tick_ms(moments[first], _PERIOD_MS, machine.relist_phase_ms)
            self._set(self._checks, machine, due_ms - now_ms, self._evict_one)

    def _evict_one(self, machine: Machine) -> None:
        workers, now_ms = self._workers(machine), self._world.clock.now_ms
        if sum(_use(worker, now_ms) for worker in workers) <= self._room(machine):
            self._plan(machine)
            return

        def excess(worker: "PodWorker") -> int:
            return _use(worker, now_ms) - worker.pod.template.requests.get(MEMORY, 0)

        self._post(machine, "True")
        linger_ms = self._world.settings.eviction_pressure_transition_period_ms
        self._set(self._reliefs, machine, linger_ms, lambda _: self._post(machine, "False"))
        candidates = [
            w for w in workers if w.pod.template.priority < CRITICAL_PRIORITY and not w.pod.mirror
        ]
        if candidates:
            victim = min(
                candidates, key=lambda w: (excess(w) <= 0, w.pod.template.priority, -excess(w))
            )
            why = (
                "it used more than it requests" if excess(victim) > 0 else "its priority is lowest"
            )
            victim.evict("Evicted", f"node {machine.name} ran out of memory, and {why}", 0)
        else:
            # The kubelet spares critical pods, and the kernel does not.
            containers = (c for worker in workers for c in worker.containers if c.running)
            max(containers, key=lambda c: c.memory_bytes(now_ms)).exit(KILLED, "OOMKilled")
        self._set(self._checks, machine, _PERIOD_MS, self._evict_one)

    def _post(self, machine: Machine, status: str) -> None:
        node = self._world.store.nodes.get(machine.name)
        if node and machine.connected:
            self._world.api.update_node(node.with_condition("MemoryPressure", status))

    def _workers(self, machine: Machine) -> list["PodWorker"]:
        pods = self._world.store.pods.on(machine.name) if machine.powered else []
        return [w for pod in pods if pod.active and not (w := self._worker_of(pod)).ending]

    def _room(self, machine: Machine) -> int:
        node = self._world.store.nodes.get(machine.name)
        return amount(MEMORY, node.allocatable.get(MEMORY, 0)) if node else 2**63

    def _set(
        self,
        timers: dict[str, Timer],
        machine: Machine,
        delay_ms: int,
        call: Callable[[Machine], None],
    ) -> None:
        if machine.name in timers:
            timers[machine.name].cancel()
        timers[machine.name] = self._world.clock.after(delay_ms, call, machine)


def _use(worker: "PodWorker", at_ms: int) -> int:
    return sum(container.memory_bytes(at_ms) for container in worker.containers)
