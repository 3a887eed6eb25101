"""Sums up what each entry point lost."""

from collections.abc import Mapping, Sequence
from typing import Final

from twin.graph import LossRow, is_entry_point
from twin.reports.verdict.judgement import EntryPointResult
from twin.run import Run, TrafficRow

# A smaller part of an entry point's loss is not named as a cause of it.
_LEAST_PART: Final = 0.05
# A real run's loss lasts if each of its last seconds had it.
_LAST_SECONDS: Final = 5


def losses_by_entry_point(run: Run) -> dict[str, list[LossRow]]:
    found: dict[str, list[LossRow]] = {}
    for row in run.losses:
        found.setdefault(row.entry_point, []).append(row)
    return found


def measured_losses(traffic: Mapping[str, Sequence[TrafficRow]]) -> dict[str, list[LossRow]]:
    """Return a row for each second in which real requests went to an entry point."""
    found = {
        name: [
            LossRow(row.time_s * 1000, name, round(row.failures / row.requests, 6))
            for row in rows
            if row.requests
        ]
        for name, rows in traffic.items()
        if is_entry_point(name)
    }
    return {name: rows for name, rows in found.items() if rows}


def entry_point_results(run: Run, losses: dict[str, list[LossRow]]) -> tuple[EntryPointResult, ...]:
    """Return every entry point, worst first."""
    results = []
    for name, rows in losses.items():
        until_ms, lasting = -(-run.ended_ms // 1000) * 1000, rows[-1].error_rate
        if run.source == "live":
            # Only what was measured counts, and a run that was stopped shows nothing that lasts.
            until_ms, over = rows[-1].time_ms + 1000, run.ended_because in ("settled", "duration")
            lasting = min(row.error_rate for row in rows[-_LAST_SECONDS:]) if over else 0
        lost = lost_until(rows, until_ms)
        peak = max(row.error_rate for row in rows)
        every = run.root_causes.get(name, ()) if peak else ()
        causes = tuple(c for c in every if c.lost_seconds >= _LEAST_PART * every[0].lost_seconds)
        results.append(EntryPointResult(name, lost, peak, 0 if run.unsettled else lasting, causes))
    results.sort(key=lambda r: (-r.lasting_error_rate, -r.lost_seconds, r.entry_point))
    return tuple(results)


def lost_until(rows: Sequence[LossRow], until_ms: int) -> float:
    ends = [*(min(row.time_ms, until_ms) for row in rows[1:]), until_ms]
    parts = (r.error_rate * max(0, end - r.time_ms) for r, end in zip(rows, ends, strict=True))
    return round(sum(parts) / 1000, 3)
