"""The scheduler's cache: the nodes, and the pods that are bound, assumed or nominated there.

Upstream: pkg/scheduler/backend/cache/cache.go, pkg/scheduler/backend/queue/nominator.go,
pkg/scheduler/schedule_one.go.
"""

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from twin.derived import DerivedCache
from twin.engine.store import Store
from twin.model.meta import ObjectMeta
from twin.model.node import Node
from twin.model.pod import TERMINAL, Pod
from twin.model.storage import PersistentVolumeClaim
from twin.model.template import Template
from twin.scheduler.arrays import Ints, Mask
from twin.scheduler.node_resources import NodeResources
from twin.scheduler.nodes import NodeTable
from twin.scheduler.pod_info import PodInfoIndex
from twin.scheduler.topology_counts import Group, TopologyCounts
from twin.start.base import Base
from twin.world import World


class Survey(NamedTuple):
    """The initial content of the cache. It is built once for a base, and each run forks it."""

    nodes: NodeTable
    room: NodeResources
    constraints: PodInfoIndex
    nominees: list[Pod]


def survey(store: Store) -> Survey:
    nodes = NodeTable(list(store.nodes))
    for name in store.pods.by_node.keys():
        if name and name not in nodes.row_of:
            _add_absent_row(nodes, name)
    row_of = nodes.row_of
    placed: dict[Template, list[int]] = {}
    for pod in store.pods:
        if pod.node and pod.phase not in TERMINAL:
            placed.setdefault(pod.template, []).append(row_of[pod.node])
    nominees = [pod for pod in store.pods.on("") if pod.nominated_node]
    return Survey(nodes, NodeResources(nodes.objects, placed), PodInfoIndex(placed), nominees)


def survey_base(base: Base) -> Survey:
    return survey(base.store)


