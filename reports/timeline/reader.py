"""Reads a run's events, one at a time, into the state of each workload, node and step."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Final

from twin.events import DELETED, Event, PodEvent
from twin.reports.timeline.initial_index import InitialIndex
from twin.reports.timeline.nodes import NodeLog
from twin.reports.timeline.tracks import (
    ENDED,
    GATED,
    READY,
    SERVING,
    TERMINATING,
    TRANSITIONS,
    WEIGHTS,
    Track,
)
from twin.run import Initial, Run, TrafficRow

SERVING_EVENTS: Final = frozenset({"serving", "notServing"})
# In these steps a provider or an autoscaler drains nodes, and may force pods out.
MANAGED_DRAINS: Final = frozenset({"upgradeNodes", "reclaimNodes", "driftNodes", "consolidate"})
DRAINS: Final = MANAGED_DRAINS | {"drain"}
_ENDS: Final = frozenset({"succeeded", "terminating", "deleted"})
_DELETES: Final = frozenset({"deletePod", "delete"})


@dataclass(slots=True)
class StepLog:
    number: int
    action: str
    targets: tuple[str, ...] = ()
    started_ms: int | None = None
    end: Event | None = None


def knows_serving(run: Run) -> bool:
    """The twin always reports who serves, so its silence means that no pod began to."""
    return run.simulated_events > 0 or any(e.event in SERVING_EVENTS for e in run.timeline)


class TimelineReader:
    """With `infer_serving`, a Ready pod on a live node serves, until a `serving` event comes."""

    def __init__(self, initial: Initial, infer_serving: bool = True) -> None:
        self.initial = initial
        self.index = initial.derived(InitialIndex)
        self.inferring = infer_serving
        self.nodes = NodeLog(initial.nodes)
        self.tracks: dict[str, Track] = {}
        self.steps: dict[int, StepLog] = {}
        self.cluster: list[Event] = []
        # By `NAMESPACE/NAME`.
        self.traffic: defaultdict[str, list[TrafficRow]] = defaultdict(list)
        self._by_owner: dict[tuple[str, str], Track] = {}
        # The pods that came to each node during the run; kept only while inferring.
        self._arrivals: defaultdict[str, list[tuple[str, str]]] = defaultdict(list)

    def track(self, ref: str) -> Track:
        if (track := self.tracks.get(ref)) is None:
            track = self.tracks[ref] = Track(ref, self.initial.workloads.get(ref))
        return track

    def may_have_caused(self, event: Event, source: str) -> bool:
        """Whether the event may result from something that was done during the run."""
        if source == "live":
            return event.time_ms > 0 or bool(self.steps)
        return any((step.started_ms or 0) <= event.time_ms for step in self.steps.values())

    def add_traffic(self, rows: Iterable[TrafficRow]) -> None:
        for row in rows:
            self.traffic[row.target].append(row)

    def add_events(self, events: Iterable[Event]) -> None:
        # Large runs spend their time in this loop, so its common path calls no other method.
        by_owner, transitions, weights = self._by_owner, TRANSITIONS, WEIGHTS
        for event in events:
            kind, what = event.kind, event.event
            if kind != "Pod" and kind != "Workload":
                self._observe_other(event)
                continue
            track = by_owner.get(key := (event.namespace, event.owner))
            if track is None:
                track = by_owner[key] = self.track(event.workload)
            track.events[what].append(event)
            transition = transitions.get(what)
            if transition is None:
                if what == "created" or what == "desired":
                    self._observe_arrival(track, event)
                continue
            old = track.pods.get(name := event.name, ENDED)
            if old & ENDED:
                continue
            state = old & ~transition[1] | transition[0]
            if self.inferring:
                state = self._inferred(track, event, state)
            track.pods[name] = state
            if change := weights[state] - weights[old]:
                track.counts += change
                track.levels.append((event, track.desired, track.counts))
            if track.kind == "Pod" and what in _ENDS and self._no_longer_wanted(track, event, old):
                track.want(0, event)

    def _observe_arrival(self, track: Track, event: Event) -> None:
        if event.event == "desired":
            # A bare pod is still wanted after its eviction, so it has no count to change.
            if event.detail.isdecimal() and not track.bare:
                track.want(int(event.detail), event)
            return
        if track.kind == "Pod":
            track.want(1, event)
        track.put(event.name, GATED if event.detail == "gated" else 0, event)
        if self.inferring and event.node:
            self._arrivals[event.node].append((track.ref, event.name))

    def _no_longer_wanted(self, track: Track, event: Event, old: int) -> bool:
        """Whether a bare pod has done its work, or is being deleted on purpose."""
        if track.static or old & TERMINATING or event.reason == "DrainForced":
            return False
        if event.event == "succeeded":
            return not self.nodes.lost_at(event.node, event.time_ms)
        running = {step.action for step in self.steps.values() if step.end is None}
        if event.event == "terminating" and event.detail == DELETED:
            return bool(running & _DELETES or not running & {*DRAINS, "deleteNode"})
        return event.event == "deleted" and bool(running & _DELETES)

    def _inferred(self, track: Track, event: Event, state: int) -> int:
        if event.event in SERVING_EVENTS:
            self.inferring = False
            return state
        if event.event == "scheduled":
            self._arrivals[event.node].append((track.ref, event.name))
        return self._with_serving(state, event.node)

    def _with_serving(self, state: int, node: str) -> int:
        serves = state & (READY | TERMINATING | ENDED) == READY and not self.nodes.known_down(node)
        return state | SERVING if serves else state & ~SERVING

    def _observe_other(self, event: Event) -> None:
        if event.kind == "Node":
            self.nodes.observe(event)
            if self.inferring and event.event in {"crashed", "partitioned", "recovered"}:
                self._infer_node(event)
        elif event.kind == "Step":
            number = int(event.name)
            step = self.steps.setdefault(number, StepLog(number, event.action))
            if event.event == "started":
                step.started_ms, step.targets = event.time_ms, tuple(event.detail.split()[1:])
            elif event.event in {"finished", "failed"}:
                step.end = event
        else:
            self.cluster.append(event)

    def _infer_node(self, event: Event) -> None:
        node = event.name
        for ref, pod in [*self.index.pods_by_node.get(node, ()), *self._arrivals.get(node, ())]:
            track = self.track(ref)
            if track.pods.get(pod, ENDED) & ENDED or track.nodes()[pod] != node:
                continue
            state = self._with_serving(track.pods[pod], node)
            what: PodEvent = "serving" if state & SERVING else "notServing"
            inferred = event._replace(kind="Pod", name=pod, node=node, event=what, cause="")
            track.events[what].append(inferred)
            track.put(pod, state, inferred)
