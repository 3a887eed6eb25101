"""Fits a profile to real runs: what containers do, and how quick the control plane is."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Final, NamedTuple

import pandas as pd

from twin.engine.config import EXIT_NOTICE_MS, RENEWALS_PER_LEASE, Settings
from twin.engine.spans import NEVER, SECOND_MS, Span
from twin.events import DELETED, Event
from twin.graph import Call
from twin.model.meta import find_condition
from twin.model.pod import Pod
from twin.refs import kind_of, namespace_of
from twin.reports.compare.comparison import Side, compare
from twin.run import Run
from twin.scenarios.names import name_key
from twin.scenarios.profile import BehaviorEntry, CallEntry, Profile

# A replacement that takes longer than this was waiting for something other than its controller.
_LONGEST_REACTION_MS: Final = 2 * SECOND_MS
_RESOLUTION_MS: Final = 100
# From this many samples on, the lowest and the highest tenth are left out.
_ENOUGH: Final = 10
# A pod that is Ready this soon after its containers start may have no probe.
_AT_ONCE_MS: Final = 2 * SECOND_MS
_SELECTING: Final = frozenset({"selector", "namespace", "workload", "container", "image"})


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


class Fitted(NamedTuple):
    # A workload, or empty for a setting.
    workload: str
    # A field of `Behavior` or of `Settings`.
    field: str
    value: Span | int
    samples: int


@dataclass(frozen=True)
class Calibration:
    values: tuple[Fitted, ...] = ()
    # In order of their callers. If there are any, they replace all calls that were measured before.
    calls: tuple[Call, ...] = ()
    # Each caller with a Service that it does not need.
    optional: tuple[tuple[str, str], ...] = ()

    @property
    def settings(self) -> dict[str, Span | int]:
        return {each.field: each.value for each in self.values if not each.workload}

    @property
    def behaviors(self) -> tuple[BehaviorEntry, ...]:
        by_workload: dict[str, dict[str, object]] = {}
        for workload, field, value, _ in self.values:
            if workload:
                by_workload.setdefault(workload, {"workload": workload})[field] = value
        return tuple(BehaviorEntry(**fields) for fields in by_workload.values())  # type: ignore[arg-type]

    def added_to(self, profile: Profile) -> Profile:
        """Return the profile with the fitted values, which replace those of an earlier fit."""
        entries = list(profile.behaviors)
        if self.calls:
            entries = [kept for entry in entries if (kept := _without_measured_calls(entry))]
        for fitted in self.behaviors:
            changes = {field: getattr(fitted, field) for field in fitted.model_fields_set}
            # The last entry wins, so this one moves there.
            entries.append(entries.pop(_place(entries, fitted.workload)).with_fields(**changes))
        for caller, calls in groupby(self.calls, lambda call: call.caller):
            index = _place(entries, caller)
            entries[index] = _with_calls(entries[index], list(calls))
        for caller, service in self.optional:
            index = _place(entries, caller)
            optional = dict.fromkeys([*(entries[index].optional or ()), service])
            entries[index] = entries[index].with_fields(optional=tuple(optional))
        settings = profile.settings | self.settings
        return profile.with_fields(behaviors=tuple(entries), settings=settings)


def _place(entries: list[BehaviorEntry], workload: str | None) -> int:
    """Return the index of the last entry for this whole workload, adding a blank one if need be."""
    for index in reversed(range(len(entries))):
        if (entry := entries[index]).workload == workload:
            if not (entry.selector or entry.container or entry.image or entry.namespace):
                return index
    entries.append(BehaviorEntry.model_construct(workload=workload))
    return len(entries) - 1


def _without_measured_calls(entry: BehaviorEntry) -> BehaviorEntry | None:
    """Return None if the entry says nothing else."""
    if not (measured := [call for call in entry.calls or () if call.basis == "measured"]):
        return entry
    optional = (*(entry.optional or ()), *(call.service for call in measured if call.optional))
    calls = tuple(call for call in entry.calls or () if call.basis != "measured")
    entry = entry.with_fields(calls=calls or None, optional=optional or None)
    return entry if entry.written().keys() - _SELECTING else None


def _with_calls(entry: BehaviorEntry, calls: Sequence[Call]) -> BehaviorEntry:
    declared = {name_key(call.service, namespace_of(calls[0].caller)) for call in entry.calls or ()}
    measured = (
        CallEntry(
            service=c.service, basis="measured", share=c.share, rate_per_second=c.rate_per_second
        )
        for c in calls
        if c.service not in declared
    )
    return entry.with_fields(calls=(*(entry.calls or ()), *measured))


class Error(NamedTuple):
    """How far a forecast is from a real run."""

    mean_seconds: float
    worst_seconds: float
    # Events that one side lacks, or that are further apart than the tolerance.
    disagreements: int


def forecast_error(forecast: Sequence[Run], real: Run, tolerance_s: float) -> Error:
    (pair,) = compare(Side("twin", forecast), [Side("real", [real])], tolerance_s).pairs
    offsets = pair.matched["offset"].abs()
    mean, worst = (float(offsets.mean()), float(offsets.max())) if len(offsets) else (0.0, 0.0)
    return Error(round(mean, 2), round(worst, 2), len(pair.disagreements))


def fit(real: Sequence[RealRun], settings: Settings) -> Calibration:
    """`settings` are the cluster's as far as they are known."""
    rows = [row for each in real for row in _Sampler(each, settings).samples()]
    samples = pd.DataFrame(rows, columns=["workload", "field", "ms"])
    values = []
    for (workload, field), group in samples.groupby(["workload", "field"])["ms"]:
        if field not in ("after_heartbeat", "after_failure"):
            values.append(Fitted(str(workload), str(field), _span(group), len(group)))
    return Calibration((*_grace_period(samples, settings), *values))


