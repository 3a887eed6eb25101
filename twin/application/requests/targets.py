"""The targets that a load balancer sends to. It learns of each change late, by its own checks.

No upstream file: a load balancer stands outside Kubernetes.
"""

from collections.abc import Callable, Set

from twin.application.paths import Balancer
from twin.engine.clock import Clock, Timer, next_tick_ms
from twin.engine.draws import Draws
from twin.engine.spans import Span


class _Lagging:
    """A set that follows the truth late, and misses a change that is undone in time."""

    def __init__(self, clock: Clock, on_change: Callable[[], None]) -> None:
        self._clock, self._on_change = clock, on_change
        self.members: set[str] | None = None
        self._timers: dict[str, Timer] = {}

    def follow(self, truth: Set[str], delay_ms: Callable[[str], int]) -> set[str]:
        if self.members is None:
            self.members = set(truth)
        differing = self.members ^ truth
        for name in self._timers.keys() - differing:
            self._timers.pop(name).cancel()
        for name in sorted(differing - self._timers.keys()):
            self._timers[name] = self._clock.after(delay_ms(name), self._flip, name)
        return self.members

    def _flip(self, name: str) -> None:
        assert self.members is not None
        del self._timers[name]
        self.members ^= {name}
        self._on_change()


class Targets:
    def __init__(
        self,
        clock: Clock,
        draws: Draws,
        key: str,
        balancer: Balancer,
        on_change: Callable[[], None],
    ) -> None:
        self._clock, self._balancer = clock, balancer
        self._phase_ms = draws.span_ms(Span(0, balancer.check_interval_ms - 1), key, 1)
        self._delay_ms = draws.span_ms(balancer.deregistration_delay, key, 2)
        self._registered, self._unhealthy = _Lagging(clock, on_change), _Lagging(clock, on_change)

    def in_rotation(
        self, wanted: Set[str], passes: Callable[[Set[str]], Set[str]], silent: Set[str] | None
    ) -> Set[str]:
        """Return the healthy targets, or all if none is. There may be thousands.

        `passes` picks those that pass a check. The check of a `silent` one times out, and without
        that set every failing check does.
        """
        balancer, now_ms = self._balancer, self._clock.now_ms
        registered = self._registered.follow(wanted, lambda _: self._delay_ms)
        every = registered | wanted
        failing = every - passes(every)
        # A new target that fails its checks has never been healthy.
        if self._unhealthy.members is not None:
            self._unhealthy.members |= failing - registered

        def checks_ms(name: str) -> int:
            times = balancer.unhealthy_threshold if name in failing else balancer.healthy_threshold
            first_ms = next_tick_ms(now_ms, balancer.check_interval_ms, self._phase_ms) - now_ms
            times_out = name in failing and (silent is None or name in silent)
            timeout_ms = balancer.check_timeout_ms if times_out else 0
            return first_ms + (times - 1) * balancer.check_interval_ms + timeout_ms

        return registered - self._unhealthy.follow(failing, checks_ms) or registered
