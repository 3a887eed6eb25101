"""Each node's allocatable resources, and what its pods request of them.

Upstream: pkg/scheduler/framework/types.go.
"""

from array import array
from collections import Counter, defaultdict
from copy import copy
from functools import lru_cache
from typing import Any, Final

import numpy as np

from twin.model.node import Node
from twin.model.quantity import CPU, MEMORY, PODS, amounts
from twin.model.template import Template
from twin.scheduler.arrays import Ints

# Extra columns for NodeResourcesFit's score, in which a missing request counts as a default one.
SCORED: Final = {CPU: " cpu", MEMORY: " memory"}
SCORED_ONLY: Final = frozenset(SCORED.values())
# Larger amounts count as this much (32 PiB), so that a percentage of one fits in 64 bits.
_MAX_AMOUNT: Final = 2**55
_ALL: Final = slice(None)


class Columns(dict[str, Ints]):
    """An amount for each node, by resource. A resource not seen before is all zeros."""

    def __init__(self, size: int) -> None:
        self.size = size

    def __missing__(self, resource: str) -> Ints:
        column = self[resource] = np.zeros(self.size, np.int64)
        return column

    def resized(self, size: int) -> "Columns":
        columns = Columns(size)
        for resource, column in self.items():
            columns[resource][: self.size] = column
        return columns


class _Cells(dict[str, memoryview]):
    """Views of the columns, through which a single amount is quicker to read and write."""

    def __init__(self, columns: Columns) -> None:
        self._columns = columns

    def __missing__(self, resource: str) -> memoryview:
        cells = self[resource] = self._columns[resource].data
        return cells


class _Charges(dict[Template, dict[str, int]]):
    def __missing__(self, template: Template) -> dict[str, int]:
        charge = {PODS: 1, CPU: 0, MEMORY: 0} | template.requests
        scoring = template.scoring_requests
        for resource, scored in SCORED.items():
            charge[scored] = scoring.get(resource, 0)
        self[template] = shared = _shared(tuple(charge.items()))
        return shared


