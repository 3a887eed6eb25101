"""The scheduling queue: active, backing off, unschedulable and gated pods.

Upstream: pkg/scheduler/backend/queue/scheduling_queue.go,
pkg/scheduler/backend/queue/backoff_queue.go, pkg/scheduler/backend/queue/active_queue.go,
pkg/scheduler/framework/plugins/queuesort/priority_sort.go.
"""

from enum import IntEnum
from heapq import heappop, heappush
from itertools import count
from typing import Final

from msgspec import Struct

from twin.engine.clock import Clock
from twin.engine.spans import SECOND_MS
from twin.model.pod import Pod
from twin.run import QueueRow
from twin.scheduler import features
from twin.scheduler.config import SchedulerConfig, SchedulerProfile

# Upstream constant: backoffQOrderingWindowDuration.
_BACKOFF_FLUSH_MS: Final = SECOND_MS


class SubQueue(IntEnum):
    ACTIVE = 0
    BACKOFF = 1
    UNSCHEDULABLE = 2
    GATED = 3
    # The pod is being scheduled or bound, or is gone.
    NONE = 4


class QueuedPod(Struct, eq=False):
    key: str
    priority: int
    profile: SchedulerProfile
    # When it was created, or last failed.
    since_ms: int
    failures: int = 0
    sub_queue: SubQueue = SubQueue.NONE
    # Each move gives a new ticket. An item in a heap with an older ticket is stale, and is skipped.
    ticket: int = -1


class Queue:
    def __init__(self, clock: Clock, config: SchedulerConfig, version: tuple[int, int]) -> None:
        self._clock, self._config = clock, config
        self._pops_backoff = version >= features.POP_FROM_BACKOFF_Q
        self.entries: dict[str, QueuedPod] = {}
        self._active: list[tuple[int, int, int, QueuedPod]] = []
        self._backoff: list[tuple[int, int, int, int, QueuedPod]] = []
        self._tickets = count()
        self._sizes = [0] * len(SubQueue)
        self._history: dict[int, list[int]] = {}

    @property
    def rows(self) -> list[QueueRow]:
        rows, last = [], None
        for time_ms, sizes in self._history.items():
            if (waiting := sizes[: SubQueue.NONE]) != last:
                rows.append(QueueRow(time_ms, *waiting))
                last = waiting
        return rows

    def add(self, pod: Pod, profile: SchedulerProfile) -> None:
        """Add a pod, or check the gates of a gated one again. Upstream: PriorityQueue.Add."""
        new = QueuedPod(pod.key, pod.template.priority, profile, pod.created_ms)
        entry = self.entries.setdefault(pod.key, new)
        if pod.gates:
            self._move(entry, SubQueue.GATED)
        else:
            self.activate(entry)

    def remove(self, key: str) -> None:
        entry = self.entries.pop(key)
        if entry.sub_queue is not SubQueue.NONE:
            self._move(entry, SubQueue.NONE)

    def activate(self, entry: QueuedPod) -> None:
        """Upstream: PriorityQueue.moveToActiveQ, PrioritySort.Less."""
        self._move(entry, SubQueue.ACTIVE)
        heappush(self._active, (-entry.priority, entry.since_ms, entry.ticket, entry))

    def add_unschedulable(self, entry: QueuedPod) -> None:
        """Upstream: PriorityQueue.AddUnschedulableIfNotPresent."""
        entry.failures += 1
        entry.since_ms = self._clock.now_ms
        self._move(entry, SubQueue.UNSCHEDULABLE)

    def backoff_ms(self, entry: QueuedPod) -> int:
        """Upstream: backoffQueue.calculateBackoffDuration."""
        doubled_ms = self._config.initial_backoff_ms << min(entry.failures - 1, 32)
        return min(doubled_ms, self._config.max_backoff_ms)

    def requeue(self, entry: QueuedPod) -> None:
        """Retry a pod once its back-off has passed. Upstream: backoffQueue.getBackoffTime."""
        ends_ms = entry.since_ms + self.backoff_ms(entry)
        if ends_ms <= self._clock.now_ms:
            self.activate(entry)
            return
        self._move(entry, SubQueue.BACKOFF)
        due_ms = -(-ends_ms // _BACKOFF_FLUSH_MS) * _BACKOFF_FLUSH_MS
        heappush(self._backoff, (due_ms, -entry.priority, entry.since_ms, entry.ticket, entry))

    def pop(self) -> QueuedPod | None:
        """Return the next pod to try now. Upstream: flushBackoffQCompleted, activeQueue.pop."""
        while (due_ms := self.backoff_ends_ms()) is not None and due_ms <= self._clock.now_ms:
            self.activate(heappop(self._backoff)[-1])
        while self._active:
            _, _, ticket, entry = heappop(self._active)
            if ticket == entry.ticket:
                self._move(entry, SubQueue.NONE)
                return entry
        if due_ms is None or not self._pops_backoff:
            return None
        entry = heappop(self._backoff)[-1]
        self._move(entry, SubQueue.NONE)
        return entry

    def backoff_ends_ms(self) -> int | None:
        backoff = self._backoff
        while backoff and backoff[0][3] != backoff[0][4].ticket:
            heappop(backoff)
        return backoff[0][0] if backoff else None

    def _move(self, entry: QueuedPod, sub_queue: SubQueue) -> None:
        # The sizes are changed in place, as the newest entry of the history.
        if (now_ms := self._clock.now_ms) not in self._history:
            self._sizes = self._history[now_ms] = self._sizes.copy()
        self._sizes[entry.sub_queue] -= 1
        self._sizes[sub_queue] += 1
        entry.sub_queue, entry.ticket = sub_queue, next(self._tickets)
