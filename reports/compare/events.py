"""Matches two sides' events by owner and order, and measures the error in their timing."""

from typing import Final

import numpy as np
import pandas as pd

from twin.model.node import NO_EXECUTE, NOT_READY, UNREACHABLE
from twin.refs import namespace_of
from twin.reports.compare.sides import Side
from twin.reports.frames import timeline_frame
from twin.run import Run

KEY: Final = ["subject", "event", "order"]
# Each status describes the other side: its event is early, late, missing or extra.
DISAGREEMENTS: Final = ("early", "late", "missing", "extra")
MATCHED: Final = ("agrees", "early", "late")

_POD_EVENTS: Final = (
    *("created", "ungated", "scheduled", "ready", "unready", "restarted"),
    *("succeeded", "failed", "terminating", "deleted"),
)
_NOT_READY: Final = f"{NOT_READY}:{NO_EXECUTE}"
_UNREACHABLE: Final = f"{UNREACHABLE}:{NO_EXECUTE}"
# A kubelet that starts may or may not report NotReady once, until its next status update.
_FLICKER_SECONDS: Final = 12.0
# Events in a gap of the watch are recorded only after the objects have been listed again.
_RELIST_SECONDS: Final = 2.0
# A run may lack an event that is this close to its end. A wider tolerance does not extend that.
_END_SECONDS: Final = 15.0


def match_events(first: Side, other: Side, tolerance: float) -> pd.DataFrame:
    """Return a row per subject, event and order, in order of time.

    Each side has `_min`, `_median` and `_max` columns over its seeds. `offset` is between the
    medians, `error` between the ranges (0 if they overlap), and `status` the judgement.
    """
    steps = first.has_steps and other.has_steps
    # A bare timeline does not say which pods were terminating at time zero.
    leaving = {
        (namespace_of(ref), pod.name)
        for side in (first, other)
        for ref, workload in side.runs[0].initial.workloads.items()
        for pod in workload.pods
        if pod.terminating
    }
    ours, theirs = (_ranges(side, steps, leaving) for side in (first, other))
    rows = ours.add_prefix("first_").join(theirs.add_prefix("other_"), how="outer").reset_index()
    late = (rows["other_earliest"] - rows["first_max"]).clip(lower=0)
    early = (rows["first_earliest"] - rows["other_max"]).clip(lower=0)
    rows["offset"] = (rows["other_median"] - rows["first_median"]).round(3)
    rows["error"] = (late - early).round(3)
    rows["time"] = rows[["first_median", "other_median"]].min(axis=1)
    missing, extra = rows["other_min"].isna(), rows["first_min"].isna()
    statuses = {
        "someSeeds": (missing & (rows["first_count"] < len(first.runs)))
        | (extra & (rows["other_count"] < len(other.runs))),
        "unobserved": (missing & _unseen(rows, "first", other, tolerance))
        | (extra & _unseen(rows, "other", first, tolerance)),
        "missing": missing,
        "extra": extra,
        "late": rows["error"] > tolerance,
        "early": rows["error"] < -tolerance,
    }
    rows["status"] = np.select(list(statuses.values()), list(statuses), default="agrees")
    for lacking, having in ((other, "first"), (first, "other")):
        shifted = _shifted(rows, having, lacking, tolerance) & rows["status"].isin(DISAGREEMENTS)
        rows.loc[shifted, "status"] = "unobserved"
    times = [f"{side}_{what}" for side in ("first", "other") for what in ("min", "median", "max")]
    columns = [*KEY, "status", "time", *times, "offset", "error"]
    return rows.sort_values(["time", *KEY], ignore_index=True)[columns]


def _ranges(side: Side, steps: bool, leaving: set[tuple[str, str]]) -> pd.DataFrame:
    events = pd.concat([_comparable(run, steps, leaving) for run in side.runs], ignore_index=True)
    events["earliest"] = events["time"]
    for start, end in side.gaps:
        events.loc[events["time"].between(start, end + _RELIST_SECONDS), "earliest"] = start
    return events.groupby(KEY).agg(
        min=("time", "min"),
        median=("time", "median"),
        max=("time", "max"),
        count=("time", "size"),
        earliest=("earliest", "min"),
    )


