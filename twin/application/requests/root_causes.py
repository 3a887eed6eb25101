"""Finds the flows whose own failures cost each target the most."""

from collections import defaultdict
from collections.abc import Iterable
from functools import cache
from heapq import nlargest
from typing import Final, NamedTuple

from twin.application.requests.flow import Flow
from twin.application.requests.network import Edge, Network
from twin.engine.spans import SECOND_MS
from twin.graph import Failure, RootCause

_MOST_CAUSES: Final = 4
# Paths multiply without bound in a deep graph, and beyond this many every request is sure to fail.
_MOST_USES: Final = 1e6


class _Harm(NamedTuple):
    lost_ms: float
    lasted_ms: int
    failure: Failure
    culprit: str | None


def root_causes(
    network: Network, cycles: list[list[str]], ended_ms: int
) -> dict[str, tuple[RootCause, ...]]:
    """Return each target's causes, worst first."""
    harm = cache(lambda flow: _harm(flow, ended_ms))
    # For each workload, how many times one of its requests uses each failing flow.
    uses: dict[str, dict[Flow, float]] = {}

    def cost_ms(flow: Flow, times: float) -> float:
        found = harm(flow)
        return min(times * found.lost_ms, found.lasted_ms) if found else 0

    def gather(edges: Iterable[Edge]) -> dict[Flow, float]:
        found: dict[Flow, float] = {}
        for edge in edges:
            parts = [(flow, 1.0) for flow in (edge.flow, *edge.lookups)]
            parts += [(flow, 1 / len(edge.fronts)) for flow in edge.fronts]
            for ref in edge.flow.workloads:
                parts += uses.get(ref, {}).items()
            for flow, times in parts:
                if harm(flow):
                    found[flow] = min(_MOST_USES, found.get(flow, 0) + edge.share * times)
        return dict(nlargest(_MOST_CAUSES, found.items(), key=lambda each: cost_ms(*each)))

    for group in cycles:
        edges = (edge for ref in group for edge in network.calls.get(ref, ()))
        uses |= dict.fromkeys(group, gather(edges))

    def worst(edges: list[Edge]) -> tuple[RootCause, ...]:
        causes: dict[str, RootCause] = {}
        for flow, times in gather(edges).items():
            if (found := harm(flow)) and (seconds := round(cost_ms(flow, times) / SECOND_MS, 3)):
                path = flow.path
                cause = RootCause(found.culprit, path.service, found.failure, seconds, path.through)
                causes.setdefault(found.culprit or path.service, cause)
        return tuple(causes.values())

    return {name: worst(edges) for name, edges in network.targets.items()}


def _harm(flow: Flow, ended_ms: int) -> _Harm | None:
    """Sum up what failed beyond what already did at time zero, and say how most of it did."""
    steps, usual = flow.steps, flow.usual
    lost: dict[tuple[Failure, str | None], float] = defaultdict(float)
    lasted_ms = 0
    # What still fails at the end counts for a further second, so that it is never left out.
    ends = [*(step.time_ms for step in steps[1:]), ended_ms + SECOND_MS]
    for step, until_ms in zip(steps, ends, strict=True):
        if step.failing > usual and until_ms > step.time_ms:
            lasted_ms += until_ms - step.time_ms
            lost[step.failure, step.culprit] += (step.failing - usual) * (until_ms - step.time_ms)
    return _Harm(sum(lost.values()), lasted_ms, *max(lost, key=lost.__getitem__)) if lost else None
