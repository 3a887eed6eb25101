"""Simulated time, in integer milliseconds, on SimPy."""

from collections.abc import Callable
from typing import Any, Final

import simpy

# What a timer keeps open: nothing; the cluster's unrest; or the run, for a step's sake.
_BACKGROUND: Final = 0
_UNREST: Final = 1
_STEP: Final = 2


class Timer(simpy.Event):
    """A call that is due later. SimPy cannot withdraw an event, so cancelling disarms it."""

    def __init__(
        self,
        clock: "Clock",
        delay_ms: int,
        call: Callable[..., object],
        args: tuple[Any, ...],
        keeps: int,
    ) -> None:
        self.env = clock.env
        self.callbacks = [Timer._fire]
        self._ok, self._value = True, None
        self._clock, self._call, self._args, self._keeps = clock, call, args, keeps
        if delay_ms < 0:
            delay_ms = 0
        self.due_ms = clock.now_ms + delay_ms
        self.armed = True
        clock.armed[keeps] += 1
        clock.env.schedule(self, delay=delay_ms)

    def cancel(self) -> None:
        if self.armed:
            self.armed = False
            self._clock.armed[self._keeps] -= 1

    def bring_to_foreground(self) -> None:
        self._clock.armed[self._keeps] -= 1
        self._keeps = _UNREST
        self._clock.armed[_UNREST] += 1

    def _fire(self) -> None:
        if self.armed:
            self.armed = False
            clock = self._clock
            clock.armed[self._keeps] -= 1
            clock.now_ms = self.due_ms
            clock.fired += 1
            self._call(*self._args)


class Clock:
    """Runs timers in order of time, then of creation."""

    def __init__(self) -> None:
        self.env = simpy.Environment(initial_time=0)
        self.now_ms = 0
        self.armed = [0, 0, 0]
        self.fired = 0
        self.halted = False
        # When the last step that has slept wakes.
        self.asleep_until_ms = 0
        self._retries: list[tuple[Timer, Callable[[], bool]]] = []
        self._awaiting_calm: list[simpy.Event] = []

    @property
    def pending(self) -> int:
        """How many timers of consequence are armed: with none, the cluster has settled."""
        return self.armed[_UNREST]

    def after(self, delay_ms: int, call: Callable[..., object], *args: object) -> Timer:
        """Call later; the cluster is not settled until then."""
        return Timer(self, delay_ms, call, args, _UNREST)

    def in_background(self, delay_ms: int, call: Callable[..., object], *args: object) -> Timer:
        """Call later, if the run lasts that long: for crash loops and CronJobs."""
        return Timer(self, delay_ms, call, args, _BACKGROUND)

    def retry(
        self,
        delay_ms: int,
        may_work: Callable[[], bool],
        call: Callable[..., object],
        *args: object,
    ) -> Timer:
        """Call later; the cluster counts as settled meanwhile, unless the retry `may_work`."""
        timer = Timer(self, delay_ms, call, args, _BACKGROUND)
        self._retries.append((timer, may_work))
        return timer

    def for_step(self, delay_ms: int, call: Callable[..., object], *args: object) -> Timer:
        """Call later; the run goes on until then, even if the cluster settles."""
        return Timer(self, delay_ms, call, args, _STEP)

    def sleep(self, delay_ms: int) -> Timer:
        """Return an event for a step to wait on."""
        self.asleep_until_ms = max(self.asleep_until_ms, self.now_ms + delay_ms)
        return self.for_step(delay_ms, lambda: None)

    def settled(self) -> simpy.Event:
        """Return an event that occurs once no timer of consequence is left."""
        self._awaiting_calm.append(self.env.event())
        return self._awaiting_calm[-1]

    def run(self, until_ms: int, *, settle: bool = False, max_fired: int = 2**62) -> bool:
        """Run up to `until_ms`, the event limit or a halt; with `settle`, until all is quiet.

        Return whether it stopped because all was quiet.
        """
        env, armed = self.env, self.armed
        peek, step = env.peek, env.step
        while self.fired < max_fired and not self.halted:
            due = peek()
            if not armed[_UNREST] and due > env.now and not self._revive_retries():
                if self._awaiting_calm:
                    self._awaiting_calm.pop(0).succeed()
                    continue
                if settle and not armed[_STEP]:
                    return True
            if due > until_ms:
                env.timeout(until_ms - env.now)
                step()
                self.now_ms = until_ms
                break
            step()
        return False

    def _revive_retries(self) -> bool:
        self._retries = [retry for retry in self._retries if retry[0].armed]
        for timer, may_work in self._retries:
            if may_work():
                timer.bring_to_foreground()
        return bool(self.armed[_UNREST])


def next_tick_ms(after_ms: int, period_ms: int, phase_ms: int) -> int:
    """Return the first instant of a periodic loop that lies strictly after `after_ms`."""
    return after_ms + period_ms - (after_ms - phase_ms) % period_ms


class RateLimiter:
    """A client's token bucket."""

    def __init__(self, clock: Clock, per_second: float, burst: int) -> None:
        self._clock = clock
        self._interval_ms = 1000 / per_second
        self._burst_ms = (burst - 1) * self._interval_ms
        self._free_ms = 0.0

    def reserve_ms(self, requests: int = 1) -> int:
        """Take a token for each request, and return how long the last must wait."""
        now = self._clock.now_ms
        self._free_ms = max(self._free_ms, now) + requests * self._interval_ms
        return max(0, int(self._free_ms - self._interval_ms - self._burst_ms - now))
