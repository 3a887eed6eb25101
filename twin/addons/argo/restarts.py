"""Restarts a Rollout's pods. Unlike a Deployment's, they are evicted, and no pod surges.

Upstream: github.com/argoproj/argo-rollouts/rollout/restart.go.
"""

from contextlib import suppress
from datetime import UTC
from functools import partial
from typing import Final

from twin.addons.argo.stages import limits
from twin.apiserver.eviction import EvictionRefusedError, check_eviction
from twin.controllers.podcontrol import PodControl
from twin.controllers.workqueue import WorkQueue
from twin.engine.history import History
from twin.engine.spans import SECOND_MS
from twin.model.argo import Rollout
from twin.model.pod import Pod
from twin.model.workloads import ReplicaSet
from twin.world import World

# Upstream constant: restartPodCheckTime.
_RETRY_MS: Final = 30 * SECOND_MS


class Restarts:
    def __init__(self, world: World, queue: WorkQueue, pods: PodControl) -> None:
        self._world, self._queue, self._pods = world, queue, pods
        # By each Rollout that is restarting, the moment up to which its pods count as old.
        self._since_ms: dict[str, int] = {}
        self._blocked: set[str] = set()
        self._retrying: set[str] = set()

    def begin(self, rollout: Rollout, sets: list[ReplicaSet]) -> bool:
        """Return whether any pod predates `restartAt`. A moment yet to come is rehearsed now."""
        world, moment = self._world, rollout.spec.restart_at
        if moment is None:
            return False
        ahead = moment.replace(tzinfo=moment.tzinfo or UTC) - world.base.time_zero
        since_ms = min(round(ahead.total_seconds() * SECOND_MS), world.clock.now_ms)
        pods = (pod for each in sets for pod in world.store.pods.owned_by(each.ref))
        if needed := any(pod.active and pod.created_ms <= since_ms for pod in pods):
            self._since_ms[rollout.key] = since_ms
        return needed

    def advance(self, rollout: Rollout, sets: list[ReplicaSet]) -> bool:
        """Evict the old pods that may go now. Return whether the restart is over."""
        key, spec, store = rollout.key, rollout.spec, self._world.store
        if key not in self._since_ms:
            return True
        pods = [pod for each in sets for pod in store.pods.owned_by(each.ref) if pod.active]
        old = [pod for pod in pods if pod.created_ms <= self._since_ms[key]]
        available = sum(self._pods.available(key, pod, spec.min_ready_seconds) for pod in pods)
        if not old and available >= spec.replicas:
            del self._since_ms[key]
            return True
        wanted = max(spec.replicas, sum(each.spec.replicas for each in sets))
        spare = available - wanted + max(1, limits(spec)[1])
        for pod in sorted(old, key=lambda pod: pod.name):
            if spare > 0 and self._evict(key, pod):
                spare -= 1
        return False

    def _evict(self, key: str, pod: Pod) -> bool:
        world = self._world
        try:
            world.api.evict(pod, "its Rollout restarts")
        except EvictionRefusedError as error:
            if pod.uid not in self._blocked:
                self._blocked.add(pod.uid)
                budgets = " ".join(error.budgets)
                world.history.inside_pod(pod, "evictionBlocked", budgets, str(error))
            if key not in self._retrying:
                self._retrying.add(key)
                world.clock.retry(_RETRY_MS, partial(self._may_evict, pod.key), self._retry, key)
            return False
        return True

    def _retry(self, key: str) -> None:
        self._retrying.discard(key)
        self._queue.add(key)

    def _may_evict(self, pod_key: str) -> bool:
        world = self._world
        with suppress(EvictionRefusedError):
            if pod := world.store.pods.get(pod_key):
                check_eviction(pod, world.store, world.api.budgets, History(world.clock))
            return True
        return False