def _comparable(run: Run, steps: bool, leaving: set[tuple[str, str]]) -> pd.DataFrame:
    """Return the events that a watch shows in a stable order, numbered by subject and name."""
    rows = timeline_frame([run])
    rows = rows.astype(dict.fromkeys(rows.columns[2:], str))
    kinds = [_pod_events(rows[rows["kind"] == "Pod"], leaving)]
    kinds.append(_node_events(rows[rows["kind"] == "Node"]))
    if steps:
        ends = rows[(rows["kind"] == "Step") & rows["event"].isin(["finished", "failed"])]
        action = ends["detail"].str.replace(r"(?s)\W.*", "", regex=True)
        kinds.append(ends.assign(subject="Step/" + ends["name"], detail=action))
    events = pd.concat(kinds).sort_values("time", kind="stable")
    events["event"] = (events["event"] + " " + events["detail"]).str.strip()
    events["order"] = events.groupby(["subject", "event"]).cumcount() + 1
    return events[[*KEY, "time"]]


def _pod_events(rows: pd.DataFrame, leaving: set[tuple[str, str]]) -> pd.DataFrame:
    rows = rows[rows["event"].isin(_POD_EVENTS)]
    pod = [rows["namespace"], rows["name"]]
    # What a pod reports between `terminating` and `deleted` depends on who writes first.
    marks = rows["event"].map({"terminating": 1.0, "deleted": 0.0, "created": 0.0}).astype(float)
    state = marks.groupby(pod).ffill()
    from_before = state.isna() & pd.MultiIndex.from_arrays(pod).isin(leaving)
    rows = rows[~(((state == 1) & marks.isna()) | from_before)]
    return rows.assign(
        subject=rows["namespace"] + "/" + rows["owner"],
        detail=rows["detail"].where(rows["event"] == "terminating", ""),
    )


def _node_events(rows: pd.DataFrame) -> pd.DataFrame:
    # Added nodes have generated names, so they are matched by order, as pods are.
    added = rows.loc[rows["event"] == "created", "name"].unique()
    aliases = {name: f"(added {order})" for order, name in enumerate(added, 1)}
    is_taint = rows["event"].isin(["tainted", "untainted"])
    rows = rows[
        rows["event"].isin(["ready", "unready", "deleted"])
        | (is_taint & rows["detail"].str.endswith(":NoExecute"))
    ]
    rows = rows[~_flickers(rows)]
    return rows.assign(
        subject="Node/" + rows["name"].replace(aliases),
        detail=rows["detail"].where(is_taint.loc[rows.index], ""),
    )


def _flickers(rows: pd.DataFrame) -> "pd.Series[bool]":
    """Mark the rows of a node that is briefly NotReady without having been unreachable."""
    spell = (rows["event"] == "unready").groupby(rows["name"]).cumsum()

    def first_time(of: "pd.Series[bool]") -> "pd.Series[float]":
        return rows["time"].where(of).groupby([rows["name"], spell]).transform("min")

    length = first_time(rows["event"] == "ready") - first_time(rows["event"] == "unready")
    unreachable = first_time(rows["detail"] == _UNREACHABLE).notna()
    of_readiness = rows["event"].isin(["ready", "unready"]) | (rows["detail"] == _NOT_READY)
    return of_readiness & (length <= _FLICKER_SECONDS) & ~unreachable


def _unseen(rows: pd.DataFrame, having: str, lacking: Side, tolerance: float) -> "pd.Series[bool]":
    """Mark the events that `lacking` could still have had within the tolerance, had it run on."""
    latest = rows[f"{having}_max"] + min(tolerance, _END_SECONDS)
    background = rows["subject"].isin(lacking.background) | rows["subject"].str.contains(
        "/CronJob/"
    )
    return (latest > lacking.horizon) | (background & (latest > lacking.ended))


def _shifted(rows: pd.DataFrame, having: str, lacking: Side, tolerance: float) -> "pd.Series[bool]":
    """Mark the events that are misnumbered because `lacking` lost an earlier one in a gap."""
    in_gap = pd.Series(False, index=rows.index)
    for start, end in lacking.gaps:
        in_gap |= (rows[f"{having}_max"] + tolerance >= start) & (
            rows[f"{having}_min"] - tolerance <= end
        )
    kind = [rows["subject"], rows["event"]]
    lacked = rows["other_min" if having == "first" else "first_min"].isna()
    lost, hidden = (marks.groupby(kind).transform("sum") for marks in (lacked, in_gap))
    return (lost > 0) & (lost <= hidden) & (in_gap.groupby(kind).cumsum() > 0)
