"""Charts of workloads: where the downtime went, replicas over time, and pods by node."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import accumulate, dropwhile, groupby, pairwise
from typing import Final

from twin.reports.downtime.parts import LABELS, PARTS, Part, State
from twin.reports.downtime.split import Split
from twin.reports.downtime.tracing import Level, Stretch, Trace
from twin.reports.html import figures as fig
from twin.reports.html.figures import Figure, TimeAxis
from twin.reports.words import span
from twin.run import Run

STATE_LABELS: Final[dict[State, str]] = {"serving": "Serving", **{p: LABELS[p] for p in PARTS}}
_MOST_LANES: Final = 30
_MOST_STRETCHES: Final = 60
_NO_NODE: Final = "no node"


def parts_in(splits: Sequence[Split | None]) -> list[Part]:
    """Return the parts that took a second or more of some outage."""
    return [part for part in PARTS if any(s and s.short_ms[part] >= 1000 for s in splits)]


def downtime_chart(rows: Sequence[tuple[str, Split | None]], row_height: int = 32) -> Figure:
    """A stacked bar per labelled outage; a row without one stays empty."""
    shown = {row: split for row, (_, split) in enumerate(rows) if split}
    longest_ms = max((split.outage_ms for split in shown.values()), default=0)
    axis = TimeAxis(1.2 * longest_ms / 1000)
    series = [
        fig.bars(
            LABELS[part],
            list(shown),
            [axis.at(split.short_ms[part] / 1000) for split in shown.values()],
            fig.STATE_COLOURS[part],
            text=[
                span(split.short_ms[part] / 1000) if split.short_ms[part] > longest_ms / 18 else ""
                for split in shown.values()
            ],
            textposition="inside",
            insidetextanchor="middle",
            textangle=0,
            textfont={"color": "#11151c"},
            hovertext=[
                fig.hover(
                    f"{LABELS[part]}: {span(split.short_ms[part] / 1000)}",
                    split.reasons.get(part, ""),
                )
                for split in shown.values()
            ],
        )
        for part in PARTS
    ]
    totals = [
        {"x": axis.at(split.outage_ms / 1000), "y": row, "xanchor": "left", "xshift": 4}
        | {"text": span(split.outage_ms / 1000) + " so far" * split.open, "showarrow": False}
        for row, split in shown.items()
    ]
    return axis.figure(
        series,
        50 + row_height * len(rows),
        annotations=totals,
        yaxis=fig.row_axis([label for label, _ in rows]),
        barmode="stack",
        bargap=0.28,
        hovermode="closest",
    )


def replicas_chart(levels: Sequence[Level], axis: TimeAxis) -> Figure:
    points = [levels[index] for index in fig.with_dips([level.serving for level in levels])]
    points.append(points[-1]._replace(time_ms=round(axis.end_s * 1000)))
    x = [axis.at(level.time_ms / 1000) for level in points]
    series = [
        fig.line("Wanted", x, [p.desired for p in points], fig.GREY, width=1, dash="dash"),
        fig.filled(fig.line("Serving", x, [p.serving for p in points], fig.GREEN)),
        fig.line("Ready", x, [p.ready for p in points], fig.BLUE, dash="dot"),
    ]
    dark = [
        axis.shade(level.time_ms / 1000, following.time_ms / 1000)
        for level, following in pairwise(dropwhile(lambda level: not level.serving, points))
        if level.desired and not level.serving
    ]
    most = max(max(level[1:4]) for level in points)
    return axis.figure(series, 160, dark, yaxis=fig.count_axis(most))


def others_chart(run: Run, refs: set[str], axis: TimeAxis) -> Figure:
    """The serving pods of all these workloads together."""
    found = (run.initial.workloads.get(ref) for ref in refs)
    serving = sum([pod.serving for workload in found if workload for pod in workload.pods])
    steps = {"serving": 1, "notServing": -1}
    changes = [e for e in run.timeline if e.event in steps and e.workload in refs]
    # There is a value for time zero, one after each change, and one for the end of the run.
    values = [*accumulate([serving, *[steps[event.event] for event in changes], 0])]
    kept = fig.with_dips(values)
    times_ms = [0, *(changes[index - 1].time_ms for index in kept[1:-1]), run.ended_ms]
    x, y = [axis.at(time_ms / 1000) for time_ms in times_ms], [values[index] for index in kept]
    series = fig.filled(fig.line("Serving", x, y, fig.GREEN))
    return axis.figure([series], 160, yaxis=fig.count_axis(max(values)))


def pods_chart(run: Run, traces: Mapping[str, Trace], axis: TimeAxis) -> tuple[Figure, int, int]:
    """A lane per pod, grouped by node. Also returns how many are shown, of how many."""
    by_workload = [_lanes(each.stretches) for each in traces.values()]
    ranked = sorted(
        ((rank, lane) for lanes in by_workload for rank, lane in enumerate(lanes[:_MOST_LANES])),
        key=lambda each: each[0],
    )
    lanes = [lane for _, lane in ranked[:_MOST_LANES]]
    lanes.sort(key=lambda lane: (not lane[-1].node, lane[-1].node, lane[0].start_ms, lane[0].pod))
    by_state: defaultdict[State, list[tuple[int, Stretch]]] = defaultdict(list)
    for row, lane in enumerate(lanes):
        for stretch in lane[:_MOST_STRETCHES]:
            by_state[stretch.state].append((row, stretch))
    # Each node's heading takes a row of its own.
    labels: list[str] = []
    row_of: list[int] = []
    shapes, headings = [], []
    outages = _node_outages(run)
    for node, group in groupby(lanes, key=lambda lane: lane[-1].node):
        top = len(labels)
        labels.append("")
        for lane in group:
            row_of.append(len(labels))
            labels.append(lane[0].pod)
        place = {"yref": "y", "y0": top + 0.45, "y1": len(labels) - 0.45}
        shapes += [axis.shade(start, end, **place) for start, end in outages.get(node, ())]
        heading = {"xref": "paper", "x": 0, "xanchor": "left", "y": top, "showarrow": False}
        zone = found.zone if (found := run.initial.nodes.get(node)) else ""
        text = f"<b>{fig.text(node or _NO_NODE, 80)}</b> {fig.text(zone, 40)}"
        headings.append({**heading, "text": text.rstrip()})
    series = [
        fig.bars(
            STATE_LABELS[state],
            [row_of[row] for row, _ in stretches],
            [axis.at((s.end_ms - s.start_ms) / 1000) for _, s in stretches],
            fig.STATE_COLOURS[state],
            base=[axis.at(s.start_ms / 1000) for _, s in stretches],
            width=0.66,
            hovertext=[
                fig.hover(s.pod, f"{STATE_LABELS[state]} for {span((s.end_ms - s.start_ms) / 1e3)}")
                for _, s in stretches
            ],
        )
        for state, stretches in by_state.items()
    ]
    layout = {"yaxis": fig.row_axis(labels), "barmode": "overlay", "hovermode": "closest"}
    figure = axis.figure(series, 50 + 21 * len(labels), shapes, headings, **layout)
    return figure, len(lanes), sum(map(len, by_workload))


def _lanes(stretches: Sequence[Stretch]) -> list[list[Stretch]]:
    """Gather each pod's stretches; a name that comes back on another node gets a new lane."""
    lanes: list[list[Stretch]] = []
    latest: dict[str, list[Stretch]] = {}
    for stretch in stretches:
        lane = latest.get(stretch.pod)
        if lane is None or lane[-1].node not in {"", stretch.node}:
            lane = latest[stretch.pod] = []
            lanes.append(lane)
        lane.append(stretch)
    return lanes


def _node_outages(run: Run) -> dict[str, list[tuple[float, float]]]:
    outages: defaultdict[str, list[tuple[float, float]]] = defaultdict(list)
    for event in [event for event in run.timeline if event.kind == "Node"]:
        if event.event in {"crashed", "partitioned"}:
            outages[event.name].append((event.time_ms / 1000, run.ended_ms / 1000))
        elif event.event == "recovered" and (known := outages[event.name]):
            known[-1] = known[-1][0], event.time_ms / 1000
    return outages
