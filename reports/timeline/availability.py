"""Measures a workload's track: its lowest counts, when it was dark or short, and how it ended."""

from bisect import bisect_right
from typing import Final, NamedTuple

from msgspec import Struct, field

from twin.events import Event
from twin.reports.timeline.tracks import BITS, MASK, Track, unpack

# A pod that is done, or no longer wanted, stops answering a moment before the API says why.
_REPORTING_LAG_MS: Final = 5000


class Level(NamedTuple):
    time_ms: int
    desired: int
    up: int
    serving: int
    ready: int
    gated: int


class Period(Struct):
    """A stretch of time in which a workload is dark, or short."""

    since_ms: int
    until_ms: int
    desired: int
    # The losses of pods that led to it.
    losses: list[Event]
    # The event that ended it; None if it lasts to the end of the run.
    ended_by: Event | None = None

    @property
    def length_ms(self) -> int:
        return self.until_ms - self.since_ms


class Availability(Struct):
    first: Level
    last: Level
    min_ready: int
    min_serving: int
    # The least share of the desired replicas that served, once any had.
    min_share: float = 1.0
    outages: list[Period] = field(default_factory=list)
    shortages: list[Period] = field(default_factory=list)
    ever_served: bool = False
    # How many more replicas it lacks at the end than it did at its best moment.
    lost: int = 0

    @property
    def downtime_ms(self) -> int:
        return sum(period.length_ms for period in self.outages)

    @property
    def whole(self) -> bool:
        return self.last.up >= self.last.desired

    @property
    def short_at_zero(self) -> int:
        return max(self.first.desired - self.first.up - self.first.gated, 0)


def levels(track: Track) -> list[Level]:
    """Return the counts at time zero, and then after each instant that changed them."""
    zero, *changes = track.levels
    instants = {event.time_ms: (desired, counts) for event, desired, counts in changes}
    found = [
        Level(time_ms, desired, *unpack(counts))
        for time_ms, (desired, counts) in [(0, zero[1:]), *instants.items()]
    ]
    return _less_finished(track, found) if track.batch else found


def _less_finished(track: Track, found: list[Level]) -> list[Level]:
    """Stop wanting a Job's pod that succeeded, in the seconds before the Job's count drops."""
    done = sorted(
        event.time_ms
        for event in track.all("succeeded")
        if not track.current("terminating", event.name, event.time_ms)
    )
    # A level is added where each such allowance ends.
    times = [level.time_ms for level in found]
    ends = [time_ms + _REPORTING_LAG_MS for time_ms in done]
    later = [found[bisect_right(times, ms) - 1]._replace(time_ms=ms) for ms in ends]
    return [
        level._replace(desired=max(min(level.desired, level.up), level.desired - excused))
        for level in sorted([*found, *later], key=lambda level: level.time_ms)
        for excused in [
            bisect_right(done, level.time_ms + _REPORTING_LAG_MS)
            - bisect_right(ends, level.time_ms)
        ]
    ]


def measure(track: Track, ended_ms: int) -> Availability:
    changes = track.levels
    first = Level(0, changes[0][1], *unpack(changes[0][2]))
    last = Level(changes[-1][0].time_ms, track.desired, *unpack(track.counts))
    found = Availability(first, last, first.ready, first.serving)
    min_ready, min_serving, min_share = first.ready, first.serving, 1.0
    best_up, least_missing = 0, MASK
    dark: Period | None = None
    short: Period | None = None
    # A workload cannot go dark before it has served. A pod found terminating does not count.
    pods = track.initial.pods if track.initial else ()
    started = found.ever_served = first.up > 0 or any(p.serving and not p.terminating for p in pods)
    losses: list[Event] = []
    was_up = was_serving = 0
    final = len(changes) - 1
    for index, (event, desired, counts) in enumerate(changes):
        time_ms, up, serving = event[0], counts & MASK, counts >> BITS & MASK
        if up < was_up or serving < was_serving:
            losses.append(event)
        elif up or (index and serving > was_serving):
            started = found.ever_served = True
        was_up, was_serving = up, serving
        # Events of one instant come in no meaningful order, so only the last state counts.
        if 0 < index < final and changes[index + 1][0][0] == time_ms:
            continue
        if (ready := counts >> 2 * BITS & MASK) < min_ready:
            min_ready = ready
        if serving < min_serving:
            min_serving = serving
        if not desired:
            started = False
        elif started and serving < min_share * desired:
            min_share = serving / desired
        if up > best_up and desired > best_up:
            best_up = min(up, desired)
        if (missing := desired - up - (counts >> 3 * BITS)) < least_missing:
            least_missing = max(missing, 0)

        if started and not serving:
            if dark is None:
                dark = Period(time_ms, ended_ms, desired, losses[:])
                found.outages.append(dark)
        elif dark is not None:
            dark.until_ms, dark.ended_by = time_ms, event
            if not desired and dark.length_ms <= _REPORTING_LAG_MS:
                found.outages.pop()
            dark = None
        if up < desired:
            if short is None:
                short = Period(time_ms, ended_ms, desired, losses)
                found.shortages.append(short)
        elif short is not None:
            short.until_ms, short.ended_by = time_ms, event
            short, losses = None, []
        elif losses:
            losses = []
    found.min_ready, found.min_serving, found.min_share = min_ready, min_serving, min_share
    if was_crash_looping(track, found):
        # It is up only between crashes, so it is held to its state at time zero, not its best.
        best_up, least_missing = first.up, found.short_at_zero
        found.outages = found.outages if first.serving else []
    missing = last.desired - last.up - last.gated
    found.lost = max(missing - least_missing, min(best_up, last.desired) - last.up, 0)
    return found


def dark_periods(track: Track, found: Availability) -> list[Period]:
    """Return the times that reports give as downtime. A Job is meant to end, so it has none."""
    return [] if track.batch else found.outages


def was_crash_looping(track: Track, found: Availability) -> bool:
    """Whether it was short at time zero, and one of the pods that it lacked keeps exiting."""
    if not found.short_at_zero or track.initial is None:
        return False
    sound = {pod.name for pod in track.initial.pods if pod.ready}
    if not any(pod.node and not pod.ready for pod in track.initial.pods):
        return False
    exits = track.all("exited") or track.all("restarted")
    return any(
        event.name not in sound and event.exit.reason != "Killed"
        for event in (*exits, *track.all("crashLooping"))
    )
