"""VolumeBinding: a pod goes where its volumes are, or where they can be found or made.

Upstream: pkg/scheduler/framework/plugins/volumebinding/volume_binding.go,
pkg/scheduler/framework/plugins/volumebinding/binder.go.
"""

from collections.abc import Iterator, Sequence
from typing import Final

from twin.apiserver import volume_binding
from twin.model.meta import SELECTED_NODE
from twin.model.pod import Pod
from twin.model.quantity import parse_quantity
from twin.model.storage import (
    CSIDriver,
    CSIStorageCapacity,
    PersistentVolume,
    PersistentVolumeClaim,
    StorageClass,
)
from twin.run import Doubt
from twin.scheduler import features
from twin.scheduler.arrays import Mask
from twin.scheduler.cluster import Cluster
from twin.scheduler.plugin import BuiltInFilter, Rejection, Some, Tie

REASON_IMMEDIATE: Final = "pod has unbound immediate PersistentVolumeClaims"
REASON_AFFINITY: Final = "node(s) didn't match PersistentVolume's node affinity"
_OLD_REASON_AFFINITY: Final = "node(s) had volume node affinity conflict"
REASON_NONE_TO_BIND: Final = "node(s) didn't find available persistent volumes to bind"
REASON_NO_VOLUME: Final = (
    "node(s) unavailable due to one or more pvc(s) bound to non-existent pv(s)"
)
REASON_NO_SPACE: Final = "node(s) did not have enough free storage"


class VolumeBinding(BuiltInFilter):
    name = "VolumeBinding"
    reads_storage = True

    def pre_filter(self, pod: Pod, cluster: Cluster) -> str | None:
        """Upstream: VolumeBinding.podHasPVCs, volumeBinder.GetPodVolumeClaims."""
        store, claims = cluster.store, cluster.claims_of(pod)
        for key in pod.template.claims(pod.name):
            if key not in store.claims and cluster.saw(PersistentVolumeClaim.kind()):
                claim_name = f'persistentvolumeclaim "{key.partition("/")[2]}"'
                return f"waiting for ephemeral volume controller to create the {claim_name}"
        for claim in claims:
            if claim.status.phase == "Lost":
                volume = f'persistentvolume "{claim.spec.volume_name}"'
                return f'persistentvolumeclaim "{claim.name}" bound to non-existent {volume}'
            if claim.metadata.deletion_timestamp:
                return f'persistentvolumeclaim "{claim.name}" is being deleted'
        for claim in claims:
            late = volume_binding.waits_for_consumer(store, claim)
            if not (late or volume_binding.is_bound(claim) or _uncollected_kind(claim, cluster)):
                return REASON_IMMEDIATE
        return None

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        """Upstream: volumeBinder.FindPodVolumes, volumeBinder.checkBoundClaims."""
        nodes, store = cluster.nodes, cluster.store
        conflicting, ties, dangling = nodes.filled(False), [], ""
        for claim in cluster.claims_of(pod):
            volume = store.volumes.get(claim.spec.volume_name)
            if claim.spec.volume_name and volume is None and not _uncollected_kind(claim, cluster):
                dangling = claim.name
                break
            if volume and (required := volume.spec.node_affinity.required):
                conflicting |= ~nodes.matching(required)
                rules = [r for t in required.node_selector_terms for r in t.match_expressions]
                rule = next((r for r in rules if "zone" in r.key), rules[0] if rules else None)
                places = [v for r in rules if rule and r.key == rule.key for v in r.values]
                ties.append(Tie(claim.name, rule.key if rule else "", tuple(places)))
        old = cluster.version < features.NEW_VOLUME_AFFINITY_MESSAGE
        reason = _OLD_REASON_AFFINITY if old else REASON_AFFINITY
        found = [Rejection(reason, conflicting, True, ties[0])] if ties else []
        if dangling:
            return [*found, Rejection(REASON_NO_VOLUME, ~conflicting, True, dangling)]
        if waiting := late_claims(pod, cluster):
            found += _unbindable(waiting, cluster)
        return found

    def doubts(self, pod: Pod, cluster: Cluster) -> Iterator[Doubt]:
        for key in pod.template.claims(pod.name):
            if kind := _uncollected_kind(cluster.store.claims.get(key), cluster):
                summary = (
                    f"Claim {key} may limit where the pod can go, "
                    f"but the snapshot has no {kind} objects"
                )
                remedy = "Add `kubectl get pvc,pv,storageclass,csinode -A -o json` with --snapshot"
                yield Doubt("volumes-not-collected", pod.workload, summary, remedy, excuses=True)

    def explain(self, pod: Pod, cluster: Cluster, rejection: Rejection, nodes: Some) -> str:
        if rejection.reason == REASON_NO_VOLUME:
            return f"the volume of its claim {rejection.detail} does not exist"
        if rejection.reason == REASON_NO_SPACE:
            return f"there is no storage left for claim {rejection.detail} on {nodes}"
        return f"no volume can be found or provisioned for claim {rejection.detail} on {nodes}"


