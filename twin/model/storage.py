"""Claims, volumes and their drivers.

Upstream: k8s.io/csi-translation-lib/translate.go.
"""

from msgspec import field

from twin.model.meta import Object, ObjectMeta, Shape
from twin.model.quantity import Quantity
from twin.model.selector import LabelSelector, NodeSelector

NO_PROVISIONER = "kubernetes.io/no-provisioner"


class Resources(Shape, frozen=True):
    requests: dict[str, Quantity] = field(default_factory=dict)
    limits: dict[str, Quantity] = field(default_factory=dict)


class ClaimSpec(Shape, frozen=True):
    access_modes: tuple[str, ...] = ()
    resources: Resources = field(default_factory=Resources)
    selector: LabelSelector | None = None
    # None asks for the default class; the empty string asks for none.
    storage_class_name: str | None = None
    volume_mode: str = "Filesystem"
    volume_name: str = ""


class ClaimTemplate(Shape, frozen=True):
    metadata: ObjectMeta = field(default_factory=ObjectMeta)
    spec: ClaimSpec = field(default_factory=ClaimSpec)


class Phase(Shape, frozen=True):
    phase: str = ""


class PersistentVolumeClaim(Object, frozen=True):
    spec: ClaimSpec = field(default_factory=ClaimSpec)
    status: Phase = Phase()


class ClaimReference(Shape, frozen=True):
    namespace: str = ""
    name: str = ""


class VolumeNodeAffinity(Shape, frozen=True):
    required: NodeSelector | None = None


class VolumeSource(Shape, frozen=True):
    driver: str = ""
    volume_handle: str = ""


class PersistentVolumeSpec(Shape, frozen=True):
    access_modes: tuple[str, ...] = ()
    capacity: dict[str, Quantity] = field(default_factory=dict)
    claim_ref: ClaimReference | None = None
    node_affinity: VolumeNodeAffinity = VolumeNodeAffinity()
    storage_class_name: str = ""
    volume_mode: str = "Filesystem"
    csi: VolumeSource | None = None
    aws_elastic_block_store: VolumeSource | None = None
    gce_persistent_disk: VolumeSource | None = None
    azure_disk: VolumeSource | None = None
    cinder: VolumeSource | None = None
    vsphere_volume: VolumeSource | None = None
    local: VolumeSource | None = None
    host_path: VolumeSource | None = None


class PersistentVolume(Object, frozen=True):
    namespaced = False

    spec: PersistentVolumeSpec = field(default_factory=PersistentVolumeSpec)
    status: Phase = Phase()

    @property
    def driver(self) -> str:
        """Its CSI driver, even for an in-tree source. Upstream: GetCSINameFromInTreeName."""
        spec = self.spec
        migrated = (
            (spec.aws_elastic_block_store, "ebs.csi.aws.com"),
            (spec.gce_persistent_disk, "pd.csi.storage.gke.io"),
            (spec.azure_disk, "disk.csi.azure.com"),
            (spec.cinder, "cinder.csi.openstack.org"),
            (spec.vsphere_volume, "csi.vsphere.vmware.com"),
        )
        if spec.csi:
            return spec.csi.driver
        return next((driver for source, driver in migrated if source is not None), "")


class TopologyRequirement(Shape, frozen=True):
    key: str
    values: tuple[str, ...] = ()


class TopologyTerm(Shape, frozen=True):
    match_label_expressions: tuple[TopologyRequirement, ...] = ()


class StorageClass(Object, frozen=True):
    namespaced = False
    served_at = "storage.k8s.io/v1"

    provisioner: str = ""
    volume_binding_mode: str = "Immediate"
    allowed_topologies: tuple[TopologyTerm, ...] = ()


class VolumeCount(Shape, frozen=True):
    count: int | None = None


class CSINodeDriver(Shape, frozen=True):
    name: str
    topology_keys: tuple[str, ...] = ()
    allocatable: VolumeCount = VolumeCount()


class CSINodeSpec(Shape, frozen=True):
    drivers: tuple[CSINodeDriver, ...] = ()


class CSINode(Object, frozen=True):
    namespaced = False
    served_at = "storage.k8s.io/v1"

    spec: CSINodeSpec = CSINodeSpec()


class CSIDriverSpec(Shape, frozen=True):
    attach_required: bool = True
    storage_capacity: bool = False


class CSIDriver(Object, frozen=True):
    namespaced = False
    served_at = "storage.k8s.io/v1"

    spec: CSIDriverSpec = CSIDriverSpec()


class CSIStorageCapacity(Object, frozen=True):
    served_at = "storage.k8s.io/v1"

    storage_class_name: str = ""
    node_topology: LabelSelector | None = None
    capacity: Quantity | None = None
    maximum_volume_size: Quantity | None = None
