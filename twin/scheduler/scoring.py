"""Chooses among the feasible nodes: samples them, scores them and breaks ties.

Upstream: pkg/scheduler/schedule_one.go, pkg/scheduler/framework/runtime/framework.go.
"""

from typing import Final

import numpy as np

from twin.engine.draws import Draws
from twin.errors import InputError
from twin.model.pod import Pod
from twin.scheduler.arrays import Ints, Mask, Rows
from twin.scheduler.cluster import Cluster
from twin.scheduler.config import SchedulerProfile
from twin.scheduler.plugin import MAX_NODE_SCORE, Scores

_MIN_FEASIBLE_NODES: Final = 100
# After this many pods in a row with equal requests, it pays to score every node and cache that.
_CACHE_AFTER_PODS: Final = 4


def sample_size(nodes: int, percentage: int) -> int:
    """Return how many feasible nodes end the search. Upstream: numFeasibleNodesToFind."""
    return max(_MIN_FEASIBLE_NODES, nodes * (percentage or max(5, 50 - nodes // 125)) // 100)


def scores_by_plugin(
    pod: Pod, cluster: Cluster, profile: SchedulerProfile, rows: Rows, by_room: bool | None = None
) -> dict[str, Scores]:
    """Return weighted scores. If `by_room` is given, a plugin's `reads_room_only` must match."""
    # Upstream: frameworkImpl.RunScorePlugins.
    weighted = {}
    for plugin, weight in profile.scores:
        if by_room is not None and plugin.reads_room_only is not by_room:
            continue
        scores = plugin.score(pod, cluster, rows)
        if plugin.name in profile.installed:
            scores = _checked(plugin.name, scores, len(rows))
        weighted[plugin.name] = scores if weight == 1 else scores * weight
    return weighted


def _checked(name: str, answer: object, count: int) -> Ints:
    scores = np.full(count, answer) if np.isscalar(answer) else np.asarray(answer)
    whole = scores.shape == (count,) and scores.dtype.kind in "iu"
    if not whole or scores.min() < 0 or scores.max() > MAX_NODE_SCORE:
        fix = f"return a whole number from 0 to {MAX_NODE_SCORE} for each row"
        raise InputError(f"the scheduler plugin {name} gave scores that cannot be used; {fix}")
    return scores.astype(np.int64)


class _ResourceScores:
    """Caches the scores of `reads_room_only` plugins while pods with equal requests follow."""

    def __init__(self) -> None:
        self._requests: object = None
        self._repeats = 0
        self._scores: Ints = np.zeros(0, np.int64)
        self._as_of = -1

    def of(self, pod: Pod, cluster: Cluster, profile: SchedulerProfile, rows: Rows) -> Scores:
        room = cluster.room
        requests = profile.name, room.charge(pod.template), cluster.nodes.size
        if requests != self._requests:
            self._requests, self._repeats = requests, 0
        self._repeats += 1
        if self._repeats < _CACHE_AFTER_PODS:
            return _total(scores_by_plugin(pod, cluster, profile, rows, by_room=True))
        if self._repeats == _CACHE_AFTER_PODS:
            self._scores, self._as_of = cluster.nodes.zeros(), -1
        if room.changed_at.take(rows).max() > self._as_of:
            stale = (room.changed_at > self._as_of).nonzero()[0]
            fresh = scores_by_plugin(pod, cluster, profile, stale, by_room=True)
            self._scores[stale] = _total(fresh)
            self._as_of = room.changes
        return self._scores.take(rows)


def _total(by_plugin: dict[str, Scores], total: Scores = 0) -> Scores:
    """A score that is the same for all nodes decides nothing, so it is left out."""
    for scores in by_plugin.values():
        if not isinstance(scores, int):
            total = scores if isinstance(total, int) else total + scores
    return total


class HostSelector:
    def __init__(self, draws: Draws) -> None:
        self._draws = draws
        # Each search starts where the last one stopped.
        self._start = 0
        self._resource_scores = _ResourceScores()

    def select(
        self, pod: Pod, cluster: Cluster, profile: SchedulerProfile, feasible: Mask
    ) -> int | None:
        """Return the best node's row, if any is feasible. Upstream: schedulePod, selectHost."""
        # Upstream: Scheduler.evaluateNominatedNode.
        nominated = cluster.nominations.get(pod.key)
        if nominated and feasible[nominated[1]]:
            return nominated[1]
        rows = self._sample(cluster, profile, feasible)
        if len(rows) < 2:
            return int(rows[0]) if len(rows) else None
        by_room = self._resource_scores.of(pod, cluster, profile, rows)
        total = _total(scores_by_plugin(pod, cluster, profile, rows, by_room=False), by_room)
        if not isinstance(total, int):
            rows = rows[total == total[total.argmax()]]
        return int(rows[self._draws.below(len(rows), pod.draw_key)])

    def _sample(self, cluster: Cluster, profile: SchedulerProfile, feasible: Mask) -> Rows:
        """Upstream: Scheduler.findNodesThatPassFilters."""
        order = cluster.nodes.order
        positions = (feasible if order is None else feasible.take(order)).nonzero()[0]
        wanted = sample_size(cluster.nodes.count, profile.percentage_of_nodes_to_score)
        if len(positions) > wanted:
            first = int(positions.searchsorted(self._start))
            end = first + wanted
            self._start = int(positions[end % len(positions)])
            if end <= len(positions):
                positions = positions[first:end]
            else:
                positions = np.concatenate((positions[first:], positions[: end - len(positions)]))
        return positions if order is None else order.take(positions)
