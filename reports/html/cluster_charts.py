"""Charts of the cluster: failed requests, the scheduler's queues and the nodes' headroom."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Final

from twin.reports.html import figures as fig
from twin.reports.html.figures import Figure, TimeAxis
from twin.run import Headroom, QueueRow, TrafficRow

QUEUES: Final = {
    "Active": fig.BLUE,
    "Back-off": fig.ORANGE,
    "Unschedulable": fig.RED,
    "Gated": fig.PURPLE,
}
MOST_NODES: Final = 12
_MOST_SERVICES: Final = 5
_SERVICE_COLOURS: Final = (fig.RED, fig.ORANGE, fig.PURPLE, fig.BLUE, fig.TEAL, fig.GREY)


def bucket_seconds(axis: TimeAxis) -> int:
    return int(axis.end_s // fig.MOST_POINTS) + 1


def traffic_chart(rows: Sequence[TrafficRow], axis: TimeAxis) -> tuple[Figure, dict[str, str]]:
    """Failed requests a second, stacked by Service. Also returns each one's colour."""
    width = bucket_seconds(axis)
    failed: defaultdict[str, defaultdict[int, float]] = defaultdict(lambda: defaultdict(float))
    for row in rows:
        if row.failures:
            failed[row.target][row.time_s // width] += row.failures
    worst = sorted(failed, key=lambda service: -sum(failed[service].values()))
    shown = {service: failed[service] for service in worst[:_MOST_SERVICES]}
    if rest := worst[_MOST_SERVICES:]:
        others = shown[f"{len(rest):,} others"] = defaultdict(float)
        for service in rest:
            for bucket, failures in failed[service].items():
                others[bucket] += failures
    buckets = range(int(axis.end_s // width) + 2)
    x = [axis.at(bucket * width) for bucket in buckets]
    colours = dict(zip(shown, _SERVICE_COLOURS, strict=False))
    series = [
        fig.filled(
            fig.line(name, x, [round(counts[b] / width, 3) for b in buckets], colours[name]),
            "tonexty",
        )
        | {"stackgroup": "failures"}
        for name, counts in shown.items()
    ]
    return axis.figure(series, 200, yaxis=fig.value_axis(ticksuffix="/s")), colours


def queues_chart(rows: Sequence[QueueRow], axis: TimeAxis) -> Figure:
    points = [QueueRow(0, 0, 0, 0, 0), *fig.thinned(rows)]
    points.append(points[-1]._replace(time_ms=round(axis.end_s * 1000)))
    x = [axis.at(row.time_ms / 1000) for row in points]
    series = [
        fig.filled(fig.line(name, x, [row[column] for row in points], colour))
        for column, (name, colour) in enumerate(QUEUES.items(), 1)
        if any(row[column] for row in points)
    ]
    return axis.figure(series, 200, yaxis=fig.count_axis(max(max(row[1:]) for row in points)))


def headroom_charts(nodes: Sequence[Headroom]) -> dict[str, Figure]:
    """The share of CPU and of memory that is requested: the fullest nodes, then the rest as one."""
    fullest = sorted(nodes, key=_fullness, reverse=True)
    if len(rest := fullest[MOST_NODES:]) > 1:
        _, *columns = zip(*rest, strict=True)
        fullest[MOST_NODES:] = [Headroom(f"{len(rest):,} others", *map(sum, columns))]
    return {resource: _headroom_chart(fullest, resource) for resource in ("CPU", "Memory")}


def _shares(node: Headroom) -> dict[str, tuple[float, float]]:
    """Return the percentage of each resource that pods request, before and after the run."""
    return {
        name: (_share(before, has), _share(after, has))
        for name, (has, before, after) in (("CPU", node[1:4]), ("Memory", node[4:7]))
    }


def _fullness(node: Headroom) -> float:
    cpu = _share(node.cpu_after_millicores, node.cpu_millicores)
    return max(cpu, _share(node.memory_after_bytes, node.memory_bytes))


def _share(requested: int, has: int) -> float:
    return round(100 * requested / has, 1) if has else 0


def _headroom_chart(nodes: Sequence[Headroom], resource: str) -> Figure:
    shares = [_shares(node)[resource] for node in nodes]
    series = [
        fig.bars(
            name,
            list(range(len(nodes))),
            [share[index] for share in shares],
            colour,
            hovertext=[f"{name}: {share[index]:g} %" for share in shares],
        )
        for index, (name, colour) in enumerate((("Before", f"{fig.GREY}90"), ("After", fig.BLUE)))
    ]
    top = max([100, *(max(share) for share in shares)])
    return fig.figure(
        series,
        40 + 28 * len(nodes),
        xaxis=fig.value_axis(range=[0, 1.03 * top], ticksuffix=" %", dtick=25),
        yaxis=fig.row_axis([node.node for node in nodes]),
        margin={"l": 40, "r": 20, "t": 4, "b": 28},
        bargap=0.3,
    )
