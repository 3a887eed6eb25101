"""Reads from a real run's timeline how long each thing took."""

from collections.abc import Iterator, Mapping
from typing import Final, NamedTuple

from twin.engine.config import EXIT_NOTICE_MS, Settings
from twin.engine.spans import NEVER, SECOND_MS
from twin.events import DELETED, Event
from twin.model.meta import find_condition
from twin.model.pod import Pod
from twin.refs import kind_of
from twin.reports.compare.sides import gap_seconds
from twin.run import Run

# A replacement that takes longer than this was waiting for something other than its controller.
_LONGEST_REACTION_MS: Final = 2 * SECOND_MS


class PodFacts(NamedTuple):
    """What a pod's spec adds to the times that its containers take."""

    # None without a probe: Ready then says nothing of when a container answers.
    probe_period_ms: int | None = SECOND_MS
    init_ms: int = 0
    pre_stop_ms: int = 0
    grace_ms: int = 30 * SECOND_MS

    @classmethod
    def of(cls, pod: Pod) -> "PodFacts":
        spec = pod.template.spec
        probes = [c.readiness_probe or c.startup_probe for c in spec.containers]
        hooks = [c.lifecycle.pre_stop for c in spec.containers if c.lifecycle]
        init_ms = 0
        if (
            spec.init_containers
            and pod.snapshot_pod
            and (began := pod.snapshot_pod.status.start_time)
        ):
            done = find_condition(pod.snapshot_pod.status.conditions, "Initialized")
            if done and done.last_transition_time:
                init_ms = round((done.last_transition_time - began).total_seconds() * SECOND_MS)
        return cls(
            max((probe.period_seconds * SECOND_MS for probe in probes if probe), default=None),
            max(init_ms, 0),
            max((h.sleep.seconds * SECOND_MS for h in hooks if h and h.sleep), default=0),
            spec.termination_grace_period_seconds * SECOND_MS,
        )


class RealRun(NamedTuple):
    run: Run
    # By `NAMESPACE/Kind/name`.
    pods: Mapping[str, PodFacts]


class Sampler:
    """Walks a timeline, and yields (workload, field, milliseconds) for each span that it shows."""

    def __init__(self, real: RealRun, settings: Settings) -> None:
        self._run, self._facts = real
        self._start_ms = sum(settings.pod_start_latency) // 2
        # The event that began each unfinished span, by a key such as ("start", workload, pod).
        self._open: dict[tuple[str, ...], Event] = {}
        self._lost = {name for name, node in self._run.initial.nodes.items() if not node.ready}

    def samples(self) -> Iterator[tuple[str, str, int]]:
        blind_until_ms = -1.0
        faults = [e for e in self._run.timeline if e.kind == "Step" and e.action == "failNode"]
        for event in self._run.timeline:
            if event.event == "gap":
                self._open.clear()
                blind_until_ms = event.time_ms + gap_seconds(event) * SECOND_MS
            elif event.time_ms <= blind_until_ms:
                continue
            elif event.kind == "Pod":
                yield from self._pod(event)
            elif event.kind == "Node":
                yield from self._node(event)
            elif [event] == faults:
                # A bare timeline does not name the failed node, so this works for one step only.
                self._open["step",] = event

    def _since(self, event: Event, *key: str) -> int | None:
        began = self._open.pop(key, None)
        return None if began is None else event.time_ms - began.time_ms

    def _pod(self, event: Event) -> Iterator[tuple[str, str, int]]:
        what, workload = event.event, event.workload
        start, stop = (("start", workload, event.name), ("stop", workload, event.name))
        facts = self._facts.get(workload, PodFacts())
        if event.places and event.node not in self._lost:
            self._open[start] = event
        elif what in (
            "restarted",
            "exited",
            "pullFailed",
            "startBlocked",
            "volumeWaiting",
            "terminating",
        ):
            self._open.pop(start, None)
        elif what == "ready" and (took := self._since(event, *start)) is not None:
            if facts.probe_period_ms is not None:
                others_ms = self._start_ms + facts.init_ms + facts.probe_period_ms // 2
                yield workload, "ready_after", took - others_ms
            elif not facts.init_ms:
                yield "", "pod_start_latency", took

        if what == "terminating" and event.node not in self._lost:
            self._open[stop] = event
        elif what in ("succeeded", "failed", "deleted") and (took := self._since(event, *stop)):
            killed = took >= facts.grace_ms
            stop_ms = NEVER.low_ms if killed else took - facts.pre_stop_ms - EXIT_NOTICE_MS
            yield workload, "stop_after", stop_ms

        if what == "terminating" and event.detail != DELETED and kind_of(workload) == "Deployment":
            self._open["replace", workload] = event
        elif what == "created":
            took = self._since(event, "replace", workload)
            if took is not None and took < _LONGEST_REACTION_MS:
                yield "", "controller_latency", took

    def _node(self, event: Event) -> Iterator[tuple[str, str, int]]:
        what, name = event.event, event.name
        if what in ("crashed", "partitioned", "unready"):
            self._lost.add(name)
            for key in [k for k, e in self._open.items() if e.kind == "Pod" and e.node == name]:
                del self._open[key]
        # A failure that was dated from its own detection cannot measure that detection.
        known = event.reason != "HeartbeatsStopped"
        if what == "lastHeartbeat" or (what in ("crashed", "partitioned") and known):
            self._open["heard" if what == "lastHeartbeat" else "failed", name] = event
        elif what == "unready":
            heard = self._since(event, "heard", name)
            failed = self._since(event, "failed", name) or self._since(event, "step")
            if heard is not None:
                yield "", "after_heartbeat", heard
            elif failed is not None:
                yield "", "after_failure", failed
        elif what in ("ready", "recovered"):
            self._open.pop(("failed", name), None)
            self._open.pop(("step",), None)
            self._lost.discard(name)
