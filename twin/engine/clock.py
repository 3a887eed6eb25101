"""Simulated time, in integer milliseconds, on SimPy's event queue.

Upstream: k8s.io/client-go/util/flowcontrol/throttle.go.
"""

from collections.abc import Callable, Generator
from heapq import heappop, heappush
from typing import Any, Final, TypeAlias

import simpy
from msgspec import Struct
from simpy.core import Infinity
from simpy.events import NORMAL

from twin.engine.spans import SECOND_MS

Process: TypeAlias = Generator[simpy.Event, Any, None]

# The kinds of timer, by what they hold up until they fire.
_BACKGROUND: Final = 0  # Nothing: the run may end first.
_FOREGROUND: Final = 1  # The cluster does not count as settled.
_STEP: Final = 2  # The run does not end, though the cluster may count as settled.

# Stands in for the first entry of an empty queue.
_NOTHING_DUE: Final[Any] = (Infinity,)
# Our own: far timers join the queue when they are due this soon after the next one.
_NEAR_MS: Final = SECOND_MS


class Timer(Struct, eq=False, gc=False):
    """A call that is due later. It cannot be taken off the queue, so cancelling disarms it."""

    due_ms: int
    # The clock's number of armed timers of each kind.
    counts: list[int]
    kind: int = _FOREGROUND
    armed: bool = True

    def cancel(self) -> None:
        if self.armed:
            self.armed = False
            self.counts[self.kind] -= 1

    def as_kind(self, kind: int) -> "Timer":
        self.counts[self.kind] -= 1
        self.kind = kind
        self.counts[kind] += 1
        return self


