"""The requests a second on each flow, and the pods that they overload."""

from collections import defaultdict
from collections.abc import Iterable

from twin.application.behaviors import Behaviors
from twin.application.requests.flow import Flow
from twin.application.requests.network import Network
from twin.engine.spans import NEVER_MS
from twin.model.pod import Pod
from twin.world import World


def flow_rates(network: Network, declared: dict[str, float]) -> dict[Flow, float]:
    """Pass declared traffic down the calls. A call gets no less than was measured of it."""
    rates: defaultdict[Flow, float] = defaultdict(float)
    incoming: defaultdict[str, float] = defaultdict(float)

    def send(flow: Flow, rate: float) -> None:
        rates[flow] += rate
        for pod in flow.routed.values():
            incoming[pod.workload] += rate / len(flow.routed)

    for name, rate in declared.items():
        for edge in (each for each in network.targets.get(name, ()) if each.until_ms == NEVER_MS):
            send(edge.flow, rate * edge.share)
            for front in edge.fronts:
                rates[front] += rate * edge.share / len(edge.fronts)
    # Each caller sends once, after those that call it, which cuts a cycle.
    for ref in (ref for group in reversed(network.cycles()) for ref in group):
        rate = incoming[ref]
        for edge in (each for each in network.calls.get(ref, ()) if each.until_ms == NEVER_MS):
            send(edge.flow, max(rate * edge.share, edge.rate_per_second))
    return {flow: rate for flow, rate in rates.items() if rate}


class Overload:
    def __init__(self, world: World, behaviors: Behaviors) -> None:
        self._world, self._behaviors = world, behaviors
        # For each workload, the highest request rate that has overloaded one of its pods.
        self._heaviest: dict[str, float] = {}

    def measure(self, flows: Iterable[Flow], rates: dict[Flow, float]) -> None:
        """The flows must be all that share pods, since each adds to the load on those."""
        flows = list(flows)
        loads: defaultdict[str, float] = defaultdict(float)
        pods: dict[str, Pod] = {}
        for flow in (each for each in flows if each in rates):
            pods |= flow.routed
            for key, share in flow.shares().items():
                loads[key] += share * rates[flow]
        dropping = {}
        for key, load in loads.items():
            pod, load = pods[key], round(load, 9)
            limits = (each.capacity_per_second for each in self._behaviors.of(pod).values())
            limit = min((limit for limit in limits if limit is not None), default=load)
            if limit < load:
                dropping[key] = 1 - limit / load
                self._note(pod.workload, load, limit)
        for flow in flows:
            flow.dropping = {key: part for key, part in dropping.items() if key in flow.routed}
            flow.measure()

    def _note(self, workload: str, load: float, limit: float) -> None:
        if self._heaviest.get(workload, 0) < load:
            self._heaviest[workload] = load
            cause = f"a pod gets {load:,.0f} requests a second, and can answer {limit:,.0f}"
            self._world.history.workload(workload, "overloaded", cause=cause)
