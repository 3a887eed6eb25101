"""How a controller's pods and ReplicaSets relate to its template: their labels, hashes and order.

Upstream: pkg/controller/deployment/util/deployment_util.go,
pkg/controller/statefulset/stateful_set_utils.go.
"""

from collections.abc import Callable
from typing import Final

from msgspec.structs import replace

from twin.engine.store import Store
from twin.model import workloads as w
from twin.model.meta import REGION, REVISION, ZONE, ObjectMeta, OwnerReference
from twin.model.ownership import is_rollout
from twin.model.pod import Pod
from twin.model.podspec import PodSpec, PodTemplateSpec

POD_NAME: Final = "statefulset.kubernetes.io/pod-name"
POD_INDEX: Final = "apps.kubernetes.io/pod-index"
GENERATION: Final = "pod-template-generation"
# These labels are added to each pod by its controller or at binding, so no template has them.
PER_POD_LABELS: Final = frozenset(
    {POD_NAME, POD_INDEX, GENERATION, w.REVISION_HASH, w.TEMPLATE_HASH, ZONE, REGION}
)


def same_template(deployment: w.Deployment, replica_set: w.ReplicaSet) -> bool:
    """Upstream: EqualIgnoreHash."""
    wanted, made = deployment.spec.template, replica_set.spec.template
    any_hash = {w.TEMPLATE_HASH: ""}
    return (
        wanted.spec == made.spec
        and wanted.metadata.annotations == made.metadata.annotations
        and wanted.metadata.labels | any_hash == made.metadata.labels | any_hash
    )


def with_hash(
    template: PodTemplateSpec, template_hash: str, label: str = w.TEMPLATE_HASH
) -> PodTemplateSpec:
    labels = template.metadata.labels | {label: template_hash}
    return replace(template, metadata=replace(template.metadata, labels=labels))


def without_hash(template: PodTemplateSpec, label: str = w.TEMPLATE_HASH) -> PodTemplateSpec:
    labels = {key: value for key, value in template.metadata.labels.items() if key != label}
    return replace(template, metadata=replace(template.metadata, labels=labels))


def ordinal_of(pod: Pod) -> int:
    """Upstream: getOrdinal."""
    suffix = pod.name.rpartition("-")[2]
    return int(suffix) if suffix.isdecimal() else -1


def template_from_pod(pod: Pod, spec: PodSpec | None = None) -> PodTemplateSpec:
    """Return the template that would make such a pod, with another `spec` if one is given."""
    labels = {k: v for k, v in pod.labels.items() if k not in PER_POD_LABELS}
    return PodTemplateSpec(ObjectMeta(labels=labels), spec or pod.template.spec)


def replica_sets_by_deployment(store: Store) -> dict[str, list[w.ReplicaSet]]:
    return _by_owner(store, lambda owner: owner.kind == "Deployment")


def replica_sets_by_rollout(store: Store) -> dict[str, list[w.ReplicaSet]]:
    return _by_owner(store, is_rollout)


def _by_owner(
    store: Store, counts: Callable[[OwnerReference], bool]
) -> dict[str, list[w.ReplicaSet]]:
    found: dict[str, list[w.ReplicaSet]] = {}
    for replica_set in store.replica_sets:
        owner = replica_set.metadata.controller
        if owner and counts(owner):
            found.setdefault(f"{replica_set.namespace}/{owner.name}", []).append(replica_set)
    return found


def age_order(replica_set: w.ReplicaSet) -> tuple[int, float, str]:
    """Return the key that sorts a Deployment's ReplicaSets oldest first."""
    meta = replica_set.metadata
    revision = meta.annotations.get(REVISION, "")
    created = meta.creation_timestamp.timestamp() if meta.creation_timestamp else 0
    return int(revision) if revision.isdecimal() else 0, created, meta.name
