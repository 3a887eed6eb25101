"""The charts of a real run's latency: the percentiles of each second, by target."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Final

from twin.reports.html import figures as fig
from twin.reports.html.cluster_charts import bucket_seconds
from twin.reports.html.figures import Figure, TimeAxis
from twin.run import TrafficRow

COLOURS: Final = {"p50": fig.BLUE, "p95": fig.ORANGE, "p99": fig.PURPLE}


def latency_chart(rows: Sequence[TrafficRow], axis: TimeAxis) -> Figure:
    """Where a point stands for several seconds, it is the slowest of them."""
    width, series = bucket_seconds(axis), []
    buckets = range(rows[-1].time_s // width + 1)
    x = [axis.at(bucket * width) for bucket in (*buckets, len(buckets))]
    for name, colour in reversed(COLOURS.items()):
        seen = defaultdict(list)
        for row in rows:
            seen[row.time_s // width].append(getattr(row, f"{name}_ms") or 0)
        y = [max(seen[bucket], default=None) for bucket in buckets]
        series.append(fig.line(name, x, [*y, y[-1]], colour))
    return axis.figure(series, 200, yaxis=fig.value_axis(ticksuffix=" ms"))
