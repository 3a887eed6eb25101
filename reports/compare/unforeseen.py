"""Finds real failed requests that a forecast missed, though their totals are within tolerance."""

from dataclasses import replace
from typing import Final

import pandas as pd

from twin.reports.compare.sides import Side
from twin.reports.compare.traffic import match_traffic
from twin.reports.timeline.measured import FEWEST_FAILURES
from twin.run import Run, TrafficRow, traffic_by_target

# Real failures differ if they exceed the forecast's times this factor, plus this many requests.
_FAR_TIMES: Final = 5
_FAR_REQUESTS: Final = 10


def match_failures(first: Side, other: Side) -> pd.DataFrame:
    """Return the table of `match_traffic`, with `lasting`: only the real run ends failing."""
    if first.is_twin == other.is_twin:
        return match_traffic(first, other).assign(lasting=False)
    twin, real = (first, other) if first.is_twin else (other, first)
    seconds = max((row.time_s + 1 for run in real.runs for row in run.traffic[-1:]), default=0)
    twin = replace(twin, runs=[_prolonged(run, seconds) for run in twin.runs])
    rows = match_traffic(twin, real) if first.is_twin else match_traffic(real, twin)
    forecast, measured = ("first", "other") if first.is_twin else ("other", "first")
    far = rows[f"{measured}_min"] > _FAR_TIMES * rows[f"{forecast}_max"] + _FAR_REQUESTS
    rows["lasting"] = rows["service"].isin(_lasting(twin, real.runs[0]))
    rows.loc[far | rows["lasting"], "status"] = "differs"
    return rows


def _prolonged(run: Run, seconds: int) -> Run:
    """A twin that has settled says that every later second is like its last."""
    if run.ended_because != "settled":
        return run
    lasts = [rows[-1] for rows in _by_target(run).values()]
    later = (row._replace(time_s=s) for row in lasts for s in range(row.time_s + 1, seconds))
    return replace(run, traffic=[*run.traffic, *later])


def _lasting(twin: Side, real: Run) -> list[str]:
    """Return the targets that end failing at over twice the rate of every seed at that time."""
    seeds, found = [*map(_by_target, twin.runs)], []
    for target, rows in _by_target(real).items():
        last = rows[-1]
        sound = next((row.time_s for row in reversed(rows) if not row.failures), -1)
        failures = sum(row.failures for row in rows if row.time_s > sound)
        forecast = [row for s in seeds for row in s.get(target, ()) if row.time_s == last.time_s]
        if failures >= FEWEST_FAILURES and forecast and _rate(last) > 2 * max(map(_rate, forecast)):
            found.append(target)
    return found


def _rate(row: TrafficRow) -> float:
    return row.failures / row.requests


def _by_target(run: Run) -> dict[str, list[TrafficRow]]:
    return traffic_by_target(row for row in run.traffic if row.requests)