class Clock:
    """Fires timers in order of time; those that are due together, in order of creation."""

    def __init__(self) -> None:
        self.env = simpy.Environment(initial_time=0)
        # Timers share SimPy's queue, and so its order. They are not events, which cost twice as
        # much: an entry has the timer in the event's place, and then the call and its arguments.
        self._queue: list[Any] = self.env._queue
        self._ids = self.env._eid
        # Timers from `_far_ms` on wait in a heap of their own. A rate limit can put thousands
        # there, which would slow down every other timer.
        self._far: list[Any] = []
        self._far_ms = 0
        self.now_ms = 0
        self.armed = [0, 0, 0]  # The number of armed timers of each kind.
        self.fired = 0
        self.halted = False
        # The latest time that any step has asked to sleep until.
        self.asleep_until_ms = 0
        self._retries: list[tuple[Timer, Callable[[], bool]]] = []
        self._soon: set[Callable[[], object]] = set()
        self._settle_events: list[simpy.Event] = []

    @property
    def pending(self) -> int:
        """The number of armed foreground timers. With none, the cluster has settled."""
        return self.armed[_FOREGROUND]

    def after(self, delay_ms: int, call: Callable[..., object], *args: object) -> Timer:
        """Call later. The cluster does not count as settled until then."""
        due_ms = self.now_ms + delay_ms if delay_ms > 0 else self.now_ms
        timer = Timer(due_ms, self.armed)
        self.armed[_FOREGROUND] += 1
        queue = self._queue if due_ms < self._far_ms else self._far
        heappush(queue, (due_ms, NORMAL, next(self._ids), timer, call, args))
        return timer

    def soon(self, call: Callable[[], object]) -> None:
        """Call at this moment, after what is already due; only once, however often asked."""
        if call not in self._soon:
            self._soon.add(call)
            self.after(0, self._call_now, call)

    def _call_now(self, call: Callable[[], object]) -> None:
        self._soon.remove(call)
        call()

    def in_background(self, delay_ms: int, call: Callable[..., object], *args: object) -> Timer:
        """Call later, if the run lasts that long. Crash loops and CronJobs never end otherwise."""
        return self.after(delay_ms, call, *args).as_kind(_BACKGROUND)

    def retry(
        self,
        delay_ms: int,
        may_work: Callable[[], bool],
        call: Callable[..., object],
        *args: object,
    ) -> Timer:
        """Call later. The run waits for the call only if `may_work()` says that it could help."""
        timer = self.in_background(delay_ms, call, *args)
        self._retries.append((timer, may_work))
        return timer

    def for_step(self, delay_ms: int, call: Callable[..., object], *args: object) -> Timer:
        """Call later. The run goes on until then, even if the cluster settles."""
        return self.after(delay_ms, call, *args).as_kind(_STEP)

    def pause(self, delay_ms: int, kind: Callable[..., Timer]) -> simpy.Event:
        """Return an event for a process to wait on. `kind` is `after` or `for_step`."""
        return self.env.timeout(kind(delay_ms, lambda: None).due_ms - self.now_ms)

    def sleep(self, delay_ms: int) -> simpy.Event:
        """Return an event for a step to wait on."""
        self.asleep_until_ms = max(self.asleep_until_ms, self.now_ms + delay_ms)
        return self.pause(delay_ms, self.for_step)

    def settled(self) -> simpy.Event:
        """Return an event that occurs once the cluster has settled."""
        self._settle_events.append(self.env.event())
        return self._settle_events[-1]

    def run(self, until_ms: int, *, settle: bool = False, max_fired: int = 2**62) -> bool:
        """Fire timers until `until_ms`, until `max_fired` have fired, or until `halted` is set.

        With `settle`, also stop once only background timers are left, and then return True.
        """
        env, queue, armed = self.env, self._queue, self.armed
        while self.fired < max_fired and not self.halted:
            head = queue[0] if queue else _NOTHING_DUE
            if head[0] >= self._far_ms and self._far:
                self._bring_near()
                continue
            if not armed[_FOREGROUND] and head[0] > env.now and not self._promote_retries():
                if self._settle_events:
                    self._settle_events.pop(0).succeed()
                    continue
                if settle and not armed[_STEP]:
                    return True
            if head[0] > until_ms:
                env._now = self.now_ms = until_ms
                break
            if type(head[3]) is not Timer:
                env.step()
                continue
            env._now, _, _, timer, call, args = heappop(queue)
            if timer.armed:
                timer.armed = False
                armed[timer.kind] -= 1
                self.now_ms = timer.due_ms
                self.fired += 1
                call(*args)
        return False

    def _bring_near(self) -> None:
        far, self._far_ms = self._far, self._far[0][0] + _NEAR_MS
        while far and far[0][0] < self._far_ms:
            heappush(self._queue, heappop(far))

    def _promote_retries(self) -> bool:
        """Move the retries that could now work to the foreground; return whether there are any."""
        self._retries = [retry for retry in self._retries if retry[0].armed]
        for timer, may_work in self._retries:
            if may_work():
                timer.as_kind(_FOREGROUND)
        return bool(self.armed[_FOREGROUND])


def cancel_all(timers: list[Timer]) -> None:
    while timers:
        timers.pop().cancel()


def next_tick_ms(after_ms: int, period_ms: int, phase_ms: int) -> int:
    """Return the first time after `after_ms` at which a loop with this period and phase ticks."""
    return after_ms + period_ms - (after_ms - phase_ms) % period_ms


class RateLimiter:
    """An API client's limit on requests, a token bucket. Upstream: tokenBucketRateLimiter.Wait."""

    def __init__(self, clock: Clock, per_second: float, burst: int) -> None:
        self._clock = clock
        self._interval_ms = 1000 / per_second
        self._burst_ms = (burst - 1) * self._interval_ms
        self._free_ms = 0.0

    def reserve_ms(self, requests: int = 1) -> int:
        """Take a token for each request, and return how long the last must wait."""
        now = self._clock.now_ms
        free_ms = self._free_ms if self._free_ms > now else now
        self._free_ms = free_ms = free_ms + requests * self._interval_ms
        wait_ms = free_ms - self._interval_ms - self._burst_ms - now
        return int(wait_ms) if wait_ms > 0 else 0
