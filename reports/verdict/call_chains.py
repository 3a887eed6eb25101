"""Finds the calls by which requests get from where they come in to a given Service."""

from collections import deque
from collections.abc import Iterable

from twin.graph import Call, Graph


class CallChains:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._callers: dict[str, list[Call]] = {}
        for call in graph.calls:
            self._callers.setdefault(call.service, []).append(call)
        self._services_of: dict[str, list[str]] = {}
        for service, workloads in graph.services.items():
            for ref in workloads:
                self._services_of.setdefault(ref, []).append(service)
        self._next: dict[tuple[str, bool], dict[str, tuple[Call, ...]]] = {}

    def to(self, service: str, starts: Iterable[str]) -> list[Call]:
        """Return the fewest calls from one of the `starts`, with none inferred if that can be."""
        graph, starts = self._graph, list(starts)
        callers = [ref for key in starts for ref in graph.services.get(key, ())]
        for inferred in () if service in starts else (False, True):
            steps = self._towards(service, inferred=inferred)
            if chains := [steps[ref] for ref in callers if ref in steps]:
                chains.sort(key=len)
                return list(chains[0])
        return []

    def _ends_at(self, call: Call, service: str) -> bool:
        return call.service == service or (service == self._graph.dns and not call.pooled)

    def _towards(self, service: str, *, inferred: bool) -> dict[str, tuple[Call, ...]]:
        """Return the shortest chain of calls from each workload that has one to the Service."""
        if (service, inferred) not in self._next:
            steps = self._next[service, inferred] = {}
            ends = (
                self._graph.calls if service == self._graph.dns else self._callers.get(service, ())
            )
            waiting: deque[tuple[Call, ...]] = deque(
                (c,) for c in ends if self._ends_at(c, service)
            )
            while waiting:
                chain = waiting.popleft()
                call = chain[0]
                if call.caller not in steps and (inferred or call.basis != "inferred"):
                    steps[call.caller] = chain
                    for key in self._services_of.get(call.caller, ()):
                        waiting += ((each, *chain) for each in self._callers.get(key, ()))
        return self._next[service, inferred]
