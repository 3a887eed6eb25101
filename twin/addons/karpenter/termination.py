"""Karpenter drains a node in its own order, waits for its disks, and terminates the machine.

Upstream: sigs.k8s.io/karpenter/pkg/controllers/node/termination/controller.go,
sigs.k8s.io/karpenter/pkg/controllers/node/termination/terminator/terminator.go,
sigs.k8s.io/karpenter/pkg/controllers/node/termination/terminator/eviction.go.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Final

from twin.addons.karpenter.fleet import Fleet, length_ms
from twin.apiserver.admission.webhooks import Attributes
from twin.apiserver.eviction import check_eviction
from twin.controllers.workqueue import WorkQueue
from twin.engine.clock import Timer
from twin.engine.spans import MINUTE_MS, NEVER_MS, SECOND_MS
from twin.errors import RefusedError
from twin.model.karpenter import DISRUPTED
from twin.model.node import NO_LOAD_BALANCER, NO_SCHEDULE, Node, Taint
from twin.model.pod import CRITICAL_PRIORITY, Pod
from twin.operations.do_not_disrupt import check_not_protected, protected_until_ms
from twin.operations.drain import note_blocked, note_empty_dirs
from twin.world import World

TAINT: Final = Taint(DISRUPTED, NO_SCHEDULE)
# Upstream constant: evictionQueueBaseDelay, evictionQueueMaxDelay, MinDrainTime.
_FIRST_RETRY_MS: Final = 100
_LAST_RETRY_MS: Final = 10 * SECOND_MS
_LEAST_DRAIN_MS: Final = 5 * SECOND_MS
# Upstream constant: a drain looks at its pods each second, so half a second late on average.
_NOTICE_MS: Final = 500
# Upstream constant: IsStuckTerminating gives up on a pod this long after its grace period.
_STUCK_MS: Final = MINUTE_MS


@dataclass
class _Termination:
    cause: str
    # None means the claim's own termination grace period.
    grace_ms: int | None
    began_ms: int | None = None
    retry_ms: int = _FIRST_RETRY_MS
    retry: Timer | None = None
    # By pod UID, the last refusal of its eviction.
    refusals: dict[str, str] = field(default_factory=dict)


class Terminator:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet, self._world = fleet, fleet.world
        self._holds_disks = fleet.cloud.nodes.holds_disks
        self._queue = WorkQueue(fleet.world, "karpenter-drain", self.reconcile, fleet.leader)
        self._open: dict[str, _Termination] = {}
        fleet.world.store.pods.watch(self._pod_changed)
        fleet.world.store.nodes.watch(self._node_changed)

    def begin(self, name: str, cause: str, grace_ms: int | None = None) -> None:
        """Delete the node's claim. `cause` completes the words `it was drained, as`."""
        if name in self._world.store.nodes:
            termination = self._open.setdefault(name, _Termination(cause, None))
            termination.grace_ms = termination.grace_ms if grace_ms is None else grace_ms
            self._queue.add(name)

    def taint(self, name: str, cause: str, labels: dict[str, str] | None = None) -> None:
        node = self._world.store.nodes[name]
        marked = node if node.has_taint(DISRUPTED) else node.with_taints([*node.spec.taints, TAINT])
        marked = marked.with_metadata(labels=node.labels | (labels or {}))
        if marked != node:
            self._fleet.cloud.nodes.update(marked, f"Karpenter is removing it, as {cause}")
        self._fleet.mark(name)

    def untaint(self, name: str, cause: str) -> None:
        """Keep a node after all, unless its claim has been deleted meanwhile."""
        node = self._world.store.nodes.get(name)
        if node and name not in self._open:
            del self._fleet.leaving[name]
            self._world.api.update_node(node.without_taint(DISRUPTED), cause)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and old.node in self._open and (new is None or new.terminal != old.terminal):
            self._queue.add(old.node, _NOTICE_MS)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if old and new is None:
            self._fleet.leaving.pop(old.name, None)
            if termination := self._open.pop(old.name, None):
                if termination.retry:
                    termination.retry.cancel()
                self._queue.add(old.name)

    def reconcile(self, name: str) -> None:
        """Upstream: finalize."""
        if (termination := self._open.get(name)) is None:
            return
        now_ms, fleet = self._world.clock.now_ms, self._fleet
        self.taint(name, termination.cause, {NO_LOAD_BALANCER: "karpenter"})
        if termination.began_ms is None:
            termination.began_ms = now_ms
        grace_ms = termination.grace_ms
        if grace_ms is None:
            node = self._world.store.nodes[name]
            grace_ms = length_ms(fleet.spec_of(node).termination_grace_period)
        deadline_ms = termination.began_ms + grace_ms
        if pods := self._awaited(name, deadline_ms):
            self._drain(name, pods, deadline_ms)
        elif now_ms < termination.began_ms + _LEAST_DRAIN_MS:
            self._wake_at(name, termination.began_ms + _LEAST_DRAIN_MS)
        elif self._holds_disks(name) and now_ms < deadline_ms:
            self._wake_at(name, deadline_ms)
            self._retry(name, lambda: not self._holds_disks(name), SECOND_MS)
        else:
            fleet.cloud.retire(name, f"Karpenter terminated it, as {termination.cause}")

    def _awaited(self, name: str, deadline_ms: int) -> list[Pod]:
        """Return the pods that the node's drain waits for. Upstream: IsWaitingEviction."""
        now_ms = self._world.clock.now_ms
        return [
            pod
            for pod in self._world.store.pods.on(name)
            if not (pod.terminal or pod.mirror or pod.template.tolerates(TAINT))
            and now_ms < _killed_ms(pod, deadline_ms) + _STUCK_MS
        ]

    def _drain(self, name: str, pods: list[Pod], deadline_ms: int) -> None:
        """Evict the first of four waves, and delete what must go now to end by the deadline."""
        # Upstream: Terminator.Drain, needsForceDelete.
        world, termination = self._world, self._open[name]
        cause = f"node {name} was drained by Karpenter, as {termination.cause}"
        first, blocked = min(map(_wave, pods)), False
        backing_off = termination.retry is not None and termination.retry.armed
        for pod in pods:
            last_ms = deadline_ms - pod.template.spec.termination_grace_period_seconds * SECOND_MS
            if pod.active and world.clock.now_ms >= last_ms:
                forced = (
                    f"the drain of {name} was forced, as its termination grace period is ending"
                )
                world.api.delete_pod(pod, cause=forced, reason="DrainForced")
            elif pod.active and _wave(pod) == first:
                waits = backing_off and pod.uid in termination.refusals
                if waits or not self._evict(pod, termination, cause):
                    blocked = True
                    self._wake_at(name, protected_until_ms(pod, world.clock.now_ms))
            if current := world.store.pods.get(pod.key):
                if current.active:
                    self._wake_at(name, last_ms)
                self._cut_short(current, _killed_ms(current, deadline_ms))
        if blocked and not backing_off:
            self._retry(name, partial(self._may_evict_any, name), termination.retry_ms)
            termination.retry_ms = min(2 * termination.retry_ms, _LAST_RETRY_MS)

    def _cut_short(self, pod: Pod, killed_ms: int) -> None:
        """A kubelet kills the pod at the node's deadline, though its own grace period is longer."""
        world = self._world
        self._wake_at(pod.node, killed_ms + _STUCK_MS)
        if pod.deleted_ms is not None and killed_ms < pod.deleted_ms + pod.grace_ms:
            self._wake_at(pod.node, killed_ms)
            if world.clock.now_ms >= killed_ms and world.store.nodes[pod.node].ready:
                world.api.delete_pod(pod, cause="its node's grace period has ended", force=True)

    def _evict(self, pod: Pod, termination: _Termination, cause: str) -> bool:
        try:
            check_not_protected(pod, self._world.clock.now_ms)
            self._world.api.evict(pod, cause, "Drained")
        except RefusedError as error:
            if termination.refusals.get(pod.uid) != str(error):
                termination.refusals[pod.uid] = str(error)
                note_blocked(self._world, pod, error)
            return False
        note_empty_dirs(self._world, pod)
        return True

    def _may_evict_any(self, name: str) -> bool:
        refused = self._open[name].refusals
        pods = (pod for pod in self._world.store.pods.on(name) if pod.active and pod.uid in refused)
        return any(why_not_evictable(self._world, pod) is None for pod in pods)

    def _retry(self, name: str, may_work: Callable[[], bool], delay_ms: int) -> None:
        termination = self._open[name]
        if termination.retry:
            termination.retry.cancel()
        termination.retry = self._world.clock.retry(delay_ms, may_work, self._queue.add, name)

    def _wake_at(self, name: str, due_ms: int) -> None:
        if self._world.clock.now_ms < due_ms < NEVER_MS // 2:
            self._queue.add_at(name, due_ms)


def why_not_evictable(world: World, pod: Pod) -> RefusedError | None:
    try:
        check_not_protected(pod, world.clock.now_ms)
        if not (pod.mirror or pod.template.tolerates(TAINT)):
            world.api.admission.webhooks.call(
                Attributes("CREATE", "pods/eviction", pod.namespace, pod.labels)
            )
            check_eviction(pod, world.store, world.api.budgets, world.history)
    except RefusedError as error:
        return error
    return None


def _wave(pod: Pod) -> tuple[bool, bool]:
    """Critical pods go last, and among each kind, daemons. Upstream: groupPodsByPriority."""
    return pod.template.priority >= CRITICAL_PRIORITY, pod.owner_kind == "DaemonSet"


def _killed_ms(pod: Pod, deadline_ms: int) -> int:
    if pod.deleted_ms is None:
        return NEVER_MS
    return pod.deleted_ms + min(pod.grace_ms, max(SECOND_MS, deadline_ms - pod.deleted_ms))
