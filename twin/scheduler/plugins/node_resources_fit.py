"""NodeResourcesFit: a node must have what the pod requests, and is rated by what would be left.

Upstream: pkg/scheduler/framework/plugins/noderesources/fit.go,
pkg/scheduler/framework/plugins/noderesources/resource_allocation.go,
pkg/scheduler/framework/plugins/helper/shape_score.go.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Final, Literal

import numpy as np

from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.quantity import CPU, MEMORY, PODS, format_amount
from twin.scheduler import features
from twin.scheduler.arrays import Ints, Rows, any_of
from twin.scheduler.cluster import Cluster
from twin.scheduler.node_resources import SCORED, SCORED_ONLY
from twin.scheduler.plugin import (
    MAX_NODE_SCORE,
    BuiltInFilter,
    Charge,
    Hint,
    Rejection,
    ResourceScore,
    Scores,
    Some,
    helpful_if,
)

# These are scored even for a pod that requests none of them.
NATIVE: Final = (CPU, MEMORY, "ephemeral-storage")


@dataclass(frozen=True)
class NodeResourcesFit(BuiltInFilter, ResourceScore):
    name = "NodeResourcesFit"

    strategy: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"] = (
        "LeastAllocated"
    )
    weights: tuple[tuple[str, int], ...] = ((CPU, 1), (MEMORY, 1))
    # Points of utilization (0 to 100) and score (0 to 10).
    shape: tuple[tuple[int, int], ...] = ()
    ignored_resources: tuple[str, ...] = ()
    ignored_groups: tuple[str, ...] = ()

    def needs(self, pod: Pod, cluster: Cluster) -> Iterator[tuple[str, int]]:
        for resource, value in cluster.room.charge(pod.template).items():
            if resource not in SCORED_ONLY and not self._ignores(resource):
                yield resource, value

    def filter(self, pod: Pod, cluster: Cluster) -> Sequence[Rejection]:
        """Upstream: fitsRequest."""
        found: list[Rejection] = []
        for resource, value in cluster.room.scarce(pod.template):
            if cluster.nodes.size and not self._ignores(resource):
                if (short := any_of(cluster.free_for(pod, resource) < value)) is not None:
                    found.append(Rejection(reason(resource), short, False, resource))
                else:
                    cluster.room.raise_floor(resource)
        return found

    def refine(self, pod: Pod, cluster: Cluster, rejection: Rejection) -> Rejection:
        resource = str(rejection.detail)
        if resource == PODS or cluster.version < features.OVERSIZED_IS_UNRESOLVABLE:
            return rejection
        oversized = cluster.room.allocatable[resource] < cluster.room.charge(pod.template)[resource]
        return rejection._replace(unresolvable=oversized)

    def rate(self, charge: Charge, cluster: Cluster, rows: Rows) -> Scores:
        """Upstream: leastResourceScorer, mostResourceScorer, requestedToCapacityRatioScorer."""
        room = cluster.room
        total: Ints | int = 0
        weights: Ints | int = 0
        for resource, weight in self.weights:
            column = SCORED.get(resource, resource)
            if resource == PODS or (resource not in NATIVE and column not in charge):
                continue
            capacity = room.allocatable[column].take(rows)
            left = np.maximum(room.free[column].take(rows) - charge.get(column, 0), 0)
            counted: Ints | int = weight
            if not room.everywhere(column):
                counted, capacity = weight * (capacity > 0), np.maximum(capacity, 1)
            if self.strategy == "LeastAllocated":
                scores = left * MAX_NODE_SCORE // capacity
            else:
                scores = (capacity - left) * MAX_NODE_SCORE // capacity
            if self.strategy == "RequestedToCapacityRatio":
                scores = self._along_shape(scores)
                counted = counted * (scores > 0)
            if not isinstance(counted, int) or counted != 1:
                scores = scores * counted
            total, weights = scores if isinstance(total, int) else total + scores, weights + counted
        weights = max(weights, 1) if isinstance(weights, int) else np.maximum(weights, 1)
        if self.strategy == "RequestedToCapacityRatio":
            return (2 * total + weights) // (2 * weights)
        return total // weights

    def node_hint(self, pod: Pod, old: Node | None, new: Node | None) -> Hint:
        """Upstream: Fit.isSchedulableAfterNodeChange."""
        return helpful_if(old and new and old.allocatable != new.allocatable)

    def explain(self, pod: Pod, cluster: Cluster, rejection: Rejection, nodes: Some) -> str:
        resource = str(rejection.detail)
        wanted = "a pod slot"
        if resource != PODS:
            amount = format_amount(resource, pod.template.requests[resource])
            wanted = f"{amount} of {'CPU' if resource == CPU else resource}"
            if resource == CPU and not amount.endswith("m"):
                wanted = f"{amount} CPU{'' if amount == '1' else 's'}"
        if (rejection.nodes | cluster.nodes.absent).all():
            return f"no node has {wanted} free"
        if nodes.all_left and nodes.number > 1:
            return f"none of {nodes.text.replace('all ', 'the ')} has {wanted} free"
        return f"{nodes.verb('does', 'do')} not have {wanted} free"

    def _ignores(self, resource: str) -> bool:
        group, slash, _ = resource.partition("/")
        extended = bool(slash) and not group.endswith("kubernetes.io")
        return extended and (resource in self.ignored_resources or group in self.ignored_groups)

    def _along_shape(self, utilization: Ints) -> Ints:
        """Upstream: BuildBrokenLinearFunction."""
        points = [(percent, score * 10) for percent, score in self.shape]
        scores = np.where(utilization <= points[0][0], points[0][1], points[-1][1])
        for (left, low), (right, high) in pairwise(points):
            # Go's division truncates toward zero, which matters on a falling slope.
            step = abs(high - low) * (utilization - left) // (right - left)
            inside = (left < utilization) & (utilization <= right)
            scores = np.where(inside, low + step if high >= low else low - step, scores)
        return scores


def reason(resource: str) -> str:
    return "Too many pods" if resource == PODS else f"Insufficient {resource}"
