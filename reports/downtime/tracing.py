"""Says what each missing replica waits for, over time.

What a workload wants and which of its pods serve comes from the reader that the verdict uses.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Final, NamedTuple

from twin.events import Event
from twin.refs import short_name
from twin.reports.downtime.parts import PARTS, Part, State
from twin.reports.timeline.availability import Period, dark_periods, measure
from twin.reports.timeline.measured import as_measured
from twin.reports.timeline.nodes import DEAD_TAINTS, TAINT_LAG_MS
from twin.reports.timeline.reader import SERVING_EVENTS, TimelineReader, knows_serving
from twin.reports.timeline.tracks import ENDED, GATED, READY, SERVING, TERMINATING, Track, unpack
from twin.run import Run

# If more pods are not serving than replicas are missing, those nearest to serving explain the
# gap. A terminating pod never comes back, so it explains one only while nothing replaces it.
_NEAREST_FIRST: Final[tuple[Part, ...]] = (
    *(part for part in reversed(PARTS) if part != "termination"),
    "termination",
)
_NOT_CREATED: Final = "no pod has been created"
_NO_CONTROLLER: Final = "nothing replaces a pod that has no controller"
_NOT_TAINTED: Final = "the node controller taints slowly, or not at all, while many nodes are down"
_GATED: Final = "held by a scheduling gate"


class Level(NamedTuple):
    """A workload's replicas, from this time until the next level."""

    time_ms: int
    desired: int
    ready: int
    serving: int
    # What the replica that is furthest from serving waits for; None if none is missing.
    part: Part | None = None
    # While Pending, the scheduler's message; else the budget or the claim that is waited for.
    reason: str = ""


class Stretch(NamedTuple):
    """A time that one pod spent in one state."""

    pod: str
    node: str
    state: State
    start_ms: int
    end_ms: int


@dataclass
class Trace:
    levels: list[Level] = field(default_factory=list)
    # Only pods whose state changed have stretches.
    stretches: list[Stretch] = field(default_factory=list)
    dark: list[Period] = field(default_factory=list)


@dataclass(slots=True, eq=False)
class _Pod:
    name: str
    workload: "_Workload"
    node: str
    since_ms: int
    changed: bool
    # The scheduler's last message, the budgets that refuse its eviction, and the claim it awaits.
    unschedulable: str = ""
    budgets: str = ""
    claim: str = ""
    state: State | None = None
    reason: str = ""


class _Workload:
    def __init__(self, track: Track) -> None:
        self.track = track
        self.pods: dict[str, _Pod] = {}
        # The pods in each state, and those of them with a reason, in the order that they came.
        self.counts = Counter[State]()
        self.reasons: defaultdict[State, dict[_Pod, str]] = defaultdict(dict)
        self.trace = Trace()

    def move(self, pod: _Pod, state: State | None, reason: str, time_ms: int) -> None:
        """Put the pod in a state, or with None in none."""
        if pod.state is not None:
            if state != pod.state:
                self.end_stretch(pod, time_ms)
            self.counts[pod.state] -= 1
            self.reasons[pod.state].pop(pod, None)
        pod.state, pod.reason = state, reason
        if state is not None:
            self.counts[state] += 1
            if reason:
                self.reasons[state][pod] = reason

    def end_stretch(self, pod: _Pod, time_ms: int) -> None:
        if pod.state is not None and time_ms > pod.since_ms:
            stretch = Stretch(pod.name, pod.node, pod.state, pod.since_ms, time_ms)
            self.trace.stretches.append(stretch)
        pod.since_ms, pod.changed = time_ms, True

    def record(self, time_ms: int) -> None:
        desired, (_, serving, ready, _) = self.track.desired, unpack(self.track.counts)
        level = Level(time_ms, desired, ready, serving, *self._awaited(desired - serving))
        levels = self.trace.levels
        # The first level is the state as found, even if something happens at time zero.
        if len(levels) > 1 and levels[-1].time_ms == time_ms:
            levels.pop()
        if not levels or levels[-1][1:] != level[1:]:
            levels.append(level)

    def _awaited(self, missing: int) -> tuple[Part | None, str]:
        if missing <= 0:
            return None, ""
        standing: list[Part] = []
        for part in _NEAREST_FIRST:
            if missing > 0 and self.counts[part]:
                standing.append(part)
                missing -= self.counts[part]
        refusal = self.track.refusal()
        if not standing or (refusal and (missing > 0 or standing == ["termination"])):
            absent = _NO_CONTROLLER if self.track.bare else _NOT_CREATED
            return "pending", refusal.detail if refusal else absent
        part = min(standing, key=PARTS.index)
        return part, next(reversed(self.reasons[part].values()), "")


