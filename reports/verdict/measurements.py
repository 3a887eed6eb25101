"""Each workload's availability in one run, and the cause of each bad period, worked out once."""

from twin.reports.timeline.availability import Availability, Period, measure
from twin.reports.timeline.reader import TimelineReader
from twin.reports.timeline.tracks import Track
from twin.reports.verdict.causes import explain
from twin.reports.verdict.event_causes import Cause
from twin.run import Run


class Measurements:
    def __init__(self, timeline: TimelineReader, run: Run) -> None:
        self.timeline = timeline
        self.run = run
        self._measured: dict[str, Availability] = {}
        self._explained: dict[int, Cause] = {}

    def measured(self, track: Track) -> Availability:
        if (found := self._measured.get(track.ref)) is None:
            found = self._measured[track.ref] = measure(track, self.run.ended_ms)
        return found

    def explain(self, track: Track, period: Period) -> Cause:
        if (cause := self._explained.get(id(period))) is None:
            cause = self._explained[id(period)] = explain(track, period, self.timeline.nodes)
        return cause

    def story(self, track: Track) -> Cause:
        """Explain the workload's longest dark period, or else its last or longest short one."""
        found = self.measured(track)
        if not found.outages and not found.whole:
            return self.explain(track, found.shortages[-1])
        if periods := found.outages or found.shortages:
            return self.explain(track, max(periods, key=lambda period: period.length_ms))
        return Cause("", "other")
