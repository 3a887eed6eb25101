"""Runs as pandas DataFrames. Times are in seconds, and `seed` tells the runs apart."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from msgspec import structs

from twin.events import Event
from twin.graph import LossRow
from twin.reports.downtime.parts import PARTS
from twin.reports.downtime.split import split_downtime
from twin.reports.downtime.tracing import trace
from twin.reports.timeline.bare import complete
from twin.reports.verdict.judgement import EntryPointResult, Judged, WorkloadResult
from twin.run import Run, TrafficRow

if TYPE_CHECKING:
    from pandas import DataFrame


def timeline_frame(runs: Sequence[Run]) -> "DataFrame":
    """A row per event, with the columns of timeline.csv."""
    rows = [(run.seed, *event) for run in runs for event in run.timeline]
    return _frame(rows, ["time", *Event._fields[1:]], "time")


def traffic_frame(runs: Sequence[Run]) -> "DataFrame":
    """A row per second and Service, with the columns of traffic.csv."""
    rows = [(run.seed, *row) for run in runs for row in run.traffic]
    return _frame(rows, ["time", *TrafficRow._fields[1:]])


def losses_frame(runs: Sequence[Run]) -> "DataFrame":
    """A row per change in an entry point's error rate, with the columns of losses.csv."""
    rows = [(run.seed, *row) for run in runs for row in run.losses]
    return _frame(rows, ["time", *LossRow._fields[1:]], "time")


def entry_points_frame(runs: Sequence[Judged]) -> "DataFrame":
    """A row per entry point. Its root causes are named by their workloads, worst first."""
    rows = [
        (run.seed, *structs.astuple(each)[:-1], [c.workload or c.service for c in each.root_causes])
        for run, judgement in runs
        for each in judgement.entry_points
    ]
    return _frame(rows, EntryPointResult.__struct_fields__)


def replicas_frame(runs: Sequence[Run]) -> "DataFrame":
    """A row per change in a workload's replicas."""
    rows = [
        (run.seed, ref, *level)
        for run in runs
        for ref, each in trace(complete(run)).items()
        for level in each.levels
    ]
    columns = ["workload", "time", "desired", "ready", "serving", "part", "reason"]
    return _frame(rows, columns, "time")


def downtime_frame(runs: Sequence[Run]) -> "DataFrame":
    """A row per workload and part of its outage."""
    rows = [
        (run.seed, s.workload, part, s.short_ms[part], s.dark_ms[part], s.reasons.get(part, ""))
        for run in runs
        for s in split_downtime(complete(run))
        for part in PARTS
    ]
    columns = ["workload", "part", "seconds", "dark_seconds", "reason"]
    return _frame(rows, columns, "seconds", "dark_seconds")


def workloads_frame(runs: Sequence[Judged]) -> "DataFrame":
    rows = [(run.seed, *structs.astuple(w)) for run, judgement in runs for w in judgement.workloads]
    return _frame(rows, WorkloadResult.__struct_fields__)


def _frame(rows: Sequence[tuple[object, ...]], columns: Sequence[str], *in_ms: str) -> "DataFrame":
    """The columns named in `in_ms` arrive in milliseconds, and are converted to seconds."""
    from pandas import DataFrame

    frame = DataFrame(rows, columns=["seed", *columns]).astype({"seed": "Int64"})
    return frame.assign(**{column: frame[column].astype(float) / 1000 for column in in_ms})
