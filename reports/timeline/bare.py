"""Infers what a lone timeline.csv does not show: the pods at time zero, and when nodes died."""

from collections import Counter, defaultdict
from dataclasses import replace
from typing import Final

from twin.events import Event
from twin.run import Initial, InitialPod, InitialWorkload, Run

_FAULTS: Final = frozenset({"crashed", "partitioned", "recovered"})


def is_bare(run: Run) -> bool:
    return not run.initial.workloads and not run.initial.nodes


def complete(run: Run, like: Run | None = None) -> Run:
    """Infer a bare run's initial state and node faults. `like` is a full run of the same scenario.

    Without `like`, pods that never change are unknown: outages are right, but a workload may
    seem dark while such pods serve.
    """
    if not is_bare(run):
        return run
    if like is not None and is_bare(like):
        like = None
    known = {event.event for event in run.timeline}
    added: list[Event] = []
    if known.isdisjoint(_FAULTS):
        added += (like and _faults_like(run, like)) or _faults_from_steps(run)
    if like and "desired" not in known:
        added += [event for event in like.timeline if event.event == "desired"]
    inferred = [event._replace(basis="inferred") for event in added]
    timeline = sorted([*inferred, *run.timeline], key=lambda event: event.time_ms)
    # A bare timeline does not say how long the quiet after its last row lasted.
    ended_ms = max(run.ended_ms, like.ended_ms) if like and not run.traffic else run.ended_ms
    return replace(run, initial=_initial(run, like), timeline=timeline, ended_ms=ended_ms)


def _initial(run: Run, like: Run | None) -> Initial:
    workloads = dict(like.initial.workloads) if like else {}
    for ref, seen in _pods_from_before(run).items():
        found = workloads.get(ref) or InitialWorkload(len(seen), [], [])
        workloads[ref] = found._replace(pods=_identify(seen, found.pods))
    return Initial(workloads, like.initial.nodes if like else {})


def _pods_from_before(run: Run) -> dict[str, list[InitialPod]]:
    """Return the pods that have rows, and were not created during the run."""
    rows: defaultdict[tuple[str, str], list[Event]] = defaultdict(list)
    for event in run.timeline:
        if event.kind == "Pod":
            rows[event.workload, event.name].append(event)
    pods = defaultdict(list)
    for (ref, name), events in rows.items():
        if events[0].event == "created":
            continue
        telling = {"ready", "unready", "scheduled", "unschedulable", "ungated", "deleted"}
        first = next((event.event for event in events if event.event in telling), "unready")
        ready = first in {"unready", "deleted"}
        node = events[0].node if ready or first == "ready" else ""
        pods[ref].append(InitialPod(name, "", node, ready, ready, gated=first == "ungated"))
    return pods


def _identify(seen: list[InitialPod], found: list[InitialPod]) -> list[InitialPod]:
    """Merge the timeline's pods with those of `like`, pairing them by name, or else by node."""
    others = {(pod.name, pod.node): pod for pod in found}
    same = [others.pop(key) for pod in seen if (key := (pod.name, pod.node)) in others]
    names = {pod.name for pod in same}
    renamed = [pod for pod in seen if pod.name not in names]
    unclaimed = Counter(pod.node for pod in renamed)
    unseen = []
    for pod in others.values():
        if unclaimed[pod.node]:
            unclaimed[pod.node] -= 1
        else:
            # On another cluster, a StatefulSet's pod of this name may be one that was seen.
            unseen.append(pod._replace(name=f"(like {pod.name})"))
    return [*same, *renamed, *unseen[unclaimed.total() :]]


def _faults_like(run: Run, like: Run) -> list[Event]:
    """Copy the node faults of `like`. If this run finished a step 2 s later, so is its fault."""
    ours, theirs = (
        {e.name: e.time_ms for e in each.timeline if e.kind == "Step" and e.event == "finished"}
        for each in (run, like)
    )
    faults, step = [], ""
    for event in like.timeline:
        if event.kind == "Step" and event.event == "started":
            step = event.name if event.action in ("failNode", "recoverNode") else step
        elif event.event in _FAULTS and (step in ours or not ours or not step):
            later_ms = ours[step] - theirs[step] if step in ours and step in theirs else 0
            faults.append(event._replace(time_ms=max(0, event.time_ms + later_ms)))
    return faults


def _faults_from_steps(run: Run) -> list[Event]:
    """Blame each node that turns unready on the last `failNode` before that."""
    faults, failed_ms = [], None
    for event in run.timeline:
        if event.kind == "Step" and event.action == "failNode":
            failed_ms = event.time_ms if event.event != "failed" else failed_ms
        elif event.kind == "Node" and event.event == "unready" and failed_ms is not None:
            faults.append(event._replace(time_ms=failed_ms, event="crashed"))
        elif event.kind == "Node" and event.event == "ready":
            faults.append(event._replace(event="recovered"))
    return faults
