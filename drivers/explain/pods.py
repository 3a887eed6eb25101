"""Finds the pods that `twin explain` is asked about, and has the scheduler judge each."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from twin.drivers.explain.next_pod import create_claim, create_ephemeral_claims, sample_pod
from twin.drivers.inputs.manifests.manifest import Manifest
from twin.drivers.inputs.manifests.merging import applied
from twin.errors import InputError, RefusedError, suggest
from twin.model.meta import Object
from twin.model.pod import Pod
from twin.model.podspec import PodObject
from twin.model.snapshot import find_kind
from twin.model.storage import PersistentVolumeClaim
from twin.scenarios.names import name_key, object_key, parse_namespaced, parse_object
from twin.scheduler.cluster import Cluster
from twin.scheduler.config import SchedulerConfig
from twin.scheduler.explain import Explanation, explain
from twin.world import World

if TYPE_CHECKING:
    from twin.drivers.simulated.prepared import PreparedCluster


def explain_pods(
    prepared: "PreparedCluster", names: Sequence[str], manifests: Sequence[Manifest], namespace: str
) -> list[Explanation]:
    """Explain the named pods, else those of the manifests, else the pending ones."""
    world = World(prepared.base, prepared.profile.config(), seed=1)
    proposed = _proposed(manifests, world)
    if names:
        pods = [_named(name, namespace, proposed, world) for name in dict.fromkeys(names)]
    elif proposed:
        pods = proposed
    else:
        pods = [pod for pod in world.store.pods.on("") if pod.active]
        if manifests and not pods:
            raise InputError("-f has no pod or workload, and none is pending; name a pod")
    cluster = Cluster(world)
    return [explain(pod, cluster, prepared.scheduler or SchedulerConfig()) for pod in pods]


def _proposed(manifests: Sequence[Manifest], world: World) -> list[Pod]:
    """Store the manifests' other objects, and return a pod for each pod or workload."""
    store = world.store
    items = [(manifest, item) for manifest in manifests if (item := _applied(manifest, world))]
    claims = []
    for _, item in items:
        if isinstance(item, PersistentVolumeClaim) and item.key not in store.claims:
            claims.append(item)
        elif not isinstance(item, PodObject):
            store.tables[item.kind()].put(item)
    for claim in claims:
        create_claim(claim, world)
    pods = (_pod_of(item, f"{m.source}: {item.kind()} {item.name}", world) for m, item in items)
    return [pod for pod in pods if pod]


def _pod_of(item: Object, where: str, world: World) -> Pod | None:
    try:
        pod = world.api.admit(item) if isinstance(item, PodObject) else sample_pod(item, world)
    except RefusedError as error:
        raise InputError(f"{where}: {error}") from None
    if pod:
        create_ephemeral_claims(pod, world)
    return pod


def _applied(manifest: Manifest, world: World) -> Object | None:
    """Apply the manifest. A Pod is never merged with an existing pod of the same name."""
    current = world.store.find(f"{manifest.namespace}/{manifest.kind}/{manifest.name}")
    try:
        return applied(current, manifest, world.base.snapshot.salt)
    except RefusedError as error:
        raise InputError(str(error)) from None


def _named(text: str, namespace: str, proposed: list[Pod], world: World) -> Pod:
    pods = world.store.pods
    parts = text.split("/")
    kind = find_kind(parts[-2]) if len(parts) > 1 else None
    if kind not in (None, "Pod") and text not in pods:
        ref = object_key(parse_object(text), namespace)
        item = world.store.find(ref)
        pod = _pod_of(item, ref, world) if item else None
        if pod is None:
            workloads = {other.workload for other in pods}
            raise InputError(f'no workload "{ref}"{suggest(ref, workloads)}')
        return pod
    key = name_key(parse_namespaced(text, "Pod"), namespace)
    pod = next((pod for pod in proposed if pod.key == key), None) or pods.get(key)
    if pod is None:
        every = [other.key for other in (*proposed, *pods)]
        elsewhere = [other for other in every if other.endswith(f"/{parts[-1]}")]
        fix = f'; use "{elsewhere[0]}"' if elsewhere else suggest(key, every)
        raise InputError(f'no pod "{key}"{fix}')
    return pod
