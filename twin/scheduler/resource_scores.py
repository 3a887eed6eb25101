"""Keeps the scores that depend only on resources, and renews those of the nodes that changed.

No upstream file: kube-scheduler v1.34 scores each node afresh for each pod.
"""

from collections.abc import Hashable
from operator import itemgetter
from typing import Final

import numpy as np

from twin.model.quantity import PODS
from twin.model.template import Template
from twin.scheduler.arrays import Ints, Mask, Rows, any_of
from twin.scheduler.cluster import Cluster
from twin.scheduler.config import SchedulerProfile
from twin.scheduler.node_resources import SCORED_ONLY
from twin.scheduler.nodes import Memo
from twin.scheduler.plugin import Charge
from twin.scheduler.plugins.node_resources_fit import NATIVE

# Pods of further sizes are scored afresh.
_MAX_SIZES: Final = 128


class ResourceScores:
    def __init__(self) -> None:
        self._tables: dict[Hashable, _Table] = {}

    def of(
        self, template: Template, cluster: Cluster, profile: SchedulerProfile, rows: Rows
    ) -> Ints:
        """Return the weighted sum of the profile's `resource_scores`, in a new array."""
        charge, size = cluster.room.charge(template), cluster.nodes.size
        # A sample that is most of the cluster nearly always has the node that changed last.
        if 2 * len(rows) > size:
            return _rate(charge, cluster, profile, rows)
        key = profile.name, *charge
        table = self._tables.get(key)
        if table is None or table.nodes != size:
            table = self._tables[key] = _Table(tuple(charge), cluster, profile)
        return table.of(charge, rows)


class _Table:
    """Every node's score for each size of pod, among the pods that request the same resources.

    A node that changed gets the scores of any node that has had the same allocatable and free
    resources. Failing that it is stale until a sample meets it, which takes several pods. One
    call of the plugins then renews all the stale nodes, for all the sizes.
    """

    def __init__(
        self, resources: tuple[str, ...], cluster: Cluster, profile: SchedulerProfile
    ) -> None:
        self._resources, self._cluster, self._profile = resources, cluster, profile
        room = cluster.room
        self.nodes, self._changed, self._as_of = cluster.nodes.size, room.changed, len(room.changed)
        self._stale: Mask | None = None
        self._sizes: dict[tuple[int, ...], Ints] = {}
        self._amounts = np.empty((len(resources), _MAX_SIZES), np.int64)
        self._scores = np.empty((_MAX_SIZES, self.nodes), np.int64)
        # A node's state must hold all that `rate` reads. These views last until a node is added.
        scored = {*resources, *NATIVE, *SCORED_ONLY} - {PODS}
        self._columns = [
            each[name].data for each in (room.allocatable, room.free) for name in scored
        ]
        self._by_state = Memo()

    def of(self, charge: dict[str, int], rows: Rows) -> Ints:
        scores = self._sizes.get(size := tuple(charge.values()))
        if scores is None:
            if (count := len(self._sizes)) == _MAX_SIZES:
                return _rate(charge, self._cluster, self._profile, rows)
            self._amounts[:, count] = size
            scores = self._sizes[size] = self._scores[count]
            scores[:] = _rate(charge, self._cluster, self._profile, np.arange(self.nodes))
            self._by_state.clear()
        for row in self._changed[self._as_of :]:
            if (known := self._by_state.get(self._state(row))) is not None:
                self._scores[: len(known), row] = known
                continue
            if self._stale is None:
                self._stale = self._cluster.nodes.filled(False)
            self._stale[row] = True
        self._as_of = len(self._changed)
        if self._stale is not None and any_of(self._stale.take(rows)) is not None:
            self._renew(self._stale.nonzero()[0])
        return scores.take(rows)

    def _renew(self, stale: Rows) -> None:
        # Each stale node is paired with each size.
        count = len(self._sizes)
        amounts = self._amounts[:, :count].repeat(len(stale), axis=1)
        charge = dict(zip(self._resources, amounts, strict=True))
        rows = stale[None].repeat(count, axis=0).ravel()
        fresh = _rate(charge, self._cluster, self._profile, rows).reshape(count, -1)
        self._scores[:count, stale], self._stale = fresh, None
        for row, scores in zip(stale.tolist(), fresh.T, strict=True):
            self._by_state.keep(self._state(row), scores)

    def _state(self, row: int) -> tuple[int, ...]:
        return tuple(map(itemgetter(row), self._columns))


def _rate(charge: Charge, cluster: Cluster, profile: SchedulerProfile, rows: Rows) -> Ints:
    total = np.zeros(len(rows), np.int64)
    for plugin, weight in profile.resource_scores:
        scores = plugin.rate(charge, cluster, rows)
        total += scores if weight == 1 else scores * weight
    return total
