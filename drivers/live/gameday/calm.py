"""Says whether a cluster under load has settled. Measured traffic overrules Ready."""

from collections.abc import Iterable
from functools import cache
from typing import Final

from twin.drivers.live.gameday.expected import Expected
from twin.drivers.live.recorder import Recorder
from twin.engine.spans import SECOND_MS
from twin.reports.verdict.rules.traffic import DEFAULT_ERROR_RATE
from twin.run import TrafficRow

# How many of the latest seconds with requests say how a Service is doing now.
_WINDOW: Final = 3
# A share of few requests is noisy, so it may be this many times the forecast's.
_NOISE: Final = 1.5


class Calm:
    def __init__(self, recorder: Recorder, expected: Expected, loaded: bool) -> None:
        self._recorder, self._loaded = recorder, loaded
        self._forecast_rate = cache(expected.error_rate)
        self._latest: dict[str, tuple[TrafficRow, ...]] = {}

    def observe(self, rows: Iterable[TrafficRow]) -> None:
        latest = dict(self._latest)
        for row in rows:
            known = latest.setdefault(service := f"{row.namespace}/{row.service}", ())
            if row.requests:
                latest[service] = (*known, row)[-_WINDOW:]
        self._latest = latest

    def settled(self, number: int | None = None) -> bool:
        """`number` is that of a step which waits for this; None asks about the end of the day."""
        since_s = self._recorder.last_change_ms // SECOND_MS
        measured = all(rows and rows[-1].time_s > since_s for rows in self._latest.values())
        measured &= bool(self._latest) or not self._loaded
        return measured and not self.failing(number) and self._recorder.settled()

    def failing(self, number: int | None = None) -> list[str]:
        """Return the Services that fail more requests now than the forecast does at this point."""
        return [
            service
            for service, rows in self._latest.items()
            if sum(row.failures for row in rows)
            > sum(row.requests for row in rows)
            * (_NOISE * self._forecast_rate(service, number) + DEFAULT_ERROR_RATE)
        ]
