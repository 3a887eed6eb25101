"""Says whether a cluster under load has settled. Measured traffic overrules Ready."""

from collections.abc import Iterable
from functools import cache
from typing import Final

from twin.drivers.live.gameday.expected import Expected
from twin.drivers.live.recorder import Recorder
from twin.engine.spans import SECOND_MS
from twin.reports.verdict.rules.traffic import DEFAULT_ERROR_RATE
from twin.run import TrafficRow
from twin.scenarios.format import Scenario

# How many of the latest seconds with requests say how a Service is doing now.
_WINDOW: Final = 3
# A share of few requests is noisy, so it may be this many times the forecast's.
_NOISE: Final = 1.5


class Calm:
    def __init__(self, recorder: Recorder, expected: Expected, scenario: Scenario) -> None:
        self._recorder = recorder
        self._limits = {
            entry.service_key(scenario.namespace): entry.max_error_rate
            for entry in scenario.expect
            if entry.max_error_rate and entry.window_ms is None
        }
        self._forecast_rate = cache(expected.error_rate)
        self._latest: dict[str, tuple[TrafficRow, ...]] = {
            entry.target(scenario.namespace): () for entry in scenario.traffic
        }
        self._settled_ms: int | None = None

    def observe(self, rows: Iterable[TrafficRow]) -> None:
        latest = dict(self._latest)
        for row in rows:
            if row.requests:
                latest[row.target] = (*latest.get(row.target, ()), row)[-_WINDOW:]
        self._latest = latest

    def settled(self, number: int | None = None) -> bool:
        """`number` is that of a step which waits for this; None asks about the end of the day."""
        since_s = self._recorder.last_change_ms // SECOND_MS
        measured = all(rows and rows[-1].time_s > since_s for rows in self._latest.values())
        return measured and not self.failing(number, by_chance=0) and self._recorder.settled()

    def end_ms(self, counted_s: int) -> int | None:
        """Return when the day settled, once the requests that were under way then bear that out."""
        if not self.settled():
            self._settled_ms = None
            return None
        if self._settled_ms is None:
            self._settled_ms = self._recorder.now_ms
        return self._settled_ms if counted_s >= self._settled_ms // SECOND_MS else None

    def failing(self, number: int | None = None, by_chance: int = 1) -> list[str]:
        """Return the targets that fail more requests now than is allowed, or forecast here.

        Up to `by_chance` failures never count.
        """
        found = []
        for service, rows in self._latest.items():
            allowed = self._limits.get(service, DEFAULT_ERROR_RATE)
            allowed += _NOISE * self._forecast_rate(service, number)
            failures, requests = sum(r.failures for r in rows), sum(r.requests for r in rows)
            if failures > max(by_chance, allowed * requests):
                found.append(service)
        return found
