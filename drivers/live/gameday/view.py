"""Shows a game day as it plays, beside its forecast."""

import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Final

from twin.engine.spans import SECOND_MS
from twin.events import Event
from twin.reports.timeline.reader import TimelineReader
from twin.reports.timeline.tracks import unpack
from twin.reports.words import span
from twin.run import Initial, Run, TrafficRow
from twin.words import plain

if TYPE_CHECKING:
    from rich.table import Table

_MOST_WORKLOADS: Final = 15
_REDRAW_S: Final = 0.5


def _serving(reader: TimelineReader, workload: str) -> int:
    return unpack(reader.track(workload).counts)[1]


def _failures(reader: TimelineReader, service: str, until_s: int) -> float:
    return sum(row.failures for row in reader.traffic[service] if row.time_s < until_s)


class LiveView:
    """Prints a line for each step and node event. On a terminal it keeps a table under them."""

    def __init__(
        self, forecast: Sequence[Run], initial: Initial, say: Callable[[str], None]
    ) -> None:
        self._forecast = forecast
        self.say = say
        self._real = TimelineReader(initial, infer_serving=False)
        self._twins = [TimelineReader(run.initial, infer_serving=False) for run in forecast]
        # The events of each forecast that its reader has not been given yet.
        self._ahead = [deque(run.timeline) for run in forecast]
        for twin, run in zip(self._twins, forecast, strict=True):
            twin.add_traffic(run.traffic)
        self._workloads = {e.workload: None for e in forecast[0].timeline if e.kind == "Pod"}
        self._seen: dict[tuple[str, str, str], int] = {}
        self._seconds = 0
        self._draw: Callable[[Table], None] | None = None
        self._drawn_at = 0.0

    @contextmanager
    def on_terminal(self, color: bool) -> Iterator[None]:
        from rich.console import Console
        from rich.live import Live

        console = Console(stderr=True, no_color=not color, markup=False, highlight=False)
        say = self.say
        with Live(console=console, auto_refresh=False, redirect_stdout=False) as live:
            self.say = lambda text: console.print(plain(text))
            self._draw = lambda table: live.update(table, refresh=True)
            try:
                yield
            finally:
                self.say, self._draw = say, None

    def show(self, now_ms: int, events: list[Event], rows: list[TrafficRow]) -> None:
        self._real.add_events(events)
        self._real.add_traffic(rows)
        self._seconds = rows[-1].time_s + 1 if rows else self._seconds
        for event in events:
            if event.kind == "Pod":
                self._workloads.setdefault(event.workload)
            elif line := self._line(event):
                self.say(line)
        if self._draw and time.monotonic() - self._drawn_at > _REDRAW_S:
            self._drawn_at = time.monotonic()
            self._draw(self.table(now_ms))

    def table(self, now_ms: int) -> "Table":
        from rich.table import Table

        for twin, ahead in zip(self._twins, self._ahead, strict=True):
            while ahead and ahead[0].time_ms <= now_ms:
                twin.add_events([ahead.popleft()])
        table = Table(f"At {span(now_ms // SECOND_MS)}", "Real", "Forecast", "", box=None)
        rows = [
            (ref, _serving(self._real, ref), [_serving(twin, ref) for twin in self._twins])
            for ref in self._workloads
        ]
        # Workloads with fewer serving pods than in any forecast come first.
        rows.sort(key=lambda row: min(row[2]) <= row[1])
        for ref, real, expected in rows[:_MOST_WORKLOADS]:
            style = "red" if real < min(expected) else None
            wanted = f"of {self._real.track(ref).desired} serving"
            table.add_row(plain(ref), str(real), _range(expected), wanted, style=style)
        for service in list(self._real.traffic):
            failed = _failures(self._real, service, self._seconds)
            expected_failed = [_failures(twin, service, self._seconds) for twin in self._twins]
            table.add_row(service, f"{failed:,.0f}", _range(expected_failed), "requests failed")
        return table

    def _line(self, event: Event) -> str:
        if event.kind == "Step":
            what = f"step {event.name} {event.event}: {event.detail}"
        elif event.kind == "Node" and event.event in ("ready", "unready"):
            what = f"node {event.name} is {'Ready' if event.event == 'ready' else 'not Ready'}"
        elif event.event == "gap":
            what = f"lost sight of the cluster for {span(float(event.detail))}"
        else:
            return ""
        key = event.kind, event.name, event.event
        order = self._seen[key] = self._seen.get(key, -1) + 1
        likes = (
            [e for e in run.timeline if (e.kind, e.name, e.event) == key] for run in self._forecast
        )
        times = [each[order].time_ms / SECOND_MS for each in likes if len(each) > order]
        expected = f"forecast {_range(times)} s" if times else "not forecast"
        why = f": {event.cause}" if event.cause else ""
        return f"{event.time_ms / SECOND_MS:7.1f} s  {what}{why}  ({expected})"


def _range(values: Sequence[float]) -> str:
    return "–".join(dict.fromkeys(f"{value:,.0f}" for value in (min(values), max(values))))
