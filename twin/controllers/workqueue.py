"""A controller's work queue.

Upstream: k8s.io/client-go/util/workqueue/queue.go,
k8s.io/client-go/util/workqueue/delaying_queue.go,
k8s.io/client-go/util/workqueue/default_rate_limiters.go.
"""

from collections import Counter
from collections.abc import Callable, Iterable
from functools import cache, partial
from typing import Final

from twin.apiserver.admission.webhooks import WebhookError
from twin.apiserver.leader_election import Leader
from twin.engine.clock import Timer
from twin.engine.spans import SECOND_MS
from twin.world import World

# Upstream constant: the two delays in DefaultTypedControllerRateLimiter.
_FIRST_RETRY_MS: Final = 5
_LAST_RETRY_MS: Final = 1000 * SECOND_MS


class WorkQueue:
    """Calls `reconcile(key)` shortly after a key is added, merging duplicates."""

    def __init__(
        self,
        world: World,
        purpose: str,
        reconcile: Callable[[str], None],
        leader: Leader | None = None,
    ) -> None:
        """An add-on's queue has a `leader`, and waits while that does not act."""
        self._world, self._leader = world, leader
        self._clock = world.clock
        # A key's latency is the same each time.
        draw_ms = partial(world.draws(purpose).span_ms, world.settings.controller_latency)
        self._latency_ms = cache(draw_ms)
        self._reconcile = reconcile
        self._waiting: set[str] = set()
        self._later: dict[str, Timer] = {}
        self._failures: Counter[str] = Counter()
        # The message and time of the last refusal. Several in one sync count as one failure.
        self._refusals: dict[str, tuple[str, int]] = {}
        self._held: dict[str, None] = {}  # Keys that came due while the controller was down.
        world.on_resume.append(self._resume)
        if leader:
            leader.on_elected.append(self._resume)

    def add(self, key: str, batch_ms: int = 0) -> None:
        if key not in self._waiting:
            self._waiting.add(key)
            self._clock.after(batch_ms + self._latency_ms(key), self._run, key)

    def add_all(self, keys: Iterable[str]) -> None:
        for key in keys:
            self.add(key)

    def add_at(self, key: str, due_ms: int) -> None:
        """Reconcile at that time. An earlier sync of the key cancels this, and must ask again."""
        # Upstream: AddAfter.
        timer = self._later.get(key)
        if timer is None or not timer.armed or timer.due_ms > due_ms:
            self._replace(key, self._clock.after(due_ms - self._clock.now_ms, self.add, key))

    def retry(self, key: str, may_work: Callable[[], bool]) -> None:
        """Try again after a delay that doubles with each failure in a row."""
        # Upstream: TypedItemExponentialFailureRateLimiter.When.
        delay_ms = min(_FIRST_RETRY_MS << min(self._failures[key], 30), _LAST_RETRY_MS)
        self._failures[key] += 1
        self._replace(key, self._clock.retry(delay_ms, may_work, self.add, key))

    def refused(self, key: str, error: WebhookError) -> None:
        """A webhook that is down has failed the sync, which is tried again."""
        message, now_ms = str(error), self._clock.now_ms
        last_message, last_ms = self._refusals.get(key, ("", -1))
        self._refusals[key] = message, now_ms
        if message != last_message and error.workload:
            self._world.history.workload(error.workload, "createRefused", message)
        if now_ms != last_ms:
            self.retry(key, error.lifted)

    def succeeded(self, key: str) -> None:
        self._failures.pop(key, None)

    def _replace(self, key: str, timer: Timer) -> None:
        if key in self._later:
            self._later[key].cancel()
        self._later[key] = timer

    def _run(self, key: str) -> None:
        self._waiting.discard(key)
        if not self._world.control_plane_up or (self._leader and not self._leader.acts):
            self._held[key] = None
            return
        if self._later and (timer := self._later.pop(key, None)):
            timer.cancel()
        try:
            self._reconcile(key)
        except WebhookError as error:
            self.refused(key, error)
        else:
            if key in self._refusals and key not in self._later:
                del self._refusals[key]
                self.succeeded(key)

    def _resume(self) -> None:
        held, self._held = self._held, {}
        self.add_all(held)
