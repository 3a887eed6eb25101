"""A node's power and network link, which the API never sees directly.

No upstream file: the machine and its container runtime are not part of Kubernetes.
"""

from typing import Final

from twin.engine.clock import Timer
from twin.engine.config import CORES_PER_POD_START
from twin.engine.spans import SECOND_MS
from twin.model.quantity import CPU, amount
from twin.world import World

# The kubelet lists its containers this often, and only so learns that one started or exited.
# Upstream constant: genericPlegRelistPeriod.
RELIST_MS: Final = SECOND_MS


class Machine:
    def __init__(self, name: str, relist_phase_ms: int, cores: float, *, powered: bool) -> None:
        self.name = name
        self._cores = max(CORES_PER_POD_START, cores)
        self.relist_phase_ms = relist_phase_ms
        self.powered = powered
        self.cut_off_ms: int | None = None
        # Whether requests reach its pods, and whether its kubelet talks to the API server.
        self.reachable = self.connected = powered
        self.needs_reboot = not powered
        self.shutting_down = False
        self.runtime_busy_ms = 0
        self.timers: list[Timer] = []

    def share_runtime(self, now_ms: int, latency_ms: int) -> int:
        """Queue a pod's start at the container runtime, and return the time that this adds."""
        work_ms = int(latency_ms * CORES_PER_POD_START / self._cores)
        if self.runtime_busy_ms < now_ms:
            self.runtime_busy_ms = now_ms
        self.runtime_busy_ms += work_ms
        return work_ms


class Machines(dict[str, Machine]):
    """Machines by name, each made when first asked for."""

    def __init__(self, world: World) -> None:
        super().__init__()
        self._world = world
        self._draws = world.draws("relist")

    def __missing__(self, name: str) -> Machine:
        world = self._world
        node = world.base.store.nodes.get(name) or world.store.nodes.get(name)
        powered = node is not None and name not in world.base.silent_since_ms
        cores = amount(CPU, node.allocatable.get(CPU, 0)) / 1000 if node else 0
        phase_ms = self._draws.below(RELIST_MS, name)
        machine = self[name] = Machine(name, phase_ms, cores, powered=powered)
        machine.connected = powered and world.api.up
        return machine
