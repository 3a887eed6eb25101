"""The edits that add nodes, each a copy of one that the cluster has."""

from collections.abc import Iterator, Sequence
from itertools import cycle, islice
from typing import Any, Final

from twin.drivers.inputs.snapshot.fields import to_raw
from twin.drivers.studies.fix.edits import Edit
from twin.drivers.studies.nodes import chosen_nodes, workers
from twin.model.meta import HOSTNAME
from twin.model.node import Node
from twin.model.quantity import CPU, MEMORY, amounts
from twin.reports.words import listing
from twin.scenarios.actions import NodeAction
from twin.scenarios.format import Scenario
from twin.start.base import Base

_CAVEAT: Final = "kubectl cannot apply a machine: add it to the node pool"


class MoreNodes:
    def __init__(
        self, base: Base, scenario: Scenario, workloads: Sequence[str], earlier: Sequence[Edit]
    ) -> None:
        """Copy, in each zone, a node that is disrupted, runs the workloads, or could run them."""
        nodes, pool = base.store.nodes, workers(chosen_nodes(base.store))
        pods = [pod for ref in workloads for pod in base.pods_of(ref)]
        names = [s.action.node for s in scenario.steps if isinstance(s.action, NodeAction)]
        names += [pod.node for pod in pods]
        likes = [nodes[name] for name in names if name and name in nodes]
        for template in (pod.template for pod in pods[:1]):
            likes += [n for n in pool if template.selects(n) and template.tolerates_node(n)]
        by_zone: dict[str, Node] = {}
        for node in (*likes, *pool[:1]):
            if not node.is_control_plane:
                by_zone.setdefault(node.zone, node)
        self._likes = list(by_zone.values())
        self._taken = {*nodes.keys(), *(name for edit in earlier for name in edit.nodes)}
        # As many again as the cluster has, for each zone, make up for any loss.
        self.most = len(pool) + len(by_zone)

    def edits(self, count: int) -> list[Edit]:
        """Return the ways to add so many: over the zones in turn, or all in one of them."""
        ways = [[like] * count for like in self._likes]
        if count > 1 and self._likes[1:]:
            ways.insert(0, list(islice(cycle(self._likes), count)))
        return [self.copies(likes) for likes in ways]

    def copies(self, likes: Sequence[Node]) -> Edit:
        nodes = {name: _copy(like, name) for like, name in zip(likes, self._names(), strict=False)}
        rooms = [amounts(like.allocatable) for like in likes]
        cpu, memory = (sum(room.get(each, 0) for room in rooms) for each in (CPU, MEMORY))
        names = [like.name for like in likes]
        text = f"provide one more node like {names[0]}"
        if len(set(names)) > 1:
            shares = (f"{names.count(name)} like {name}" for name in names)
            text = f"provide {len(names)} more nodes: {listing(shares, len(names))}"
        elif names[1:]:
            text = f"provide {len(names)} more nodes like {names[0]}"
        return Edit(
            f"/Node/{next(iter(nodes))}", "node", text, {}, cpu, memory, _CAVEAT, nodes=nodes
        )

    def _names(self) -> Iterator[str]:
        names = (f"one-more-node-{n}" for n in range(1, len(self._taken) + self.most + 2))
        return (name for name in names if name not in self._taken)


def _copy(like: Node, name: str) -> dict[str, Any]:
    lasting = [t for t in like.spec.taints if not t.key.startswith("node.kubernetes.io")]
    return {
        "metadata": {"labels": like.labels | {HOSTNAME: name}},
        "spec": {"taints": to_raw(lasting)},
        "status": {"capacity": to_raw(like.allocatable), "allocatable": to_raw(like.allocatable)},
    }
