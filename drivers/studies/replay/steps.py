"""Works out from a recording what was done to the cluster, as a scenario's steps.

A timeline has both what people did and how Kubernetes reacted. Only the former becomes steps.
"""

import statistics
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import islice
from typing import Any, Final, NamedTuple

from twin.engine.config import EXIT_NOTICE_MS, Settings
from twin.engine.spans import NEVER, SECOND_MS, Span
from twin.events import DELETED, RESTART, Event, EventName, Kind
from twin.graph import is_entry_point
from twin.model import node as n
from twin.model.pod import BY_EVICTION
from twin.model.selector import LabelSelector
from twin.model.workloads import REVISION_HASH, TEMPLATE_HASH
from twin.refs import BATCH_KINDS, kind_of
from twin.run import Run, traffic_by_target
from twin.scenarios import actions as a
from twin.scenarios.labels import parse_label_change, parse_taint, parse_taint_removal
from twin.scenarios.profile import BehaviorEntry
from twin.scenarios.steps import Step
from twin.scenarios.traffic import TrafficEntry

_CONTROLLERS_TAINTS: Final = frozenset(
    {n.NOT_READY, n.UNREACHABLE, n.UNSCHEDULABLE, n.NETWORK_UNAVAILABLE}
    | {n.MEMORY_PRESSURE, n.DISK_PRESSURE, n.PID_PRESSURE}
)
_SCALABLE: Final = ("Deployment", "StatefulSet", "ReplicaSet")
# Two watches may report cause and effect in either order, within this time.
_TOGETHER_MS: Final = 2 * SECOND_MS
# A kubelet that has started again reports its containers' deaths within this time.
_REBOOT_MS: Final = 30 * SECOND_MS


class Derived(NamedTuple):
    steps: tuple[Step, ...]
    # These describe the containers that exit by themselves, and the images that failed to pull.
    behaviors: tuple[BehaviorEntry, ...]
    traffic: tuple[TrafficEntry, ...]
    # These tell the user what the steps cannot reproduce exactly.
    notes: tuple[str, ...]
    # The workloads that the twin will have, at time zero or from a recorded manifest.
    workloads: frozenset[str]


