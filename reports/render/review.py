"""The phrases for the review of a real run: where and when, its latency, what was restored."""

import statistics
from collections.abc import Sequence
from datetime import datetime, timedelta, timezone
from typing import Final

from twin.reports.occasion import Occasion, Restored
from twin.reports.words import count, latency, listing, span
from twin.run import Run, TrafficRow, traffic_by_target

OUTCOMES: Final = {"met": "met", "broken": "broken", "unchecked": "not checked"}


def cluster(occasion: Occasion) -> str:
    """Return `"lab" at https://10.0.0.1:6443`, or as much of that as is known."""
    name = occasion.context and f'"{occasion.context}"'
    return " at ".join(filter(None, (name, occasion.server)))


def clock(occasion: Occasion, seconds: float) -> str:
    """Return the time of day at so many seconds into the run; nothing if that is not known."""
    return f"{_moment(occasion.started_at, seconds):%H:%M:%S}" if occasion.started_at else ""


def period(occasion: Occasion, seconds: float) -> str:
    """Return `2026-03-05 14:02:11 to 14:03:14 UTC+01:00`."""
    if (start := occasion.started_at) is None:
        return ""
    end = _moment(start, seconds)
    day = "" if end.date() == start.date() else f"{end:%Y-%m-%d} "
    return f"{start:%Y-%m-%d %H:%M:%S} to {day}{end:%H:%M:%S} {zone(occasion)}".rstrip()


def zone(occasion: Occasion) -> str:
    """An offset is plain to everyone, where a name such as CST is not."""
    offset = occasion.started_at.utcoffset() if occasion.started_at else None
    return "" if offset is None else str(timezone(offset))


def timed(run: Run) -> dict[str, list[TrafficRow]]:
    """Return the seconds in which each target's latency was measured, the slowest target first."""
    found = traffic_by_target(row for row in run.traffic if row.p95_ms is not None)
    return dict(sorted(found.items(), key=lambda each: -max(map(_p95, each[1]))))


def latencies(occasion: Occasion, rows: Sequence[TrafficRow]) -> str:
    worst = max(rows, key=_p95)
    return (
        f"p95 is {latency(statistics.median(map(_p95, rows)))} in the median second, and "
        f"{latency(_p95(worst))} in the worst, at "
        f"{clock(occasion, worst.time_s) or span(worst.time_s)}"
    )


def restoration(restored: Restored) -> str:
    if restored.failed:
        return (
            f"Changes are still in the cluster: {listing(restored.failed)}. "
            "Run `twin restore` on the day's folder."
        )
    if restored.left:
        return f"The cluster is restored, but for {count(len(restored.left), 'change')} left in it."
    return "All of the day's changes that can be undone are undone."


def _p95(row: TrafficRow) -> float:
    return row.p95_ms or 0


def _moment(start: datetime, seconds: float) -> datetime:
    return start + timedelta(seconds=seconds)
