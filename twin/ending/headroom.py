"""What was requested of each node whose pods changed, before a run and after it."""

from collections import defaultdict
from collections.abc import Iterable
from itertools import chain

from twin.model.pod import TERMINAL, Pod
from twin.model.quantity import CPU, MEMORY, amount
from twin.run import Headroom
from twin.start.base import Base
from twin.world import World


def headroom(world: World) -> list[Headroom]:
    before, after = world.base.store, world.store
    if not (names := sorted(after.pods.by_node.written())):
        return []
    at_first = world.base.derived(_requested_at_time_zero)
    # To walk all pods in their order is quicker than to look most of them up.
    most = 3 * len(names) > len(after.nodes)
    now = _requested(after.pods if most else chain.from_iterable(map(after.pods.on, names)))
    rows = []
    for name in names:
        if node := after.nodes.get(name) or before.nodes.get(name):
            has, then = node.allocatable, at_first[name]
            cpu, memory = amount(CPU, has.get(CPU, 0)), amount(MEMORY, has.get(MEMORY, 0))
            rows.append(Headroom(name, cpu, then[0], now[name][0], memory, then[1], now[name][1]))
    return rows


def _requested_at_time_zero(base: Base) -> dict[str, list[int]]:
    return _requested(base.store.pods)


def _requested(pods: Iterable[Pod]) -> dict[str, list[int]]:
    """Return the CPU and the memory, by node."""
    by_node: dict[str, list[int]] = defaultdict(lambda: [0, 0])
    template = None
    for pod in pods:
        if pod.phase not in TERMINAL:
            if pod.template is not template:
                template = pod.template
                cpu, memory = template.requests.get(CPU, 0), template.requests.get(MEMORY, 0)
            total = by_node[pod.node]
            total[0] += cpu
            total[1] += memory
    return by_node
