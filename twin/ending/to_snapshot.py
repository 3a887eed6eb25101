"""Turns the cluster of a run back into a snapshot, for later runs to start from."""

import dataclasses
from datetime import datetime, timedelta

from msgspec.structs import replace

from twin.model.meta import Condition, Object, ObjectMeta
from twin.model.node import Node
from twin.model.ownership import GUARD, reference_to
from twin.model.pod import PENDING, Pod
from twin.model.podspec import ContainerState, ContainerStatus, PodObject, PodStatus, StateDetail
from twin.model.snapshot import Snapshot
from twin.world import World


def export(world: World) -> Snapshot:
    store = world.store
    objects: dict[str, list[Object]] = {k: list(t) for k, t in store.tables.items() if len(t)}
    objects[PodObject.kind()] = [pod_object(world, pod) for pod in store.pods]
    if len(store.nodes):
        objects[Node.kind()] = [_without_volumes(node) for node in store.nodes]
    now = _moment(world, world.clock.now_ms)
    snapshot = dataclasses.replace(world.base.snapshot, objects=objects, taken_at=now, leases=())
    return dataclasses.replace(snapshot, routes=world.wiring.routes, mentions=world.wiring.mentions)


def _without_volumes(node: Node) -> Node:
    """Disks may have moved since time zero, so the next run goes by where their pods are."""
    if not (node.status.volumes_attached or node.status.volumes_in_use):
        return node
    return replace(node, status=replace(node.status, volumes_attached=(), volumes_in_use=()))


def pod_object(world: World, pod: Pod) -> PodObject:
    """Return the pod in the API's shape."""
    if pod.snapshot_pod and pod is world.base.store.pods.get(pod.key):
        return pod.snapshot_pod
    meta = pod.snapshot_pod.metadata if pod.snapshot_pod else _new_metadata(world, pod)
    meta = replace(meta, labels=pod.labels)
    if pod.deleted_ms is not None:
        deadline = _moment(world, pod.deleted_ms + pod.grace_ms)
        meta = replace(
            meta, deletion_timestamp=deadline, deletion_grace_period_seconds=pod.grace_ms // 1000
        )
    return PodObject(meta, "v1", spec=world.api.spec_of(pod), status=_status(world, pod))


def _new_metadata(world: World, pod: Pod) -> ObjectMeta:
    owners = reference_to(pod.owner) if pod.owner and pod.owner_kind != GUARD else ()
    siblings = world.base.store.pods.owned_by(pod.owner) if pod.owner else []
    if siblings and siblings[0].snapshot_pod:
        owners = siblings[0].snapshot_pod.metadata.owner_references
    return ObjectMeta(
        pod.name,
        pod.namespace,
        f"settled-{pod.uid}",
        annotations=pod.annotations or {},
        owner_references=owners,
        creation_timestamp=_moment(world, pod.created_ms),
    )


def _status(world: World, pod: Pod) -> PodStatus:
    ready = Condition("Ready", str(pod.ready), "", _moment(world, pod.ready_since_ms))
    status = pod.snapshot_pod.status if pod.snapshot_pod else PodStatus()
    if pod.snapshot_pod is None or pod.ready != world.base.store.pods[pod.key].ready:
        # The states get no timestamps, or later runs would take them for observed start-up times.
        # A pod that is not Ready starts afresh.
        waiting = ContainerState(waiting=StateDetail("ContainerCreating"))
        state = ContainerState(running=StateDetail()) if pod.ready else waiting
        names = (container.name for container in pod.template.spec.containers)
        containers = tuple(ContainerStatus(name, pod.ready, 0, state) for name in names)
        status = PodStatus(conditions=(ready,), container_statuses=containers)
    return replace(
        status,
        phase=pod.phase or PENDING,
        reason=pod.reason,
        nominated_node_name=pod.nominated_node,
    )


def _moment(world: World, at_ms: int) -> datetime:
    return world.base.time_zero + timedelta(milliseconds=at_ms)
