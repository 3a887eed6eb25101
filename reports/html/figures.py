"""Building blocks for Plotly figures, as plain JSON values."""

import html
import textwrap
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, Final, TypeVar

from twin.reports.downtime.parts import State
from twin.reports.words import span

Figure = dict[str, Any]
Series = dict[str, Any]
T = TypeVar("T")

# Mid-tones that read on light and dark alike; style.css colours the text and the grid.
RED: Final = "#e5565b"
ORANGE: Final = "#f0943c"
YELLOW: Final = "#e3c13f"
GREEN: Final = "#3fae7f"
TEAL: Final = "#35b8c4"
BLUE: Final = "#5590ee"
PURPLE: Final = "#ab7ae0"
GREY: Final = "#8a94a6"
PALETTE: Final = (BLUE, ORANGE, PURPLE, TEAL, YELLOW, GREEN, RED, GREY)
STATE_COLOURS: Final[dict[State, str]] = {
    "detection": RED,
    "toleration": ORANGE,
    "evictionBlocked": PURPLE,
    "termination": GREY,
    "pending": YELLOW,
    "volumeAttach": TEAL,
    "startUp": BLUE,
    "serving": f"{GREEN}70",
}
MOST_POINTS: Final = 600
LABEL_LENGTH: Final = 46


def text(words: str, most: int | None = None) -> str:
    """Escape text, since Plotly reads HTML. If it is longer than `most`, drop its middle."""
    return html.escape(words if most is None else shortened(words, most), quote=False)


def shortened(words: str, most: int) -> str:
    return f"{words[: most // 3]}…{words[most // 3 + 1 - most :]}" if len(words) > most else words


def hover(*lines: str) -> str:
    return "<br>".join(text(part) for line in lines for part in textwrap.wrap(line, 70)[:6])


def figure(series: Iterable[Series], height: int, **layout: object) -> Figure:
    defaults = {
        "height": height,
        "margin": {"l": 40, "r": 12, "t": 22, "b": 28},
        "paper_bgcolor": "rgba(0,0,0,0)",
        "plot_bgcolor": "rgba(0,0,0,0)",
        "font": {"family": "var(--font)", "size": 12},
        "showlegend": False,
        "hoverlabel": {"bgcolor": "#1d2330", "font": {"color": "#f2f4f8"}, "align": "left"},
    }
    return {"data": list(series), "layout": defaults | layout}


def value_axis(**settings: object) -> dict[str, object]:
    defaults = {"rangemode": "tozero", "fixedrange": True, "zeroline": False, "automargin": True}
    return {**defaults, "ticklabelstandoff": 6, **settings}


def count_axis(most: float) -> dict[str, object]:
    """An axis of whole numbers, with room round the lines at zero and at `most`."""
    top = max(most, 1)
    return value_axis(range=[-0.06 * top, 1.1 * top], **({"dtick": 1} if top <= 5 else {}))


def row_axis(labels: Sequence[str]) -> dict[str, object]:
    """An axis with a row per label, starting at the top. A series refers to rows by number."""
    return value_axis(
        tickvals=list(range(len(labels))),
        ticktext=[text(label, LABEL_LENGTH) for label in labels],
        range=[len(labels) - 0.5, -0.5],
        showgrid=False,
    )


def line(
    name: str, x: Sequence[object], y: Sequence[object], colour: str, **style: object
) -> Series:
    """A step line: each value holds until the next point."""
    shape = {"color": colour, "width": 2, "shape": "hv", **style}
    return {"type": "scatter", "mode": "lines", "name": text(name), "x": x, "y": y, "line": shape}


def filled(series: Series, fill: str = "tozeroy") -> Series:
    return {**series, "fill": fill, "fillcolor": f"{series['line']['color'][:7]}30"}


def band(
    name: str, x: Sequence[float], low: Sequence[float], high: Sequence[float], colour: str
) -> list[Series]:
    lower, upper = (
        line(f"{name}, {which}", x, y, colour, width=0)
        for which, y in (("min", low), ("max", high))
    )
    return [lower, {**upper, "fill": "tonexty", "fillcolor": f"{colour}55"}]