def derive(run: Run, settings: Settings) -> Derived:
    reader = _Reader(run, settings)
    found = [*reader.failures(), *reader.node_changes(), *reader.cordons()]
    found += [*reader.workload_changes(), *reader.pod_changes()]
    found.sort(key=lambda each: each[0])
    # Times are rounded down to a tenth of a second, since a recording is no more exact.
    steps = tuple(Step(at_ms=at_ms // 100 * 100, action=action) for at_ms, action in found)
    behaviors, traffic = (*reader.exiting(), *reader.pulling()), tuple(_traffic(run))
    return Derived(steps, behaviors, traffic, tuple(dict.fromkeys(reader.notes)), reader.workloads)


def _traffic(run: Run) -> Iterator[TrafficEntry]:
    for target, rows in traffic_by_target(run.traffic).items():
        if rate := round(statistics.mean(row.requests for row in rows), 1):
            entry_point, service = (target, None) if is_entry_point(target) else (None, target)
            yield TrafficEntry(service=service, entry_point=entry_point, rate_per_second=rate)


class _Reader:
    def __init__(self, run: Run, settings: Settings) -> None:
        self._run = run
        self._settings = settings
        self.notes: list[str] = []
        self._of: dict[tuple[Kind, EventName], list[Event]] = defaultdict(list)
        self._on: dict[str, list[Event]] = defaultdict(list)
        applied = (event.workload for event in run.timeline if event.event == "applied")
        self.workloads = frozenset({*run.initial.workloads, *applied})
        self._timeline = []
        for event in run.timeline:
            if event.owner and event.workload not in self.workloads:
                self.notes.append(f"{event.workload} is left out: its manifest was not recorded")
                continue
            self._timeline.append(event)
            self._of[event.kind, event.event].append(event)
            self._on[event.node].append(event)
        self._initial = {
            (ref, pod.name): pod for ref, each in run.initial.workloads.items() for pod in each.pods
        }
        self._drained: set[Event] = set()

    def failures(self) -> Iterator[tuple[int, a.Action]]:
        failures = self._of["Node", "crashed"] + self._of["Node", "partitioned"]
        recoveries = self._of["Node", "recovered"]
        if not failures:
            failures = list(self._unreachable())
            lost = {event.name for event in failures}
            recoveries = recoveries or [e for e in self._of["Node", "ready"] if e.name in lost]
        for event in failures:
            cut_off = event.event == "partitioned" or self._ran_on(event)
            action = a.FailNode(node=event.name, mode="partition" if cut_off else "crash")
            yield event.time_ms, action
        yield from ((event.time_ms, a.RecoverNode(node=event.name)) for event in recoveries)

    def _unreachable(self) -> Iterator[Event]:
        """Estimate when nodes failed: the unreachable taint's time, less the usual detection."""
        settings = self._settings
        usual_ms = settings.node_monitor_grace_period_ms - settings.node_monitor_period_ms // 2
        for event in self._of["Node", "tainted"]:
            if event.detail == f"{n.UNREACHABLE}:{n.NO_SCHEDULE}":
                yield event._replace(time_ms=max(0, event.time_ms - usual_ms), event="crashed")

    def _ran_on(self, failure: Event) -> bool:
        """Whether a pod of the failed node came back without a restart."""
        unready: set[str] = set()
        came_back_ms = None
        for event in self._on[failure.name]:
            if event.kind != "Pod" or event.time_ms < failure.time_ms:
                continue
            if came_back_ms is not None and event.time_ms > came_back_ms + _TOGETHER_MS:
                break
            if event.event == "restarted":
                return False
            if event.event == "unready":
                unready.add(event.name)
            elif event.event == "deleted":
                unready.discard(event.name)
            elif event.event == "ready" and event.name in unready and came_back_ms is None:
                came_back_ms = event.time_ms
        return came_back_ms is not None

    def node_changes(self) -> Iterator[tuple[int, a.Action]]:
        for event in self._of["Node", "tainted"] + self._of["Node", "untainted"]:
            if event.detail.rpartition(":")[0] in _CONTROLLERS_TAINTS:
                continue
            if event.event == "untainted":
                removal = parse_taint_removal(event.detail)
                yield event.time_ms, a.Untaint(node=event.name, taint=removal)
            else:
                with_value = event.reason == "WithValue" and event.cause.split()[-1]
                taint = parse_taint(with_value or event.detail)
                yield event.time_ms, a.AddTaint(node=event.name, taint=taint)
        for event in self._of["Node", "labelled"]:
            yield event.time_ms, a.Label(node=event.name, label=parse_label_change(event.detail))
        for event in self._of["Node", "deleted"]:
            yield event.time_ms, a.DeleteNode(node=event.name)
        for event in self._of["Node", "created"]:
            like = next(name for name in self._run.initial.nodes)
            self.notes.append(f"{event.name} joined; it is replayed as a copy of {like}")
            yield event.time_ms, a.AddNode(like=like, node=event.name)

    def cordons(self) -> Iterator[tuple[int, a.Action]]:
        nodes = self._run.initial.nodes
        already = [(name, 0, False) for name in nodes if nodes[name].cordoned]
        seen = [(event.name, event.time_ms, True) for event in self._of["Node", "cordoned"]]
        uncordons = self._of["Node", "uncordoned"]
        for node, since_ms, in_the_run in already + seen:
            ends = (e.time_ms for e in uncordons if e.name == node and e.time_ms > since_ms)
            until_ms = next(ends, self._run.ended_ms)
            evictions = [
                event
                for event in self._on[node]
                if (event.event, event.detail) == ("terminating", BY_EVICTION)
                and since_ms - _TOGETHER_MS <= event.time_ms <= until_ms
            ]
            at_once = evictions and evictions[0].time_ms - since_ms < _TOGETHER_MS
            if in_the_run and not at_once:
                yield since_ms, a.Cordon(node=node)
            if evictions:
                self._drained.update(evictions)
                yield evictions[0].time_ms, self._drain(node, evictions)
        yield from ((event.time_ms, a.Uncordon(node=event.name)) for event in uncordons)

    def _drain(self, node: str, evictions: list[Event]) -> a.Drain:
        first_ms, last_ms = evictions[0].time_ms, evictions[-1].time_ms
        staying = {key for key, pod in self._initial.items() if pod.node == node}
        for event in self._on[node]:
            if event.places and event.time_ms < first_ms:
                staying.add((event.workload, event.name))
            elif event.event in ("terminating", "deleted") and event.time_ms <= last_ms:
                staying.discard((event.workload, event.name))
        workloads = self._run.initial.workloads
        held = any(
            kind_of(ref) != "DaemonSet" and not (ref in workloads and workloads[ref].static)
            for ref, _ in staying
        )
        # A drain that left pods behind must have timed out. Assume soon after its last eviction.
        timeout_ms = (last_ms - first_ms) // SECOND_MS * SECOND_MS + 4 * _TOGETHER_MS
        options: dict[str, Any] = {"timeout_ms": timeout_ms} if held else {}
        if any(event.owner_kind == "Pod" for event in evictions):
            options["force"] = True
        return a.Drain(node=node, **options)

    def workload_changes(self) -> Iterator[tuple[int, a.Action]]:
        for event in self._of["Workload", "applied"]:
            yield event.time_ms, a.Apply(file=event.detail)
        for event in self._of["Workload", "rolloutStarted"]:
            if event.detail == RESTART:
                yield event.time_ms, a.RolloutRestart(workload=event.workload)
        for event in self._of["Workload", "desired"]:
            if event.reason == "Deleted" and event.owner_kind in (*_SCALABLE, "DaemonSet"):
                yield event.time_ms, a.Delete(object=event.workload)
            elif event.reason != "Created" and event.owner_kind in _SCALABLE:
                yield event.time_ms, a.Scale(workload=event.workload, replicas=int(event.detail))

    def pod_changes(self) -> Iterator[tuple[int, a.Action]]:
        for event in self._of["Pod", "ungated"]:
            group = self._ungated_with(event)
            # New pods have other names in the twin, so one step releases their whole group.
            if self._keeps_its_name(event) or group[0] == event:
                yield event.time_ms, a.ReleaseGate(**self._pod(event, len(group)))
        for event in self._deleted_by_hand():
            if event.detail == BY_EVICTION:
                self.notes.append(f"{event.name} was evicted without a drain; it is deleted here")
            yield event.time_ms, a.DeletePod(**self._pod(event))
        for event in self._of["Pod", "exited"]:
            if self._was_killed(event):
                container, _, code = event.exit
                kill = a.KillContainer(container=container, exit_code=int(code), **self._pod(event))
                yield max(0, event.time_ms - EXIT_NOTICE_MS), kill

    def exiting(self) -> Iterator[BehaviorEntry]:
        """Containers of Jobs and of new workloads are taken to exit by themselves."""
        started: dict[tuple[str, str], int] = {}
        lives: dict[tuple[str, str], list[tuple[int, int]]] = defaultdict(list)
        for event in self._timeline:
            pod = event.workload, event.name
            if event.places or event.event == "restarted":
                start_ms = sum(self._settings.pod_start_latency) // 2
                started[pod] = event.time_ms + start_ms * event.places
            elif event.event == "exited" and pod in started and self._exits_by_itself(event):
                container, _, code = event.exit
                lives[event.workload, container].append((event.time_ms - started[pod], int(code)))
        for (workload, container), seen in lives.items():
            life_ms = max(0, round(statistics.median(ms for ms, _ in seen) - EXIT_NOTICE_MS, -2))
            yield BehaviorEntry(
                workload=workload,
                container=container,
                exit_after=Span(int(life_ms), int(life_ms)),
                exit_code=statistics.mode(code for _, code in seen),
            )

    def pulling(self) -> Iterator[BehaviorEntry]:
        """An image that failed to pull takes as long as its pods waited, or never comes."""
        waits: dict[str, list[int]] = {}
        for failure in self._of["Pod", "pullFailed"]:
            pod = failure.workload, failure.name, failure.uid
            own = [e for e in self._on[failure.node] if (e.workload, e.name, e.uid) == pod]
            placed_ms = next((event.time_ms for event in own if event.places), 0)
            ready = (e.time_ms for e in own if e.event == "ready" and e.time_ms > failure.time_ms)
            waits.setdefault(failure.detail, []).extend(
                round(ready_ms - placed_ms, -2) for ready_ms in islice(ready, 1)
            )
        for image, seen in waits.items():
            if image:
                pull_time = Span(min(seen), max(seen)) if seen else NEVER
                yield BehaviorEntry(image=image, pull_time=pull_time)

    def _exits_by_itself(self, event: Event) -> bool:
        return event.owner_kind in BATCH_KINDS or event.workload not in self._run.initial.workloads

    def _was_killed(self, event: Event) -> bool:
        initial = self._initial.get((event.workload, event.name))
        # A crash loop that is already in the snapshot needs no step, since the twin continues it.
        looping = initial and initial.node and not initial.ready
        rebooted = any(
            each.event == "recovered" and -_TOGETHER_MS < event.time_ms - each.time_ms < _REBOOT_MS
            for each in self._on[event.node]
        )
        return not (self._exits_by_itself(event) or looping or rebooted)

    def _ungated_with(self, event: Event) -> list[Event]:
        return [
            each
            for each in self._of["Pod", "ungated"]
            if each.workload == event.workload and abs(each.time_ms - event.time_ms) < _TOGETHER_MS
        ]

    def _deleted_by_hand(self) -> Iterator[Event]:
        """Yield the deletions that no drain, scaling or rollout accounts for."""
        workloads = self._run.initial.workloads
        desired = {ref: each.desired for ref, each in workloads.items()}
        rolling = {ref for ref, each in workloads.items() if _revisions(each.labels) > 1}
        surplus: Counter[str] = Counter()
        # A workload's event can be recorded after those of its pods, so it is sorted earlier.
        ahead = {"desired": -_TOGETHER_MS, "rolloutStarted": -_TOGETHER_MS}
        for event in sorted(self._timeline, key=lambda e: e.time_ms + ahead.get(e.event, 0)):
            ref = event.workload
            if event.event == "desired":
                surplus[ref] += max(0, desired.get(ref, 0) - int(event.detail))
                desired[ref] = int(event.detail)
            elif event.event == "rolloutStarted":
                rolling.add(ref)
            elif event.event == "rolloutFinished":
                rolling.discard(ref)
            elif event.event != "terminating" or self._by_its_controller(event):
                continue
            elif event.detail == DELETED and surplus[ref]:
                surplus[ref] -= 1
            elif (event.detail == DELETED and ref not in rolling) or (
                event.detail == BY_EVICTION and event not in self._drained
            ):
                yield event

    def _by_its_controller(self, deletion: Event) -> bool:
        if deletion.owner_kind != "DaemonSet":
            return deletion.owner_kind in BATCH_KINDS
        return any(
            event.event in ("tainted", "labelled")
            and abs(event.time_ms - deletion.time_ms) < _TOGETHER_MS
            for event in self._on[deletion.node]
        )

    def _keeps_its_name(self, event: Event) -> bool:
        named = event.owner_kind in ("Pod", "StatefulSet")
        return named or (event.workload, event.name) in self._initial

    def _pod(self, event: Event, count: int = 1) -> dict[str, Any]:
        """Return the fields that select the pod: its name, or its labels if the name is random."""
        if self._keeps_its_name(event):
            return {"pod": f"{event.namespace}/{event.name}"}
        known = self._run.initial.workloads.get(event.workload)
        labels = (known.labels if known else self._run.new_workloads.get(event.workload)) or [{}]
        self.notes.append(f"{event.name} is new, so the seed picks a pod of {event.workload}")
        return {"selector": LabelSelector(labels[0]), "namespace": event.namespace, "count": count}


def _revisions(label_sets: list[dict[str, str]]) -> int:
    hashes = {labels.get(TEMPLATE_HASH) or labels.get(REVISION_HASH) for labels in label_sets}
    return len(hashes - {None})
