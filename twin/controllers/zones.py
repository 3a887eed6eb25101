"""A zone's health, and the rate at which its failed nodes get their NoExecute taint.

Upstream: pkg/controller/nodelifecycle/node_lifecycle_controller.go,
pkg/controller/nodelifecycle/scheduler/rate_limited_queue.go.
"""

from collections.abc import Callable
from typing import Final

from twin.engine.clock import Clock, Timer
from twin.engine.config import Settings

# Upstream constant: NodeEvictionPeriod. The queue is polled this often, so a node waits half of it.
_POLL_MS: Final = 100


class Zone:
    def __init__(
        self,
        clock: Clock,
        settings: Settings,
        taint: Callable[[str], bool],
        may_taint: Callable[[str], bool],
    ) -> None:
        """`taint` returns False if it is refused; `may_taint` says whether it would get through."""
        self._clock = clock
        self._settings = settings
        self._taint, self._may_taint = taint, may_taint
        self.size = 0
        self.unready = 0
        self._rate = settings.node_eviction_rate
        self.queue: dict[str, None] = {}
        # The time at which the rate limiter, whose burst is 1, next has a token.
        self._token_ms = 0
        self._timer: Timer | None = None

    @property
    def all_down(self) -> bool:
        return self.unready == self.size

    def eviction_rate(self) -> float:
        """Return the nodes a second that may be tainted, going by this zone alone."""
        # Upstream: ComputeZoneState, setLimiterInZone, ReducedQPSFunc.
        settings = self._settings
        share = self.unready / max(1, self.size)
        if self.all_down or self.unready < 3 or share < settings.unhealthy_zone_threshold:
            return settings.node_eviction_rate
        large = self.size > settings.large_cluster_size_threshold
        return settings.secondary_node_eviction_rate if large else 0

    def set_rate(self, rate: float) -> None:
        """Upstream: SwapLimiter."""
        if rate == self._rate:
            return
        # The new bucket starts empty if the old one had no token.
        had_token = self._rate > 0 and self._token_ms <= self._clock.now_ms
        self._rate = rate
        if rate and not had_token:
            self._token_ms = self._clock.now_ms + round(1000 / rate)
        self._disarm()
        self._arm()

    def tainted_at(self, at_ms: int) -> None:
        """A taint from before time zero has used a turn."""
        if self._rate:
            self._token_ms = max(self._token_ms, at_ms + round(1000 / self._rate))

    def add(self, node: str) -> None:
        self.queue[node] = None
        self._arm()

    def add_last(self, node: str) -> None:
        self.queue.pop(node, None)
        self.add(node)

    def remove(self, node: str) -> None:
        self.queue.pop(node, None)
        if not self.queue:
            self._disarm()

    def clear(self) -> None:
        self.queue.clear()
        self._disarm()

    def _disarm(self) -> None:
        if self._timer:
            self._timer.cancel()
            self._timer = None

    def _arm(self, *, refused: bool = False) -> None:
        if self.queue and self._rate and self._timer is None:
            wait_ms = max(self._token_ms - self._clock.now_ms, 0) + _POLL_MS // 2
            if refused:
                self._timer = self._clock.retry(wait_ms, self._may_release, self._release)
            else:
                self._timer = self._clock.after(wait_ms, self._release)

    def _may_release(self) -> bool:
        return any(map(self._may_taint, self.queue))

    def _release(self) -> None:
        """A refused taint uses up its turn, and goes to the back of the queue."""
        # Upstream: RateLimitedTimedQueue.Try.
        self._timer = None
        node = next(iter(self.queue))
        del self.queue[node]
        self._token_ms = self._clock.now_ms + round(1000 / self._rate)
        if refused := not self._taint(node):
            self.queue[node] = None
        self._arm(refused=refused)
