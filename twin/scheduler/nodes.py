"""The node table: each node is a row of NumPy arrays, so that plugins judge all nodes at once.

Upstream: pkg/scheduler/backend/cache/node_tree.go,
k8s.io/component-helpers/scheduling/corev1/nodeaffinity/nodeaffinity.go.
"""

from collections.abc import Hashable, Iterable
from copy import copy
from functools import cached_property
from itertools import zip_longest
from typing import Any, Final, TypeVar

import numpy as np

from twin.model.node import PREFER_NO_SCHEDULE, Node, Taint
from twin.model.selector import LabelSelector, NodeSelector, NodeSelectorTerm, Requirement
from twin.scheduler.arrays import Ints, Mask, Rows

V = TypeVar("V")

_MEMO_SIZE: Final = 1024


class Memo(dict[Hashable, Any]):
    """A cache that is emptied when it is full, since each value is as long as the node table."""

    def keep(self, key: Hashable, value: V) -> V:
        if len(self) >= _MEMO_SIZE:
            self.clear()
        self[key] = value
        return value


class Domains:
    """The domains of one topology key, numbered from 1. It is immutable.

    For nodes in the zones a, b, a and none, `ids` is [1, 2, 1, 0] and `numbers` {"a": 1, "b": 2}.
    """

    def __init__(self, ids: Rows, numbers: dict[str, int]) -> None:
        self.ids = ids
        self.numbers = numbers
        self.size = len(numbers) + 1

    @cached_property
    def missing(self) -> Mask | None:
        """The nodes that lack the label, or None if all have it."""
        missing: Mask = self.ids == 0
        return missing if missing.any() else None

    @cached_property
    def populated(self) -> Rows:
        """The numbers of the domains that have a node."""
        return np.bincount(self.ids)[1:].nonzero()[0] + 1

    @cached_property
    def id_list(self) -> list[int]:
        """`ids`, in the form that is faster to read one at a time."""
        ids: list[int] = self.ids.tolist()
        return ids

    @cached_property
    def values(self) -> list[str]:
        return ["", *self.numbers]

    @cached_property
    def _one_to_one(self) -> bool:
        return bool(np.array_equal(self.ids, np.arange(1, self.size)))

    def by_node(self, by_domain: Mask) -> Mask:
        """Turn a mask by domain into one by node. The caller must not change the result."""
        return by_domain[1:] if self._one_to_one else by_domain.take(self.ids)

    def among(self, eligible: Mask) -> "Domains":
        """Return the same numbering, with the other nodes in no domain."""
        return self if eligible.all() else Domains(self.ids * eligible, self.numbers)

    def with_value(self, row: int, value: str | None) -> "Domains":
        numbers = self.numbers
        if value is not None and value not in numbers:
            numbers = numbers | {value: self.size}
        return Domains(_with(self.ids, row, 0 if value is None else numbers[value]), numbers)


