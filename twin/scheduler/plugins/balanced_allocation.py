"""NodeResourcesBalancedAllocation: prefers nodes whose resources would be evenly used.

Upstream: pkg/scheduler/framework/plugins/noderesources/balanced_allocation.go.
"""

from dataclasses import dataclass

import numpy as np

from twin.model.quantity import CPU, MEMORY, PODS
from twin.scheduler import features
from twin.scheduler.arrays import Rows
from twin.scheduler.cluster import Cluster
from twin.scheduler.plugin import MAX_NODE_SCORE, Charge, ResourceScore, Scores
from twin.scheduler.plugins.node_resources_fit import NATIVE


@dataclass(frozen=True)
class BalancedAllocation(ResourceScore):
    name = "NodeResourcesBalancedAllocation"

    resources: tuple[str, ...] = (CPU, MEMORY)

    def rate(self, charge: Charge, cluster: Cluster, rows: Rows) -> Scores:
        """Upstream: BalancedAllocation.PreScore, balancedResourceScorer."""
        room = cluster.room
        resources = [r for r in self.resources if r in NATIVE or (r in charge and r != PODS)]
        best_effort = charge.keys().isdisjoint(resources)
        if best_effort and cluster.version >= features.BALANCE_SKIPS_BEST_EFFORT:
            return 0
        if len(resources) < 2:
            return MAX_NODE_SCORE
        plain = len(resources) == 2 and all(map(room.everywhere, resources))
        capacities, shares = [], []
        for resource in resources:
            capacity = room.allocatable[resource].take(rows)
            used = capacity - room.free[resource].take(rows) + charge.get(resource, 0)
            capacities.append(capacity)
            shares.append(np.minimum(used / (capacity if plain else np.maximum(capacity, 1)), 1))
        if plain:
            deviation = np.abs(shares[0] - shares[1]) / 2
        else:
            # Only the resources that a node has count. The deviation of two is half their gap.
            has, share = np.array(capacities) > 0, np.array(shares)
            count = np.maximum(has.sum(axis=0), 1)
            mean = (share * has).sum(axis=0) / count
            gap = share.max(axis=0, where=has, initial=0) - share.min(axis=0, where=has, initial=1)
            spread = np.sqrt(((share - mean) ** 2 * has).sum(axis=0) / count)
            deviation = np.where(count == 2, gap / 2, spread)
        scores: Scores = ((1 - deviation) * MAX_NODE_SCORE).astype(np.int64)
        return scores
