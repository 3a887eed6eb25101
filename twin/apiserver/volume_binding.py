"""Matches claims to volumes and provisions new ones, for the scheduler and the PV controller.

Upstream: k8s.io/component-helpers/storage/volume/pv_helpers.go,
k8s.io/component-helpers/storage/volume/helpers.go, pkg/volume/util/storageclass.go.
"""

from collections.abc import Collection, Iterable
from typing import Final

from msgspec.structs import replace

from twin.engine.draws import Draws
from twin.engine.history import History
from twin.engine.store import Store, Table
from twin.model import storage
from twin.model.meta import DEFAULT_STORAGE_CLASS, HOSTNAME, ZONE, ObjectMeta
from twin.model.node import Node
from twin.model.quantity import parse_quantity
from twin.model.selector import NodeSelector, NodeSelectorTerm, Requirement
from twin.model.storage import PersistentVolume, PersistentVolumeClaim, StorageClass
from twin.start.base import Base

# The CSI driver that has replaced each in-tree provisioner.
_MIGRATED: Final = {
    "kubernetes.io/aws-ebs": "ebs.csi.aws.com",
    "kubernetes.io/gce-pd": "pd.csi.storage.gke.io",
    "kubernetes.io/azure-disk": "disk.csi.azure.com",
    "kubernetes.io/cinder": "cinder.csi.openstack.org",
    "kubernetes.io/vsphere-volume": "csi.vsphere.vmware.com",
}
# Provisioners that make a directory on one node.
_LOCAL: Final = frozenset({"rancher.io/local-path", "openebs.io/local", "microk8s.io/hostpath"})


def class_of(store: Store, claim: PersistentVolumeClaim) -> StorageClass | None:
    """A claim that names no storage class gets the newest default one."""
    # Upstream: GetDefaultClass.
    if claim.spec.storage_class_name is not None:
        return store.storage_classes.get(claim.spec.storage_class_name)
    defaults = [
        item
        for item in store.storage_classes
        if item.metadata.annotations.get(DEFAULT_STORAGE_CLASS) == "true"
    ]
    defaults.sort(key=lambda item: item.name)
    return max(defaults, key=lambda item: str(item.metadata.creation_timestamp or ""), default=None)


def is_bound(claim: PersistentVolumeClaim) -> bool:
    return bool(claim.spec.volume_name) and claim.status.phase != "Pending"


def waits_for_consumer(store: Store, claim: PersistentVolumeClaim) -> bool:
    """Whether the claim is left for the scheduler to bind. Upstream: IsDelayBindingMode."""
    storage_class = None if claim.spec.volume_name else class_of(store, claim)
    return storage_class is not None and storage_class.volume_binding_mode != "Immediate"


def driver_of(storage_class: StorageClass) -> str:
    """Return the driver that provisions the class's volumes; empty if none does."""
    provisioner = storage_class.provisioner
    return "" if provisioner == storage.NO_PROVISIONER else _MIGRATED.get(provisioner, provisioner)


def requested_bytes(claim: PersistentVolumeClaim) -> int:
    return parse_quantity(claim.spec.resources.requests.get("storage", 0))


def allowed_nodes(storage_class: StorageClass) -> NodeSelector | None:
    """Return `allowedTopologies` as a selector, or None if any node will do."""
    terms = tuple(
        NodeSelectorTerm(
            tuple(Requirement(r.key, "In", r.values) for r in t.match_label_expressions)
        )
        for t in storage_class.allowed_topologies
    )
    return NodeSelector(terms) if terms else None


def reaches(volume: PersistentVolume, node: Node) -> bool:
    """Upstream: CheckNodeAffinity."""
    required = volume.spec.node_affinity.required
    return required is None or required.matches(node.name, node.labels)


def matching_volumes(store: Store, claim: PersistentVolumeClaim) -> list[PersistentVolume]:
    """Return the volume that is reserved for the claim, or else all that fit, smallest first."""
    spec, storage_class = claim.spec, class_of(store, claim)
    class_name = storage_class.name if storage_class else spec.storage_class_name or ""
    unbound = store.volumes.derived(_unbound)
    suitable = [
        volume
        for volume in unbound
        if _size_bytes(volume) >= requested_bytes(claim)
        and volume.spec.volume_mode == spec.volume_mode
        and set(spec.access_modes) <= set(volume.spec.access_modes)
        and spec.volume_name in ("", volume.name)
    ]
    own = storage.ClaimReference(claim.namespace, claim.name)
    return [volume for volume in suitable if volume.spec.claim_ref == own][:1] or [
        volume
        for volume in suitable
        if volume.spec.claim_ref is None
        and volume.spec.storage_class_name == class_name
        and (spec.selector is None or spec.selector.matches(volume.metadata.labels))
    ]