class NodeTable:
    """A deleted node keeps its row and is `absent`: `size` counts rows, and `count` live nodes.

    Forks share their arrays, so a change replaces an array and never writes into it.
    """

    def __init__(self, nodes: Iterable[Node]) -> None:
        self._zones = {node.name: node.failure_domain for node in nodes}
        by_name = {node.name: node for node in nodes}
        self.names = _zone_order(self._zones)
        self.objects = [by_name[name] for name in self.names]
        self.row_of = {name: row for row, name in enumerate(self.names)}
        self.size = self.count = len(self.names)
        self.absent: Mask = np.zeros(self.size, np.bool_)
        self.cordoned: Mask = np.array([n.spec.unschedulable for n in self.objects], np.bool_)
        # Many nodes share few lists of taints, so each distinct list is judged once.
        self.taint_lists: dict[tuple[Taint, ...], int] = {(): 0}
        # Whether any node has ever had a PreferNoSchedule taint.
        self.soft_taints = False
        self.taint_ids: Rows = np.array([*map(self._taint_id, self.objects)], np.intp)
        self._domains: dict[str, Domains] = {}
        self._order: Rows | None = None
        self._reordered = False
        # Plugins' caches. Nodes, labels and images reset both; taints and cordons, the second.
        self.by_labels = Memo()
        self.by_taints = Memo()

    def fork(self) -> "NodeTable":
        fork = copy(self)
        fork.names, fork.objects = self.names.copy(), self.objects.copy()
        fork.row_of, fork._zones = self.row_of.copy(), self._zones.copy()
        fork.taint_lists = self.taint_lists.copy()
        return fork

    @property
    def order(self) -> Rows | None:
        """The rows in the order in which they are searched, or None if that is 0, 1, 2..."""
        if self._reordered:
            rows = [self.row_of[name] for name in _zone_order(self._zones)]
            self._order, self._reordered = np.array(rows, np.intp), False
        return self._order

    def put(self, name: str, node: Node) -> int:
        """Add or update a node, and return its row."""
        row = self.row_of.setdefault(name, self.size)
        old = self.objects[row] if name in self._zones else None
        if row == self.size:
            self.size += 1
            self.names.append(name)
            self.objects.append(node)
        self.objects[row] = node
        if old is None or old.labels != node.labels or old.status.images != node.status.images:
            if self._zones.get(name) != node.failure_domain:
                self._zones.pop(name, None)
                self._zones[name], self._reordered = node.failure_domain, True
            self._relabel(row, node.labels, absent=False)
        if old is None or old.spec != node.spec:
            self.cordoned = _with(self.cordoned, row, node.spec.unschedulable)
            self.taint_ids = _with(self.taint_ids, row, self._taint_id(node))
            self.by_taints = Memo()
        return row

    def remove(self, name: str) -> None:
        del self._zones[name]
        self._reordered = True
        self._relabel(self.row_of[name], {}, absent=True)

    def domains(self, key: str) -> Domains:
        domains = self._domains.get(key)
        if domains is None:
            numbers: dict[str, int] = {}
            values = [node.metadata.labels.get(key) for node in self.objects]
            ids = [
                0 if value is None or absent else numbers.setdefault(value, len(numbers) + 1)
                for value, absent in zip(values, self.absent.tolist(), strict=True)
            ]
            domains = self._domains[key] = Domains(np.array(ids, np.intp), numbers)
        return domains

    def each_alone(self) -> Domains:
        """Return the topology in which every node is a domain, whatever its labels."""
        domains: Domains = self.by_labels.get("alone") or self.by_labels.keep(
            "alone",
            Domains(np.arange(1, self.size + 1), {n: r + 1 for n, r in self.row_of.items()}),
        )
        return domains

    def filled(self, value: bool) -> Mask:
        return np.full(self.size, value)

    def zeros(self) -> Ints:
        return np.zeros(self.size, np.int64)

    def only(self, rows: Iterable[int]) -> Mask:
        mask = np.zeros(self.size, np.bool_)
        mask[list(rows)] = True
        return mask

    def named(self, names: Iterable[str]) -> Mask:
        return self.only(self.row_of[name] for name in names if name in self.row_of)

    def meeting(self, requirement: Requirement) -> Mask:
        key, domains = requirement.key, self.domains(requirement.key)
        if requirement.operator in ("In", "NotIn"):
            listed = np.zeros(domains.size, np.bool_)
            listed[[domains.numbers[v] for v in requirement.values if v in domains.numbers]] = True
            meets = listed if requirement.operator == "In" else ~listed
        else:
            labels = [{}, *({key: value} for value in domains.numbers)]
            meets = np.array([*map(requirement.matches, labels)])
        return meets.take(domains.ids)

    def selected_by(self, selector: LabelSelector) -> Mask:
        equal = (Requirement(key, "In", (value,)) for key, value in selector.match_labels.items())
        mask = self.filled(True)
        for requirement in (*equal, *selector.match_expressions):
            mask &= self.meeting(requirement)
        return mask

    def matching_term(self, term: NodeSelectorTerm) -> Mask:
        """Upstream: nodeSelectorTerm.match."""
        mask = self.selected_by(LabelSelector({}, term.match_expressions))
        mask &= bool(term.match_expressions or term.match_fields)
        for field in term.match_fields:
            mask &= self.named(field.values) == (field.operator == "In")
        return mask

    def matching(self, selector: NodeSelector) -> Mask:
        """Upstream: NodeSelector.Match."""
        mask: Mask | None = self.by_labels.get(selector)
        if mask is None:
            mask = self.filled(False)
            for term in selector.node_selector_terms:
                mask |= self.matching_term(term)
            self.by_labels.keep(selector, mask)
        return mask

    def _relabel(self, row: int, labels: dict[str, str], absent: bool) -> None:
        self.count = len(self._zones)
        self.absent = _with(self.absent, row, absent)
        self._domains = {k: d.with_value(row, labels.get(k)) for k, d in self._domains.items()}
        self.by_labels, self.by_taints = Memo(), Memo()

    def _taint_id(self, node: Node) -> int:
        taints = tuple(Taint(t.key, t.effect, t.value) for t in node.spec.taints)
        self.soft_taints |= any(taint.effect == PREFER_NO_SCHEDULE for taint in taints)
        return self.taint_lists.setdefault(taints, len(self.taint_lists))


def _with(array: Any, row: int, value: int) -> Any:
    """Return a copy with one entry set, which may be one past the end."""
    changed = array.copy() if row < len(array) else np.resize(array, row + 1)
    changed[row] = value
    return changed


def _zone_order(zones: dict[str, tuple[str, str]]) -> list[str]:
    """Order the nodes round-robin by zone, so that a sample spans them. Upstream: nodeTree.list."""
    by_zone: dict[tuple[str, str], list[str]] = {}
    for name, zone in zones.items():
        by_zone.setdefault(zone, []).append(name)
    return [name for turn in zip_longest(*by_zone.values()) for name in turn if name is not None]
