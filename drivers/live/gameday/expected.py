"""What the forecast says of a game day's course. The user has approved no more than this."""

from collections.abc import Sequence
from typing import Final

from twin.drivers.live.commands import CommandError
from twin.engine.spans import SECOND_MS
from twin.events import Event
from twin.run import Initial, Run

_NEVER: Final = float("inf")


def subject_of(event: Event, initial: Initial) -> str:
    """Return the node or workload of an event, in words that the twin and a real cluster share."""
    if event.kind == "Node":
        return event.name if event.name in initial.nodes else "a new node"
    return event.workload if event.owner else ""


class Expected:
    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._starts = [_step_rows(run, ("started",)) for run in runs]
        self._ends = [_step_rows(run, ("finished", "failed")) for run in runs]
        self.shortest_ms = min(run.ended_ms for run in runs)
        self.longest_ms = max(run.ended_ms for run in runs)

    def foresees(self, number: int, error: Exception) -> bool:
        """Whether the step fails on any seed. The twin runs no command, so none fails there."""
        pairs = zip(self._runs, self._ends, strict=True)
        ends = (run.timeline[rows[number]] for run, rows in pairs if number in rows)
        return not isinstance(error, CommandError) and any(end.event == "failed" for end in ends)

    def precedes(self, earlier: int, later: int) -> bool:
        """Whether, on every seed, the one step has ended when the other starts."""
        return all(
            ends.get(earlier, _NEVER) < starts.get(later, -1)
            for starts, ends in zip(self._starts, self._ends, strict=True)
        )

    def duration_ms(self, number: int) -> int:
        timeline, starts, ends = self._runs[0].timeline, self._starts[0], self._ends[0]
        if number not in ends:
            return 0
        return timeline[ends[number]].time_ms - timeline[starts[number]].time_ms

    def subjects(self, number: int) -> set[str]:
        """Return what changes from the step's start to its end."""
        run, start, end = self._runs[0], self._starts[0].get(number), self._ends[0].get(number)
        until_ms = run.ended_ms if end is None else run.timeline[end].time_ms
        events = () if start is None else run.timeline[start:]
        return {subject_of(e, run.initial) for e in events if e.time_ms <= until_ms} - {""}

    def error_rate(self, service: str, number: int | None) -> float:
        """Return the share of requests that fails as the step ends, or else as the run does."""
        rates = [0.0]
        for run, ends in zip(self._runs, self._ends, strict=True):
            end_ms = run.timeline[ends[number]].time_ms if number in ends else run.ended_ms
            rows = [
                row
                for row in run.traffic
                if row.target == service and row.time_s * SECOND_MS <= end_ms
            ]
            # The second in which a step ends may already show what the next step does.
            last = rows[-2:] if number in ends else rows[-1:]
            rates += [row.failures / row.requests for row in last if row.requests]
        return max(rates)


def _step_rows(run: Run, events: tuple[str, ...]) -> dict[int, int]:
    """Return where in the timeline each step has one of these events."""
    rows = enumerate(run.timeline)
    return {int(e.name): row for row, e in rows if e.kind == "Step" and e.event in events}
