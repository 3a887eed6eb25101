"""The nightly report: what is new, worse and fixed, and the trends over the nights."""

from collections.abc import Sequence
from typing import Final

from twin.reports.html import figures as fig
from twin.reports.html.page import Page, render_page
from twin.reports.regress import brief as wording
from twin.reports.regress.nightly import Nightly
from twin.reports.regress.store import Night

_MOST_NIGHTS: Final = 90
_TRENDS: Final = {
    "errors": ("Errors", ""),
    "downtime_seconds": ("Time dark, summed over workloads", " s"),
    "real_error_seconds": ("Twin against real: the worst timing error", " s"),
}


def render_nightly(nightly: Nightly, history: Sequence[Night]) -> Page:
    """`history` ends with tonight."""
    nights = history[-_MOST_NIGHTS:]
    worst = sorted(nightly.scenarios, key=lambda s: (-s.figures.regressions, -s.figures.errors))
    colours = dict(zip((each.name for each in worst), fig.PALETTE, strict=False))
    trends = {
        name: (title, chart)
        for name, (title, unit) in _TRENDS.items()
        if (chart := _trend(nights, colours, name, unit))
    }
    return render_page(
        "nightly.html",
        nightly=nightly,
        wording=wording,
        nights=nights,
        scenario_colours=colours,
        trends=trends if len(nights) > 1 else {},
    )


def _trend(
    nights: Sequence[Night], colours: dict[str, str], name: str, unit: str
) -> fig.Figure | None:
    series, most = [], 0
    for scenario, colour in colours.items():
        points = [
            (night.at.strftime("%Y-%m-%d %H:%M:%S"), value)
            for night in nights
            if (value := getattr(night.scenarios.get(scenario), name, None)) is not None
        ]
        if points:
            times, values = zip(*points, strict=True)
            most = max(most, *values)
            drawn = fig.line(scenario, times, values, colour, shape="linear")
            series.append({**drawn, "mode": "lines+markers", "marker": {"size": 5}})
    if not series:
        return None
    yaxis = {**fig.count_axis(most), "ticksuffix": unit}
    xaxis = {"type": "date", "automargin": True, "nticks": 6}
    return fig.figure(series, 200, xaxis=xaxis, yaxis=yaxis, hovermode="x unified")
