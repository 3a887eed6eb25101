"""Builds a run's network: from each entry point and declared Service, through every call."""

from collections import deque
from collections.abc import Callable, Set
from operator import attrgetter
from typing import Final, NamedTuple

from twin.application.calls import Calls
from twin.application.entry_points import EntryPoint, EntryPoints
from twin.application.paths import Path
from twin.application.requests.call_paths import CallPaths
from twin.application.requests.flow import Flow
from twin.application.requests.flows import Flows
from twin.application.requests.network import Edge, Network
from twin.application.requests.topology import is_topology_aware
from twin.engine.spans import NEVER_MS
from twin.graph import Call, declared_name, is_entry_point
from twin.model.pod import Pod
from twin.model.policy import Service
from twin.model.routes import Mentions
from twin.model.template import Template
from twin.run import Doubt
from twin.world import World

_UNRECOGNISED: Final = "No add-on is known to serve these, so their requests go straight to pods"
_OUTSIDE: Final = "Services without a selector always answer"
_DOWN: Final = "Services that were down at time zero are not needed by those that name them"


class _Caller(NamedTuple):
    """The pod that stands for a workload, with the Services that objects named when it started."""

    pod: Pod
    mentions: dict[str, Mentions]
    calls: list[Call]
    sidecar: str


class Tracer:
    def __init__(self, world: World, flows: Flows, on_change: Callable[[], None]) -> None:
        """`on_change` is called when requests may have begun to go elsewhere."""
        self._world, self._flows, self._on_change = world, flows, on_change
        self.network = Network()
        self._calls = Calls(world.store, world.addons, world.config.behaviors)
        self._paths = CallPaths(world, self._calls)
        self._traced: set[Template] = set()
        self._waiting: deque[Pod] = deque()
        self._callers: dict[str, _Caller] = {}
        # The workloads that each flow sends to at present.
        self._reached: dict[Flow, Set[str]] = {}
        self._entry_points: dict[str, EntryPoint] = {}
        # The inferred calls and lookups that failed at time zero, when their callers did not.
        self._needless: set[tuple[str, Flow]] = set()
        self._started = False

    def start(self, callers: list[Pod]) -> None:
        """`callers` send requests of their own accord."""
        self._waiting += callers
        self.trace_targets()
        if self.network.calls:
            self._world.store.services.watch(self._service_changed)
        self._started = True

    def note(self, flow: Flow) -> None:
        """Trace those of the flow's pods that may make other calls than are known."""
        # The last pod of a workload decides, so the newest goes last.
        pods = sorted(flow.routed.values(), key=attrgetter("created_ms"))
        new = {pod.template: pod for pod in pods if pod.template not in self._traced}
        self._traced.update(new)
        self._waiting += new.values()
        newest = {pod.workload: pod for pod in pods}
        before, self._reached[flow] = self._reached.get(flow, set()), newest.keys()
        if self._started:
            self._waiting += filter(self._takes_over, newest.values())
            if self._waiting or newest.keys() != before:
                self._world.clock.after(0, self._trace_calls)

    def _takes_over(self, pod: Pod) -> bool:
        """A known template counts again after a rollback, or an edit of a ConfigMap."""
        if (known := self._callers.get(pod.workload)) is None:
            return False
        world, template = self._world, known.pod.template
        is_newer = pod.snapshot_pod is None and pod.created_ms > known.pod.created_ms
        if pod.template is not template:
            return is_newer or not any(p.active for p in world.store.pods.made_from(template))
        # What the workload itself has come to name since is for the pods of its next template.
        then, now = known.mentions, world.wiring.mentions
        return is_newer and then is not now and then.get(pod.workload) == now.get(pod.workload)

    def _service_changed(self, old: Service | None, new: Service | None) -> None:
        """Once a Service routes by topology, its callers can no longer share one flow."""
        if old and new and is_topology_aware(new) and not is_topology_aware(old):
            self._waiting += (caller.pod for caller in self._callers.values())
            self._callers.clear()
            self._world.clock.after(0, self._trace_calls)

    def trace_targets(self) -> None:
        world = self._world
        found = EntryPoints(world.base, world.addons, world.wiring.routes).by_name
        # An entry point that a step makes has had no customers yet.
        for name in self._entry_points if self._started else found:
            entry = found.get(name, EntryPoint((), {}))
            if entry != self._entry_points.get(name):
                self._entry_points[name] = entry
                self._replace(self.network.targets, name, self._legs(entry))
                if not entry.recognised:
                    world.history.assume(_UNRECOGNISED, name)
                if not entry.backends and name in world.base.snapshot.routes:
                    summary = f"{name} no longer leads to any Service"
                    remedy = "check its rules; if that is meant, ignore {finding: service-emptied}"
                    world.history.doubt(Doubt("service-emptied", None, summary, remedy))
        for each in () if self._started else world.config.traffic:
            if not is_entry_point(each.target):
                self.network.targets[declared_name(each.target)] = self._declared(each.target)
        self._trace_calls()

    def _trace_calls(self) -> None:
        while self._waiting:
            pod, mentions = self._waiting.popleft(), self._world.wiring.mentions
            calls = self._calls.of(pod, mentions)
            made = _Caller(pod, mentions, calls, self._paths.sidecar_of(pod))
            known, self._callers[pod.workload] = self._callers.get(pod.workload), made
            if known is None or (known.calls, known.sidecar) != (calls, made.sidecar):
                lookups = self._lookups(pod) if any(not call.pooled for call in calls) else ()
                edges = [edge for call in calls if (edge := self._edge(pod, call, lookups))]
                self._replace(self.network.calls, pod.workload, edges)
        if self._started:
            self._on_change()

    def _replace(self, table: dict[str, list[Edge]], name: str, edges: list[Edge]) -> None:
        if not self._started:
            table[name] = edges
            return
        # A change at time zero comes after the cluster as it was found.
        now_ms = max(1, self._world.clock.now_ms)
        current = [edge for edge in table.setdefault(name, []) if edge.until_ms == NEVER_MS]
        if current != edges:
            for edge in current:
                edge.until_ms = now_ms
            for edge in edges:
                edge.since_ms = now_ms
            table[name] += edges

    def _legs(self, entry: EntryPoint) -> list[Edge]:
        fronts = tuple(map(self._flows.get, entry.fronts))
        return [
            Edge(self._flows.get(path), share, fronts=fronts)
            for path, share in entry.backends.items()
            if not self._is_outside(path.service)
        ]

    def _declared(self, key: str) -> list[Edge]:
        """Requests to a proxy go on to its entry points; those to a backend come through one."""
        world, entries = self._world, self._entry_points.values()
        service = world.store.services.get(key)
        if service and world.addons.with_selector(service).selector is None:
            summary = f"Service {key} has no selector, so the twin cannot tell its endpoints"
            remedy = "send traffic to its pods' Service"
            world.history.doubt(Doubt("no-selector", None, summary, remedy))
            return []
        legs = [
            Edge(leg.flow, leg.share, fronts=(self._flows.get(front),))
            for entry in entries
            for front in entry.fronts
            if front.service == key
            for leg in self._legs(entry)
            if leg.flow.steps[0].failing < 1
        ]
        for entry in () if legs else entries:
            if legs := [leg for leg in self._legs(entry) if leg.flow.path.service == key]:
                break
        total = sum(leg.share for leg in legs)
        for leg in legs:
            leg.share /= total
        return legs or [Edge(self._flows.get(Path(key)), 1)]

    def _is_outside(self, key: str) -> bool:
        service = self._world.store.services.get(key)
        outside = bool(service and self._world.addons.with_selector(service).selector is None)
        if outside:
            self._world.history.assume(_OUTSIDE, key)
        return outside

    def _edge(self, pod: Pod, call: Call, lookups: tuple[Flow, ...]) -> Edge | None:
        needed = () if call.pooled else lookups
        if self._is_outside(call.service):
            # It answers, but its name must still be looked up.
            return Edge(needed[0], call.share, needed[1:]) if needed else None
        if call.basis == "declared" and call.service not in self._world.store.services:
            summary = f"{call.caller} is declared to call {call.service}, which is no Service"
            remedy = "correct `calls`: write NAMESPACE/NAME, without a port or a domain"
            self._world.history.doubt(Doubt("blind-spot", None, summary, remedy))
            if not self._started:
                return None
        flow = self._flows.get(self._paths.of(pod, call))
        if call.basis == "inferred" and not self._is_needed(pod, flow):
            self._world.history.assume(_DOWN, call.service)
            return None
        return Edge(flow, call.share, needed, rate_per_second=call.rate_per_second or 0)

    def _lookups(self, pod: Pod) -> tuple[Flow, ...]:
        flows = map(self._flows.get, self._paths.lookups(pod))
        return tuple(flow for flow in flows if self._is_needed(pod, flow))

    def _is_needed(self, pod: Pod, flow: Flow) -> bool:
        if not self._started and flow.steps[0].failing == 1:
            self._needless.add((pod.workload, flow))
        return (pod.workload, flow) not in self._needless