class _Tracer:
    def __init__(self, run: Run, workloads: Iterable[str]) -> None:
        self._run = run
        self._reader = TimelineReader(run.initial, infer_serving=not knows_serving(run))
        self._pods_on: defaultdict[str, dict[_Pod, None]] = defaultdict(dict)
        self._tainted_ms: defaultdict[str, list[int]] = defaultdict(list)
        self._workloads = {ref: _Workload(self._reader.track(ref)) for ref in workloads}

    def follow(self) -> dict[str, Trace]:
        owners = {"", *map(short_name, self._workloads)}
        events = [event for event in self._run.timeline if event.owner in owners]
        for event in events:
            if event.event == "tainted" and event.detail in DEAD_TAINTS:
                self._tainted_ms[event.name].append(event.time_ms)
        for workload in self._workloads.values():
            for pod in workload.track.initial.pods if workload.track.initial else ():
                self._update(self._add(workload, pod.name, pod.node, 0, changed=False), 0)
            workload.record(0)
        for event in events:
            self._reader.add_events((event,))
            if event.kind == "Node":
                for each in list(self._pods_on.get(event.name, ())):
                    self._update(each, event.time_ms)
                    each.workload.record(event.time_ms)
            elif owner := self._workloads.get(event.workload):
                if event.kind == "Pod":
                    self._pod_event(owner, event)
                owner.record(event.time_ms)
        for workload in self._workloads.values():
            for each in workload.pods.values():
                if each.changed or each.state != "serving":
                    workload.end_stretch(each, self._run.ended_ms)
            track = workload.track
            workload.trace.dark = dark_periods(track, measure(track, self._run.ended_ms))
        return {ref: workload.trace for ref, workload in self._workloads.items()}

    def _add(self, workload: _Workload, name: str, node: str, at_ms: int, *, changed: bool) -> _Pod:
        pod = workload.pods[name] = _Pod(name, workload, node, at_ms, changed)
        self._pods_on[node][pod] = None
        return pod

    def _pod_event(self, workload: _Workload, event: Event) -> None:
        pod = workload.pods.get(event.name)
        # A terminating pod that has ended keeps its name until it is deleted.
        ended = workload.track.pods.get(event.name, 0) & (ENDED | TERMINATING) == ENDED
        if pod and (ended or event.event in ("created", "deleted")):
            workload.move(pod, None, "", event.time_ms)
            del workload.pods[pod.name], self._pods_on[pod.node][pod]
            pod = None
        if event.event == "created":
            pod = self._add(workload, event.name, event.node, event.time_ms, changed=True)
        if pod is None:
            return
        match event.event:
            case "scheduled":
                workload.end_stretch(pod, event.time_ms)
                del self._pods_on[pod.node][pod]
                pod.node = event.node
                self._pods_on[pod.node][pod] = None
            case "unschedulable":
                pod.unschedulable = event.detail
            case "evictionBlocked":
                pod.budgets = event.detail or "a PodDisruptionBudget"
            case "volumeWaiting":
                pod.claim = event.detail or "a volume"
            case "volumeAttached":
                pod.claim = ""
        self._update(pod, event.time_ms)

    def _update(self, pod: _Pod, time_ms: int) -> None:
        if (now := self._state(pod, time_ms)) != (pod.state, pod.reason):
            pod.workload.move(pod, *now, time_ms)

    def _state(self, pod: _Pod, time_ms: int) -> tuple[State, str]:
        state, nodes = pod.workload.track.pods[pod.name], self._reader.nodes
        if state & SERVING:
            return "serving", ""
        if state & TERMINATING:
            return "termination", ""
        if not pod.node:
            return "pending", _GATED if state & GATED else pod.unschedulable
        unready, tainted = nodes.conditions(pod.node)
        if unready and tainted:
            return "toleration", ""
        if unready:
            soon = any(0 <= ms - time_ms <= TAINT_LAG_MS for ms in self._tainted_ms[pod.node])
            return ("detection", "") if soon else ("evictionBlocked", _NOT_TAINTED)
        if state & READY or nodes.known_down(pod.node):
            return "detection", ""
        if pod.budgets:
            return "evictionBlocked", pod.budgets
        return ("volumeAttach", pod.claim) if pod.claim else ("startUp", "")


def trace(run: Run, workloads: Iterable[str] | None = None) -> dict[str, Trace]:
    """Trace the named workloads, by default all that the timeline touches."""
    run = as_measured(run)
    return _Tracer(run, touched(run) if workloads is None else workloads).follow()


def as_watched(run: Run, *, bare: bool) -> Run:
    """Drop the `serving` events, which a watch lacks; with `bare`, also what pods waited for."""
    unseen = SERVING_EVENTS | {"evictionBlocked", "volumeWaiting"} if bare else SERVING_EVENTS
    timeline = [event for event in run.timeline if event.event not in unseen]
    return replace(run, source="live", timeline=timeline, simulated_events=0)


def touched(run: Run) -> list[str]:
    """Return the workloads that have events, or pods on a node that went down."""
    refs = dict.fromkeys(event.workload for event in run.timeline if event.owner)
    if down := {event.name for event in run.timeline if event.event in {"crashed", "partitioned"}}:
        for ref, workload in run.initial.workloads.items():
            if any(pod.node in down for pod in workload.pods):
                refs[ref] = None
    return list(refs)