class NodeResources:
    """For example, `free["cpu"][3]` is the millicores on row 3 that no placed pod requests."""

    def __init__(self, nodes: list[Node], placed: dict[Template, list[int]]) -> None:
        self._size = size = len(nodes)
        self._charges = _Charges()
        self.allocatable = Columns(size)
        same_size: dict[object, list[int]] = {}
        for row, node in enumerate(nodes):
            same_size.setdefault(tuple(node.allocatable.items()), []).append(row)
        for rows in same_size.values():
            for resource, value in _allocatable(nodes[rows[0]]).items():
                self.allocatable[resource].put(rows, value)
        self.free = self.allocatable.resized(size)
        self._free_cells = _Cells(self.free)
        self._everywhere: dict[str, bool] = {}
        # By resource, an amount that every node has free, and what all nominated pods request.
        self.floor: dict[str, int] = {}
        self._reserved: Counter[str] = Counter()
        # The row of each change so far. A cache notes the length, to find what is outdated later.
        self.changed = array("i")
        # By priority: the requests of placed pods, their number, and those of nominated pods.
        # Most pods have priority 0, so their requests are not kept: they are all the rest.
        self._requested: dict[int, Columns] = {}
        self._pods: defaultdict[int, int] = defaultdict(int)
        self._nominated: dict[int, Columns] = {}
        alike: dict[tuple[int, tuple[tuple[str, int], ...]], list[int]] = {}
        for template, rows in placed.items():
            charge = tuple(self._charges[template].items())
            alike.setdefault((template.priority, charge), []).extend(rows)
        for (priority, charge), rows in alike.items():
            self._pods[priority] += len(rows)
            where = np.array(rows, np.intp)
            for resource, value in charge:
                np.subtract.at(self.free[resource], where, value)
                if priority:
                    np.add.at(self._of(self._requested, priority)[resource], where, value)

    def fork(self) -> "NodeResources":
        fork = copy(self)
        fork.floor, fork._charges, fork._pods = {}, _Charges(self._charges), self._pods.copy()
        fork._reserved, fork.changed = self._reserved.copy(), array("i")
        fork._resize(self._size)
        return fork

    def charge(self, template: Template) -> dict[str, int]:
        """Return a pod's non-zero requests, and `pods: 1`. Upstream: PodInfo.CalculateResource."""
        return self._charges[template]

    def everywhere(self, resource: str) -> bool:
        """Whether every node has some of the resource."""
        if resource not in self._everywhere:
            self._everywhere[resource] = bool(self.allocatable[resource].all())
        return self._everywhere[resource]

    def scarce(self, template: Template) -> list[tuple[str, int]]:
        """Return the pod's requests, except those that every node is known to have room for."""
        floor, reserved, scarce = self.floor, self._reserved, []
        for name, value in self._charges[template].items():
            if name not in SCORED_ONLY and value + reserved.get(name, 0) > floor.get(name, 0):
                scarce.append((name, value))
        return scarce

    def surely_fits(self, template: Template, row: int) -> bool:
        """Whether the node has room, counting also the defaults of scoring, but no nominee."""
        free = self._free_cells
        for resource, value in self._charges[template].items():
            if free[resource][row] < value:
                return False
        return True

    def raise_floor(self, resource: str) -> None:
        self.floor[resource] = self.free[resource].item(self.free[resource].argmin())

    def put_node(self, row: int, node: Node) -> None:
        self._everywhere, self.floor = {}, {}
        if row == self._size:
            self._resize(row + 1)
        self.changed.append(row)
        allocatable = _allocatable(node)
        for resource in [*allocatable, *self.allocatable]:
            value = allocatable.get(resource, 0)
            self.free[resource][row] += value - self.allocatable[resource][row]
            self.allocatable[resource][row] = value

    def take(self, template: Template, row: int, sign: int) -> None:
        """Add a pod to a node, or with a sign of -1 remove it. Upstream: NodeInfo.update."""
        self._pods[template.priority] += sign
        self.changed.append(row)
        free, floor = self._free_cells, self.floor
        for resource, value in self._charges[template].items():
            cells = free[resource]
            cells[row] = left = cells[row] - sign * value
            if resource in floor and left < floor[resource]:
                floor[resource] = left
        if template.priority:
            self._tally(self._requested, template, row, sign)

    def reserve(self, template: Template, row: int, sign: int) -> None:
        self.changed.append(row)
        self._tally(self._nominated, template, row, sign)
        for resource, value in self._charges[template].items():
            self._reserved[resource] += sign * value

    def any_below(self, priority: int) -> bool:
        return any(count and other < priority for other, count in self._pods.items())

    def free_without_lower(self, priority: int, resource: str, rows: Any = _ALL) -> Any:
        """Return what would be free on those rows without the pods of lower priority."""
        free = (self.allocatable if priority > 0 else self.free)[resource][rows]
        for other, taken in self._requested.items():
            if 0 < priority <= other:
                free = free - taken[resource][rows]
            elif other < priority <= 0:
                free = free + taken[resource][rows]
        return free

    def reserved_from(self, priority: int, resource: str, rows: Any = _ALL) -> Any:
        """Return the requests of the nominated pods of that priority or higher."""
        reserved = 0
        for other, columns in self._nominated.items():
            if other >= priority:
                reserved = reserved + columns[resource][rows]
        return reserved

    def could_hold(self, template: Template, row: int) -> bool:
        """Whether the node has room for the pod, if need be without its lower-priority pods.

        Room that is kept for a nominated pod of no lower priority does not count.
        """
        priority = template.priority
        return all(
            value + self.reserved_from(priority, name, row)
            <= self.free_without_lower(priority, name, row)
            for name, value in self._charges[template].items()
            if name in (CPU, MEMORY, PODS)
        )

    def _tally(
        self, by_priority: dict[int, Columns], template: Template, row: int, sign: int
    ) -> None:
        columns = self._of(by_priority, template.priority)
        for resource, value in self._charges[template].items():
            column = columns[resource]
            column[row] = column.item(row) + sign * value

    def _of(self, by_priority: dict[int, Columns], priority: int) -> Columns:
        if priority not in by_priority:
            by_priority[priority] = Columns(self._size)
        return by_priority[priority]

    def _resize(self, size: int) -> None:
        self._size = size
        self.allocatable, self.free = self.allocatable.resized(size), self.free.resized(size)
        self._free_cells = _Cells(self.free)
        self._requested = {p: columns.resized(size) for p, columns in self._requested.items()}
        self._nominated = {p: columns.resized(size) for p, columns in self._nominated.items()}


def _allocatable(node: Node) -> dict[str, int]:
    own = {
        resource: min(value, _MAX_AMOUNT) for resource, value in amounts(node.allocatable).items()
    }
    return own | {scored: own.get(resource, 0) for resource, scored in SCORED.items()}


@lru_cache(maxsize=1024)
def _shared(charge: tuple[tuple[str, int], ...]) -> dict[str, int]:
    """Many templates request the same, and then share one dictionary."""
    return {resource: min(value, _MAX_AMOUNT) for resource, value in charge if value > 0}
