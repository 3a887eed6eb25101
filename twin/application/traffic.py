"""The requests of a run: those that a scenario declares, and those of customers at entry points."""

from collections.abc import Callable, Set
from itertools import product
from typing import Final, NamedTuple

from twin.application.behaviors import Behaviors
from twin.application.graph import graph_of
from twin.application.requests.flow import Flow
from twin.application.requests.flows import Flows
from twin.application.requests.load import Overload, flow_rates
from twin.application.requests.losses import BySecond, failing_by_second
from twin.application.requests.root_causes import root_causes
from twin.application.requests.tracing import Tracer
from twin.engine.limits import check_traffic
from twin.engine.spans import SECOND_MS
from twin.graph import LossRow, RootCause, declared_name, is_entry_point
from twin.model.pod import Pod
from twin.run import TrafficRow
from twin.start.installed import System
from twin.world import World

_LOOKUPS: Final = "Each call opens a new connection, and so needs DNS, unless it is `pooled`"
_RETRIES: Final = "A request that a proxy retries succeeds, however long it has waited"


class Requests(NamedTuple):
    """The fields of a `Run` that have these names."""

    traffic: list[TrafficRow]
    losses: list[LossRow]
    root_causes: dict[str, tuple[RootCause, ...]]


class TrafficModel:
    def __init__(self, world: World, behaviors: Behaviors, unreachable: Set[str]) -> None:
        """`unreachable` holds, at any moment, the nodes that no request gets to."""
        self._world, config = world, world.config
        self._flows = Flows(world, unreachable, self._flow_regrouped, self._flow_changed)
        self.nodes_changed = self._flows.nodes_changed
        self._tracer = Tracer(world, self._flows, self._network_changed)
        self._declared = {each.target: each.rate_per_second for each in config.traffic}
        self._rates: dict[Flow, float] | None = None
        self._overload: Overload | None = None
        # These are called with each workload whose requests have become more or fewer.
        self.on_load_change: list[Callable[[str], None]] = []
        limited = any(each.capacity_per_second is not None for each in config.behaviors)
        self._costly = limited or any(each.cpu_per_request_millicores for each in config.behaviors)
        if config.installing:
            return
        calls = graph_of(world.base, config).calls if self._costly else ()
        callers = dict.fromkeys(call.caller for call in calls if call.rate_per_second)
        self._tracer.start([world.base.pods_of(ref)[-1] for ref in callers])
        world.wiring.on_change.append(self._tracer.trace_targets)
        if limited:
            self._overload = Overload(world, behaviors)
            self._overload.measure(self._flows, self._flow_rates())
        for flow in self._flows:
            del flow.steps[:-1]
            flow.usual = flow.steps[0].failing

    def set_primary(self, system: System, *, present: bool) -> None:
        self._flows.set_primary(system, present=present)

    def rate_to(self, pods: list[Pod]) -> float:
        """Return the requests a second that are meant for these pods."""
        flows, rates = self._flows.of_workloads(pod.workload for pod in pods), self._flow_rates()
        return sum(rates.get(flow, 0) for flow in flows)

    def _flow_rates(self) -> dict[Flow, float]:
        if self._rates is None:
            declared = {declared_name(target): rate for target, rate in self._declared.items()}
            self._rates = flow_rates(self._tracer.network, declared)
        return self._rates

    def _flow_changed(self, flow: Flow) -> None:
        if self._overload and flow.steps:
            self._overload.measure(self._flows.sharing_pods(flow), self._flow_rates())
        else:
            flow.measure()

    def _flow_regrouped(self, flow: Flow) -> None:
        self._tracer.note(flow)

    def _network_changed(self) -> None:
        before, self._rates = self._rates or {}, None
        rates = self._flow_rates() if self._costly else {}
        for flow in before | rates:
            if before.get(flow) != rates.get(flow):
                self._flow_changed(flow)
                for call, workload in product(self.on_load_change, flow.workloads):
                    call(workload)

    def outcome(self, ended_ms: int, *, settled: bool) -> Requests:
        network = self._tracer.network
        if not network.targets:
            return Requests([], [], {})
        cycles, flows = network.cycles(), list(self._flows)
        failing = failing_by_second(network, cycles, flows)
        self._note_assumptions()
        declared = {
            target: (failing[name] if is_entry_point(target) else failing.pop(name))[1]
            for target in self._declared
            if (name := declared_name(target)) in failing
        }
        losses = [
            LossRow(second * SECOND_MS, name, rate)
            for name, (usual, rates) in failing.items()
            # One that was down already has nothing to lose, which is not the same as no loss.
            if usual < 1
            for second, rate in _beyond(usual, rates)
        ]
        for name, (usual, _) in failing.items():
            if usual:
                text = "What these entry points lost already at time zero is not counted"
                self._world.history.assume(text, name)
        causes = {
            name: each for name, each in root_causes(network, cycles, ended_ms).items() if each
        }
        rows = self._traffic_rows(declared, ended_ms, settled=settled)
        return Requests(rows, sorted(losses), causes)

    def _note_assumptions(self) -> None:
        """Only a flow that lost a pod puts its assumption to the test."""
        world = self._world
        edges = (edge for edges in self._tracer.network.calls.values() for edge in edges)
        if any(lookup.steps[1:] for edge in edges for lookup in edge.lookups):
            world.history.assume(_LOOKUPS)
        for flow in self._flows:
            if flow.retried:
                world.history.assume(_RETRIES, flow.path.proxy)

    def _traffic_rows(
        self, failing: dict[str, BySecond], ended_ms: int, *, settled: bool
    ) -> list[TrafficRow]:
        """Return the requests and failures of each target in each second, up to a whole second.

        If requests still fail when the cluster has settled, one more second is added to show that.
        """
        lasts = settled and any(rates[-1][1] for rates in failing.values())
        seconds = max(1, -(-ended_ms // SECOND_MS) + lasts)
        check_traffic(len(failing), seconds)
        rows = []
        for target, rates in failing.items():
            (namespace, _, service), rate = target.partition("/"), self._declared[target]
            ends = [*(second for second, _ in rates[1:]), seconds]
            for (start, share), end in zip(rates, ends, strict=True):
                counts = namespace, service, rate, round(rate * share, 3)
                rows += [TrafficRow(second, *counts) for second in range(start, min(end, seconds))]
        return sorted(rows, key=lambda row: row.time_s)


def _beyond(usual: float, rates: BySecond) -> BySecond:
    """Leave out the share that fails whatever the run does."""
    return [(second, max(0.0, round(rate - usual, 6))) for second, rate in rates]
