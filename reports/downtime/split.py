"""Splits each workload's outage by what it was waiting for: detection, start-up and so on."""

from collections import Counter, deque
from collections.abc import Iterable
from itertools import pairwise
from typing import NamedTuple

from twin.reports.downtime.parts import PARTS, Part
from twin.reports.downtime.tracing import Level, Trace, trace
from twin.run import Run


class Split(NamedTuple):
    """A workload's outage: the time in which fewer replicas served than it wanted."""

    workload: str
    short_ms: dict[Part, int]
    # The part of that time in which the verdict counts it as dark.
    dark_ms: dict[Part, int]
    # What each part waited for longest, where the timeline says.
    reasons: dict[Part, str]
    # Whether it was still short at the end.
    open: bool

    @property
    def outage_ms(self) -> int:
        return sum(self.short_ms.values())

    @property
    def downtime_ms(self) -> int:
        return sum(self.dark_ms.values())

    def document(self) -> dict[str, object]:
        """As the JSON outputs have it."""
        return {
            "outageSeconds": self.outage_ms / 1000,
            "downtimeSeconds": self.downtime_ms / 1000,
            "parts": {part: length_ms / 1000 for part, length_ms in self.short_ms.items()},
            "reasons": self.reasons,
            "over": not self.open,
        }


def split_downtime(
    run: Run, workloads: Iterable[str] | None = None, until_ms: int | None = None
) -> list[Split]:
    """Return the outages, worst first. A bare timeline needs `timeline.bare.complete` first."""
    end_ms = run.ended_ms if until_ms is None else until_ms
    splits = (split(ref, each, end_ms) for ref, each in trace(run, workloads).items())
    return sorted(
        (each for each in splits if each.outage_ms),
        key=lambda each: (-each.downtime_ms, -each.outage_ms, each.workload),
    )


def split(workload: str, traced: Trace, end_ms: int) -> Split:
    short_ms, dark_ms = dict.fromkeys(PARTS, 0), dict.fromkeys(PARTS, 0)
    waited_ms = Counter[tuple[Part, str]]()
    seen = [level for level in traced.levels if level.time_ms <= end_ms]
    # A period that lasts to the end of the run lasts to any later `end_ms` too.
    dark = deque((s.since_ms, s.until_ms if s.ended_by else end_ms) for s in traced.dark)
    for level, following in pairwise([*seen, Level(end_ms, 0, 0, 0)]):
        while dark and dark[0][1] <= level.time_ms:
            dark.popleft()
        if level.part is not None:
            length_ms = following.time_ms - level.time_ms
            short_ms[level.part] += length_ms
            for since_ms, until_ms in dark:
                if since_ms >= following.time_ms:
                    break
                dark_ms[level.part] += min(until_ms, following.time_ms) - max(
                    since_ms, level.time_ms
                )
            if level.reason and length_ms:
                waited_ms[level.part, level.reason] += length_ms
    reasons = dict(key for key, _ in reversed(waited_ms.most_common()))
    return Split(workload, short_ms, dark_ms, reasons, open=seen[-1].part is not None)
