"""What a run's page says of customers: their losses, the map, and error rates over time."""

from collections import Counter
from collections.abc import Sequence
from typing import Final, NamedTuple

from twin.reports.graph.links import behind
from twin.reports.html import figures as fig
from twin.reports.html.map_colours import Colours, colour
from twin.reports.html.map_layout import RequestMap, lay_out
from twin.reports.rehearsal import Rehearsal
from twin.reports.verdict.judgement import EntryPointResult, Judgement, Severity
from twin.reports.verdict.losses import losses_by_entry_point
from twin.reports.words import count, percent
from twin.run import Run

_MOST_LANES: Final = 8
_LANE_HEIGHT: Final = 68


class Customers(NamedTuple):
    judgement: Judgement
    in_rollout: bool
    # Worst first.
    hurt: list[EntryPointResult]
    severities: dict[str, Severity]
    # The root causes, costliest first.
    causes: list[str]
    map: RequestMap | None
    colours: Colours | None
    left_out: str
    chart: fig.Figure | None


def customers_of(rehearsal: Rehearsal, axis: fig.TimeAxis) -> Customers | None:
    """Show a change's rollout if that costs more, since what it broke can lose no more later."""
    judged = rehearsal.costliest
    run, judgement = judged
    if not judgement.entry_points:
        return None
    if in_rollout := judged is rehearsal.rollout:
        axis = fig.TimeAxis(run.ended_ms / 1000)
    measured, graph = {row.entry_point for row in run.losses}, run.graph
    hurt = [each for each in judgement.hurt_entry_points if each.entry_point in measured]
    costs: Counter[str] = Counter()
    for cause in (cause for result in hurt for cause in result.root_causes):
        costs[cause.ref] += round(1000 * cause.lost_seconds)
    # An entry point that a step created is not in the graph, which is that of time zero.
    shown = {r.entry_point: [cause.ref for cause in r.root_causes] for r in hurt}
    shown = {name: shown.get(name, []) for name in (*shown, *graph.routes) if name in graph.routes}
    drawn = lay_out(graph, shown) if shown else None
    return Customers(
        judgement,
        in_rollout,
        hurt,
        judgement.loss_severities,
        [key for key, _ in costs.most_common()],
        drawn,
        drawn and colour(drawn, hurt),
        _left_out(run, drawn) if drawn else "",
        _error_rates(run, hurt[:_MOST_LANES], axis) if hurt else None,
    )


def _left_out(run: Run, drawn: RequestMap) -> str:
    graph, links = run.graph, drawn.links
    calls = sum(
        call.caller not in links
        or links[call.caller].keys().isdisjoint(behind(graph, call.service))
        for call in graph.calls
    )
    numbers = {"entry point": len(graph.routes.keys() - links.keys()), "call": calls}
    return " and ".join(count(number, noun) for noun, number in numbers.items() if number)


def _error_rates(run: Run, results: Sequence[EntryPointResult], axis: fig.TimeAxis) -> fig.Figure:
    """Each entry point gets a lane, since lines that are alike would hide each other."""
    losses, series, headings, axes = losses_by_entry_point(run), [], [], {}
    top = max(result.peak_error_rate for result in results)
    for lane, result in enumerate(results, 1):
        rows = [row for row in losses[result.entry_point] if row.time_ms <= run.ended_ms]
        rows = [rows[index] for index in fig.with_dips([-row.error_rate for row in rows])]
        x = [axis.at(ms / 1000) for ms in (0, *(row.time_ms for row in rows), run.ended_ms)]
        y = [0, *(round(100 * row.error_rate, 3) for row in (*rows, *rows[-1:]))]
        line = fig.filled(fig.line(result.entry_point, x, y, fig.RED))
        series.append(line | {"yaxis": f"y{lane}", "hovertemplate": "%{y} %<extra></extra>"})
        low, high = (1 - (lane - part) / len(results) for part in (0, 0.66))
        ticks = {"tickvals": [0, 100 * top], "ticktext": ["0", percent(top)]}
        axes[f"yaxis{lane}"] = fig.value_axis(domain=[low, high], range=[0, 104 * top], **ticks)
        place = {"xref": "paper", "x": 0, "xanchor": "left", "yref": "paper", "y": high}
        name = f"<b>{fig.text(result.entry_point, 100)}</b>"
        headings.append(place | {"yanchor": "bottom", "showarrow": False, "text": name})
    figure = axis.figure(series, 50 + _LANE_HEIGHT * len(results), (), headings, **axes)
    figure["layout"]["xaxis"]["anchor"] = f"y{len(results)}"
    return figure
