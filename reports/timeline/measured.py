"""Lets measured traffic overrule Ready: no pod serves while every request to its Service fails."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from operator import attrgetter
from typing import Final, NamedTuple

from twin.engine.spans import NEVER_MS, SECOND_MS
from twin.events import Event, PodEvent
from twin.reports.timeline.availability import dark_periods, levels, measure
from twin.reports.timeline.reader import SERVING_EVENTS, TimelineReader, knows_serving
from twin.run import Run, TrafficRow

# Fewer failures than this may be chance.
FEWEST_FAILURES: Final = 5
# Requests fail up to this long before and after the API shows the reason.
_LAG_MS: Final = 2 * SECOND_MS


class _Silence(NamedTuple):
    """Whole seconds in which no request to a Service succeeded."""

    service: str
    rows: Sequence[TrafficRow]
    until_ms: int


def is_unanswered(event: Event) -> bool:
    """Whether traffic overruled the pod. Only then does `detail` name a Service."""
    return event.event == "notServing" and bool(event.detail)


def as_measured(run: Run) -> Run:
    """Return a real run with `serving` rows that agree with its traffic. They are never stored."""
    if run.source != "live" or not any(row.unanswered for row in run.traffic):
        return run
    # Where the reader infers who serves from readiness, one such row would make it stop.
    if not knows_serving(run) and any(e.event in ("ready", "unready") for e in run.timeline):
        return run
    reader = TimelineReader(run.initial, infer_serving=False)
    reader.add_events(run.timeline)
    reader.add_traffic(run.traffic)
    for silence in _silences(reader):
        backends = reader.index.backends.get(silence.service, [])
        if _unexplained(silence, [*_explanations(reader, backends, run.ended_ms)]):
            for ref in backends:
                run = replace(run, timeline=_overruled(run, ref, silence))
            if silence.until_ms == NEVER_MS:
                run = replace(run, unsettled_workloads=run.unsettled_workloads | {*backends})
    return run


def _silences(reader: TimelineReader) -> Iterator[_Silence]:
    for service, every in reader.traffic.items():
        sent = [row for row in every if row.requests]
        for silent, group in groupby(sent, key=attrgetter("unanswered")):
            rows = list(group)
            if silent and sum(row.failures for row in rows) >= FEWEST_FAILURES:
                until_ms = NEVER_MS if rows[-1] is sent[-1] else (rows[-1].time_s + 1) * SECOND_MS
                yield _Silence(service, rows, until_ms)


def _explanations(
    reader: TimelineReader, backends: Sequence[str], ended_ms: int
) -> Iterator[tuple[int, int]]:
    """Yield the times in which sound pods may fail every request.

    They may call a workload that is dark, and every request may happen to go to a lost pod.
    """
    for track in reader.tracks.values():
        for period in dark_periods(track, measure(track, ended_ms)):
            yield period.since_ms, period.until_ms
        if track.ref in backends:
            found = levels(track)
            ends = [*(level.time_ms for level in found[1:]), ended_ms]
            for level, end_ms in zip(found, ends, strict=True):
                if level.ready > level.up:
                    yield level.time_ms, end_ms


def _unexplained(silence: _Silence, explained: Sequence[tuple[int, int]]) -> bool:
    left = (
        row.failures
        for row in silence.rows
        if not any(a - _LAG_MS <= row.time_s * SECOND_MS <= b + _LAG_MS for a, b in explained)
    )
    return sum(left) >= FEWEST_FAILURES


def _overruled(run: Run, ref: str, silence: _Silence) -> list[Event]:
    namespace, _, owner = ref.partition("/")
    since_ms, until_ms = silence.rows[0].time_s * SECOND_MS, silence.until_ms
    own = [e for e in run.timeline if e.event in SERVING_EVENTS and e.workload == ref]

    def turned(time_ms: int, event: PodEvent, detail: str = "") -> Iterator[Event]:
        """Yield an event for each pod that is taken to serve just before this time."""
        nodes = {pod.name: pod.node for pod in run.initial.workloads[ref].pods if pod.serving}
        for each in own:
            if each.time_ms < time_ms:
                nodes[each.name] = each.node if each.event == "serving" else ""
        for name, node in nodes.items():
            if node and time_ms <= run.ended_ms:
                yield Event(time_ms, "Pod", namespace, name, owner, node, event, detail)

    denied = {e for e in own if e.event == "serving" and since_ms <= e.time_ms < until_ms}
    timeline = [
        *turned(since_ms, "notServing", silence.service),
        *turned(until_ms, "serving"),
        *(
            each._replace(event="notServing", detail=silence.service) if each in denied else each
            for each in run.timeline
        ),
    ]
    return sorted(timeline, key=attrgetter("time_ms"))
