"""A node's power and link, which the API never sees directly."""

from twin.engine.clock import Timer
from twin.model.quantity import CPU, amount
from twin.world import World


class Machine:
    def __init__(self, name: str, relist_phase_ms: int, cores: float, *, powered: bool) -> None:
        self.name = name
        self._cores = cores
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
        """Pods that start together share the node's cores, two to a start, and finish together.

        Return the work that this start adds.
        """
        work_ms = int(latency_ms * 2 / max(2, self._cores))
        self.runtime_busy_ms = max(now_ms, self.runtime_busy_ms) + work_ms
        return work_ms

    def cancel_timers(self) -> None:
        for timer in self.timers:
            timer.cancel()
        self.timers = []


class Machines(dict[str, Machine]):
    """Machines by name, each made when first asked for."""

    def __init__(self, world: World) -> None:
        super().__init__()
        self._world = world
        self._draws = world.draws("relist")

    def __missing__(self, name: str) -> Machine:
        world = self._world
        found = world.base.store.nodes.get(name)
        # A node that was silent in the snapshot is taken to be off.
        powered = found.readiness != "Unknown" if found else name in world.store.nodes
        node = found or world.store.nodes.get(name)
        cores = amount(CPU, node.allocatable.get(CPU, 0)) / 1000 if node else 0
        machine = self[name] = Machine(name, self._draws.below(1000, name), cores, powered=powered)
        machine.connected = powered and world.api.up
        return machine
