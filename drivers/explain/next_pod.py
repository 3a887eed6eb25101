"""The next pod that a workload would create, to be explained without creating it."""

from msgspec.structs import replace

from twin.apiserver.admission.injection import with_injections
from twin.apiserver.volume_binding import bind, find_volume, waits_for_consumer
from twin.controllers.podcontrol import template_hash
from twin.model import workloads as w
from twin.model.argo import Rollout
from twin.model.meta import Object, ObjectMeta
from twin.model.pod import Pod
from twin.model.podspec import ClaimSource, PodSpec, Volume
from twin.model.selector import LabelSelector
from twin.model.storage import PersistentVolumeClaim
from twin.start.argo_rollouts import with_referenced_template
from twin.start.daemonset_nodes import daemon_template
from twin.world import World


def sample_pod(item: Object, world: World) -> Pod | None:
    """Return the object's next pod, if it makes pods. Store the ReplicaSet or claims it needs."""
    name, workload = item.name, item.ref
    if isinstance(item, Rollout):
        item = with_referenced_template(item, world.store)
        if not item.spec.template.spec.containers:
            return None
    if isinstance(item, w.Deployment):
        item = _replica_set(item, world)
    if isinstance(item, w.CronJob):
        source = item.spec.job_template.spec.template
    elif isinstance(item, w.ReplicaSet | w.StatefulSet | w.DaemonSet | w.Job):
        source = item.spec.template
    else:
        return None
    if isinstance(item, w.StatefulSet):
        name = f"{name}-{item.spec.ordinals.start}"
    labels, spec = with_injections(world.base, workload, item.ref, name, source)
    if isinstance(item, w.DaemonSet):
        spec = replace(spec, tolerations=daemon_template(item).spec.tolerations)
    elif isinstance(item, w.StatefulSet):
        spec = _with_claims(item, name, spec, world)
    template = world.api.admission.mutate(item.namespace, labels, spec)
    pod = world.api.new_pod(name, template, item.ref, workload)
    return replace(pod, node=spec.node_name, gates=tuple(g.name for g in spec.scheduling_gates))


def _replica_set(deployment: w.Deployment, world: World) -> w.ReplicaSet:
    """Find or create the current ReplicaSet, whose selector default spreading uses."""
    wanted, selector = deployment.spec.template, deployment.spec.selector
    for existing in world.store.replica_sets.in_namespace(deployment.namespace):
        template = existing.spec.template
        labels = {k: v for k, v in template.metadata.labels.items() if k != w.TEMPLATE_HASH}
        if (labels, template.spec) == (wanted.metadata.labels, wanted.spec):
            return existing
    hashed = {w.TEMPLATE_HASH: template_hash(wanted)}
    metadata = replace(wanted.metadata, labels=wanted.metadata.labels | hashed)
    created = w.ReplicaSet(
        metadata=replace(deployment.metadata, name=f"{deployment.name}-{hashed[w.TEMPLATE_HASH]}"),
        spec=w.ReplicaSetSpec(
            replace(wanted, metadata=metadata),
            LabelSelector(selector.match_labels | hashed, selector.match_expressions),
        ),
    )
    world.store.replica_sets.put(created)
    return created


def _with_claims(stateful: w.StatefulSet, pod_name: str, spec: PodSpec, world: World) -> PodSpec:
    volumes = {volume.name: volume for volume in spec.volumes}
    for template in stateful.spec.volume_claim_templates:
        own = template.metadata.name
        metadata = replace(
            template.metadata, name=f"{own}-{pod_name}", namespace=stateful.namespace
        )
        claim = PersistentVolumeClaim(metadata, spec=template.spec)
        volumes[own] = Volume(own, ClaimSource(claim.name))
        # A pod in the snapshot had its claim, whether or not that was collected.
        if f"{claim.namespace}/{pod_name}" not in world.store.pods:
            create_claim(claim, world)
    return replace(spec, volumes=tuple(volumes.values()))


def create_claim(claim: PersistentVolumeClaim, world: World) -> None:
    """Store a claim unless it exists, and bind it if the PV controller would."""
    store = world.store
    if claim.key not in store.claims:
        store.claims.put(claim)
        if not waits_for_consumer(store, claim):
            if volume := find_volume(store, claim, None):
                bind(store, claim, volume)
            elif not claim.spec.volume_name:
                world.provision(claim, None)


def create_ephemeral_claims(pod: Pod, world: World) -> None:
    for volume in pod.template.spec.volumes:
        if volume.ephemeral:
            metadata = ObjectMeta(f"{pod.name}-{volume.name}", pod.namespace)
            spec = volume.ephemeral.volume_claim_template.spec
            create_claim(PersistentVolumeClaim(metadata, spec=spec), world)
