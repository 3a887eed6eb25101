"""Completes Argo's Rollouts: rebuilds those that a snapshot lacks, and finds their templates.

No upstream file: Argo Rollouts is not part of Kubernetes.
"""

from collections.abc import Iterable

from msgspec.structs import replace

from twin.engine.store import Store
from twin.model.argo import ROLLOUT_HASH, Rollout, RolloutSpec
from twin.model.meta import ObjectMeta
from twin.model.podspec import PodTemplateSpec
from twin.model.selector import LabelSelector
from twin.model.workloads import CustomResource, ReplicaSet
from twin.start.revisions import age_order, replica_sets_by_rollout, without_hash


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
        template = without_hash(max(sets, key=_newest_in_use).spec.template, ROLLOUT_HASH)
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


def _with_template(rollout: Rollout, template: PodTemplateSpec, selector: LabelSelector) -> Rollout:
    selector = selector if rollout.spec.selector.empty else rollout.spec.selector
    return replace(rollout, spec=replace(rollout.spec, template=template, selector=selector))


def _newest_in_use(replica_set: ReplicaSet) -> tuple[object, ...]:
    return bool(replica_set.spec.replicas), age_order(replica_set)
