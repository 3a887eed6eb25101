"""Keeps the scores that depend only on resources, and renews those of the nodes that changed.

No upstream file: kube-scheduler v1.34 scores each node afresh for each pod.
"""

from collections.abc import Hashable
from typing import Final

import numpy as np

from twin.model.template import Template
from twin.scheduler.arrays import Ints, Rows, any_of
from twin.scheduler.cluster import Cluster
from twin.scheduler.config import SchedulerProfile
from twin.scheduler.plugin import Charge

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
            table = self._tables[key] = _Table(len(charge), cluster)
        return table.of(charge, cluster, profile, rows)


class _Table:
    """Every node's score for each size of pod, among the pods that request the same resources.

    Samples move along the nodes, so several pods pass before one meets a node that changed. One
    call of the plugins then renews all the changed nodes, for all the sizes.
    """

    def __init__(self, resources: int, cluster: Cluster) -> None:
        self.nodes, self._as_of = cluster.nodes.size, len(cluster.room.changed)
        self._stale = cluster.nodes.filled(False)
        self._sizes: dict[tuple[int, ...], Ints] = {}
        self._amounts = np.empty((resources, _MAX_SIZES), np.int64)
        self._scores = np.empty((_MAX_SIZES, self.nodes), np.int64)

    def of(
        self, charge: dict[str, int], cluster: Cluster, profile: SchedulerProfile, rows: Rows
    ) -> Ints:
        size, count = tuple(charge.values()), len(self._sizes)
        scores = self._sizes.get(size)
        if scores is None:
            if count == _MAX_SIZES:
                return _rate(charge, cluster, profile, rows)
            self._amounts[:, count] = size
            self._scores[count] = _rate(charge, cluster, profile, np.arange(self.nodes))
            scores = self._sizes[size] = self._scores[count]
            count += 1
        changed, marks = cluster.room.changed, self._stale.data
        for row in changed[self._as_of :]:
            marks[row] = True
        self._as_of = len(changed)
        if any_of(self._stale.take(rows)) is not None:
            stale = self._stale.nonzero()[0]
            # Each changed node is paired with each size.
            amounts = dict(
                zip(charge, self._amounts[:, :count].repeat(len(stale), axis=1), strict=True)
            )
            fresh = _rate(amounts, cluster, profile, stale[None].repeat(count, axis=0).ravel())
            self._scores[:count, stale] = fresh.reshape(count, -1)
            self._stale.fill(False)
        return scores.take(rows)


def _rate(charge: Charge, cluster: Cluster, profile: SchedulerProfile, rows: Rows) -> Ints:
    total = np.zeros(len(rows), np.int64)
    for plugin, weight in profile.resource_scores:
        scores = plugin.rate(charge, cluster, rows)
        total += scores if weight == 1 else scores * weight
    return total
