"""Runs a Locust for each traffic entry, and counts their requests by the second."""

import math
import time
from array import array
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import replace
from itertools import pairwise
from typing import Final, Self, cast

from twin.drivers.live.load.locusts import Locust, Result, Stream, Subprocess
from twin.drivers.live.load.waiting import wait_until
from twin.engine.spans import SECOND_MS
from twin.errors import InputError
from twin.reports.verdict.losses import measured_losses
from twin.run import Doubt, DoubtCode, Run, TrafficRow, traffic_by_target

_START_TIMEOUT_S: Final = 60
# How long after its timeout a request may take to be reported.
_REPORT_LAG_S: Final = 0.5
# A Locust whose reports are this late has stopped.
_STALL_S: Final = 10
# A run is in doubt if a pause between two requests is this much longer than their rate implies.
_SILENCE_S: Final = 4


class Load:
    """Sends all of a scenario's traffic. A request counts in the second in which it began."""

    def __init__(
        self,
        streams: Sequence[Stream],
        start: Callable[[Stream], Locust] | None = None,
        signals: Sequence[int] = (),
        assumptions: Sequence[str] = (),
    ) -> None:
        """Without `start`, each Locust is a process on this machine."""
        self._streams = streams
        self._start = start or (lambda stream: Locust(stream, Subprocess()))
        self._signals = signals
        self._assumptions = assumptions
        self._exits = ExitStack()
        self._locusts: list[Locust] = []
        self._stopped: str | None = None
        self._left = False
        self._latencies: dict[tuple[int, str, str], array[float]] = defaultdict(lambda: array("f"))
        self._failures: dict[tuple[int, str, str], int] = defaultdict(int)
        self._services = list(dict.fromkeys((s.namespace, s.service) for s in streams))

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            for stream in self._streams:
                self._locusts.append(locust := self._start(stream))
                exits.callback(locust.close)
            for locust in self._locusts:
                self._await_start(locust)
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.stopped()
        self._left = True
        self._exits.close()

    @property
    def lag_s(self) -> float:
        """Every request that began longer ago than this has been reported. A stall lengthens it."""
        now = time.monotonic()
        lags = (now - e.heard_at + e.stream.timeout_s + _REPORT_LAG_S for e in self._locusts)
        return max(lags, default=0.0)

    def warm_up(self) -> dict[str, list[Result]]:
        """Wait for the first results, and return them by target."""
        self._await_reports(time.monotonic() + _REPORT_LAG_S * bool(self._locusts))
        wait_until(lambda: all(each.results for each in self._locusts), self._signals, _STALL_S)
        results: dict[str, list[Result]] = defaultdict(list)
        for locust in self._locusts:
            results[locust.stream.target] += locust.take()
        return results

    def stopped(self) -> str | None:
        """Return the target of a Locust that has died or whose reports have ceased, if any."""
        for each in () if self._left or self._stopped else self._locusts:
            if each.ended.is_set() or time.monotonic() - each.heard_at > _STALL_S:
                self._stopped = each.stream.service
        return self._stopped

    def complete(self, run: Run, zero: float) -> Run:
        """Return the run with what was measured, once its last requests are in or cannot come."""
        ended_s = run.ended_ms // SECOND_MS
        with suppress(KeyboardInterrupt):
            self._await_reports(zero + ended_s)
        # A later second would lack the requests that were about to time out.
        known_s = min(ended_s, math.floor(time.monotonic() - self.lag_s - zero))
        rows = self.rows(zero, range(known_s))
        found = traffic_by_target(rows)
        by_target = {stream.target: found.get(stream.target, []) for stream in self._streams}
        return replace(
            run,
            traffic=rows,
            losses=sorted(row for each in measured_losses(by_target).values() for row in each),
            assumptions=(*run.assumptions, *self._assumptions),
            doubts=(*run.doubts, *self._doubts(by_target, known_s, ended_s)),
        )

    def rows(self, zero: float, seconds: range) -> list[TrafficRow]:
        """Return a row for each target and second. `zero` is time zero on the monotonic clock."""
        for locust in self._locusts:
            for began, latency_ms, failure in locust.take():
                key = math.floor(began - zero), locust.stream.namespace, locust.stream.service
                self._latencies[key].append(latency_ms)
                self._failures[key] += bool(failure)
        return [self._row((second, *service)) for second in seconds for service in self._services]

    def _await_start(self, locust: Locust) -> None:
        def runs() -> bool:
            return locust.heard_at > -math.inf

        wait_until(lambda: runs() or locust.ended.is_set(), self._signals, _START_TIMEOUT_S)
        if not runs():
            place = locust.stream.locustfile or f"traffic to {locust.stream.service}"
            raise InputError(f"{place}: Locust did not start: {locust.last_words()}")

    def _await_reports(self, until: float) -> None:
        def over() -> bool:
            return time.monotonic() - self.lag_s >= until or self._left or bool(self.stopped())

        wait_until(over, self._signals, math.inf)

    def _doubts(
        self, by_target: dict[str, list[TrafficRow]], known_s: int, ended_s: int
    ) -> Iterator[Doubt]:
        gap = cast("DoubtCode", "gap")
        if self._stopped and known_s < ended_s:
            summary = f"Locust's reports on {self._stopped} end at {max(0, known_s)} s"
            yield Doubt(gap, None, summary, "play it again, over a steadier connection")
            return
        for target, rows in by_target.items():
            seconds = [-1, *(row.time_s for row in rows if row.requests), ended_s]
            last, following = max(pairwise(seconds), key=lambda pair: pair[1] - pair[0])
            rate = max(each.rate_per_second for each in self._streams if each.target == target)
            if following - last > _SILENCE_S + math.ceil(1 / rate):
                summary = f"no request to {target} is known from {last + 1} s to {following} s"
                remedy = "if they hung, give the requests of its locustfile a timeout"
                yield Doubt(gap, None, summary, remedy)

    def _row(self, key: tuple[int, str, str]) -> TrafficRow:
        latencies = sorted(self._latencies.get(key, ()))
        if not latencies:
            return TrafficRow(*key, 0, 0)
        p50, p95, p99 = (
            round(latencies[math.ceil(share * len(latencies)) - 1], 1)
            for share in (0.5, 0.95, 0.99)
        )
        return TrafficRow(*key, len(latencies), self._failures[key], p50, p95, p99)
