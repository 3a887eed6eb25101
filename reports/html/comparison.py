"""The report of a comparison: the sides overlaid, a twin's seeds as a band, and the errors."""

from collections.abc import Sequence
from typing import Final

import pandas as pd

from twin.reports.compare import brief as wording
from twin.reports.compare.comparison import Comparison, Side, records
from twin.reports.downtime.split import Split
from twin.reports.downtime.tracing import trace
from twin.reports.frames import traffic_frame
from twin.reports.html import figures as fig
from twin.reports.html.cluster_charts import bucket_seconds
from twin.reports.html.page import Page, render_page
from twin.reports.html.workload_charts import downtime_chart, parts_in
from twin.reports.rehearsal import Rehearsal

_MOST_WORKLOADS: Final = 8
_MOST_ROWS: Final = 200
_MOST_DOTS: Final = 2000

# A table with a column for each run of a side, indexed by time in seconds.
_Values = pd.DataFrame


def render_comparison(comparison: Comparison, rehearsal: Rehearsal | None = None) -> Page:
    """`rehearsal` adds the forecast's own verdict and findings."""
    sides, completed = comparison.sides, comparison.completed
    axis = fig.TimeAxis(
        max(run.ended_ms for runs in completed for run in runs) / 1000, _marks(sides)
    )
    colours = [fig.PALETTE[index % len(fig.PALETTE)] for index in range(len(sides))]
    diverging = [subject for pair in comparison.pairs for subject in pair.disagreements["subject"]]
    refs = sorted(comparison.downtime, key=lambda ref: ref not in diverging)[:_MOST_WORKLOADS]
    traces = [[trace(run, refs) for run in runs] for runs in completed]
    replicas = {}
    for ref in refs:
        serving = [
            _forward_filled(
                [{v.time_ms / 1000: v.serving for v in each[ref].levels} for each in runs], end
            )
            for runs, end in zip(traces, (min(s.horizon, axis.end_s) for s in sides), strict=True)
        ]
        most = max(values.max().max() for values in serving)
        series = _overlay(sides, serving, colours, axis)
        replicas[ref] = axis.figure(series, 170, yaxis=fig.count_axis(float(most)))
    rows: list[tuple[str, Split | None]] = []
    for ref in refs:
        labels = (f"{ref.partition('/')[2]} · {side.label}" for side in sides)
        rows += [*zip(labels, comparison.downtime[ref], strict=True), ("", None)]
    failed = [_failures(side, bucket_seconds(axis)) for side in sides]
    return render_page(
        "comparison.html",
        comparison=comparison,
        rehearsal=rehearsal,
        wording=wording,
        records=records,
        side_colours={side.label: colour for side, colour in zip(sides, colours, strict=True)},
        replicas=replicas,
        downtime=downtime_chart(rows[:-1], row_height=27),
        parts=parts_in([split for _, split in rows]),
        traffic=axis.figure(
            _overlay(sides, failed, colours, axis), 210, yaxis=fig.value_axis(ticksuffix="/s")
        ),
        errors=_errors_chart(comparison, colours[1:], axis),
        tables=[_worst_rows(pair.events) for pair in comparison.pairs],
    )


def _marks(sides: Sequence[Side]) -> list[tuple[float, str, str]]:
    """Mark each step at its start, or at its end if no side saw it start."""
    steps = [e for side in reversed(sides) for e in side.runs[0].timeline if e.kind == "Step"]
    steps.sort(key=lambda event: event.event == "started")
    return list({e.name: (e.time_ms / 1000, e.name, e.detail) for e in steps}.values())


def _forward_filled(runs: list[dict[float, int]], end: float) -> _Values:
    values = pd.DataFrame({number: pd.Series(run) for number, run in enumerate(runs)})
    values = values.reindex(sorted({*values.index, end})).ffill()
    return values.loc[list(fig.thinned(list(values.index)))]


def _failures(side: Side, width: int) -> _Values:
    rates = {}
    for number, run in enumerate(side.runs):
        rows = traffic_frame([run])
        rates[number] = rows.groupby(rows["time"] // width * width)["failures"].sum() / width
    return pd.DataFrame(rates).sort_index().astype(float)


def _overlay(
    sides: Sequence[Side], values: Sequence[_Values], colours: Sequence[str], axis: fig.TimeAxis
) -> list[fig.Series]:
    series = []
    for side, runs, colour in zip(sides, values, colours, strict=True):
        x = [axis.at(time) for time in runs.index]
        low, median, high = (
            runs.agg(how, axis=1).round(3).tolist() for how in ("min", "median", "max")
        )
        if len(side.runs) > 1:
            series += fig.band(side.label, x, low, high, colour)
        series.append(fig.line(side.label, x, median, colour, width=3 if side.is_twin else 1.5))
    return series


def _errors_chart(comparison: Comparison, colours: Sequence[str], axis: fig.TimeAxis) -> fig.Figure:
    series = []
    for pair, colour in zip(comparison.pairs, colours, strict=True):
        worst = pair.matched["error"].abs().nlargest(_MOST_DOTS).index
        rows = records(pair.matched.loc[sorted(worst)])
        dots = {"type": "scatter", "mode": "markers", "name": fig.text(pair.other.label)}
        series.append(
            {
                **dots,
                "x": [axis.at(row["first_median"]) for row in rows],
                "y": [row["error"] for row in rows],
                "marker": {"color": colour, "size": 8, "opacity": 0.75},
                "hoverinfo": "text",
                "hovertext": [
                    fig.hover(row["subject"], f"{wording.event_name(row)}: {row['error']:+.1f} s")
                    for row in rows
                ],
            }
        )
    tolerance = comparison.tolerance_seconds
    allowed = axis.shade(0, axis.end_s, yref="y", y0=-tolerance, y1=tolerance)
    reach = 1.25 * max(1, tolerance, *(pair.worst_error for pair in comparison.pairs))
    yaxis = fig.value_axis(range=[-reach, reach], ticksuffix=" s")
    shapes = [{**allowed, "fillcolor": f"{fig.GREEN}20"}]
    return axis.figure(series, 220, shapes, yaxis=yaxis, hovermode="closest")


def _worst_rows(events: pd.DataFrame) -> pd.DataFrame:
    """Limit the number of rows, preferring disagreements, and keep them in order of time."""
    fine = events["status"].isin(["agrees", "someSeeds"])
    return events.loc[sorted(fine.sort_values(kind="stable").index[:_MOST_ROWS])]
