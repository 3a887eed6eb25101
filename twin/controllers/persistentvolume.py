"""The PersistentVolume controller binds claims, except those that wait for a first consumer.

Upstream: pkg/controller/volume/persistentvolume/pv_controller.go,
pkg/controller/volume/ephemeral/controller.go.
"""

from functools import partial

from twin.apiserver import volume_binding
from twin.controllers.workqueue import WorkQueue
from twin.engine.store import Writes
from twin.model.meta import ObjectMeta
from twin.model.pod import Pod
from twin.model.storage import PersistentVolumeClaim
from twin.start.base import Base
from twin.world import World


class PersistentVolumeController:
    def __init__(self, world: World) -> None:
        self._world, self._store = world, world.store
        self._queue = WorkQueue(world, "persistent-volume", self.reconcile)
        self._ephemeral = WorkQueue(world, "ephemeral-volume", self._reconcile_ephemeral)
        self._draws = world.draws("provisioning")
        self._unbound = dict.fromkeys(world.base.derived(_unbound))
        self._provision_at_ms: dict[str, int] = {}
        self._ephemeral_claims: dict[str, list[str]] = {}
        self._queue.add_all(self._unbound)
        world.store.claims.watch(self._claim_changed)
        world.store.volumes.watch(lambda *_: self._queue.add_all(self._unbound))
        world.store.storage_classes.watch(lambda *_: self._queue.add_all(self._unbound))
        world.store.pods.watch(self._pod_changed, writes=Writes.TEMPLATES)

    def _claim_changed(
        self, old: PersistentVolumeClaim | None, new: PersistentVolumeClaim | None
    ) -> None:
        if new and not volume_binding.is_bound(new):
            self._unbound[new.key] = None
            self._queue.add(new.key)
        elif old:
            self._unbound.pop(old.key, None)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old and new:
            return
        pod = new or old
        if pod and (volumes := pod.template.spec.volumes) and any(v.ephemeral for v in volumes):
            if new is None:
                names = (v.name for v in volumes if v.ephemeral)
                self._ephemeral_claims[pod.key] = [f"{pod.key}-{name}" for name in names]
            self._ephemeral.add(pod.key)

    def _reconcile_ephemeral(self, key: str) -> None:
        """A generic ephemeral volume's claim is created and deleted with its pod."""
        # Upstream: handleVolume.
        claims = self._store.claims
        for name in self._ephemeral_claims.get(key, ()):
            if stale := claims.get(name):
                self._world.api.remove(stale)
        self._ephemeral_claims.pop(key, None)
        pod = self._store.pods.get(key)
        for volume in pod.template.spec.volumes if pod else ():
            if pod and volume.ephemeral and f"{key}-{volume.name}" not in claims:
                meta = ObjectMeta(f"{pod.name}-{volume.name}", pod.namespace)
                spec = volume.ephemeral.volume_claim_template.spec
                self._world.api.put(PersistentVolumeClaim(meta, spec=spec), pod.workload)

    def reconcile(self, key: str) -> None:
        """Upstream: syncUnboundClaim, provisionClaim."""
        store, world = self._store, self._world
        claim = store.claims.get(key)
        if claim is None or volume_binding.is_bound(claim):
            return
        if volume_binding.waits_for_consumer(store, claim):
            return
        if volume := volume_binding.find_volume(store, claim, None):
            volume_binding.bind(store, claim, volume)
        elif volume_binding.class_of(store, claim) and not claim.spec.volume_name:
            latency_ms = self._draws.span_ms(world.settings.volume_provision_latency, key)
            due_ms = self._provision_at_ms.setdefault(key, world.clock.now_ms + latency_ms)
            if due_ms > world.clock.now_ms:
                self._queue.add_at(key, due_ms)
            elif world.provisioner(claim).acts:
                world.provision(claim, None)
            else:
                self._await_provisioner(claim)

    def _await_provisioner(self, claim: PersistentVolumeClaim) -> None:
        del self._provision_at_ms[claim.key]
        provisioner = self._world.provisioner(claim)
        provisioner.when_acting(partial(self._queue.add, claim.key))
        for pod in self._store.pods.on(""):
            if claim.key in pod.template.claims(pod.name):
                provisioner.note_wait(pod, f"provision claim {claim.name}")


def _unbound(base: Base) -> list[str]:
    return [claim.key for claim in base.store.claims if not volume_binding.is_bound(claim)]
