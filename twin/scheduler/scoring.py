"""Chooses among the feasible nodes: samples them, scores them and breaks ties.

Upstream: pkg/scheduler/schedule_one.go, pkg/scheduler/framework/runtime/framework.go.
"""

from bisect import bisect_left
from functools import lru_cache
from typing import Final

import numpy as np

from twin.engine.draws import Draws
from twin.errors import InputError
from twin.model.pod import Pod
from twin.scheduler.arrays import Ints, Mask, Rows
from twin.scheduler.cluster import Cluster
from twin.scheduler.config import SchedulerProfile
from twin.scheduler.plugin import MAX_NODE_SCORE, Score, Scores, Skip
from twin.scheduler.resource_scores import ResourceScores
from twin.scheduler.streak import Streak

_MIN_FEASIBLE_NODES: Final = 100


@lru_cache
def sample_size(nodes: int, percentage: int) -> int:
    """Return how many feasible nodes end the search. Upstream: numFeasibleNodesToFind."""
    return max(_MIN_FEASIBLE_NODES, nodes * (percentage or max(5, 50 - nodes // 125)) // 100)


def scores_by_plugin(
    pod: Pod, cluster: Cluster, profile: SchedulerProfile, rows: Rows
) -> dict[str, Scores]:
    """Return weighted scores. Upstream: frameworkImpl.RunScorePlugins."""
    return {
        plugin.name: _score(plugin, pod, cluster, profile, rows) * weight
        for plugin, weight in profile.scores
    }


def _score(
    plugin: Score, pod: Pod, cluster: Cluster, profile: SchedulerProfile, rows: Rows
) -> Scores:
    if plugin.name not in profile.installed:
        return plugin.score(pod, cluster, rows)
    # The rows may be kept for the next pod, so a user's plugin gets a copy.
    return _checked(plugin.name, plugin.score(pod, cluster, rows.copy()), len(rows))


def _checked(name: str, answer: object, count: int) -> Ints:
    scores = np.full(count, answer) if np.isscalar(answer) else np.asarray(answer)
    whole = scores.shape == (count,) and scores.dtype.kind in "iu"
    if not whole or scores.min() < 0 or scores.max() > MAX_NODE_SCORE:
        fix = f"return a whole number from 0 to {MAX_NODE_SCORE} for each row"
        raise InputError(f"the scheduler plugin {name} gave scores that cannot be used; {fix}")
    return scores.astype(np.int64)


class HostSelector:
    def __init__(self, draws: Draws) -> None:
        self._draws = draws
        # Each search starts where the last one stopped, at this place in the search order.
        self._start = 0
        self._resource_scores = ResourceScores()
        # The last search's feasible nodes, with their rows and their places in the search order.
        self._feasible: Mask | None = None
        self._rows = self._positions = np.zeros(0, np.intp)
        # The index in `_rows` that corresponds to `_start`.
        self._first = 0

    def select(self, pod: Pod, cluster: Cluster, streak: Streak) -> int | None:
        """Return the best node's row, if any is feasible. Upstream: schedulePod, selectHost."""
        profile, feasible = streak.filtering.profile, streak.filtering.feasible
        # Upstream: Scheduler.evaluateNominatedNode.
        nominated = cluster.nominations.get(pod.key)
        if nominated and feasible[nominated[1]]:
            return nominated[1]
        rows = self._sample(cluster, profile, feasible)
        if len(rows) < 2:
            return int(rows[0]) if len(rows) else None
        total = self._resource_scores.of(pod.template, cluster, profile, rows)
        asked, streak.scorers = streak.scorers, []
        for plugin, weight in asked:
            if profile.installed:
                scores = _score(plugin, pod, cluster, profile, rows)
            else:
                scores = plugin.score(pod, cluster, rows)
            if type(scores) is not Skip:
                streak.scorers.append((plugin, weight))
                # A score that is the same for all nodes decides nothing.
                if not isinstance(scores, int):
                    total += scores * weight
        best = (total == total.item(total.argmax())).nonzero()[0]
        row: int = rows.item(best.item(self._draws.below(len(best), pod.draw_key)))
        return row

    def _sample(self, cluster: Cluster, profile: SchedulerProfile, feasible: Mask) -> Rows:
        """Upstream: Scheduler.findNodesThatPassFilters."""
        if feasible is not self._feasible:
            order = cluster.nodes.order
            self._feasible = feasible
            self._positions = (feasible if order is None else feasible.take(order)).nonzero()[0]
            self._rows = self._positions if order is None else order.take(self._positions)
            self._first = bisect_left(self._positions.data, self._start)
        rows, first = self._rows, self._first
        wanted = sample_size(cluster.nodes.count, profile.percentage_of_nodes_to_score)
        if len(rows) <= wanted:
            return rows
        end = first + wanted
        self._first = end % len(rows)
        self._start = self._positions.item(self._first)
        if end <= len(rows):
            return rows[first:end]
        return np.concatenate((rows[first:], rows[: end - len(rows)]))
