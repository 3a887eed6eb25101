"""The ReplicaSet controller keeps the wanted number of active pods.

Upstream: pkg/controller/replicaset/replica_set.go, pkg/controller/controller_utils.go,
pkg/controller/controller_ref_manager.go.
"""

from collections import Counter
from functools import partial
from typing import Final

from twin.controllers.podcontrol import PodControl
from twin.controllers.workqueue import WorkQueue
from twin.engine.store import Writes
from twin.model.meta import DELETION_COST
from twin.model.pod import RUNNING, TERMINAL, Pod
from twin.model.template import Template
from twin.refs import key_of
from twin.start.base import Base
from twin.world import World

# Upstream constant: BurstReplicas, the most pods that one sync creates.
_BURST: Final = 500


class ReplicaSetController:
    def __init__(self, world: World) -> None:
        self._world = world
        self._queue = WorkQueue(world, "replicaset", self.reconcile)
        self._pods = PodControl(world, self._queue)
        self._draws = world.draws("scale-down")
        # For each ReplicaSet that has had a sync, how many active pods it has of each template.
        self._active: dict[str, Counter[Template]] = {}
        world.store.pods.watch(self._pod_changed, "ReplicaSet", Writes.ALL_BUT_STATUS)
        world.store.replica_sets.watch(lambda _, new: self._queue.add(new.key) if new else None)
        self._queue.add_all(world.base.derived(_unsettled))

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        # Terminating and ended pods do not count, so replacement starts when deletion does.
        # `before` and `after` are the templates under which the pod counts, if it does.
        before = after = None
        if old and old.deleted_ms is None and old.phase not in TERMINAL:
            before = old.template
        if new and new.deleted_ms is None and new.phase not in TERMINAL:
            after = new.template
        if before is after:
            return
        if (pod := old or new) and (counts := self._active.get(pod.owner)) is not None:
            if before:
                counts[before] -= 1
            if after:
                counts[after] += 1
        if old and before:
            self._queue.add(key_of(old.owner))

    def _retry_refused(self, old: Pod | None, new: Pod | None) -> None:
        """Any write to one of its pods causes a sync, which matters only after a refusal."""
        if old and (key := key_of(old.owner)) in self._pods.refusals:
            self._queue.add(key)

    def reconcile(self, key: str) -> None:
        """Upstream: syncReplicaSet, manageReplicas."""
        store = self._world.store
        if self._pods.refusals:
            store.pods.watch(self._retry_refused, "ReplicaSet")
        replica_set = store.replica_sets.get(key)
        if replica_set is None or replica_set.metadata.deletion_timestamp or self._pods.busy(key):
            return
        ref, spec = replica_set.ref, replica_set.spec
        if ref not in self._active:
            self._active[ref] = Counter([p.template for p in store.pods.owned_by(ref) if p.active])
        counts = self._active[ref]
        # A pod whose labels no longer match is released, and so replaced. Upstream: ClaimPods.
        claimed = [template for template in counts if spec.selector.matches(template.labels)]
        if len(claimed) < len(counts) and not spec.selector.matches(spec.template.metadata.labels):
            claimed = list(counts)
        missing = spec.replicas - sum(map(counts.__getitem__, claimed))
        workload = self._world.base.ownership.workload_of_controller(ref, replica_set.metadata)
        if missing > 0:
            make = partial(self._pods.make, ref, workload, spec.template)
            self._pods.create(key, workload, [make] * min(missing, _BURST))
        elif missing < 0:
            pods = [p for p in store.pods.owned_by(ref) if p.active and p.template in claimed]
            self._sort_for_deletion(pods, workload)
            self._pods.delete(key, pods[:-missing], f"ReplicaSet {replica_set.name} scaled down")

    def _sort_for_deletion(self, pods: list[Pod], workload: str) -> None:
        """Upstream: getPodsRankedByRelatedPodsOnSameNode."""
        on = self._world.store.pods.on
        now_ms = self._world.clock.now_ms
        siblings_on = Counter(
            node
            for node in {pod.node for pod in pods if pod.node}
            for other in on(node)
            if other.workload == workload and other.active
        )

        def age(since_ms: int) -> int:
            # Ages are compared by their log2 in nanoseconds. Upstream: logarithmicRankDiff.
            return (max(0, now_ms - since_ms) * 10**6).bit_length()

        def rank(pod: Pod) -> tuple[int, ...]:
            """Rank pods for scaling down, lowest first. Upstream: ActivePodsWithRanks.Less."""
            cost = (pod.annotations or {}).get(DELETION_COST, "0")
            return (
                bool(pod.node),  # Unscheduled pods go first,
                pod.phase == RUNNING,  # then Pending before Running,
                pod.ready,  # then those that are not Ready,
                int(cost) if cost.removeprefix("-").isdecimal() else 0,  # then the cheapest,
                -siblings_on[pod.node],  # then from the node with the most siblings,
                age(pod.ready_since_ms) if pod.ready else 0,  # then the latest to turn Ready,
                -pod.restarts,  # then the most restarted,
                age(pod.created_ms),  # then the newest.
                self._draws.bits(pod.draw_key),  # The seed stands in for the order of UIDs.
            )

        pods.sort(key=rank)


def _unsettled(base: Base) -> list[str]:
    pods = base.store.pods
    gone = Counter(pod.owner for pod in pods if pod.deleted_ms is not None or pod.phase in TERMINAL)

    def active(ref: str) -> int:
        return len(pods.by_owner[ref]) - gone.get(ref, 0)

    return [rs.key for rs in base.store.replica_sets if active(rs.ref) != rs.spec.replicas]
