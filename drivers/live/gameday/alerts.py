"""Asks Prometheus the `abort` queries, over and over, while a game day plays."""

import math
import threading
import time
from collections.abc import Callable
from typing import Final, Self

from twin.drivers.live.prometheus.client import Prometheus
from twin.errors import ClusterUnreachableError, InputError, located
from twin.scenarios.expectations import Expectation
from twin.scenarios.format import Scenario

_PERIOD_S: Final = 1


class Alerts:
    """A query without a number counts as lost sight: a misspelt one could never stop the day."""

    def __init__(self, scenario: Scenario, connect: Callable[[], Prometheus] | None) -> None:
        self._connect = connect
        self._server = server = connect() if connect else None
        self._entries = {
            scenario.locate("abort", index, "query"): entry
            for index, entry in enumerate(scenario.abort)
            if entry.query is not None
        }
        if self._entries and server is None:
            raise InputError(f"{min(self._entries)}: it needs a server; give --prometheus URL")
        if server and not self._entries:
            raise InputError("--prometheus: nothing asks it; add {query: ..., max: ...} to abort")
        self._over = threading.Event()
        self._answered = time.monotonic()
        # Which limit is broken, once one is.
        self.broken = ""
        # Why the queries go unanswered.
        self.reason = ""

    def __enter__(self) -> Self:
        self._answered = time.monotonic()
        threading.Thread(target=self._poll, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    @property
    def blind_for_s(self) -> float:
        return time.monotonic() - self._answered - _PERIOD_S if self._entries else 0

    def lines(self) -> list[str]:
        """Return what the plan says of them."""
        return [
            f"It stops if {_shown(entry)} is {word} {limit:g}"
            for entry in self._entries.values()
            for word, limit in (("over", entry.max), ("under", entry.min))
            if limit is not None
        ]

    def check(self) -> None:
        for place, entry in self._entries.items():
            with located(place):
                if broken := self._broken(entry):
                    raise InputError(f"already {broken}; mend that first")

    def _poll(self) -> None:
        while not (self.broken or self._over.wait(_PERIOD_S)):
            problems = []
            for entry in self._entries.values():
                try:
                    self.broken = self.broken or self._broken(entry)
                except (InputError, ClusterUnreachableError) as error:
                    # Its token may have been rotated, so read that again.
                    self._server = None
                    problems.append(f"{_shown(entry)}: {error}")
            self.reason = next(iter(problems), "")
            if not problems:
                self._answered = time.monotonic()

    def _broken(self, entry: Expectation) -> str:
        assert self._connect is not None
        self._server = self._server or self._connect()
        values = [each for each in self._server.current(entry.query or "") if not math.isnan(each)]
        if not values:
            raise InputError("it gives no number; check its names, or end it with `or vector(0)`")
        if entry.max is not None and max(values) > entry.max:
            return f"{_shown(entry)} is at {max(values):.4g}, over {entry.max:g}"
        if entry.min is not None and min(values) < entry.min:
            return f"{_shown(entry)} is at {min(values):.4g}, under {entry.min:g}"
        return ""


def _shown(entry: Expectation) -> str:
    return "the query " + " ".join((entry.query or "").split())
