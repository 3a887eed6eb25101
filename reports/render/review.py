"""The phrases that a review of a real run needs: where and when it ran, and what was restored."""

from datetime import datetime, timedelta, timezone

from twin.reports.occasion import Occasion, Restored
from twin.reports.words import count, listing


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


def restoration(restored: Restored) -> str:
    if restored.failed:
        return (
            f"Changes are still in the cluster: {listing(restored.failed)}. "
            "Run `twin restore` on the day's folder"
        )
    if restored.left:
        return f"The cluster is restored, but for {count(len(restored.left), 'change')} left in it"
    return "All of the day's changes that can be undone are undone"


def _moment(start: datetime, seconds: float) -> datetime:
    return start + timedelta(seconds=seconds)
