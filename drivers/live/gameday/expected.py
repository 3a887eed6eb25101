"""What the forecast says of a game day's course. The user has approved no more than this."""

from collections.abc import Sequence
from typing import Final

from twin.engine.spans import SECOND_MS
from twin.events import Event
from twin.run import Run

_NEVER: Final = float("inf")


def subject_of(event: Event) -> str:
    """Return what an event is about, in words that the twin and a real cluster share."""
    return f"Node/{event.name}" if event.kind == "Node" else event.workload


class Expected:
    def __init__(self, runs: Sequence[Run]) -> None:
        self._runs = runs
        self._starts = [_step_rows(run, ("started",)) for run in runs]
        self._ends = [_step_rows(run, ("finished", "failed")) for run in runs]
        self.shortest_ms = min(run.ended_ms for run in runs)
        self.longest_ms = max(run.ended_ms for run in runs)

    def may_fail(self, number: int) -> bool:
        return any(end.event == "failed" for end in self._end_events(number))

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
        """Return the nodes and workloads of time zero that the step itself changes."""
        run = self._runs[0]
        known = {*run.initial.workloads, *(f"Node/{name}" for name in run.initial.nodes)}
        return known & {
            subject_of(e) for e in run.timeline if e.cause.startswith(f"step {number} (")
        }

    def error_rate(self, service: str, number: int | None) -> float:
        """Return the share of requests that fails as the step ends, or else as the run does."""
        rates = [0.0]
        for run, ends in zip(self._runs, self._ends, strict=True):
            end_ms = run.timeline[ends[number]].time_ms if number in ends else run.ended_ms
            rows = [
                row
                for row in run.traffic
                if f"{row.namespace}/{row.service}" == service and row.time_s * SECOND_MS <= end_ms
            ]
            rates += [row.failures / row.requests for row in rows[-2:] if row.requests]
        return max(rates)

    def _end_events(self, number: int) -> list[Event]:
        pairs = zip(self._runs, self._ends, strict=True)
        return [run.timeline[ends[number]] for run, ends in pairs if number in ends]


def _step_rows(run: Run, events: tuple[str, ...]) -> dict[int, int]:
    """Return where in the timeline each step has one of these events."""
    rows = enumerate(run.timeline)
    return {int(e.name): row for row, e in rows if e.kind == "Step" and e.event in events}