def fit_start_ups(
    samples_ms: Mapping[str, Sequence[int]], facts: Mapping[str, PodFacts]
) -> tuple[Fitted, ...]:
    """Fit `ready_after` to times from a container's start to Ready, in whole seconds."""
    values = []
    for workload, samples in sorted(samples_ms.items()):
        known = facts.get(workload)
        # Without a probe a pod is Ready at once, whenever it answers.
        if known.probe_period_ms if known else max(samples) > _AT_ONCE_MS:
            probing_ms = (known.probe_period_ms or 0) // 2 if known else 0
            span = _span(pd.Series([float(each - probing_ms) for each in samples]))
            values.append(Fitted(workload, "ready_after", span, len(samples)))
    return tuple(values)


def _span(samples: "pd.Series[float]") -> Span:
    if samples.median() >= NEVER.low_ms:
        return NEVER
    finite = samples[samples < NEVER.low_ms].clip(lower=0)
    low, high = finite.quantile([0.1, 0.9] if len(finite) >= _ENOUGH else [0, 1])
    unit = _RESOLUTION_MS if high > SECOND_MS else _RESOLUTION_MS // 10
    return Span(round(low / unit) * unit, round(high / unit) * unit)


def _grace_period(samples: pd.DataFrame, settings: Settings) -> Iterator[Fitted]:
    """The node controller sees a heartbeat at its next pass, and counts whole passes from there."""
    tick_ms, known_ms = settings.node_monitor_period_ms, settings.node_monitor_grace_period_ms
    heard, failed = (
        samples.loc[samples["field"] == field, "ms"]
        for field in ("after_heartbeat", "after_failure")
    )
    if len(heard):
        ticks = (heard.median() + _RESOLUTION_MS) // tick_ms
    elif len(failed):
        # The last heartbeat came up to a renewal period before the failure.
        renewal_ms = settings.node_lease_duration_seconds * SECOND_MS / RENEWALS_PER_LEASE
        ticks = round((failed.mean() + (renewal_ms - tick_ms) / 2) / tick_ms)
        if failed.between(known_ms - renewal_ms - SECOND_MS, known_ms + tick_ms + SECOND_MS).all():
            ticks = known_ms / tick_ms
    else:
        return
    grace_ms = round(max(ticks, 1) * tick_ms)
    yield Fitted("", "node_monitor_grace_period_ms", grace_ms, len(heard) or len(failed))


class _Sampler:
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
                blind_until_ms = event.time_ms + float(event.detail or "inf") * SECOND_MS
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
