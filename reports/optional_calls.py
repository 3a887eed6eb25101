"""Finds the inferred calls that real traffic did without. A wrong find would give a false PASS."""

from collections.abc import Collection, Iterator, Sequence
from typing import Final

from twin.engine.spans import SECOND_MS
from twin.graph import Call, Graph
from twin.run import Run, TrafficRow, traffic_by_target

# Our own: the seconds at each end of an outage that prove nothing, as a pod may have answered.
_MARGIN_S: Final = 2
# Our own: a proof takes this many seconds of one outage, each with a request.
_LEAST_S: Final = 15
# These steps may change what a caller does, or which pods a Service has.
_REWIRING: Final = frozenset({"apply", "patch"})


def optional_calls(runs: Sequence[tuple[Run, Graph]]) -> set[tuple[str, str]]:
    """Return each caller with a Service, where a run proves it optional and none says otherwise."""
    proved, disproved = set(), set()
    for run, graph in runs:
        if run.source != "live" or not run.traffic:
            continue
        rows = traffic_by_target(run.traffic)
        maybe, surely = ({k: _reached(graph, k, sure) for k in rows} for sure in (False, True))
        for call in graph.calls:
            loads = [key for key in rows if call.caller in maybe[key]]
            if call.basis != "inferred" or not loads:
                continue
            for seconds in _outages(run, graph.services.get(call.service, ())):
                during = {key: [r for r in rows[key] if r.time_s in seconds] for key in loads}
                if any(row.failures for each in during.values() for row in each):
                    disproved.add((call.caller, call.service))
                elif _is_as_described(run, call) and any(
                    call.caller in surely[key] and _is_enough(each, seconds)
                    for key, each in during.items()
                ):
                    proved.add((call.caller, call.service))
    return proved - disproved


def _is_enough(rows: Sequence[TrafficRow], seconds: range) -> bool:
    inner = seconds[_MARGIN_S:-_MARGIN_S]
    return sum(row.requests > 0 and row.time_s in inner for row in rows) >= _LEAST_S


def _is_as_described(run: Run, call: Call) -> bool:
    """Whether the whole run was seen, and the graph of time zero held throughout."""
    return not run.new_workloads and not any(
        event.event == "gap"
        or (event.kind == "Step" and event.action in _REWIRING)
        or (event.event == "rolloutStarted" and event.workload == call.caller)
        for event in run.timeline
    )


def _reached(graph: Graph, service: str, surely: bool) -> set[str]:
    """Return the workloads that a request to the Service may pass through, or surely does."""
    found: set[str] = set()
    services = [service]
    while services:
        behind = set(graph.services.get(services.pop(), ()))
        if new := set() if surely and len(behind) > 1 else behind - found:
            found |= new
            services += (
                call.service
                for call in graph.calls
                if call.caller in new
                and (not surely or (call.basis, call.share) == ("declared", 1))
            )
    return found


def _outages(run: Run, workloads: Collection[str]) -> Iterator[range]:
    """Yield the seconds in which no pod of the workloads can have answered.

    A pod that is unready or terminating may still answer on open connections. So may one whose node
    has only gone silent, even after its deletion.
    """
    if not workloads or not run.initial.workloads.keys() >= set(workloads):
        return
    initial = (pod for ref in workloads for pod in run.initial.workloads[ref].pods)
    # The node of each pod that may have connections.
    pods = {pod.name: pod.node for pod in initial if pod.node}
    silent = {name for name, node in run.initial.nodes.items() if not node.ready}
    crashed: set[str] = set()
    since_ms = None if pods else 0
    for event in run.timeline:
        what = event.event
        if event.kind == "Pod" and event.workload in workloads:
            if what == "ready":
                pods[event.name] = event.node
            elif what in ("succeeded", "failed", "deleted") and event.node not in silent:
                pods.pop(event.name, None)
        elif event.kind != "Node":
            continue
        elif what == "crashed" and event.reason != "HeartbeatsStopped":
            crashed.add(event.name)
        elif what in ("crashed", "partitioned", "unready") and event.name not in crashed:
            silent.add(event.name)
        elif what in ("recovered", "ready"):
            crashed.discard(event.name)
            silent.discard(event.name)
        down = crashed.issuperset(pods.values())
        if down and since_ms is None:
            since_ms = event.time_ms
        elif not down and since_ms is not None:
            yield range(since_ms // SECOND_MS, event.time_ms // SECOND_MS)
            since_ms = None
    if since_ms is not None:
        yield range(since_ms // SECOND_MS, run.ended_ms // SECOND_MS)
