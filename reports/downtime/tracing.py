"""Follows the pods of some workloads through a timeline, in one pass and without pandas."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Final, NamedTuple

from twin.reports.downtime.parts import PARTS, Part, State
from twin.run import Event, Run

_NODE_DOWN_TAINTS: Final = frozenset(
    {"node.kubernetes.io/unreachable:NoExecute", "node.kubernetes.io/not-ready:NoExecute"}
)
# Of the pods that do not serve, those nearest to serving stand for the missing replicas. A
# terminating pod never comes back, so it stands for one only while nothing replaces it.
_NEAREST_FIRST: Final[tuple[Part, ...]] = (
    *(part for part in reversed(PARTS) if part != "termination"),
    "termination",
)
# The node controller taints a node in the pass that marks it NotReady, or in the next, 5 s later.
_NEXT_PASS_MS: Final = 6000
_SERVING: Final = frozenset({"serving", "notServing"})
_NOT_CREATED: Final = "no pod has been created"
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
    # Of the pods whose state changed.
    stretches: list[Stretch] = field(default_factory=list)


@dataclass(slots=True)
class _Node:
    ready: bool = True
    down: bool = False
    evicting: bool = False
    # Whether its NoExecute taint follows NotReady at once, or is held back.
    promptly: bool = False


@dataclass(slots=True, eq=False)
class _Pod:
    name: str
    workload: "_Workload"
    node: str
    since_ms: int
    ready: bool = False
    serving: bool = False
    terminating: bool = False
    unschedulable: str = ""
    budgets: str = ""
    claim: str = ""
    # As its workload has counted it.
    state: State | None = None
    reason: str = ""
    counted_ready: bool = False
    changed: bool = False


class _Workload:
    def __init__(self, desired: int, bare: bool) -> None:
        self.desired = desired
        self.bare = bare
        self.ready = 0
        self.refusal = ""
        self.pods: dict[str, _Pod] = {}
        self.counts = dict.fromkeys(("serving", *PARTS), 0)
        self.reasons: defaultdict[State, Counter[str]] = defaultdict(Counter)
        self.trace = Trace()

    def count(self, pod: _Pod, sign: int) -> None:
        if pod.state is not None:
            self.counts[pod.state] += sign
            self.ready += sign * pod.counted_ready
            if pod.reason:
                reasons = self.reasons[pod.state]
                reasons[pod.reason] += sign
                if not reasons[pod.reason]:
                    del reasons[pod.reason]

    def record(self, time_ms: int) -> None:
        level = Level(time_ms, self.desired, self.ready, self.counts["serving"], *self._awaited())
        levels = self.trace.levels
        # The first level is the state as found, even if something happens at time zero.
        if len(levels) > 1 and levels[-1].time_ms == time_ms:
            levels.pop()
        if not levels or levels[-1][1:] != level[1:]:
            levels.append(level)

    def _awaited(self) -> tuple[Part | None, str]:
        missing = self.desired - self.counts["serving"]
        if missing <= 0:
            return None, ""
        standing: list[Part] = []
        for part in _NEAREST_FIRST:
            if missing > 0 and self.counts[part]:
                standing.append(part)
                missing -= self.counts[part]
        if not standing or (self.refusal and (missing > 0 or standing == ["termination"])):
            return "pending", self.refusal or _NOT_CREATED
        part = min(standing, key=PARTS.index)
        return part, next(reversed(self.reasons[part]), "")


class _Tracer:
    def __init__(self, run: Run, workloads: Iterable[str]) -> None:
        self._run = run
        # A watch alone does not show who answers: then a Ready pod on a live node is taken to.
        self._knows_serving = knows_serving(run)
        self._nodes: dict[str, _Node] = {}
        self._tainted_ms: defaultdict[str, list[int]] = defaultdict(list)
        self._pods_on: defaultdict[str, dict[_Pod, None]] = defaultdict(dict)
        self._workloads = {ref: self._as_found(ref) for ref in workloads}

    def follow(self) -> dict[str, Trace]:
        owners = {ref.partition("/")[2] for ref in self._workloads}
        events = [e for e in self._run.timeline if e.owner in owners or e.kind == "Node"]
        for event in events:
            if event.event == "tainted" and event.detail in _NODE_DOWN_TAINTS:
                self._tainted_ms[event.name].append(event.time_ms)
        for event in events:
            if event.kind == "Node":
                self._node_event(event)
            elif workload := self._workloads.get(event.workload):
                if event.kind == "Pod":
                    self._pod_event(workload, event)
                elif event.event == "desired" and event.detail.isdecimal() and not workload.bare:
                    workload.desired = int(event.detail)
                elif event.event == "createRefused":
                    workload.refusal = event.detail
                workload.record(event.time_ms)
        for workload in self._workloads.values():
            for pod in workload.pods.values():
                if pod.changed or pod.state != "serving":
                    self._close(pod, self._run.ended_ms)
        return {ref: workload.trace for ref, workload in self._workloads.items()}

    def _as_found(self, ref: str) -> _Workload:
        initial = self._run.initial.workloads.get(ref)
        bare = "/Pod/" in ref and not (initial and initial.static)
        workload = _Workload(initial.desired if initial else 0, bare)
        for found in initial.pods if initial else ():
            pod = _Pod(
                found.name, workload, found.node, 0, found.ready, found.serving, found.terminating
            )
            pod.unschedulable = _GATED if found.gated else ""
            workload.pods[pod.name] = pod
            self._pods_on[pod.node][pod] = None
            self._update(pod, 0)
        workload.record(0)
        return workload

    def _node(self, name: str) -> _Node:
        if (node := self._nodes.get(name)) is None:
            node = self._nodes[name] = _Node()
            if found := self._run.initial.nodes.get(name):
                node.ready = found.ready
                node.evicting = not _NODE_DOWN_TAINTS.isdisjoint(found.taints)
        return node

    def _node_event(self, event: Event) -> None:
        node = self._node(event.name)
        match event.event:
            case "crashed" | "partitioned" | "recovered":
                node.down = event.event != "recovered"
            case "ready" | "unready":
                node.ready = event.event == "ready"
                node.evicting &= not node.ready
                taints_ms = self._tainted_ms.get(event.name, ())
                node.promptly = any(0 <= ms - event.time_ms <= _NEXT_PASS_MS for ms in taints_ms)
            case "tainted" if event.detail in _NODE_DOWN_TAINTS:
                node.evicting = True
            case _:
                return
        for pod in self._pods_on.get(event.name, ()):
            self._update(pod, event.time_ms)
            pod.workload.record(event.time_ms)

    def _pod_event(self, workload: _Workload, event: Event) -> None:
        pod = workload.pods.get(event.name)
        if workload.bare:
            # It is wanted until it has done its work, or is deleted on purpose.
            done = event.event == "succeeded" or event.detail == "Deleted"
            if event.event == "created" or (done and pod and not pod.terminating):
                workload.desired = int(not done)
        if pod and event.event in {"created", "deleted", "succeeded", "failed"}:
            # A terminating pod's name stays taken until it is deleted.
            if pod.terminating and event.event in {"succeeded", "failed"}:
                return
            self._remove(pod, event.time_ms)
            pod = None
        if event.event == "created":
            pod = workload.pods[event.name] = _Pod(event.name, workload, event.node, event.time_ms)
            pod.unschedulable = _GATED if event.detail == "gated" else ""
            pod.changed = True
            self._pods_on[pod.node][pod] = None
            workload.refusal = ""
        if pod is None:
            return
        match event.event:
            case "scheduled":
                self._close(pod, event.time_ms)
                del self._pods_on[pod.node][pod]
                pod.node = event.node
                self._pods_on[pod.node][pod] = None
            case "ready" | "unready":
                pod.ready = event.event == "ready"
            case "serving" | "notServing":
                pod.serving = event.event == "serving"
            case "terminating":
                pod.terminating = True
            case "unschedulable" | "ungated":
                pod.unschedulable = event.detail
            case "evictionBlocked":
                pod.budgets = event.detail or "a PodDisruptionBudget"
            case "volumeWaiting":
                pod.claim = event.detail or "a volume"
            case "volumeAttached":
                pod.claim = ""
        self._update(pod, event.time_ms)

    def _state(self, pod: _Pod) -> tuple[State, str]:
        node = self._node(pod.node)
        if pod.serving if self._knows_serving else pod.ready and not (pod.terminating or node.down):
            return "serving", ""
        if pod.terminating:
            return "termination", ""
        if not pod.node:
            return "pending", pod.unschedulable
        if not node.ready and node.evicting:
            return "toleration", ""
        if not node.ready:
            return ("detection", "") if node.promptly else ("evictionBlocked", _NOT_TAINTED)
        if pod.ready or node.down:
            return "detection", ""
        if pod.budgets:
            return "evictionBlocked", pod.budgets
        return ("volumeAttach", pod.claim) if pod.claim else ("startUp", "")

    def _update(self, pod: _Pod, time_ms: int) -> None:
        state, reason = self._state(pod)
        ready = pod.ready and not pod.terminating
        if (state, reason, ready) == (pod.state, pod.reason, pod.counted_ready):
            return
        if state != pod.state and pod.state is not None:
            self._close(pod, time_ms)
        pod.workload.count(pod, -1)
        pod.state, pod.reason, pod.counted_ready = state, reason, ready
        pod.workload.count(pod, +1)

    def _remove(self, pod: _Pod, time_ms: int) -> None:
        self._close(pod, time_ms)
        pod.workload.count(pod, -1)
        del pod.workload.pods[pod.name], self._pods_on[pod.node][pod]

    def _close(self, pod: _Pod, time_ms: int) -> None:
        if pod.state is not None and time_ms > pod.since_ms:
            stretch = Stretch(pod.name, pod.node, pod.state, pod.since_ms, time_ms)
            pod.workload.trace.stretches.append(stretch)
        pod.since_ms, pod.changed = time_ms, True


def trace(run: Run, workloads: Iterable[str] | None = None) -> dict[str, Trace]:
    """Trace the named workloads, by default all that the timeline touches."""
    return _Tracer(run, touched(run) if workloads is None else workloads).follow()


def knows_serving(run: Run) -> bool:
    return run.source == "twin" or any(event.event in _SERVING for event in run.timeline)


def as_watched(run: Run, *, bare: bool) -> Run:
    """Return the run as a live one that did not see who answers; if `bare`, nor what held pods."""
    unseen = _SERVING | {"evictionBlocked", "volumeWaiting"} if bare else _SERVING
    timeline = [event for event in run.timeline if event.event not in unseen]
    return replace(run, source="live", timeline=timeline)


def touched(run: Run) -> list[str]:
    """Return the workloads that have events, or pods on a node that went down."""
    refs = dict.fromkeys(event.workload for event in run.timeline if event.owner)
    if down := {event.name for event in run.timeline if event.event in {"crashed", "partitioned"}}:
        for ref, workload in run.initial.workloads.items():
            if any(pod.node in down for pod in workload.pods):
                refs[ref] = None
    return list(refs)