class Cluster(DerivedCache):
    """What plugins read. Its owner passes each later change to `on_node` or `on_pod`.

    A pod is "placed" if it is bound to a node, or assumed: its node is chosen, but not yet bound.
    """

    def __init__(self, world: World, surveyed: Survey | None = None) -> None:
        surveyed = surveyed or survey(world.store)
        self._derived = {}
        self.world = world
        self.store = world.store
        self.version = world.base.version
        self.nodes = surveyed.nodes.fork()
        self.room = surveyed.room.fork()
        self.topology = TopologyCounts(self.store, surveyed.constraints, self.locate)
        # Grows with each change that could alter the result of scheduling a pod.
        self.generation = 0
        self.nominations: dict[str, tuple[Pod, int]] = {}
        self._assumed: dict[int, dict[str, Pod]] = {}
        # Pods that are not where the store says: the row of an assumed one, None for a lifted one.
        self._moved: dict[str, int | None] = {}
        for pod in surveyed.nominees:
            self._nominate(pod)

    def locate(self, pod: Pod) -> int | None:
        """Return the row of the node on which the pod is placed."""
        if pod.key in self._moved:
            return self._moved[pod.key]
        if pod.node and pod.phase not in TERMINAL:
            return self.nodes.row_of[pod.node]
        return None

    def claimed_row(self, pod: Pod) -> int | None:
        """Return the row of the node on which the pod is placed, or to which it is nominated."""
        return self.nominations[pod.key][1] if pod.key in self.nominations else self.locate(pod)

    def pods_on(self, row: int) -> list[Pod]:
        bound = self.store.pods.on(self.nodes.names[row])
        staying = [pod for pod in bound if pod.phase not in TERMINAL and pod.key not in self._moved]
        return [*staying, *self._assumed.get(row, {}).values()]

    def hosts_of(self, groups: Iterable[Group]) -> Mask:
        """Return the nodes that have a pod of any of these groups."""
        return self.nodes.only(row for group in groups for row in group.rows)

    def claims_of(self, pod: Pod) -> list[PersistentVolumeClaim]:
        """Return those of the pod's claims that exist."""
        return [*filter(None, map(self.store.claims.get, pod.template.claims(pod.name)))]

    def saw(self, kind: str) -> bool:
        """Whether the store has every object of this kind, so that a missing one does not exist."""
        return self.world.base.saw(kind) or kind in self.world.config.assume_none

    def free_for(self, pod: Pod, resource: str) -> Ints:
        free = self.room.free[resource]
        return free - self.reserved(pod, resource) if self.nominations else free

    def reserved(self, pod: Pod, resource: str) -> Ints | int:
        """Return the requests of other nominated pods of no lower priority."""
        reserved = self.room.reserved_from(pod.template.priority, resource)
        own, row = self.nominations.get(pod.key, (None, 0))
        if own and own.template.priority >= pod.template.priority:
            reserved[row] -= self.room.charge(own.template).get(resource, 0)
        amounts: Ints | int = reserved
        return amounts

    def assume(self, pod: Pod, row: int) -> None:
        """Count a pod on a node before it is bound there. Upstream: Scheduler.assume."""
        if pod.key in self.nominations:
            self._clear_nomination(pod.key)
        self._add_assumed(pod, row)

    def forget(self, key: str) -> int | None:
        """Undo `assume`, and return the row. Upstream: cacheImpl.ForgetPod."""
        row = self._moved.pop(key, None)
        if row is not None:
            self._count(self._assumed[row].pop(key), row, -1)
        return row

    def lift(self, pod: Pod, row: int) -> None:
        """Take a placed pod off its node for a dry run, until `put_back`."""
        self._count(pod, row, -1)
        self._moved[pod.key] = None
        if not pod.node:
            del self._assumed[row][pod.key]

    def put_back(self, pod: Pod, row: int) -> None:
        if pod.node:
            del self._moved[pod.key]
            self._count(pod, row, 1)
        else:
            self._add_assumed(pod, row)

    @contextmanager
    def without(self, pod: Pod) -> Iterator[None]:
        row = self.locate(pod)
        if row is not None:
            self.lift(pod, row)
        yield
        if row is not None:
            self.put_back(pod, row)

    @contextmanager
    def hosting(self, pods: list[Pod], row: int) -> Iterator[None]:
        """Treat nominated pods as placed, inside the `with` block."""
        for pod in pods:
            self.room.reserve(pod.template, row, -1)
            self._add_assumed(pod, row)
        yield
        for pod in pods:
            self.forget(pod.key)
            self.room.reserve(pod.template, row, 1)

    @contextmanager
    def placing(self, pod: Pod, row: int) -> Iterator[None]:
        """Count a pod that is unbound, or lifted, on a node inside the `with` block."""
        lifted = pod.key in self._moved
        self._add_assumed(pod, row)
        yield
        self.forget(pod.key)
        if lifted:
            self._moved[pod.key] = None

    @contextmanager
    def trying(self, node: Node) -> Iterator[int]:
        """Add an empty node inside the `with` block, and yield its row."""
        self.generation += 1
        row = self.nodes.put(node.name, node)
        self.room.put_node(row, node)
        yield row
        self.nodes.remove(node.name)

    def on_node(self, old: Node | None, new: Node | None) -> None:
        """Upstream: cacheImpl.AddNode, cacheImpl.UpdateNode, cacheImpl.RemoveNode."""
        self.generation += 1
        if new is not None:
            row = self.nodes.put(new.name, new)
            if old is None or old.allocatable != new.allocatable:
                self.room.put_node(row, new)
        elif old is not None:
            self.nodes.remove(old.name)

    def on_pod(self, old: Pod | None, new: Pod | None) -> None:
        """Upstream: cacheImpl.AddPod, cacheImpl.UpdatePod, cacheImpl.RemovePod."""
        if old is not None and new is not None and old.template is new.template and new.occupies:
            row = self._row(new.node)
            if self._moved.get(new.key) == row and new.deleted_ms is None:
                # An assumed pod is now bound, and is counted already.
                del self._moved[new.key], self._assumed[row][new.key]
                return
            if old.occupies and old.node == new.node and old.deleted_ms is None:
                if new.deleted_ms is not None:
                    self.generation += 1
                    self.topology.start_terminating(new, row)
                return
        if old is not None:
            if old.occupies:
                self._count(old, self._row(old.node), -1)
            elif old.key in self.nominations:
                self._clear_nomination(old.key)
        if new is not None and new.occupies:
            self._count(new, self._row(new.node), 1)
        assumed = self.forget(old.key) if old is not None else None
        if new is not None and not new.node and new.active:
            if assumed is not None:
                self._add_assumed(new, assumed)
            elif new.nominated_node:
                self._nominate(new)

    def _row(self, name: str) -> int:
        if name not in self.nodes.row_of:
            row = _add_absent_row(self.nodes, name)
            self.room.put_node(row, self.nodes.objects[row])
        return self.nodes.row_of[name]

    def _add_assumed(self, pod: Pod, row: int) -> None:
        self._count(pod, row, 1)
        self._moved[pod.key] = row
        self._assumed.setdefault(row, {})[pod.key] = pod

    def _count(self, pod: Pod, row: int, sign: int) -> None:
        self.generation += 1
        self.room.take(pod.template, row, sign)
        self.topology.count(pod, row, sign)

    def _nominate(self, pod: Pod) -> None:
        """Upstream: nominator.addNominatedPodUnlocked."""
        row = self._row(pod.nominated_node)
        self.generation += 1
        self.nominations[pod.key] = pod, row
        self.room.reserve(pod.template, row, 1)
        # This indexes its affinity terms, which filters must see when they judge other pods.
        self.topology.groups_of(pod.template)

    def _clear_nomination(self, key: str) -> None:
        pod, row = self.nominations.pop(key)
        self.generation += 1
        self.room.reserve(pod.template, row, -1)


def _add_absent_row(nodes: NodeTable, name: str) -> int:
    """Make a row for a node that pods name but that does not exist, in case it is added later."""
    row = nodes.put(name, Node(ObjectMeta(name)))
    nodes.remove(name)
    return row