def late_claims(pod: Pod, cluster: Cluster) -> list[PersistentVolumeClaim]:
    """Return the pod's unbound WaitForFirstConsumer claims, smallest first. Upstream: byPVCSize."""
    claims = {claim.key: claim for claim in cluster.claims_of(pod)}.values()
    waiting = [claim for claim in claims if volume_binding.waits_for_consumer(cluster.store, claim)]
    return sorted(waiting, key=volume_binding.requested_bytes)


def _uncollected_kind(claim: PersistentVolumeClaim | None, cluster: Cluster) -> str:
    """Return the kind that would say where the claim can be used, if it was not collected."""
    kind = ""
    if claim is None:
        kind = PersistentVolumeClaim.kind()
    elif claim.spec.volume_name:
        kind = "" if claim.spec.volume_name in cluster.store.volumes else PersistentVolume.kind()
    elif volume_binding.class_of(cluster.store, claim) is None:
        kind = (PersistentVolume if claim.spec.storage_class_name == "" else StorageClass).kind()
    return kind if kind and not cluster.saw(kind) else ""


def _unbindable(claims: list[PersistentVolumeClaim], cluster: Cluster) -> list[Rejection]:
    """Upstream: volumeBinder.findMatchingVolumes, volumeBinder.checkVolumeProvisions."""
    nodes, store = cluster.nodes, cluster.store
    no_volume, no_space = nodes.filled(False), nodes.filled(False)
    # For each volume, the nodes on which an earlier claim of this pod would have taken it.
    taken: dict[str, Mask] = {}
    for claim in claims:
        lacking = nodes.filled(True)
        if selected := claim.metadata.annotations.get(SELECTED_NODE):
            no_volume |= ~nodes.named([selected])
        else:
            for volume in volume_binding.matching_volumes(store, claim):
                required = volume.spec.node_affinity.required
                takes = lacking & nodes.matching(required) if required else lacking.copy()
                before = taken.get(volume.name)
                if before is not None:
                    takes &= ~before
                taken[volume.name] = takes if before is None else takes | before
                lacking &= ~takes
        # The first claim that cannot be provisioned gives the reason.
        lacking &= ~(no_volume | no_space)
        storage_class = volume_binding.class_of(store, claim)
        if storage_class is None or not volume_binding.driver_of(storage_class):
            no_volume |= lacking
            continue
        if allowed := volume_binding.allowed_nodes(storage_class):
            no_volume |= lacking & ~nodes.matching(allowed)
        no_space |= lacking & ~no_volume & ~_with_capacity(claim, storage_class, cluster)
    names = ", ".join(claim.name for claim in claims)
    return [
        Rejection(REASON_NONE_TO_BIND, no_volume, True, names),
        Rejection(REASON_NO_SPACE, no_space, True, names),
    ]


def _with_capacity(
    claim: PersistentVolumeClaim, storage_class: StorageClass, cluster: Cluster
) -> Mask:
    """Upstream: volumeBinder.hasEnoughCapacity."""
    nodes, store = cluster.nodes, cluster.store
    driver = store.table(CSIDriver).get(storage_class.provisioner)
    if not (driver and driver.spec.storage_capacity and cluster.saw(CSIStorageCapacity.kind())):
        return nodes.filled(True)
    enough = nodes.filled(False)
    for pool in store.table(CSIStorageCapacity):
        limit = pool.capacity if pool.maximum_volume_size is None else pool.maximum_volume_size
        if pool.storage_class_name != storage_class.name or limit is None:
            continue
        if pool.node_topology and parse_quantity(limit) >= volume_binding.requested_bytes(claim):
            enough |= nodes.selected_by(pool.node_topology)
    return enough
