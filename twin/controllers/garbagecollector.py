"""The garbage collector deletes what a deleted controller owned, or a deleted namespace held.

Upstream: pkg/controller/garbagecollector/garbagecollector.go,
pkg/controller/namespace/deletion/namespaced_resources_deleter.go.
"""

from typing import Final

from twin.controllers.workqueue import WorkQueue
from twin.engine.limits import Replicas
from twin.model import workloads as w
from twin.model.argo import Rollout
from twin.model.meta import FOREGROUND, Object
from twin.model.ownership import BUILT_IN, sets_replicas
from twin.model.policy import Namespace
from twin.refs import short_name, split_ref
from twin.start.base import Base
from twin.world import World

# The kinds that own or hold other objects.
_HOLDERS: Final = (*sorted(BUILT_IN), Rollout.kind(), Namespace.kind())


class GarbageCollector:
    def __init__(self, world: World) -> None:
        self._world = world
        self._queue = WorkQueue(world, "garbage", self.reconcile)
        for kind in _HOLDERS:
            world.store.tables[kind].watch(self._changed)
        self._begun = WorkQueue(world, "garbage-found", self._finish_deletion)
        self._begun.add_all(world.base.derived(_being_emptied))

    def _finish_deletion(self, ref: str) -> None:
        """Upstream: processDeletingDependentsItem."""
        store = self._world.store
        if item := store.find(ref):
            store.tables[item.kind()].remove(item.key)

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if old and new is None:
            self._queue.add(old.ref)

    def reconcile(self, ref: str) -> None:
        store = self._world.store
        _, kind, name = split_ref(ref)
        if store.find(ref):
            return
        if kind == Namespace.kind():
            # Upstream: deleteAllContent.
            for table in store.tables.values():
                for item in table.in_namespace(name):
                    self._world.api.remove(item)
            pods = [p for t in store.templates.in_namespace(name) for p in store.pods.made_from(t)]
        else:
            # Upstream: attemptToDeleteItem.
            for table in (store.replica_sets, store.jobs):
                for item in table.owned_by(ref):
                    self._world.api.remove(item)
            pods = store.pods.owned_by(ref)
        for pod in pods:
            self._world.api.delete_pod(pod, cause=f"{short_name(ref)} was deleted")


def _being_emptied(base: Base) -> list[str]:
    """Return the objects that are deleted, and stay only until what they own or hold has gone."""
    return [
        item.ref
        for kind in _HOLDERS
        for item in base.store.tables[kind]
        if item.metadata.deletion_timestamp
        and (isinstance(item, Namespace) or FOREGROUND in item.metadata.finalizers)
    ]


def record_desired_counts(world: World) -> None:
    """Record each change of `replicas`. The DaemonSet and Job controllers record their own."""
    # In a surge or a canary, a workload's ReplicaSets want more than it does.
    in_sets = Replicas(world.base.derived(_in_owned_sets))

    def changed(old: Object | None, new: Object | None) -> None:
        item = new or old
        assert item is not None
        before, after = (getattr(getattr(o, "spec", None), "replicas", 0) for o in (old, new))
        if isinstance(item, w.ReplicaSet) and sets_replicas(item.metadata.controller):
            in_sets.set(item.ref, after)
        elif before != after or new is None:
            world.want(item.ref, after)

    for cls in (w.Deployment, Rollout, w.StatefulSet, w.ReplicaSet, w.DaemonSet):
        world.store.tables[cls.kind()].watch(changed)


def _in_owned_sets(base: Base) -> dict[str, int]:
    scaled_up = (each for each in base.store.replica_sets if each.spec.replicas)
    return {rs.ref: rs.spec.replicas for rs in scaled_up if sets_replicas(rs.metadata.controller)}
