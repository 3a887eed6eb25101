"""One side of a comparison, and what it was able to see."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from twin.events import Event
from twin.reports.timeline.bare import is_bare
from twin.run import Run


@dataclass(frozen=True)
class Side:
    """A run folder: one run, or a twin's runs over several seeds with the worst first."""

    label: str
    runs: Sequence[Run]

    @property
    def is_twin(self) -> bool:
        return self.runs[0].source == "twin"

    @property
    def is_bare(self) -> bool:
        return is_bare(self.runs[0])

    @cached_property
    def has_steps(self) -> bool:
        return any(event.kind == "Step" for run in self.runs for event in run.timeline)

    @cached_property
    def gaps(self) -> list[tuple[float, float]]:
        """The times in which observation was lost, as (from, until) in seconds."""
        return [
            (event.time_ms / 1000, event.time_ms / 1000 + gap_seconds(event))
            for run in self.runs
            for event in run.timeline
            if event.event == "gap"
        ]

    @cached_property
    def background(self) -> set[str]:
        """The workloads that go on changing in a cluster that has settled."""
        return {
            event.workload
            for run in self.runs
            for event in run.timeline
            if event.event == "crashLooping" or event.owner_kind == "CronJob"
        }

    @property
    def ended(self) -> float:
        """When its shortest run ended. A lone timeline.csv has no end, so it counts as endless."""
        if self.is_bare and not self.runs[0].traffic:
            return math.inf
        return min(run.ended_ms for run in self.runs) / 1000

    @property
    def horizon(self) -> float:
        """Until when a missing event means that it did not happen: for ever, if it settled."""
        return math.inf if all(run.ended_because == "settled" for run in self.runs) else self.ended


def gap_seconds(gap: Event) -> float:
    """Read a gap's length. A gap without one lasts to the end of the run."""
    try:
        return float(gap.detail)
    except ValueError:
        return math.inf
