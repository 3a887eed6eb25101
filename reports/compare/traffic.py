"""Compares the failed requests of each Service, over the time that both sides measured."""

from typing import Final

import pandas as pd

from twin.reports.compare.sides import Side
from twin.reports.frames import traffic_frame

_TOLERATED_FRACTION: Final = 0.2
_TOLERATED_REQUESTS: Final = 20


def match_traffic(first: Side, other: Side) -> pd.DataFrame:
    """Return a row per Service: each side's failures over its seeds, and a `status`."""
    ours, theirs = _seconds(first), _seconds(other)
    until = (
        pd.concat([rows.groupby(["service", "run"])["time"].max() for rows in (ours, theirs)])
        .groupby("service")
        .min()
    )
    rows = _failures(ours, until).add_prefix("first_")
    rows = rows.join(_failures(theirs, until).add_prefix("other_"), how="outer")
    # The tolerance widens the twin's range, whichever side the twin is on.
    wide, held = ("other", "first") if other.is_twin and not first.is_twin else ("first", "other")
    low = rows[f"{wide}_min"] * (1 - _TOLERATED_FRACTION) - _TOLERATED_REQUESTS
    high = rows[f"{wide}_max"] * (1 + _TOLERATED_FRACTION) + _TOLERATED_REQUESTS
    agrees = (rows[f"{held}_max"] >= low) & (rows[f"{held}_min"] <= high)
    rows["status"] = agrees.map({True: "agrees", False: "differs"})
    rows.loc[rows["first_min"].isna() | rows["other_min"].isna(), "status"] = "unobserved"
    return rows.reset_index()


def _seconds(side: Side) -> pd.DataFrame:
    frames = [traffic_frame([run]).assign(run=number) for number, run in enumerate(side.runs)]
    rows = pd.concat(frames, ignore_index=True)
    rows["service"] = rows["namespace"].astype(str) + "/" + rows["service"].astype(str)
    return rows.astype({"time": float, "requests": float, "failures": float})


def _failures(rows: pd.DataFrame, until: "pd.Series[float]") -> pd.DataFrame:
    shared = rows[rows["time"] <= rows["service"].map(until).astype(float)]
    totals = shared.groupby(["service", "run"])[["requests", "failures"]].sum()
    return totals.groupby("service").agg(
        min=("failures", "min"),
        median=("failures", "median"),
        max=("failures", "max"),
        requests=("requests", "median"),
    )
