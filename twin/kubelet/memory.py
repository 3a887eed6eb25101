"""Finds when containers together use more memory than they may.

No upstream file: the kernel enforces the limit of a pod's cgroup.
"""

from bisect import bisect_left
from collections.abc import Sequence
from typing import TYPE_CHECKING

from twin.engine.clock import Timer

if TYPE_CHECKING:
    from twin.kubelet.container import ContainerRun


def use_bytes(containers: "Sequence[ContainerRun]", at_ms: int) -> int:
    return sum(container.memory_bytes(at_ms) for container in containers)


def first_over_ms(containers: "Sequence[ContainerRun]", limit: int, now_ms: int) -> int | None:
    """Use only grows until the next container starts, so bisection finds when it is too much."""
    moments = range(now_ms, max([now_ms, *(c.memory_full_ms for c in containers)]) + 1)
    first = bisect_left(moments, limit + 1, key=lambda at_ms: use_bytes(containers, at_ms))
    return moments[first] if first < len(moments) else None


class PodCgroup:
    """A pod-level limit. When the containers exceed it together, the largest is killed."""

    def __init__(self, containers: "Sequence[ContainerRun]", limit: int) -> None:
        self._containers, self._limit = containers, limit
        self._kill: Timer | None = None

    def watch(self, now_ms: int) -> None:
        """Plan the next kill again, because a container has started or exited."""
        if self._kill:
            self._kill.cancel()
        growing = [c for c in self._containers if c.running and c.behavior.memory_bytes]
        if growing and (due_ms := first_over_ms(self._containers, self._limit, now_ms)) is not None:
            self._kill = max(growing, key=lambda c: c.memory_bytes(due_ms)).oom_kill_at(due_ms)
