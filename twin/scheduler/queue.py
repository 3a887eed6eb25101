"""The scheduling queue: active, backing off, unschedulable and gated pods."""

from dataclasses import dataclass
from enum import IntEnum
from heapq import heappop, heappush
from itertools import count

from twin.engine.clock import Clock
from twin.engine.config import SECOND_MS
from twin.model.pod import Pod
from twin.run import QueueRow
from twin.scheduler import features
from twin.scheduler.config import SchedulerConfig, SchedulerProfile


class Place(IntEnum):
    ACTIVE = 0
    BACKOFF = 1
    UNSCHEDULABLE = 2
    GATED = 3
    # Being tried, being bound, or gone.
    OUT = 4


@dataclass(eq=False, slots=True)
class Entry:
    key: str
    priority: int
    profile: SchedulerProfile
    # When it was created, or last failed.
    since_ms: int
    failures: int = 0
    place: Place = Place.OUT
    # Heaps cannot drop an item, so one whose ticket is out of date is skipped.
    ticket: int = -1


class Queue:
    def __init__(self, clock: Clock, config: SchedulerConfig, version: tuple[int, int]) -> None:
        self._clock, self._config = clock, config
        self._pops_backoff = version >= features.POP_FROM_BACKOFF_Q
        self.entries: dict[str, Entry] = {}
        self._active: list[tuple[int, int, int, Entry]] = []
        self._backoff: list[tuple[int, int, int, int, Entry]] = []
        self._tickets = count()
        self._sizes = [0] * len(Place)
        self._history: dict[int, list[int]] = {}

    @property
    def rows(self) -> list[QueueRow]:
        rows: list[QueueRow] = []
        for time_ms, sizes in self._history.items():
            if not rows or list(rows[-1][1:]) != sizes:
                rows.append(QueueRow(time_ms, *sizes))
        return rows

    def add(self, pod: Pod, profile: SchedulerProfile) -> None:
        entry = Entry(pod.key, pod.template.priority, profile, pod.created_ms)
        self.entries[pod.key] = entry
        if pod.gates:
            self._move(entry, Place.GATED)
        else:
            self.activate(entry)

    def remove(self, key: str) -> None:
        entry = self.entries.pop(key)
        if entry.place is not Place.OUT:
            self._move(entry, Place.OUT)

    def activate(self, entry: Entry) -> None:
        self._move(entry, Place.ACTIVE)
        heappush(self._active, (-entry.priority, entry.since_ms, entry.ticket, entry))

    def fail(self, entry: Entry) -> None:
        entry.failures += 1
        entry.since_ms = self._clock.now_ms
        self._move(entry, Place.UNSCHEDULABLE)

    def release(self, entry: Entry) -> None:
        """Let an unschedulable pod try again, once its back-off has passed."""
        config = self._config
        wait_ms = min(
            config.initial_backoff_ms << min(entry.failures - 1, 32), config.max_backoff_ms
        )
        if entry.since_ms + wait_ms <= self._clock.now_ms:
            self.activate(entry)
            return
        self._move(entry, Place.BACKOFF)
        due_ms = -(-(entry.since_ms + wait_ms) // SECOND_MS) * SECOND_MS
        heappush(self._backoff, (due_ms, -entry.priority, entry.since_ms, entry.ticket, entry))

    def pop(self) -> Entry | None:
        """Return the next pod to try now."""
        while (due_ms := self.backoff_ends_ms()) is not None and due_ms <= self._clock.now_ms:
            self.activate(heappop(self._backoff)[-1])
        while self._active:
            _, _, ticket, entry = heappop(self._active)
            if ticket == entry.ticket:
                self._move(entry, Place.OUT)
                return entry
        if due_ms is None or not self._pops_backoff:
            return None
        entry = heappop(self._backoff)[-1]
        self._move(entry, Place.OUT)
        return entry

    def backoff_ends_ms(self) -> int | None:
        backoff = self._backoff
        while backoff and backoff[0][3] != backoff[0][4].ticket:
            heappop(backoff)
        return backoff[0][0] if backoff else None

    def _move(self, entry: Entry, place: Place) -> None:
        sizes = self._sizes
        sizes[entry.place] -= 1
        sizes[place] += 1
        entry.place, entry.ticket = place, next(self._tickets)
        self._history[self._clock.now_ms] = sizes[:4]
