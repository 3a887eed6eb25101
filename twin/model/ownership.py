"""Which workload a pod belongs to."""

from collections.abc import Mapping
from typing import Final

from twin.model.argo import ROLLOUT_HASH, Rollout
from twin.model.meta import MIRROR, ObjectMeta, OwnerReference
from twin.model.workloads import TEMPLATE_HASH
from twin.refs import group_of, kind_of, namespace_of, split_ref

BUILT_IN: Final = frozenset(
    {"Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job", "CronJob"}
)
# The stand-in owner of OpenShift's guard pods, which their operator manages without owning.
GUARD: Final = "Guard"

# The twin has no controller of its own for this built-in kind.
_CORE: Final = {"ReplicationController": "Deployment"}


class Ownership:
    """Follows controller references upward, as far as the twin models them."""

    def __init__(self, owners: Mapping[str, str] | None = None) -> None:
        """`owners` has what each `Kind` or `Kind.group` acts like."""
        self._known = _CORE | dict(owners or {})
        self._parents: dict[str, OwnerReference | None] = {}

    def learn(self, ref: str, metadata: ObjectMeta) -> None:
        """Note the controller of a ReplicaSet or a Job, named as `NAMESPACE/Kind/name`."""
        self._parents[ref] = metadata.controller

    def acts_like(self, owner: OwnerReference) -> str | None:
        """Return the built-in kind that an operator's resource stands for, if that is known."""
        group = group_of(owner.api_version)
        return self._known.get(owner.kind) or self._known.get(f"{owner.kind}.{group}")

    def owner_of(self, pod: ObjectMeta) -> str:
        """Return the pod's controller as `NAMESPACE/Kind/name`; empty for a bare pod."""
        controller = pod.controller
        if controller:
            return f"{pod.namespace}/{_qualified_kind(controller)}/{controller.name}"
        if MIRROR in pod.annotations:
            return f"{pod.namespace}/Node/"
        if pod.labels.get("app") == "guard" and pod.namespace.startswith("openshift-"):
            return f"{pod.namespace}/{GUARD}/{pod.name}"
        return ""

    def workload_of(self, pod: ObjectMeta) -> str:
        """Return the pod's workload as `NAMESPACE/Kind/name`."""
        controller = pod.controller
        if controller is None or controller.kind == "Node":
            return f"{pod.namespace}/Pod/{pod.name}"
        ref = f"{pod.namespace}/{_qualified_kind(controller)}/{controller.name}"
        parent = self._parents[ref] if ref in self._parents else implied_parent(pod)
        return self._highest(ref, parent)

    def workload_of_controller(self, ref: str, metadata: ObjectMeta) -> str:
        """Return the workload of the pods that this built-in controller creates."""
        direct = kind_of(ref) in ("ReplicaSet", "Job")
        return self._highest(ref, metadata.controller) if direct else ref

    def _highest(self, ref: str, parent: OwnerReference | None) -> str:
        if parent and (sets_replicas(parent) or parent.kind == "CronJob" or self.acts_like(parent)):
            return f"{namespace_of(ref)}/{parent.kind}/{parent.name}"
        return ref


def _qualified_kind(owner: OwnerReference) -> str:
    """Return the owner's kind, with its group if it only shares a built-in kind's name."""
    group = group_of(owner.api_version)
    if owner.kind in BUILT_IN and group not in ("", "apps", "batch", "extensions"):
        return f"{owner.kind}.{group}"
    return owner.kind


def is_rollout(owner: OwnerReference) -> bool:
    return (owner.kind, group_of(owner.api_version)) == ("Rollout", group_of(Rollout.served_at))


def sets_replicas(owner: OwnerReference | None) -> bool:
    """Whether a ReplicaSet of this owner is only a part of a workload that the twin models."""
    return owner is not None and (owner.kind == "Deployment" or is_rollout(owner))


def operator_of(meta: ObjectMeta) -> OwnerReference | None:
    """Return the custom resource that owns the object. The group of one always has a dot."""
    custom = [owner for owner in meta.owner_references if "." in group_of(owner.api_version)]
    return max(custom, key=lambda owner: owner.controller, default=None)


def implied_parent(pod: ObjectMeta) -> OwnerReference | None:
    """Infer the owner of the pod's ReplicaSet from its name: `web-5d8f` belongs to `web`."""
    controller = pod.controller
    if controller is None or controller.kind != "ReplicaSet":
        return None
    name, _, suffix = controller.name.rpartition("-")
    if name and suffix == pod.labels.get(TEMPLATE_HASH):
        return OwnerReference("Deployment", name, "apps/v1", controller=True)
    if name and suffix == pod.labels.get(ROLLOUT_HASH):
        return OwnerReference(Rollout.kind(), name, Rollout.served_at, controller=True)
    return None


def reference_to(ref: str) -> tuple[OwnerReference, ...]:
    """Return the owner references of an object that `ref` controls."""
    _, kind, name = split_ref(ref)
    return (OwnerReference(kind, name, controller=True),)
