"""Rebuilds the built-in controllers that a snapshot lacks, from the pods that they own."""

from collections.abc import Sequence
from typing import Final

from msgspec.structs import replace

from twin.engine.store import Store
from twin.model import workloads as w
from twin.model.meta import REVISION, Object, ObjectMeta
from twin.model.ownership import implied_parent
from twin.model.pod import Pod
from twin.model.podspec import NodeAffinity
from twin.model.selector import LabelSelector, NodeSelector
from twin.model.storage import ClaimTemplate
from twin.refs import key_of, split_ref
from twin.start.revisions import (
    GENERATION,
    age_order,
    ordinal_of,
    replica_sets_by_deployment,
    same_template,
    template_from_pod,
    with_hash,
    without_hash,
)


def rebuild_owners(store: Store) -> frozenset[str]:
    """Add the missing controllers to the store, and return their workloads."""
    rebuilt: set[str] = set()
    for owner in list(filter(None, store.pods.by_owner.keys())):
        namespace, kind, name = split_ref(owner)
        if kind not in _BUILDERS or key_of(owner) in store.tables[kind]:
            continue
        pods = sorted(store.pods.owned_by(owner), key=lambda pod: (pod.created_ms, pod.name))
        if not all(pod.terminal for pod in pods):
            meta = ObjectMeta(name, namespace, uid=owner)
            store.tables[kind].put(_BUILDERS[kind](meta, pods, store))
            rebuilt.add(pods[0].workload)
    for deployment, sets in replica_sets_by_deployment(store).items():
        if deployment not in store.deployments:
            store.deployments.put(_deployment(deployment, sets))
            rebuilt.add(store.deployments[deployment].ref)
        _match_current(store.deployments[deployment], sets, store, rebuilt)
    for daemon_set in list(store.daemon_sets):
        _find_update_revision(daemon_set, store)
    return frozenset(rebuilt)


def _replica_set(meta: ObjectMeta, pods: list[Pod], store: Store) -> Object:
    newest = pods[-1]
    template = template_from_pod(newest)
    if w.TEMPLATE_HASH in newest.labels:
        template = with_hash(template, newest.labels[w.TEMPLATE_HASH])
    parent = implied_parent(newest.snapshot_pod.metadata) if newest.snapshot_pod else None
    created = newest.snapshot_pod.metadata.creation_timestamp if newest.snapshot_pod else None
    meta = replace(meta, owner_references=(parent,) if parent else (), creation_timestamp=created)
    selector = LabelSelector(template.metadata.labels)
    return w.ReplicaSet(meta, spec=w.ReplicaSetSpec(template, selector, _active(pods)))


def _stateful_set(meta: ObjectMeta, pods: list[Pod], store: Store) -> Object:
    newest = pods[-1]
    own = [
        volume
        for volume in newest.template.spec.volumes
        if (source := volume.persistent_volume_claim)
        and source.claim_name == f"{volume.name}-{newest.name}"
    ]
    claims = []
    for volume in own:
        claim = store.claims.get(f"{meta.namespace}/{volume.name}-{newest.name}")
        blank = ClaimTemplate(ObjectMeta(volume.name))
        claims.append(replace(blank, spec=replace(claim.spec, volume_name="")) if claim else blank)
    volumes = tuple(v for v in newest.template.spec.volumes if v not in own)
    template = template_from_pod(newest, replace(newest.template.spec, volumes=volumes))
    spec = w.StatefulSetSpec(
        template,
        LabelSelector(template.metadata.labels),
        max(map(ordinal_of, pods)) + 1,
        volume_claim_templates=tuple(claims),
    )
    return w.StatefulSet(meta, spec=spec)


def _daemon_set(meta: ObjectMeta, pods: list[Pod], store: Store) -> Object:
    # The controller overwrites each pod's required node affinity with its node's name. So the
    # template's own affinity is lost, and the nodes that have a pod stand in for it.
    spec = pods[-1].template.spec
    terms = tuple(
        term
        for pod in pods
        if (required := pod.template.spec.affinity.node_affinity.required)
        for term in required.node_selector_terms
    )
    preferred = spec.affinity.node_affinity.preferred
    nodes = NodeAffinity(NodeSelector(terms) if terms else None, preferred)
    everywhere = {pod.node for pod in pods} >= set(store.nodes.keys())
    affinity = replace(spec.affinity, node_affinity=NodeAffinity() if everywhere else nodes)
    template = template_from_pod(pods[-1], replace(spec, affinity=affinity))
    return w.DaemonSet(
        meta, spec=w.DaemonSetSpec(template, LabelSelector(template.metadata.labels))
    )


def _job(meta: ObjectMeta, pods: list[Pod], store: Store) -> Object:
    count = max(1, _active(pods))
    return w.Job(meta, spec=w.JobSpec(template_from_pod(pods[-1]), count, count))


_BUILDERS: Final = {
    "ReplicaSet": _replica_set,
    "StatefulSet": _stateful_set,
    "DaemonSet": _daemon_set,
    "Job": _job,
}


def _active(pods: list[Pod]) -> int:
    return sum(pod.active for pod in pods)


def _deployment(key: str, sets: Sequence[w.ReplicaSet]) -> w.Deployment:
    namespace, name = key.split("/", 1)
    newest = max(sets, key=age_order).spec
    template = without_hash(newest.template)
    selector = LabelSelector(template.metadata.labels)
    # During a rollout the sum includes the surge, so the largest set is the safer count.
    replicas = max(replica_set.spec.replicas for replica_set in sets)
    spec = w.DeploymentSpec(template, selector, replicas, newest.min_ready_seconds)
    return w.Deployment(ObjectMeta(name, namespace, uid=key), spec=spec)


def _match_current(
    deployment: w.Deployment, sets: Sequence[w.ReplicaSet], store: Store, rebuilt: set[str]
) -> None:
    """Copy the Deployment's template to its newest ReplicaSet, if that is evidently up to date."""
    if deployment.spec.paused or any(same_template(deployment, rs) for rs in sets):
        return
    newest = max(sets, key=age_order)
    revision = deployment.metadata.annotations.get(REVISION)
    same_revision = revision is not None and revision == newest.metadata.annotations.get(REVISION)
    if deployment.spec.replicas and not newest.spec.replicas:
        # Recreate empties the old ReplicaSet first, and only then takes a new revision.
        return
    images = {c.image for c in newest.spec.template.spec.containers}
    same_images = all(c.image in images for c in deployment.spec.template.spec.containers)
    if same_revision or (deployment.ref in rebuilt and same_images):
        template_hash = newest.spec.template.metadata.labels.get(w.TEMPLATE_HASH, "")
        template = with_hash(deployment.spec.template, template_hash)
        store.replica_sets.put(replace(newest, spec=replace(newest.spec, template=template)))


def _find_update_revision(daemon_set: w.DaemonSet, store: Store) -> None:
    """A DaemonSet's status names no update revision, so take that of its newest generation."""
    status = daemon_set.status
    pods = store.pods.owned_by(daemon_set.ref)
    updated = status.updated_number_scheduled
    # The status leaves out the nodes that are down, whose old pods are replaced once they return.
    mixed = len({pod.labels.get(w.REVISION_HASH) for pod in pods}) > 1
    behind = mixed or updated < status.current_number_scheduled
    if status.update_revision or not (pods and behind):
        return
    newest = max(pods, key=lambda pod: (pod.labels.get(GENERATION, "").zfill(9), pod.created_ms))
    revision = newest.labels.get(w.REVISION_HASH, "") if updated else "next"
    store.daemon_sets.put(replace(daemon_set, status=replace(status, update_revision=revision)))
