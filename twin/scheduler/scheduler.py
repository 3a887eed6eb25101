"""The scheduler's loop: watches the store, takes pods from the queue and places them.

Upstream: pkg/scheduler/schedule_one.go, pkg/scheduler/eventhandlers.go,
pkg/scheduler/backend/queue/scheduling_queue.go, pkg/scheduler/framework/preemption/preemption.go.
"""

from collections.abc import Callable, Hashable
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Final, TypeAlias

from twin.apiserver.admission.webhooks import WebhookError
from twin.engine.clock import Timer, next_tick_ms
from twin.engine.spans import MINUTE_MS, SECOND_MS
from twin.engine.store import Writes
from twin.model import storage
from twin.model.node import Node
from twin.model.pod import BY_PREEMPTION, TERMINAL, Pod
from twin.model.policy import Namespace
from twin.model.workloads import ReplicaSet, StatefulSet
from twin.run import QueueRow
from twin.scheduler.binder import REQUEST_LATENCY, Binder
from twin.scheduler.cluster import Cluster, survey_base
from twin.scheduler.config import SchedulerConfig
from twin.scheduler.doubts import doubts_about, no_profile
from twin.scheduler.filtering import Filtering
from twin.scheduler.fit_error import FitError
from twin.scheduler.plugin import Hint, PodChange
from twin.scheduler.queue import Queue, QueuedPod, SubQueue
from twin.scheduler.queueing_hints import QueueingHints
from twin.scheduler.scoring import HostSelector
from twin.scheduler.streak import Streak
from twin.scheduler.trial import Trial
from twin.scheduler.victims import Candidate
from twin.world import World

# Upstream constant: how often flushUnschedulablePodsLeftover runs.
_FLUSH_PERIOD_MS: Final = 30 * SECOND_MS
# A flush retries the pods that have been unschedulable for longer than this.
# Upstream constant: DefaultPodMaxInUnschedulablePodsDuration.
_FLUSH_AFTER_MS: Final = 5 * MINUTE_MS
_Controller: TypeAlias = ReplicaSet | StatefulSet


