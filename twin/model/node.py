"""Nodes, taints and tolerations.

Upstream: k8s.io/api/core/v1/toleration.go, k8s.io/component-helpers/node/topology/helpers.go.
"""

from collections.abc import Iterable
from datetime import datetime
from typing import Final, Literal, TypeAlias

from msgspec import field
from msgspec.structs import replace

from twin.model.meta import REGION, ZONE, Condition, Object, Shape, find_condition
from twin.model.quantity import Quantity

Effect: TypeAlias = Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]
NO_SCHEDULE: Final = "NoSchedule"
PREFER_NO_SCHEDULE: Final = "PreferNoSchedule"
NO_EXECUTE: Final = "NoExecute"

NOT_READY: Final = "node.kubernetes.io/not-ready"
UNREACHABLE: Final = "node.kubernetes.io/unreachable"
UNSCHEDULABLE: Final = "node.kubernetes.io/unschedulable"
MEMORY_PRESSURE: Final = "node.kubernetes.io/memory-pressure"
DISK_PRESSURE: Final = "node.kubernetes.io/disk-pressure"
PID_PRESSURE: Final = "node.kubernetes.io/pid-pressure"
NETWORK_UNAVAILABLE: Final = "node.kubernetes.io/network-unavailable"
OUT_OF_SERVICE: Final = "node.kubernetes.io/out-of-service"
# A node with this label is no target of a load balancer.
NO_LOAD_BALANCER: Final = "node.kubernetes.io/exclude-from-external-load-balancers"
# Each condition that tells of a shortage, with its taint.
PRESSURES: Final = {
    "MemoryPressure": MEMORY_PRESSURE,
    "DiskPressure": DISK_PRESSURE,
    "PIDPressure": PID_PRESSURE,
}

_CONTROL_PLANE: Final = ("node-role.kubernetes.io/control-plane", "node-role.kubernetes.io/master")
# Prefixes of the taints that tell of a node's state for the moment.
_TRANSIENT: Final = (
    "node.kubernetes.io/",
    "ToBeDeletedBy",
    "DeletionCandidateOf",
    "karpenter.sh/disrupt",
)


class Taint(Shape, frozen=True):
    key: str
    effect: Effect
    value: str = ""
    time_added: datetime | None = None

    def __str__(self) -> str:
        """Return the taint as a timeline names it."""
        return f"{self.key}:{self.effect}"


class Toleration(Shape, frozen=True):
    key: str = ""
    operator: str = "Equal"
    value: str = ""
    effect: str = ""
    toleration_seconds: int | None = None

    def tolerates(self, taint: Taint) -> bool:
        """Upstream: Toleration.ToleratesTaint."""
        return (
            (not self.effect or self.effect == taint.effect)
            and (not self.key or self.key == taint.key)
            and (self.operator == "Exists" or self.value == taint.value)
        )


class NodeSpec(Shape, frozen=True):
    unschedulable: bool = False
    taints: tuple[Taint, ...] = ()
    # Only its scheme is kept, such as `aws`, which names the cloud.
    provider_id: str = field(default="", name="providerID")


class ContainerImage(Shape, frozen=True):
    names: tuple[str, ...] = ()
    size_bytes: int = 0


class NodeInfo(Shape, frozen=True):
    kubelet_version: str = ""


class AttachedVolume(Shape, frozen=True):
    name: str = ""


class NodeStatus(Shape, frozen=True):
    capacity: dict[str, Quantity] = field(default_factory=dict)
    allocatable: dict[str, Quantity] = field(default_factory=dict)
    conditions: tuple[Condition, ...] = ()
    images: tuple[ContainerImage, ...] = ()
    node_info: NodeInfo = NodeInfo()
    # These two are read at time zero, and no run keeps them up to date.
    volumes_attached: tuple[AttachedVolume, ...] = ()
    volumes_in_use: tuple[str, ...] = ()


class Node(Object, frozen=True):
    namespaced = False

    spec: NodeSpec = NodeSpec()
    status: NodeStatus = field(default_factory=NodeStatus)

    @property
    def labels(self) -> dict[str, str]:
        return self.metadata.labels

    @property
    def allocatable(self) -> dict[str, Quantity]:
        return self.status.allocatable or self.status.capacity

    @property
    def readiness(self) -> str:
        """`True`, `False` or `Unknown`. A node written without conditions counts as Ready."""
        condition = find_condition(self.status.conditions, "Ready")
        return condition.status if condition else "True"

    @property
    def ready(self) -> bool:
        return self.readiness == "True"

    @property
    def is_up(self) -> bool:
        """Whether it is Ready, and rid of the taint that it had until then."""
        return self.ready and not self.has_taint(NOT_READY)

    @property
    def pressures(self) -> list[str]:
        return [
            c.type for c in self.status.conditions if c.status == "True" and c.type in PRESSURES
        ]

    @property
    def zone(self) -> str:
        labels = self.metadata.labels
        return labels.get("failure-domain.beta.kubernetes.io/zone") or labels.get(ZONE, "")

    @property
    def failure_domain(self) -> tuple[str, str]:
        """The region and zone, by which the control plane groups nodes. Upstream: GetZoneKey."""
        labels = self.metadata.labels
        region = labels.get("failure-domain.beta.kubernetes.io/region") or labels.get(REGION, "")
        return region, self.zone

    @property
    def is_control_plane(self) -> bool:
        return any(label in self.metadata.labels for label in _CONTROL_PLANE)

    @property
    def lasting_taints(self) -> tuple[Taint, ...]:
        """The taints that it has when healthy, and that a replacement would have too."""
        return tuple(taint for taint in self.spec.taints if not taint.key.startswith(_TRANSIENT))

    def has_taint(self, key: str, effect: str | None = None) -> bool:
        return any(t.key == key and effect in (None, t.effect) for t in self.spec.taints)

    def without_taint(self, key: str) -> "Node":
        return self.with_taints(taint for taint in self.spec.taints if taint.key != key)

    def with_taints(self, taints: Iterable[Taint]) -> "Node":
        return replace(self, spec=replace(self.spec, taints=tuple(taints)))

    def with_condition(self, type_: str, status: str) -> "Node":
        others = [c for c in self.status.conditions if c.type != type_]
        conditions = (*others, Condition(type_, status))
        return replace(self, status=replace(self.status, conditions=conditions))