def bars(
    name: str, rows: Sequence[float], lengths: Sequence[float], colour: object, **more: object
) -> Series:
    series = {"type": "bar", "orientation": "h", "name": text(name), "y": rows, "x": lengths}
    return {
        **series,
        "marker": {"color": colour, "line": {"width": 0}},
        "hoverinfo": "text",
        **more,
    }


def thinned(points: Sequence[T]) -> Sequence[T]:
    """Keep evenly spaced points, with the first and the last."""
    stride = -(-len(points) // MOST_POINTS)
    return points if stride <= 1 else [*points[:-1:stride], points[-1]]


def with_dips(values: Sequence[float]) -> list[int]:
    """Return the indexes to draw. Each chunk keeps its lowest value, so that no dip is lost."""
    stride = -(-2 * len(values) // MOST_POINTS)
    kept = {0}
    for start in range(0, len(values), stride):
        chunk = range(start, min(start + stride, len(values)))
        kept |= {min(chunk, key=values.__getitem__), chunk[-1]}
    return sorted(kept)


@dataclass(frozen=True)
class TimeAxis:
    """Time from zero, in a unit that suits its length, with the steps marked."""

    end_s: float
    # Each step's start in seconds, its number and what it does.
    marks: Sequence[tuple[float, str, str]] = ()
    # For a real run, the time of day at so many seconds.
    clock: Callable[[float], str] | None = None

    @property
    def _unit(self) -> tuple[int, str]:
        if self.end_s <= 900:
            return 1, " s"
        return (60, " min") if self.end_s <= 4 * 3600 else (3600, " h")

    def at(self, seconds: float) -> float:
        return round(seconds / self._unit[0], 6)

    def figure(
        self,
        series: Iterable[Series],
        height: int,
        shapes: Sequence[object] = (),
        annotations: Sequence[object] = (),
        **layout: object,
    ) -> Figure:
        marks = self._spaced_marks()
        lines = [
            {"type": "line", "x0": self.at(s), "x1": self.at(s), "yref": "paper", "y0": 0, "y1": 1}
            | {"line": {"color": GREY, "width": 1, "dash": "dot"}}
            for s, _, _ in marks
        ]
        numbers = [
            {"x": self.at(s), "yref": "paper", "y": 1, "yanchor": "bottom", "showarrow": False}
            | {"text": text(number), "hovertext": hover(f"Step {number} at {span(s)}", what)}
            for s, number, what in marks
        ]
        xaxis: dict[str, object] = {
            "range": [0, self.at(self.end_s) or 1],
            "ticksuffix": self._unit[1],
        }
        if self.clock:
            xaxis |= self._clock_ticks(self.clock)
        settings = {
            "xaxis": {**xaxis, "zeroline": False, "hoverformat": ".1f", "ticklabelstandoff": 4},
            "shapes": [*shapes, *lines],
            "annotations": [*annotations, *numbers],
            "hovermode": "x unified",
        }
        return figure(series, height, **{**settings, **layout})

    def shade(self, start_s: float, end_s: float, **place: object) -> dict[str, object]:
        box = {"type": "rect", "x0": self.at(start_s), "x1": self.at(end_s), "layer": "below"}
        whole = {"yref": "paper", "y0": 0, "y1": 1}
        return {**box, **whole, "fillcolor": f"{RED}24", "line": {"width": 0}, **place}

    def _clock_ticks(self, clock: Callable[[float], str]) -> dict[str, object]:
        """Label a few round times with the time of day too, to line up with dashboards."""
        unit_s, suffix = self._unit
        rounds = (unit_s * each * 10**power for power in count() for each in (1, 2, 5))
        stride = next(each for each in rounds if self.end_s <= 6 * each)
        ticks = range(0, int(self.end_s) + 1, stride)
        labels = [f"{tick // unit_s}{suffix}<br>{clock(tick)}" for tick in ticks]
        return {"tickvals": [*map(self.at, ticks)], "ticktext": labels, "automargin": True}

    def _spaced_marks(self) -> list[tuple[float, str, str]]:
        spaced: list[tuple[float, str, str]] = []
        for mark in sorted(self.marks):
            if not spaced or mark[0] - spaced[-1][0] >= self.end_s / 40:
                spaced.append(mark)
        return spaced
