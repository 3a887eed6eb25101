"""Runs Locust, a subprocess per traffic entry, and counts its requests by the second."""

import math
import os
import subprocess
import sys
import tempfile
import threading
import time
from array import array
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Final, NamedTuple, Self

from twin.engine.spans import SECOND_MS
from twin.errors import InputError
from twin.run import Run, TrafficRow

_LOCUSTFILES: Final = Path(__file__).parent / "locustfiles"
_START_TIMEOUT_S: Final = 60
# How long after its timeout a request's result may take to reach us.
_REPORT_LAG_S: Final = 0.5


class Stream(NamedTuple):
    """One traffic entry, with its URL resolved."""

    namespace: str
    service: str
    url: str
    rate_per_second: float
    timeout_s: float = 1.0
    keep_alive: bool = False
    locustfile: Path | None = None


class _Locust:
    """One subprocess, and the thread that reads its reports."""

    def __init__(self, stream: Stream, exits: ExitStack) -> None:
        self.stream = stream
        self.running = threading.Event()
        # Start time, latency in milliseconds, and whether it failed.
        self.results: list[tuple[float, float, bool]] = []
        self._log = exits.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        reading, writing = os.pipe()
        users = str(math.ceil(stream.rate_per_second) if stream.locustfile else 1)
        files = f"{stream.locustfile or _LOCUSTFILES / 'steady.py'},{_LOCUSTFILES / 'reporter.py'}"
        flags = ["--headless", "--only-summary", "--loglevel", "ERROR", "--locustfile", files]
        self.process = subprocess.Popen(
            [sys.executable, "-P", "-m", "locust", *flags, "-u", users, "-r", users],
            env=os.environ
            | {
                "LOCUST_HOST": stream.url,
                "TWIN_URL": stream.url,
                "TWIN_RATE": str(stream.rate_per_second),
                "TWIN_TIMEOUT_SECONDS": str(stream.timeout_s),
                "TWIN_KEEP_ALIVE": str(int(stream.keep_alive)),
                "TWIN_REPORT_FD": str(writing),
            },
            stdin=subprocess.DEVNULL,
            stdout=self._log,
            stderr=self._log,
            pass_fds=[writing],
            start_new_session=True,
        )
        os.close(writing)
        exits.callback(self._stop)
        threading.Thread(target=self._read, args=[reading], daemon=True).start()

    def take(self) -> list[tuple[float, float, bool]]:
        count = len(self.results)
        taken, self.results[:count] = self.results[:count], []
        return taken

    def last_log_line(self) -> str:
        self._log.seek(0)
        lines = self._log.read().decode(errors="replace").strip().splitlines()
        return lines[-1][:200] if lines else "it said nothing"

    def _read(self, descriptor: int) -> None:
        with os.fdopen(descriptor) as pipe:
            for line in pipe:
                self.running.set()
                if len(fields := line.split()) == 3:
                    self.results.append((float(fields[0]), float(fields[1]), fields[2] == "1"))

    def _stop(self) -> None:
        self.process.kill()
        self.process.wait()


class Load:
    """Sends all of a scenario's traffic. A request counts in the second in which it began."""

    def __init__(self, streams: Sequence[Stream]) -> None:
        self._streams = streams
        self._exits = ExitStack()
        self._locusts: list[_Locust] = []
        self._latencies: dict[tuple[int, str, str], array[float]] = defaultdict(lambda: array("f"))
        self._failures: dict[tuple[int, str, str], int] = defaultdict(int)
        self._services = list(dict.fromkeys((s.namespace, s.service) for s in streams))
        # Once this long has passed since a second's end, all of its requests have been reported.
        self.lag_s = max((s.timeout_s + _REPORT_LAG_S for s in streams), default=0.0)

    def __enter__(self) -> Self:
        with ExitStack() as exits:
            self._locusts = [_Locust(stream, exits) for stream in self._streams]
            deadline = time.monotonic() + _START_TIMEOUT_S
            for locust in self._locusts:
                while not locust.running.wait(0.05):
                    if locust.process.poll() is not None or time.monotonic() > deadline:
                        place = locust.stream.locustfile or f"traffic to {locust.stream.service}"
                        raise InputError(f"{place}: Locust did not start: {locust.last_log_line()}")
            self._exits = exits.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._exits.close()

    def warm_up(self) -> dict[str, tuple[int, int]]:
        """Wait for the first results, and return the requests and failures by `NAMESPACE/NAME`."""
        time.sleep(self.lag_s + _REPORT_LAG_S * bool(self._locusts))
        deadline = time.monotonic() + _START_TIMEOUT_S / 6
        while not all(each.results for each in self._locusts) and time.monotonic() < deadline:
            time.sleep(0.05)
        counts: dict[str, tuple[int, int]] = {}
        for locust in self._locusts:
            key, results = f"{locust.stream.namespace}/{locust.stream.service}", locust.take()
            requests, failures = counts.get(key, (0, 0))
            counts[key] = requests + len(results), failures + sum(failed for *_, failed in results)
        return counts

    def stopped(self) -> str | None:
        """Return the Service whose Locust has died, if one has."""
        dead = (each for each in self._locusts if each.process.poll() is not None)
        return next((each.stream.service for each in dead), None)

    def complete(self, run: Run, zero: float) -> Run:
        """Wait for the run's last requests, and return it with what was measured."""
        time.sleep(max(0, zero + run.ended_ms / SECOND_MS + self.lag_s - time.monotonic()))
        return replace(run, traffic=self.rows(zero, range(run.ended_ms // SECOND_MS)))

    def rows(self, zero: float, seconds: range) -> list[TrafficRow]:
        """Return a row for each Service and second. `zero` is time zero on the monotonic clock."""
        for locust in self._locusts:
            for began, latency_ms, failed in locust.take():
                key = math.floor(began - zero), locust.stream.namespace, locust.stream.service
                self._latencies[key].append(latency_ms)
                self._failures[key] += failed
        return [self._row((second, *service)) for second in seconds for service in self._services]

    def _row(self, key: tuple[int, str, str]) -> TrafficRow:
        latencies = sorted(self._latencies.get(key, ()))
        if not latencies:
            return TrafficRow(*key, 0, 0)
        p50, p95, p99 = (
            round(latencies[math.ceil(share * len(latencies)) - 1], 1)
            for share in (0.5, 0.95, 0.99)
        )
        return TrafficRow(*key, len(latencies), self._failures[key], p50, p95, p99)
