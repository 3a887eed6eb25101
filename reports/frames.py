"""Runs as pandas DataFrames. Times are in seconds, and `seed` tells the runs apart."""

from collections.abc import Iterable, Sequence

import pandas as pd
from msgspec import Struct, structs

from twin.events import Event
from twin.reports.downtime.parts import PARTS
from twin.reports.downtime.split import split_downtime
from twin.reports.downtime.tracing import trace
from twin.reports.timeline.bare import complete
from twin.reports.verdict.judgement import Judged, WorkloadResult
from twin.run import Run, TrafficRow


def timeline_frame(runs: Sequence[Run]) -> pd.DataFrame:
    """A row per event, with the columns of timeline.csv."""
    rows = [(run.seed, *event) for run in runs for event in run.timeline]
    return _in_seconds(_frame(rows, ["time", *Event._fields[1:]]), "time")


def traffic_frame(runs: Sequence[Run]) -> pd.DataFrame:
    """A row per second and Service, with the columns of traffic.csv."""
    rows = [(run.seed, *row) for run in runs for row in run.traffic]
    return _frame(rows, ["time", *TrafficRow._fields[1:]])


def replicas_frame(runs: Sequence[Run]) -> pd.DataFrame:
    """A row per change in a workload's replicas."""
    rows = [
        (run.seed, ref, *level)
        for run in runs
        for ref, each in trace(complete(run)).items()
        for level in each.levels
    ]
    columns = ["workload", "time", "desired", "ready", "serving", "part", "reason"]
    return _in_seconds(_frame(rows, columns), "time")


def downtime_frame(runs: Sequence[Run], like: Run | None = None) -> pd.DataFrame:
    """A row per workload and part of its outage; `like` completes bare timelines."""
    rows = [
        (
            run.seed,
            each.workload,
            part,
            each.short_ms[part],
            each.dark_ms[part],
            each.reasons.get(part, ""),
        )
        for run in runs
        for each in split_downtime(complete(run, like))
        for part in PARTS
    ]
    frame = _frame(rows, ["workload", "part", "seconds", "dark_seconds", "reason"])
    return _in_seconds(frame, "seconds", "dark_seconds")


def workloads_frame(runs: Sequence[Judged]) -> pd.DataFrame:
    rows = (_row(run, result) for run, judgement in runs for result in judgement.workloads)
    return _frame(rows, WorkloadResult.__struct_fields__)


def _row(run: Run, value: Struct) -> tuple[object, ...]:
    return run.seed, *structs.astuple(value)


def _frame(rows: Iterable[tuple[object, ...]], columns: Sequence[str]) -> pd.DataFrame:
    return pd.DataFrame(list(rows), columns=["seed", *columns]).astype({"seed": "Int64"})


def _in_seconds(frame: pd.DataFrame, *columns: str) -> pd.DataFrame:
    return frame.assign(**{column: frame[column].astype(float) / 1000 for column in columns})
