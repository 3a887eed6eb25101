"""Ways to divide nodes into batches."""

import math
from collections import Counter
from collections.abc import Sequence
from itertools import zip_longest
from typing import TypeAlias

from twin.drivers.studies.nodes import movable, natural, out_of_service
from twin.engine.store import Store
from twin.model.node import Node
from twin.model.quantity import CPU, MEMORY, amounts

Batches: TypeAlias = tuple[tuple[str, ...], ...]


def in_name_order(nodes: Sequence[Node], size: int) -> Batches:
    names = [node.name for node in nodes]
    return tuple(tuple(names[start : start + size]) for start in range(0, len(names), size))


class Batcher:
    def __init__(self, store: Store, nodes: Sequence[Node]) -> None:
        self._store, self._nodes = store, nodes
        self._pods = {n.name: Counter(p.workload for p in movable(store, n.name)) for n in nodes}
        self._replicas: Counter[str] = Counter()
        for pods in self._pods.values():
            self._replicas.update(pods)

    def alternatives(self, number: int) -> list[Batches]:
        """Return up to three ways to make this many batches, the most promising first."""
        size = math.ceil(len(self._nodes) / number)
        by_zone = in_name_order(sorted(self._nodes, key=lambda node: node.zone), size)
        ways = self.spread(number), by_zone, in_name_order(self._nodes, size)
        return list(dict.fromkeys(ways))

    def spread(self, number: int) -> Batches:
        """Keep each workload's nodes in different batches, and the batches equal in size."""
        size = math.ceil(len(self._nodes) / number)
        batches: list[list[str]] = [[] for _ in range(number)]
        shares: dict[str, Counter[int]] = {}
        # Nodes that hold a large share of some workload are the hardest to place, so they go first.
        for name in sorted(self._pods, key=self._constraint, reverse=True):
            clashes: dict[int, float] = {}
            for workload, pods in self._pods[name].items():
                for index, others in shares.get(workload, Counter()).items():
                    clash = pods * others / self._replicas[workload] ** 2
                    clashes[index] = clashes.get(index, 0) + clash
            roomy = (index for index, batch in enumerate(batches) if len(batch) < size)
            best = min(roomy, key=lambda index: (clashes.get(index, 0), len(batches[index])))
            batches[best].append(name)
            for workload, pods in self._pods[name].items():
                shares.setdefault(workload, Counter())[best] += pods
        return tuple(tuple(sorted(batch, key=natural)) for batch in batches if batch)

    def most_at_once(self, surge: Sequence[Node]) -> int:
        """Return how many nodes can be out while the others have room for all requests."""
        store = self._store
        serving = [node for node in store.nodes if not out_of_service(node)]
        most = len(self._nodes)
        for resource in (CPU, MEMORY):
            spare = sum(amounts(node.allocatable).get(resource, 0) for node in (*serving, *surge))
            pods = (pod for node in serving for pod in store.pods.on(node.name) if pod.occupies)
            spare -= sum(pod.template.requests.get(resource, 0) for pod in pods)
            if total := sum(amounts(node.allocatable).get(resource, 0) for node in self._nodes):
                most = min(most, spare * len(self._nodes) // total)
        return max(most, 1)

    def _constraint(self, name: str) -> float:
        return sum((pods / self._replicas[each]) ** 2 for each, pods in self._pods[name].items())


def surge_models(nodes: Sequence[Node], number: int) -> list[Node]:
    """Return an existing node to copy for each surge node, taking the zones in turn."""
    zones: dict[str, list[Node]] = {}
    for node in nodes:
        zones.setdefault(node.zone, []).append(node)
    turns = [node for turn in zip_longest(*zones.values()) for node in turn if node]
    return [turns[index % len(turns)] for index in range(number)]
