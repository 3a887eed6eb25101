"""What every Kubernetes object has.

Upstream: k8s.io/apimachinery/pkg/apis/meta/v1/controller_ref.go.
"""

import re
from datetime import datetime
from typing import ClassVar, Final, Self

from msgspec import Struct, field
from msgspec.structs import replace

HOSTNAME: Final = "kubernetes.io/hostname"
ZONE: Final = "topology.kubernetes.io/zone"
REGION: Final = "topology.kubernetes.io/region"
INSTANCE_TYPE: Final = "node.kubernetes.io/instance-type"

DELETION_COST: Final = "controller.kubernetes.io/pod-deletion-cost"
MIRROR: Final = "kubernetes.io/config.mirror"
REVISION: Final = "deployment.kubernetes.io/revision"
DESIRED_REPLICAS: Final = "deployment.kubernetes.io/desired-replicas"
RESTARTED_AT: Final = "kubectl.kubernetes.io/restartedAt"
DO_NOT_DISRUPT: Final = "karpenter.sh/do-not-disrupt"
SAFE_TO_EVICT: Final = "cluster-autoscaler.kubernetes.io/safe-to-evict"
SAFE_TO_EVICT_VOLUMES: Final = f"{SAFE_TO_EVICT}-local-volumes"
SCALE_DOWN_DISABLED: Final = "cluster-autoscaler.kubernetes.io/scale-down-disabled"
DEFAULT_STORAGE_CLASS: Final = "storageclass.kubernetes.io/is-default-class"
SELECTED_NODE: Final = "volume.kubernetes.io/selected-node"
TOPOLOGY_MODES: Final = (
    "service.kubernetes.io/topology-aware-hints",
    "service.kubernetes.io/topology-mode",
)
# The finalizer that keeps a deleted object until what it owns has gone.
FOREGROUND: Final = "foregroundDeletion"
# A template's other annotations have fingerprints. Saved snapshots hold those: add none here.
UNHASHED_ANNOTATIONS: Final = frozenset(
    {
        DELETION_COST,
        MIRROR,
        REVISION,
        DESIRED_REPLICAS,
        RESTARTED_AT,
        DO_NOT_DISRUPT,
        DEFAULT_STORAGE_CLASS,
        SELECTED_NODE,
    }
)
# Annotations can hold secrets, so only these are kept, and those that the catalog names.
KEPT_ANNOTATIONS: Final = UNHASHED_ANNOTATIONS | {
    SAFE_TO_EVICT,
    SAFE_TO_EVICT_VOLUMES,
    SCALE_DOWN_DISABLED,
    *TOPOLOGY_MODES,
}


class Shape(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """Part of an object, under the API's field names. Undeclared fields are dropped on reading."""


class OwnerReference(Shape, frozen=True):
    kind: str
    name: str
    api_version: str = ""
    controller: bool = False


class ObjectMeta(Shape, frozen=True):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()
    finalizers: tuple[str, ...] = ()
    creation_timestamp: datetime | None = None
    deletion_timestamp: datetime | None = None
    deletion_grace_period_seconds: int | None = None
    # The twin's own field: the blind spots that the object sets, each as `Type.field`.
    blind_spots: dict[str, bool] | None = None

    @property
    def controller(self) -> OwnerReference | None:
        """Upstream: GetControllerOf."""
        for owner in self.owner_references:
            if owner.controller:
                return owner
        return None


class Condition(Shape, frozen=True):
    type: str
    status: str
    reason: str = ""
    last_transition_time: datetime | None = None
    last_heartbeat_time: datetime | None = None


def plural_of(kind: str) -> str:
    """Return the name of a kind in URLs and rules, as the API's conventions form it."""
    return re.sub(r"(?<![aeiou])y$", "ie", re.sub(r"(s|x|ch|sh)$", r"\1e", kind.lower())) + "s"


class Object(Shape, frozen=True, tag_field="kind", tag=True):
    """A stored object. Each subclass is named after its kind."""

    namespaced: ClassVar[bool] = True
    # The group and version that the twin reads this kind from, and its plural in URLs.
    served_at: ClassVar[str] = "v1"
    plural: ClassVar[str]
    _kind: ClassVar[str]

    metadata: ObjectMeta
    api_version: str = ""

    def __init_subclass__(cls) -> None:
        cls._kind = cls.__name__.removesuffix("Object")
        cls.plural = plural_of(cls._kind)

    @classmethod
    def kind(cls) -> str:
        return cls._kind

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def key(self) -> str:
        """`NAMESPACE/NAME`, or the name alone for a cluster-scoped kind."""
        meta = self.metadata
        return f"{meta.namespace}/{meta.name}" if self.namespaced else meta.name

    @property
    def ref(self) -> str:
        """`NAMESPACE/Kind/NAME`: how owners and workloads are named."""
        return f"{self.metadata.namespace}/{self._kind}/{self.metadata.name}"

    @property
    def was_stored(self) -> bool:
        """Whether it came from a cluster. A manifest says nothing of what else the cluster has."""
        return bool(self.metadata.uid or self.metadata.creation_timestamp)

    def with_metadata(self, **changes: object) -> Self:
        return replace(self, metadata=replace(self.metadata, **changes))


def find_condition(conditions: tuple[Condition, ...], type_: str) -> Condition | None:
    for condition in conditions:
        if condition.type == type_:
            return condition
    return None
