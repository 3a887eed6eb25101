"""Names the unmodelled fields and the operators of the objects that a run touched."""

from collections.abc import Iterator
from itertools import chain
from typing import Final

from twin.model import storage
from twin.model.autoscaling import HorizontalPodAutoscaler
from twin.model.karpenter import NODE_POOL, NodePool
from twin.model.meta import Object
from twin.model.ownership import operator_of
from twin.model.pod import Pod
from twin.start.base import Base
from twin.world import World

_FIELDS: Final = "Fields that the twin does not model change nothing"
_OPERATORS: Final = "Operators leave alone what they own"


def name_touched(world: World) -> None:
    """Call this when the run has ended."""
    stopped, evicted, nodes = _touched(world)
    store, base, created = world.store, world.base, world.api.new_pods
    for workload in created:
        if source := _source_of(world, workload):
            name_fields(world, source, workload)
        for autoscaler in base.derived(_autoscalers).get(workload, ()):
            name_fields(world, autoscaler)
    for key in chain(*created.values()) if store.claims else ():
        if (pod := store.pods.get(key)) and pod.template.spec.volumes:
            for each in _storage_of(world, pod):
                name_fields(world, each)
    for workload in evicted:
        for pod in base.pods_of(workload)[:1]:
            for budget in store.budgets_of(pod.template):
                name_fields(world, budget)
                _name_operator(world, budget)
    for workload in {**created, **stopped}:
        _name_operator(world, store.find(workload))
    for name in nodes:
        if node := store.nodes.get(name) or base.store.nodes.get(name):
            name_fields(world, node)
            if pool := base.store.table(NodePool).get(node.labels.get(NODE_POOL, "")):
                name_fields(world, store.find(pool.ref) or pool)
            else:
                _name_operator(world, node)
    for traffic in world.config.traffic:
        if service := store.services.get(traffic.target):
            name_fields(world, service)


def name_fields(world: World, item: Object, ref: str = "") -> None:
    if marks := item.metadata.blind_spots:
        names = ", ".join(sorted({mark.partition(".")[2] for mark in marks}))
        world.history.assume(_FIELDS, f"{ref or item.ref.lstrip('/')} ({names})")


def _touched(world: World) -> tuple[dict[str, None], dict[str, None], dict[str, None]]:
    """Return the workloads that lost pods, those that faced a drain, and the nodes."""
    stopped: dict[str, None] = {}
    evicted: dict[str, None] = {}
    nodes: dict[str, None] = {}
    for event in world.history.timeline:
        what = event.event
        if event.kind == "Node":
            nodes[event.name] = None
        elif what == "notServing":
            stopped[event.workload] = None
        elif what == "evictionBlocked" or event.reason == "Drained":
            evicted[event.workload] = None
    return stopped, evicted, nodes


def _source_of(world: World, workload: str) -> Object | None:
    """Return the workload's controller, or one of its pods if the snapshot has no controller."""
    base = world.base
    if workload not in base.provenance.rebuilt and (controller := world.store.find(workload)):
        return controller
    return next((pod.snapshot_pod for pod in base.observed_pods(workload)), None)


def _storage_of(world: World, pod: Pod) -> Iterator[Object]:
    table = world.store.table
    for key in pod.template.claims(pod.name):
        if claim := table(storage.PersistentVolumeClaim).get(key):
            volume = table(storage.PersistentVolume).get(claim.spec.volume_name)
            kind = table(storage.StorageClass).get(claim.spec.storage_class_name or "")
            driver = table(storage.CSIDriver).get(volume.driver) if volume else None
            yield from filter(None, (claim, volume, kind, driver))


def _autoscalers(base: Base) -> dict[str, list[Object]]:
    found: dict[str, list[Object]] = {}
    for each in base.store.table(HorizontalPodAutoscaler):
        found.setdefault(each.target_ref, []).append(each)
    return found


def _name_operator(world: World, item: Object | None) -> None:
    if item and (owner := operator_of(item.metadata)):
        world.history.assume(_OPERATORS, f"{item.ref.lstrip('/')} ({owner.kind}/{owner.name})")