class Scheduler:
    def __init__(self, world: World, config: SchedulerConfig | None = None) -> None:
        self._world, self._clock, self._pods = world, world.clock, world.store.pods
        self._config = config = config or SchedulerConfig()
        self._queue = Queue(world.clock, config, world.base.version)
        self._draws = world.draws("scheduler")
        self._hosts = HostSelector(world.draws("node-choice"))
        self._binder = Binder(world, config, self._binding_failed)
        self._timer: Timer | None = None
        # The hints and the cache are built when first needed, and then the backlog is replayed.
        self._hints: QueueingHints | None = None
        self._backlog: list[tuple[Any, Any]] = []
        # Identical pods fail identically, so a failure is reused until the cluster changes.
        self._failures: dict[Hashable, FitError] = {}
        self._failures_generation = -1
        self._streak: Streak | None = None
        self._unnoticed: dict[str, None] = {}
        self._flushes: dict[str, Timer] = {}
        # By pod UID, what a webhook last answered to its binding or its preemption.
        self._refusals: dict[str, str] = {}

        store = world.store
        store.pods.watch(self._on_pod, writes=Writes.ALL_BUT_STATUS)
        store.nodes.watch(self._on_node)
        store.namespaces.watch(self._on_selection)
        store.services.watch(self._on_selection)
        store.replica_sets.watch(self._on_controller)
        store.stateful_sets.watch(self._on_controller)
        for cls in (
            storage.PersistentVolumeClaim,
            storage.PersistentVolume,
            storage.StorageClass,
            storage.CSINode,
            storage.CSIDriver,
            storage.CSIStorageCapacity,
        ):
            store.tables[cls.kind()].watch(self._on_storage)
        for pod in store.pods.on(""):
            self._update_queue(None, pod)

    @property
    def queue_rows(self) -> list[QueueRow]:
        return self._queue.rows

    def trial(self) -> AbstractContextManager[Trial]:
        """Try nodes and placements inside the `with` block. The store must not change in it."""
        return Trial(self._cache()[0], self._config).undone()

    def resume(self) -> None:
        """A restarted scheduler tries every pod afresh."""
        for entry in list(self._queue.entries.values()):
            if entry.sub_queue in (SubQueue.UNSCHEDULABLE, SubQueue.BACKOFF):
                entry.failures = 0
                self._stop_waiting(entry.key)
                self._queue.activate(entry)
        self._wake()

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        if (
            old is not None
            and new is not None
            and old.node == new.node
            and old.template is new.template
            and old.deleted_ms == new.deleted_ms
            and (new.phase not in TERMINAL or old.phase in TERMINAL)
            and (new.node or (old.gates, old.nominated_node) == (new.gates, new.nominated_node))
        ):
            return
        if self._hints is None:
            self._backlog.append((old, new))
        elif self._hints.pods:
            self._cache_and_hint(old, new, self._hints)
        else:
            self._hints.cluster.on_pod(old, new)
        if (old is not None and not old.node) or (new is not None and not new.node):
            self._update_queue(old, new)

    def _cache_and_hint(self, old: Pod | None, new: Pod | None, hints: QueueingHints) -> None:
        cluster = hints.cluster
        before = None if old is None else cluster.claimed_row(old)
        cluster.on_pod(old, new)
        after = None if new is None else cluster.claimed_row(new)
        relabelled = old is not None and new is not None and old.template is not new.template
        if old is not None and before is not None and (before != after or relabelled):
            hints.on_pod(old, PodChange.GONE, before)
        if new is not None and new.occupies:
            placed = old is None or not old.node or relabelled
            hints.on_pod(new, PodChange.PLACED if placed else PodChange.TERMINATING, after)

    def _update_queue(self, old: Pod | None, new: Pod | None) -> None:
        """Upstream: addPodToSchedulingQueue, PriorityQueue.Update, PriorityQueue.Delete."""
        queue = self._queue
        entry = None if old is None else queue.entries.get(old.key)
        if new is None or new.node or not new.active:
            if entry is not None:
                self._stop_waiting(entry.key)
                queue.remove(entry.key)
                if self._hints is not None:
                    self._hints.line.tried(entry.key)
        elif entry is None or entry.sub_queue is SubQueue.GATED:
            profile = self._config.profile(new.template.spec.scheduler_name)
            if profile is not None:
                queue.add(new, profile)
                if not new.gates:
                    self._wake(new.draw_key)
            elif not new.gates:
                self._world.history.doubt(no_profile(new))
        elif old is not None and old.template is not new.template:
            self._hinted(new.key, Hint.HELPFUL)

    def _on_node(self, old: Node | None, new: Node | None) -> None:
        if self._hints is None:
            self._backlog.append((old, new))
            return
        self._hints.cluster.on_node(old, new)
        if self._hints.pods:
            self._hints.on_node(old, new)

    def _on_storage(self, old: object, new: object) -> None:
        if self._hints is not None:
            self._hints.cluster.generation += 1
            item, claim = new or old, None
            if isinstance(item, storage.PersistentVolumeClaim):
                claim = item.key
            elif isinstance(item, storage.PersistentVolume) and (ref := item.spec.claim_ref):
                claim = f"{ref.namespace}/{ref.name}"
            self._hints.on_storage(claim)

    def _on_selection(self, old: object, new: object) -> None:
        """Namespaces decide which pods affinity terms select, and Services do for spreading."""
        if self._hints is not None:
            self._hints.cluster.generation += 1
            if isinstance(new or old, Namespace):
                self._hints.cluster.topology.reset()
            self._hints.cluster.topology.by_template.clear()
            self._hints.hint_all(Hint.UNNOTICED)

    def _on_controller(self, old: _Controller | None, new: _Controller | None) -> None:
        """A controller's selector is part of its pods' default spreading."""
        if self._hints is not None and not (old and new and old.spec.selector == new.spec.selector):
            self._hints.cluster.generation += 1
            self._hints.cluster.topology.by_template.clear()

    def _hinted(self, key: str, hint: Hint) -> None:
        entry = self._queue.entries.get(key)
        if entry is None or entry.sub_queue is not SubQueue.UNSCHEDULABLE or hint is Hint.USELESS:
            return
        if hint is Hint.HELPFUL:
            self._stop_waiting(key)
            self._queue.requeue(entry)
        else:
            self._unnoticed[key] = None
        self._wake()

    def _stop_waiting(self, key: str) -> None:
        if self._hints is not None and key in self._hints.pods:
            self._hints.remove(key)
            self._unnoticed.pop(key, None)
            if flush := self._flushes.pop(key, None):
                flush.cancel()

    def _wake(self, key: str = "") -> None:
        """Run the loop after the time that a watch event takes to reach the scheduler."""
        timer = self._timer
        if timer is None or timer.due_ms > self._clock.now_ms + REQUEST_LATENCY.high_ms:
            if timer is not None:
                timer.cancel()
            self._timer = self._clock.after(self._draws.span_ms(REQUEST_LATENCY, key), self._run)

    def _cache(self) -> tuple[Cluster, QueueingHints]:
        if self._hints is None:
            cluster = Cluster(self._world, self._world.base.derived(survey_base))
            for old, new in self._backlog:
                (cluster.on_node if isinstance(old or new, Node) else cluster.on_pod)(old, new)
            self._hints = QueueingHints(cluster, self._hinted)
            self._backlog.clear()
        return self._hints.cluster, self._hints

    def _run(self) -> None:
        self._timer = None
        if not self._world.control_plane_up:
            return
        queue = self._queue
        while entry := queue.pop():
            cluster, hints = self._cache()
            self._schedule_one(entry, cluster, hints)
            hints.line.tried(entry.key)
        while self._unnoticed:
            self._arm_flush(queue.entries[self._unnoticed.popitem()[0]])
        if self._timer is None and (due_ms := queue.backoff_ends_ms()) is not None:
            self._timer = self._clock.after(due_ms - self._clock.now_ms, self._run)

    def _schedule_one(self, entry: QueuedPod, cluster: Cluster, hints: QueueingHints) -> None:
        """Upstream: Scheduler.schedulingCycle, Scheduler.handleSchedulingFailure."""
        pod, api = self._pods[entry.key], self._world.api
        if self._failures_generation != cluster.generation:
            self._failures.clear()
        own = pod.name if pod.template.spec.volumes or pod.nominated_node else ""
        signature = pod.template, pod.owner, own
        if failure := self._failures.get(signature):
            self._note_doubts(pod, failure.filtering)
        else:
            streak = self._streak
            if not (streak and streak.try_next(pod)):
                streak = self._streak = Streak(pod, cluster, entry.profile)
            self._note_doubts(pod, streak.filtering)
            row = self._hosts.select(pod, cluster, streak)
            if row is not None:
                nomination = cluster.nominations.get(pod.key)
                self._binder.start(pod, cluster, row)
                streak.placed(row)
                if nomination and nomination[1] != row:
                    hints.on_pod(pod, PodChange.GONE, nomination[1])
                return
            failure = FitError(streak.filtering)
            self._failures_generation = cluster.generation
            # A user's plugin may read more of a pod or the cluster than the cache tracks.
            if not (failure.preemption.candidate or entry.profile.installed):
                self._failures[signature] = failure

        if failure.message != pod.unschedulable:
            api.mark_unschedulable(pod, failure.message, failure.cause)
        candidate = failure.preemption.candidate
        if candidate or (pod.nominated_node and not failure.preemption.ineligible):
            api.nominate(pod, cluster.nodes.names[candidate.row] if candidate else "")
        self._queue.add_unschedulable(entry)
        hints.add(pod, failure)
        if candidate:
            self._preempt(pod, candidate, cluster)

    def _note_doubts(self, pod: Pod, filtering: Filtering) -> None:
        for doubt in doubts_about(pod, filtering):
            self._world.history.doubt(doubt)

    def _preempt(self, pod: Pod, candidate: Candidate, cluster: Cluster) -> None:
        """Upstream: Evaluator.prepareCandidate, getLowerPriorityNominatedPods."""
        api = self._world.api
        cause = f"preempted by {pod.key}, whose priority is {pod.template.priority:,}"
        try:
            for victim in candidate.victims:
                api.delete_pod(victim, BY_PREEMPTION, cause)
        except WebhookError as error:
            self._back_off(pod, error, partial(self._hinted, pod.key, Hint.HELPFUL))
        for other, row in list(cluster.nominations.values()):
            if row == candidate.row and other.template.priority < pod.template.priority:
                api.nominate(other, "")
                self._hinted(other.key, Hint.HELPFUL)

    def _arm_flush(self, entry: QueuedPod) -> None:
        """After a change that kube-scheduler misses, time its next flush if a retry would work."""
        cluster, hints = self._cache()
        pod = self._pods[entry.key]
        failure = FitError(Filtering(pod, cluster, entry.profile))
        placeable = bool(failure.filtering.feasible.any() or failure.preemption.candidate)
        if placeable and hints.line.owes_retry(pod.key):
            self._hinted(pod.key, Hint.HELPFUL)
            return
        hints.add(pod, failure, placeable)
        # Upstream: PriorityQueue.flushUnschedulablePodsLeftover.
        if placeable and entry.key not in self._flushes:
            phase_ms = self._draws.below(_FLUSH_PERIOD_MS, "flush")
            first_ms = next_tick_ms(entry.since_ms + _FLUSH_AFTER_MS, _FLUSH_PERIOD_MS, phase_ms)
            # Earlier flushes were not simulated. Each would have failed and restarted the wait.
            now_ms, cycle_ms = self._clock.now_ms, _FLUSH_AFTER_MS + _FLUSH_PERIOD_MS
            due_ms = max(first_ms, next_tick_ms(now_ms, cycle_ms, first_ms))
            flush = self._clock.after(due_ms - now_ms, self._hinted, entry.key, Hint.HELPFUL)
            self._flushes[entry.key] = flush

    def _binding_failed(self, pod: Pod, error: WebhookError | None) -> None:
        """Upstream: Scheduler.handleBindingCycleError."""
        cluster, hints = self._cache()
        hints.on_pod(pod, PodChange.GONE, cluster.forget(pod.key))
        entry = self._queue.entries[pod.key]
        if error:
            entry.failures += 1
            self._back_off(pod, error, partial(self._retry, entry))
        else:
            self._retry(entry)

    def _retry(self, entry: QueuedPod) -> None:
        if self._queue.entries.get(entry.key) is entry:
            self._queue.activate(entry)
            self._wake()

    def _back_off(self, pod: Pod, error: WebhookError, retry: Callable[[], None]) -> None:
        """An error is not a lack of room: no autoscaler acts on it, and no event is awaited."""
        if self._refusals.get(pod.uid) != (message := str(error)):
            self._refusals[pod.uid] = message
            self._world.history.pod(pod, "unschedulable", message, reason=error.reason)
        self._clock.retry(self._queue.backoff_ms(self._queue.entries[pod.key]), error.lifted, retry)
