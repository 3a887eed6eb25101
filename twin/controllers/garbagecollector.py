"""The garbage collector deletes what a deleted controller owned, or a deleted namespace held.

Upstream: pkg/controller/garbagecollector/garbagecollector.go,
pkg/controller/namespace/deletion/namespaced_resources_deleter.go.
"""

from twin.controllers.workqueue import WorkQueue
from twin.model import workloads as w
from twin.model.meta import Object
from twin.model.ownership import BUILT_IN
from twin.model.policy import Namespace
from twin.refs import short_name, split_ref
from twin.world import World


class GarbageCollector:
    def __init__(self, world: World) -> None:
        self._world = world
        self._queue = WorkQueue(world, "garbage", self.reconcile)
        for kind in (*sorted(BUILT_IN), Namespace.kind()):
            world.store.tables[kind].watch(self._changed)

    def _changed(self, old: Object | None, new: Object | None) -> None:
        if old and new is None:
            self._queue.add(old.ref)

    def reconcile(self, ref: str) -> None:
        store = self._world.store
        namespace, kind, name = split_ref(ref)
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
                for item in table.in_namespace(namespace):
                    owner = item.metadata.controller
                    if owner and (owner.kind, owner.name) == (kind, name):
                        self._world.api.remove(item)
            pods = store.pods.owned_by(ref)
        for pod in pods:
            self._world.api.delete_pod(pod, cause=f"{short_name(ref)} was deleted")


def record_desired_counts(world: World) -> None:
    """Record each change of `replicas`. The DaemonSet and Job controllers record their own."""

    def changed(old: Object | None, new: Object | None) -> None:
        item = new or old
        assert item is not None
        owner = item.metadata.controller
        if isinstance(item, w.ReplicaSet) and owner and owner.kind == "Deployment":
            return
        before, after = (getattr(getattr(o, "spec", None), "replicas", 0) for o in (old, new))
        if before != after or new is None:
            world.history.workload(item.ref, "desired", str(after))

    for cls in (w.Deployment, w.StatefulSet, w.ReplicaSet, w.DaemonSet):
        world.store.tables[cls.kind()].watch(changed)
