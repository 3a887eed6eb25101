"""What was requested of each node whose pods changed, before a run and after it."""

from twin.model.pod import TERMINAL, Pod
from twin.model.quantity import CPU, MEMORY, amount
from twin.run import Headroom
from twin.start.base import Base
from twin.world import World


def headroom(world: World) -> list[Headroom]:
    before, after = world.base.store, world.store
    rows, known = [], world.base.derived(_requested_at_time_zero)
    for name in sorted(after.pods.by_node.written()):
        if node := after.nodes.get(name) or before.nodes.get(name):
            has = node.allocatable
            cpu, memory = amount(CPU, has.get(CPU, 0)), amount(MEMORY, has.get(MEMORY, 0))
            then = known[name] = known.get(name) or _requested(before.pods.on(name))
            now = _requested(after.pods.on(name))
            rows.append(Headroom(name, cpu, then[0], now[0], memory, then[1], now[1]))
    return rows


def _requested_at_time_zero(base: Base) -> dict[str, tuple[int, int]]:
    """Runs fill this in, by node."""
    return {}


def _requested(pods: list[Pod]) -> tuple[int, int]:
    cpu = memory = 0
    for pod in pods:
        if pod.phase not in TERMINAL:
            requests = pod.template.requests
            cpu += requests.get(CPU, 0)
            memory += requests.get(MEMORY, 0)
    return cpu, memory