def find_volume(
    store: Store, claim: PersistentVolumeClaim, node: Node | None, taken: Collection[str] = ()
) -> PersistentVolume | None:
    """Return the best existing volume that the node, if there is one, can reach."""
    # Upstream: FindMatchingVolume.
    for volume in matching_volumes(store, claim):
        if volume.name not in taken and (node is None or reaches(volume, node)):
            return volume
    return None


def provision(
    claim: PersistentVolumeClaim,
    node: Node | None,
    store: Store,
    base: Base,
    draws: Draws,
    history: History,
) -> PersistentVolume | None:
    """Create and bind a volume that the node can reach. Return None if the class cannot."""
    storage_class = class_of(store, claim)
    if storage_class is None or not (driver := driver_of(storage_class)):
        return None
    if node is None:
        allowed = allowed_nodes(storage_class)
        nodes = [n for n in store.nodes if allowed is None or allowed.matches(n.name, n.labels)]
        if not nodes:
            return None
        node = nodes[draws.below(len(nodes), claim.key)]
    keys = _topology_keys(storage_class, claim, node, store, base, history)
    term = tuple(Requirement(key, "In", (node.labels[key],)) for key in keys if key in node.labels)
    local = driver in _LOCAL
    spec = storage.PersistentVolumeSpec(
        access_modes=claim.spec.access_modes,
        capacity={"storage": requested_bytes(claim)},
        node_affinity=storage.VolumeNodeAffinity(
            NodeSelector((NodeSelectorTerm(term),)) if term else None
        ),
        storage_class_name=storage_class.name,
        volume_mode=claim.spec.volume_mode,
        csi=None if local else storage.VolumeSource(driver),
        local=storage.VolumeSource() if local else None,
    )
    name = f"pvc-{claim.namespace}-{claim.name}"
    while name in store.volumes:
        name += "-new"
    bind(store, claim, PersistentVolume(ObjectMeta(name), "v1", spec))
    return store.volumes[name]


def bind(store: Store, claim: PersistentVolumeClaim, volume: PersistentVolume) -> None:
    """Store the claim and the volume as Bound to each other. Upstream: GetBindVolumeToClaim."""
    bound = storage.Phase("Bound")
    own = storage.ClaimReference(claim.namespace, claim.name)
    store.volumes.put(replace(volume, spec=replace(volume.spec, claim_ref=own), status=bound))
    store.claims.put(
        replace(claim, spec=replace(claim.spec, volume_name=volume.name), status=bound)
    )


def _topology_keys(
    storage_class: StorageClass,
    claim: PersistentVolumeClaim,
    node: Node,
    store: Store,
    base: Base,
    history: History,
) -> Iterable[str]:
    """Return the node labels that tie a new volume to a place, such as the zone's."""
    driver = driver_of(storage_class)
    csi_node = store.table(storage.CSINode).get(node.name)
    for installed in csi_node.spec.drivers if csi_node else ():
        if installed.name == driver:
            return installed.topology_keys
    if driver in _LOCAL:
        return (HOSTNAME,)
    same_class = (v for v in base.store.volumes if v.spec.storage_class_name == storage_class.name)
    sibling = next(same_class, None)
    selector = sibling.spec.node_affinity.required if sibling else allowed_nodes(storage_class)
    if selector is not None:
        return {r.key: None for t in selector.node_selector_terms for r in t.match_expressions}
    if sibling or ZONE not in node.labels or "ReadWriteMany" in claim.spec.access_modes:
        return ()
    history.assume("New volumes of these storage classes are zonal", storage_class.name)
    return (ZONE,)


def _size_bytes(volume: PersistentVolume) -> int:
    return parse_quantity(volume.spec.capacity.get("storage", 0))


def _unbound(volumes: Table[PersistentVolume]) -> list[PersistentVolume]:
    """A volume given as a manifest has no phase yet."""
    free = [
        volume
        for volume in volumes
        if volume.status.phase in ("", "Available") and not volume.metadata.deletion_timestamp
    ]
    return sorted(free, key=_size_bytes)
