"""Sums up what each entry point lost."""

from collections.abc import Sequence
from typing import Final

from twin.graph import LossRow
from twin.reports.verdict.judgement import EntryPointResult
from twin.run import Run

# A smaller part of an entry point's loss is not named as a cause of it.
_LEAST_PART: Final = 0.05


def losses_by_entry_point(run: Run) -> dict[str, list[LossRow]]:
    found: dict[str, list[LossRow]] = {}
    for row in run.losses:
        found.setdefault(row.entry_point, []).append(row)
    return found


def entry_point_results(run: Run, losses: dict[str, list[LossRow]]) -> tuple[EntryPointResult, ...]:
    """Return every entry point, worst first."""
    results = []
    for name, rows in losses.items():
        lost = lost_until(rows, -(-run.ended_ms // 1000) * 1000)
        peak = max(row.error_rate for row in rows)
        every = run.root_causes.get(name, ()) if peak else ()
        causes = tuple(c for c in every if c.lost_seconds >= _LEAST_PART * every[0].lost_seconds)
        lasting = 0 if run.unsettled else rows[-1].error_rate
        results.append(EntryPointResult(name, lost, peak, lasting, causes))
    results.sort(key=lambda r: (-r.lasting_error_rate, -r.lost_seconds, r.entry_point))
    return tuple(results)


def lost_until(rows: Sequence[LossRow], until_ms: int) -> float:
    ends = [*(min(row.time_ms, until_ms) for row in rows[1:]), until_ms]
    parts = (r.error_rate * max(0, end - r.time_ms) for r, end in zip(rows, ends, strict=True))
    return round(sum(parts) / 1000, 3)
