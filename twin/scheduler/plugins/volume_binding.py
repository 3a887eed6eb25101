"""VolumeBinding: a pod goes where its volumes are, or where they can be found or made."""

from collections.abc import Iterator, Sequence
from typing import Final

from twin.apiserver import volume_binding
from twin.model.meta import SELECTED_NODE
from twin.model.pod import Pod
from twin.model.quantity import parse_quantity
from twin.model.selector import Requirement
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
            bindable = volume_binding.is_bound(claim) or volume_binding.waits_for_consumer(
                store, claim
            )
            if not bindable and not _unseen(claim, cluster):
                return REASON_IMMEDIATE
        return None

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        nodes, store = cluster.nodes, cluster.store
        away, ties, orphan = nodes.filled(False), [], ""
        for claim in cluster.claims_of(pod):
            volume = store.volumes.get(claim.spec.volume_name)
            if claim.spec.volume_name and volume is None and not _unseen(claim, cluster):
                orphan = claim.name
                break
            if volume and (required := volume.spec.node_affinity.required):
                away |= ~nodes.matching(required)
                rules = [r for t in required.node_selector_terms for r in t.match_expressions]
                rule = next((r for r in rules if "zone" in r.key), rules[0] if rules else None)
                places = [v for r in rules if rule and r.key == rule.key for v in r.values]
                ties.append(Tie(claim.name, rule.key if rule else "", tuple(places)))
        old = cluster.version < features.NEW_VOLUME_AFFINITY_MESSAGE
        reason = _OLD_REASON_AFFINITY if old else REASON_AFFINITY
        found = [Rejection(reason, away, True, ties[0])] if ties else []
        if orphan:
            return [*found, Rejection(REASON_NO_VOLUME, ~away, True, orphan)]
        if waiting := late_claims(pod, cluster):
            found += _unbindable(waiting, cluster)
        return found

    def doubts(self, pod: Pod, cluster: Cluster) -> Iterator[Doubt]:
        for key in pod.template.claims(pod.name):
            claim = cluster.store.claims.get(key)
            kind = _unseen(claim, cluster)
            if kind:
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
    """Return the claims that wait for this pod's node, in the order in which they choose."""
    claims = {claim.key: claim for claim in cluster.claims_of(pod)}.values()
    waiting = [claim for claim in claims if volume_binding.waits_for_consumer(cluster.store, claim)]
    return sorted(waiting, key=volume_binding.requested_bytes)


def _unseen(claim: PersistentVolumeClaim | None, cluster: Cluster) -> str:
    """Return the kind that would say where the claim can be used, if it was not collected."""
    store = cluster.store
    kinds: list[str] = []
    if claim is None:
        kinds = [PersistentVolumeClaim.kind()]
    elif claim.spec.volume_name:
        kinds = [] if claim.spec.volume_name in store.volumes else [PersistentVolume.kind()]
    elif volume_binding.class_of(store, claim) is None:
        named = claim.spec.storage_class_name != ""
        kinds = [StorageClass.kind() if named else PersistentVolume.kind()]
    return next((kind for kind in kinds if not cluster.saw(kind)), "")


def _unbindable(claims: list[PersistentVolumeClaim], cluster: Cluster) -> list[Rejection]:
    nodes, store = cluster.nodes, cluster.store
    unfound, cramped = nodes.filled(False), nodes.filled(False)
    # For each volume, the nodes on which an earlier claim of this pod would have taken it.
    taken: dict[str, Mask] = {}
    for claim in claims:
        lacking = nodes.filled(True)
        if selected := claim.metadata.annotations.get(SELECTED_NODE):
            unfound |= ~nodes.named([selected])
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
        lacking &= ~(unfound | cramped)
        storage_class = volume_binding.class_of(store, claim)
        if storage_class is None or not volume_binding.driver_of(storage_class):
            unfound |= lacking
            continue
        if allowed := volume_binding.allowed_nodes(storage_class):
            unfound |= lacking & ~nodes.matching(allowed)
        cramped |= lacking & ~unfound & ~_with_space(claim, storage_class, cluster)
    names = ", ".join(claim.name for claim in claims)
    return [
        Rejection(REASON_NONE_TO_BIND, unfound, True, names),
        Rejection(REASON_NO_SPACE, cramped, True, names),
    ]


def _with_space(
    claim: PersistentVolumeClaim, storage_class: StorageClass, cluster: Cluster
) -> Mask:
    nodes, store = cluster.nodes, cluster.store
    driver = store.table(CSIDriver).get(storage_class.provisioner)
    if not (driver and driver.spec.storage_capacity and cluster.saw(CSIStorageCapacity.kind())):
        return nodes.filled(True)
    roomy = nodes.filled(False)
    for pool in store.table(CSIStorageCapacity):
        limit = pool.capacity if pool.maximum_volume_size is None else pool.maximum_volume_size
        if pool.storage_class_name != storage_class.name or limit is None:
            continue
        if pool.node_topology and parse_quantity(limit) >= volume_binding.requested_bytes(claim):
            served = nodes.filled(True)
            for key, value in pool.node_topology.match_labels.items():
                served &= nodes.meeting(Requirement(key, "In", (value,)))
            for requirement in pool.node_topology.match_expressions:
                served &= nodes.meeting(requirement)
            roomy |= served
    return roomy
