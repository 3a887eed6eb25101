"""Splits each workload's outage into the parts that it went to."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

from twin.reports.downtime.parts import PARTS, Part
from twin.reports.downtime.tracing import Level, trace
from twin.run import Run


class Split(NamedTuple):
    """A workload's outage: the time in which fewer replicas served than it wanted."""

    workload: str
    short_ms: dict[Part, int]
    # The share of it in which none served.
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
    """Return the outages, worst first. A bare timeline needs `reports.downtime.bare` first."""
    end_ms = run.ended_ms if until_ms is None else until_ms
    splits = (split(ref, each.levels, end_ms) for ref, each in trace(run, workloads).items())
    return sorted(
        (each for each in splits if each.outage_ms),
        key=lambda each: (-each.downtime_ms, -each.outage_ms, each.workload),
    )


def split(workload: str, levels: Sequence[Level], end_ms: int) -> Split:
    short_ms, dark_ms = dict.fromkeys(PARTS, 0), dict.fromkeys(PARTS, 0)
    waited_ms = Counter[tuple[Part, str]]()
    seen = [level for level in levels if level.time_ms <= end_ms]
    # As in the verdict, nothing is dark before it first serves, and a Job never is.
    batch, started = workload.split("/")[1] in {"Job", "CronJob"}, False
    for level, following in pairwise([*seen, Level(end_ms, 0, 0, 0)]):
        started |= level.serving > 0 and not batch
        if level.part is not None:
            length_ms = following.time_ms - level.time_ms
            short_ms[level.part] += length_ms
            dark_ms[level.part] += length_ms if started and not level.serving else 0
            if level.reason and length_ms:
                waited_ms[level.part, level.reason] += length_ms
    reasons = dict(key for key, _ in reversed(waited_ms.most_common()))
    return Split(workload, short_ms, dark_ms, reasons, open=seen[-1].part is not None)
