"""Tells when an add-on was stopped, and how long a workload or its pods waited for one."""

from collections.abc import Iterator
from typing import Final, NamedTuple

from twin.engine.addon import Provided
from twin.events import Event
from twin.graph import Graph
from twin.reports.timeline.availability import Period
from twin.reports.timeline.nodes import NodeLog
from twin.reports.timeline.tracks import Track
from twin.reports.words import span

# A shorter wait is not worth a mention.
_NOTABLE_MS: Final = 1000


class Wait(NamedTuple):
    event: Event
    # None if it lasts to the end of the run.
    until_ms: int | None

    def within_ms(self, period: Period) -> int:
        until_ms = period.until_ms if self.until_ms is None else min(self.until_ms, period.until_ms)
        return until_ms - max(self.event.time_ms, period.since_ms)

    @property
    def words(self) -> str:
        event = self.event
        who = "it" if event.kind == "Workload" else event.name
        how = "waits"
        if self.until_ms is not None:
            how = f"waited {span((self.until_ms - event.time_ms) / 1000)}"
        return f"{who} {how} for the add-on {event.detail} ({event.cause})"


def providing(graph: Graph, workload: str | None, what: Provided) -> str:
    """If the workload is part of an add-on that provides this, return the add-on's name."""
    own = (addon for addon in graph.addons if workload in addon.workloads)
    return next((addon.name for addon in own if f"provides {what}" in addon.mechanisms), "")


def stop_in_force(track: Track, at_ms: int | None = None) -> Event | None:
    """Return what keeps this workload of an add-on from working then, or else at the end."""
    if "addonStopped" not in track.events:
        return None
    stops, resumed = (
        [event for event in track.all(what) if at_ms is None or event.time_ms <= at_ms]
        for what in ("addonStopped", "addonResumed")
    )
    return stops[-1] if len(stops) > len(resumed) else None


def stop_behind(track: Track, period: Period) -> Event | None:
    """Return the step's stop of the add-on that explains the period, if one does.

    It does not if the step has ended and the add-on never came back.
    """
    explained = period.ended_by or stop_in_force(track)
    return stop_in_force(track, period.since_ms) if explained else None


def lasting_wait(track: Track, nodes: NodeLog) -> Wait | None:
    """Return a wait that never ended. A pod on a dead node is left out: the node is why."""
    waits = (wait for wait in _waits(track) if wait.until_ms is None)
    return next((wait for wait in waits if not nodes.dead(wait.event.node)), None)


def longest_ended_wait(track: Track, period: Period) -> Wait | None:
    if "addonWaiting" not in track.events:
        return None
    ended = (wait for wait in _waits(track) if wait.until_ms is not None)
    longest = max(ended, key=lambda wait: wait.within_ms(period), default=None)
    return longest if longest and longest.within_ms(period) >= _NOTABLE_MS else None


def _waits(track: Track) -> Iterator[Wait]:
    """A wait ends when the add-on is back, or the pod that waited is gone."""
    if not (begun := track.all("addonWaiting")):
        return
    ends: dict[str, list[Event]] = {}
    for end in (*track.all("addonBack"), *track.all("deleted")):
        ends.setdefault(end.uid, []).append(end)
    for event in begun:
        own = (
            end.time_ms
            for end in ends.get(event.uid, ())
            if end.name == event.name and end.time_ms >= event.time_ms
            if end.event == "deleted" or end.detail == event.detail
        )
        yield Wait(event, min(own, default=None))
