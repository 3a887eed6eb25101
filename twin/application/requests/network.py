"""The flows of a run as a graph: what leads from a target to a flow, and from a pod's call on."""

from collections.abc import Iterator
from dataclasses import dataclass, field

from twin.application.requests.flow import Flow
from twin.engine.spans import NEVER_MS


@dataclass
class Edge:
    """A share of requests that takes a flow, from one time until another."""

    flow: Flow
    share: float
    # A call needs all of its lookups. An entry point's requests each pass one of its fronts.
    lookups: tuple[Flow, ...] = ()
    fronts: tuple[Flow, ...] = ()
    # The calls a second that were measured, if they were.
    rate_per_second: float = 0
    since_ms: int = field(default=0, compare=False)
    until_ms: int = NEVER_MS


@dataclass
class Network:
    # By entry point, or by the ref of a Service that has declared traffic.
    targets: dict[str, list[Edge]] = field(default_factory=dict)
    # By workload.
    calls: dict[str, list[Edge]] = field(default_factory=dict)

    def callees(self, workload: str) -> Iterator[str]:
        for edge in self.calls.get(workload, ()):
            yield from edge.flow.workloads

    def cycles(self) -> list[list[str]]:
        """Return the callers in groups that call each other, each after the groups that it calls.

        These are the strongly connected components, found by Tarjan's algorithm.
        """
        groups: list[list[str]] = []
        stack: list[str] = []
        # The lowest place on the stack that each is known to reach; None once it is in a group.
        low: dict[str, int | None] = {}
        for root in self.calls:
            walk = [] if root in low else [(root, len(stack), self.callees(root))]
            while walk:
                node, place, callees = walk[-1]
                if node not in low:
                    low[node] = place
                    stack.append(node)
                for callee in callees:
                    if callee not in low:
                        walk.append((callee, len(stack), self.callees(callee)))
                        break
                    _lower(low, node, callee)
                else:
                    walk.pop()
                    if low[node] == place:
                        groups.append(stack[place:])
                        low |= dict.fromkeys(stack[place:])
                        del stack[place:]
                    elif walk:
                        _lower(low, walk[-1][0], node)
        return groups


def _lower(low: dict[str, int | None], node: str, reached: str) -> None:
    own, other = low[node], low[reached]
    if own is not None and other is not None and other < own:
        low[node] = other
