"""Completes Argo's Rollouts: rebuilds those that a snapshot lacks, and finds their templates.

No upstream file: Argo Rollouts is not part of Kubernetes.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from twin.engine.store import Store
from twin.model.argo import ROLLOUT_HASH, Rollout, RolloutSpec
from twin.model.meta import ObjectMeta
from twin.model.ownership import is_rollout
from twin.model.podspec import PodTemplateSpec
from twin.model.selector import LabelSelector
from twin.model.workloads import CustomResource, ReplicaSet
from twin.start.missing_owners import age_order


def complete_rollouts(store: Store, custom: Iterable[CustomResource]) -> frozenset[str]:
    """Give each Rollout's ReplicaSets their owner, and return the workloads that were rebuilt."""
    rebuilt, deployments = set(), store.deployments
    # A snapshot that did not model the kind kept only the count.
    counts = {
        f"{each.metadata.namespace}/{each.metadata.name}": each.spec.replicas
        for each in custom
        if (each.kind, each.api_version) == (Rollout.kind(), Rollout.served_at)
    }
    for key, sets in replica_sets_by_rollout(store).items():
        template = without_hash(max(sets, key=_newest_in_use).spec.template)
        selector = LabelSelector(template.metadata.labels)
        if (rollout := store.rollouts.get(key)) is None:
            namespace, name = key.split("/", 1)
            if (replicas := counts.get(key)) is None:
                replicas = sum(each.spec.replicas for each in sets)
            spec = RolloutSpec(template, selector, replicas, sets[-1].spec.min_ready_seconds)
            store.rollouts.put(rollout := Rollout(ObjectMeta(name, namespace, uid=key), spec=spec))
            rebuilt.add(rollout.ref)
        elif not (rollout.spec.template.spec.containers or rollout.template_from in deployments):
            store.rollouts.put(_with_template(rollout, template, selector))
    for rollout in list(store.rollouts):
        store.rollouts.put(with_referenced_template(rollout, store))
    return frozenset(rebuilt)


def with_referenced_template(rollout: Rollout, store: Store) -> Rollout:
    """Return it with the template of the Deployment that its `workloadRef` names, if any."""
    if (source := store.deployments.get(rollout.template_from)) is None:
        return rollout
    return _with_template(rollout, source.spec.template, source.spec.selector)


def replica_sets_by_rollout(store: Store) -> dict[str, list[ReplicaSet]]:
    found: dict[str, list[ReplicaSet]] = {}
    for replica_set in store.replica_sets:
        if (owner := replica_set.metadata.controller) and is_rollout(owner):
            found.setdefault(f"{replica_set.namespace}/{owner.name}", []).append(replica_set)
    return found


def without_hash(template: PodTemplateSpec) -> PodTemplateSpec:
    labels = {k: v for k, v in template.metadata.labels.items() if k != ROLLOUT_HASH}
    return replace(template, metadata=replace(template.metadata, labels=labels))


def _with_template(rollout: Rollout, template: PodTemplateSpec, selector: LabelSelector) -> Rollout:
    selector = selector if rollout.spec.selector.empty else rollout.spec.selector
    return replace(rollout, spec=replace(rollout.spec, template=template, selector=selector))


def _newest_in_use(replica_set: ReplicaSet) -> tuple[object, ...]:
    return bool(replica_set.spec.replicas), age_order(replica_set)
