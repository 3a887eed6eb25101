"""A controller's workers, which all wait for its one limit on API requests.

Upstream: k8s.io/client-go/util/workqueue/parallelizer.go, k8s.io/client-go/rest/request.go.
"""

from collections import deque
from collections.abc import Callable, Iterable, Iterator

from twin.engine.clock import RateLimiter, Timer
from twin.world import World

# A job yields the number of requests that it is about to send, and goes on when they may be sent.
Job = Iterator[int]


class Workers:
    """Runs up to `size` jobs at once. While the limit is not reached, a job takes no time."""

    def __init__(
        self, world: World, limiter: RateLimiter, size: int, on_idle: Callable[[], object] = int
    ) -> None:
        self._world, self._limiter, self._size, self._on_idle = world, limiter, size, on_idle
        self._jobs: deque[Job] = deque()
        self.waiting: dict[Job, Timer] = {}

    def run(self, jobs: Iterable[Job]) -> None:
        self._jobs.extend(jobs)
        while self._jobs and len(self.waiting) < self._size:
            self._advance(self._jobs.popleft())
        if not self.waiting:
            self._on_idle()

    def stop(self) -> None:
        self._jobs.clear()
        while self.waiting:
            self.waiting.popitem()[1].cancel()

    def _advance(self, job: Job) -> bool:
        """Run the job until it has to wait, and return whether it does."""
        for requests in job:
            if wait_ms := self._limiter.reserve_ms(requests):
                self.waiting[job] = self._world.clock.after(wait_ms, self._resume, job)
                return True
        return False

    def _resume(self, job: Job) -> None:
        if self._world.control_plane_up:
            del self.waiting[job]
            if not self._advance(job):
                self.run(())
        else:
            self.stop()
