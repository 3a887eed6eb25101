"""Multiplies the flows' shares of failure along the graph, for all moments of a run at once."""

from itertools import accumulate
from operator import mul
from typing import Final, TypeAlias

import numpy as np
from numpy.typing import NDArray

from twin.application.requests.flow import Flow
from twin.application.requests.network import Edge, Network
from twin.engine.spans import NEVER_MS, SECOND_MS

# The share of requests that succeeds: at each moment, or one number if it never changes.
Success: TypeAlias = NDArray[np.floating] | float
# A share of failing requests from each second on, until the next one that is listed.
BySecond: TypeAlias = list[tuple[int, float]]

# This many moments are worked out together, which bounds the memory of a large graph.
_MOMENTS_AT_ONCE: Final = 1024


def failing_by_second(
    network: Network, cycles: list[list[str]], flows: list[Flow]
) -> dict[str, tuple[float, BySecond]]:
    """Return, for each target, the share that failed at time zero, and then in each second."""
    edges = (e for each in (network.targets, network.calls) for es in each.values() for e in es)
    changes = {ms for edge in edges for ms in (edge.since_ms, edge.until_ms) if ms < NEVER_MS}
    changes.update(step.time_ms for flow in flows for step in flow.steps)
    # The moment -1 stands for the cluster as it was found, before a step at time zero.
    moments = np.array([-1, *sorted(changes | {0})])
    failing = {name: np.zeros(len(moments)) for name in network.targets}
    for start in range(0, len(moments), _MOMENTS_AT_ONCE):
        part = slice(start, start + _MOMENTS_AT_ONCE)
        chances = _Chances(network, moments[part])
        for group in cycles:
            chances.settle(group)
        for name, legs in network.targets.items():
            failing[name][part] = sum(1 - chances.sparing(edge) for edge in legs)
    moments = moments[1:]
    seconds = np.unique(np.concatenate([moments // SECOND_MS, moments // SECOND_MS + 1]))
    return {
        name: (round(float(each[0]), 9), _averaged(moments, each[1:], seconds))
        for name, each in failing.items()
    }


def _averaged(
    moments: NDArray[np.int64], failing: NDArray[np.float64], seconds: NDArray[np.int64]
) -> BySecond:
    """The last second is past every change, and so shows what lasts."""
    edges = np.append(seconds, seconds[-1] + 1) * SECOND_MS
    times = np.append(moments, edges[-1])
    lost_ms = np.append(0, np.cumsum(failing * np.diff(times)))
    rates = np.abs(np.round(np.diff(np.interp(edges, times, lost_ms)) / np.diff(edges), 7))
    changed = np.append(True, rates[1:] != rates[:-1])
    return list(zip(seconds[changed].tolist(), rates[changed].tolist(), strict=True))


class _Chances:
    def __init__(self, network: Network, moments: NDArray[np.int64]) -> None:
        self._network, self._moments = network, moments
        # Of a request that a workload's pod has taken, the chance that all of its calls succeed.
        self._workloads: dict[str, Success] = {}
        self._own: dict[Flow, Success] = {}
        self._answered: dict[Flow, dict[str, Success]] = {}

    def settle(self, group: list[str]) -> None:
        """In a cycle, each member needs each other once, as much as any call to that one does."""
        own = {ref: self._calls_of(ref) for ref in group}
        self._workloads |= own
        hurt = [ref for ref in group if isinstance(own[ref], np.ndarray) or own[ref] < 1]
        if not (group[1:] and hurt):
            return
        needed = dict.fromkeys(group, 0.0)
        for edge in (edge for ref in group for edge in self._network.calls[ref]):
            for ref in edge.flow.workloads.keys() & needed.keys():
                needed[ref] = max(needed[ref], edge.share)
        factors = [1 - needed[ref] * (1 - own[ref]) for ref in hurt]
        before: list[Success] = [*accumulate(factors, mul, initial=1.0)]
        after: list[Success] = [*accumulate(reversed(factors), mul, initial=1.0)]
        self._workloads |= dict.fromkeys(group, before[-1])
        for i, ref in enumerate(hurt):
            self._workloads[ref] = own[ref] * before[i] * after[-2 - i]

    def sparing(self, edge: Edge) -> Success:
        """Return the share of requests that either does not take this edge, or succeeds on it."""
        success = self._success(edge.flow)
        for lookup in edge.lookups:
            success = success * self._own_success(lookup)
        if edge.fronts:
            success = success * sum(map(self._own_success, edge.fronts)) / len(edge.fronts)
        if edge.since_ms or edge.until_ms < NEVER_MS:
            taken = (self._moments >= (edge.since_ms or -1)) & (self._moments < edge.until_ms)
            return 1 - edge.share * taken * (1 - success)
        return success if edge.share == 1 else 1 - edge.share * (1 - success)

    def _calls_of(self, workload: str) -> Success:
        success: Success = 1.0
        for edge in self._network.calls.get(workload, ()):
            success = success * self.sparing(edge)
        return success

    def _success(self, flow: Flow) -> Success:
        if self._workloads.keys().isdisjoint(flow.workloads):
            return self._own_success(flow)
        parts = self._answered_by(flow).items()
        return sum((share * self._workloads.get(ref, 1.0) for ref, share in parts), 0.0)

    def _own_success(self, flow: Flow) -> Success:
        if flow not in self._own:
            self._own[flow] = sum(self._answered_by(flow).values(), 0.0)
        return self._own[flow]

    def _answered_by(self, flow: Flow) -> dict[str, Success]:
        if flow not in self._answered:
            steps = flow.steps
            self._answered[flow] = dict(steps[0].answered)
            if steps[1:]:
                at = np.searchsorted([step.time_ms for step in steps[1:]], self._moments, "right")
                self._answered[flow] = {
                    ref: np.array([step.answered.get(ref, 0.0) for step in steps])[at]
                    for ref in flow.workloads
                }
        return self._answered[flow]
