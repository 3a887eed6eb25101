"""Builds a run's network: from each entry point and declared Service, through every call."""

from collections import deque
from typing import Final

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
from twin.model.template import Template
from twin.run import Doubt
from twin.world import World

_UNRECOGNISED: Final = "No add-on is known to serve these, so their requests go straight to pods"
_OUTSIDE: Final = "Services without a selector always answer"
_DOWN: Final = "Services that were down at time zero are not needed by those that name them"


class Tracer:
    def __init__(self, world: World, flows: Flows) -> None:
        self._world, self._flows = world, flows
        self.network = Network()
        self._calls = Calls(world.store, world.addons, world.config.behaviors)
        self._paths = CallPaths(world, self._calls)
        self._traced: set[Template] = set()
        self._waiting: deque[Pod] = deque()
        # By workload: the pod that was traced last, its calls, and the sidecar that they pass.
        self._callers: dict[str, tuple[Pod, list[Call], str]] = {}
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

    def note(self, flow: Flow) -> bool:
        """Trace the calls of the flow's pods of new templates, and return whether it has any."""
        new = {p.template: p for p in flow.routed.values() if p.template not in self._traced}
        self._traced.update(new)
        # The last pod of a workload decides, so the newest goes last.
        self._waiting += sorted(new.values(), key=lambda pod: pod.created_ms)
        if new and self._started:
            self._world.clock.after(0, self._trace_calls)
        return bool(new)

    def _service_changed(self, old: Service | None, new: Service | None) -> None:
        """Once a Service routes by topology, its callers can no longer share one flow."""
        if old and new and is_topology_aware(new) and not is_topology_aware(old):
            self._waiting += (pod for pod, _, _ in self._callers.values())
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
            pod = self._waiting.popleft()
            calls = self._calls.of(pod, self._world.wiring.mentions)
            made = pod, calls, self._paths.sidecar_of(pod)
            known, self._callers[pod.workload] = self._callers.get(pod.workload), made
            if known is None or known[1:] != made[1:]:
                lookups = self._lookups(pod) if any(not call.pooled for call in calls) else ()
                edges = [edge for call in calls if (edge := self._edge(pod, call, lookups))]
                self._replace(self.network.calls, pod.workload, edges)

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
