"""Lines up the pods of a node that a preemptor could remove, and keeps that until it changes.

Upstream: pkg/scheduler/framework/plugins/defaultpreemption/default_preemption.go,
pkg/scheduler/util/utils.go.
"""

import sys
from collections import Counter
from collections.abc import Hashable
from typing import Final, NamedTuple

from twin.model.pod import Pod
from twin.model.policy import PodDisruptionBudget
from twin.model.template import Template
from twin.scheduler.arrays import true_rows
from twin.scheduler.cluster import Cluster

_MAX_PREEMPTORS: Final = 32


class Candidate(NamedTuple):
    row: int
    victims: list[Pod]
    violations: int
    # The lowest rank wins.
    rank: tuple[int, ...]


class Lineup(NamedTuple):
    """A node's pods below one priority, in the order in which they are reprieved."""

    row: int
    pods: list[Pod]
    # The keys of those whose removal would exceed a budget.
    violating: set[str]

    def candidate(self, victims: list[Pod]) -> Candidate | None:
        """Upstream: pickOneNodeForPreemption."""
        if not victims:
            return None
        violations = sum(victim.key in self.violating for victim in victims)
        priorities = [victim.template.priority for victim in victims]
        top = max(priorities)
        oldest = min(_started_ms(victim) for victim in victims if victim.template.priority == top)
        total = sum(priority + 2**31 for priority in priorities)
        return Candidate(
            self.row, victims, violations, (violations, top, total, len(victims), -oldest)
        )


class Lineups:
    """A node's lineups are dropped when one of its pods changes, or what their budgets allow."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, store = cluster, cluster.store
        self._by_row: dict[int, dict[int, Lineup]] = {}
        self._choices: dict[Hashable, dict[int, Candidate | None]] = {}
        # For each budget, the disruptions that it allows and the rows that rely on that.
        self._allowed: dict[str, tuple[int, set[int]]] = {}
        self._budgets: dict[Template, list[PodDisruptionBudget]] = {}
        self._written: set[Template] = set()
        self._outdated: set[int] = set()
        self._as_of = cluster.room.changes
        store.pods.watch(self._on_pod)
        # Apart from pods, these are all that a budget's status is computed from.
        for table in (store.budgets, store.deployments, store.replica_sets, store.stateful_sets):
            table.watch(self._reset)

    def refresh(self) -> None:
        """Drop what is out of date. Call it before each search for victims."""
        room = self._cluster.room
        outdated = self._outdated
        outdated.update(true_rows(room.changed_at > self._as_of))
        self._as_of = room.changes
        budgets = {b.key: b for template in self._written for b in self._budgets_of(template)}
        self._written.clear()
        for key in budgets.keys() & self._allowed.keys():
            if self._allowed[key][0] != self._allows(budgets[key]):
                outdated |= self._allowed.pop(key)[1]
        for row in outdated:
            self._by_row.pop(row, None)
            for choices in self._choices.values():
                choices.pop(row, None)
        outdated.clear()

    def choices(self, preemptor: Hashable) -> dict[int, Candidate | None]:
        """Return where to keep each row's victims for preemptors of one priority and size."""
        if preemptor not in self._choices and len(self._choices) == _MAX_PREEMPTORS:
            del self._choices[next(iter(self._choices))]
        return self._choices.setdefault(preemptor, {})

    def of(self, row: int, priority: int) -> Lineup:
        """Upstream: DefaultPreemption.SelectVictimsOnNode, MoreImportantPod."""
        lineups = self._by_row.setdefault(row, {})
        if priority not in lineups:
            lower = [pod for pod in self._cluster.pods_on(row) if pod.template.priority < priority]
            lower.sort(key=lambda pod: (-pod.template.priority, _started_ms(pod)))
            violating = self._violating(lower, row)
            lower.sort(key=lambda pod: pod.key not in violating)
            lineups[priority] = Lineup(row, lower, violating)
        return lineups[priority]

    def _violating(self, pods: list[Pod], row: int) -> set[str]:
        """Upstream: filterPodsWithPDBViolation."""
        used: Counter[str] = Counter()
        violating = set()
        for pod in pods:
            for budget in self._budgets_of(pod.template) if pod.labels else ():
                key = budget.key
                if key not in self._allowed:
                    self._allowed[key] = self._allows(budget), set()
                allowed, rows = self._allowed[key]
                rows.add(row)
                used[key] += 1
                if used[key] > allowed:
                    violating.add(pod.key)
        return violating

    def _budgets_of(self, template: Template) -> list[PodDisruptionBudget]:
        if template not in self._budgets:
            budgets = self._cluster.store.budgets_of(template)
            self._budgets[template] = [b for b in budgets if b.selector and not b.selector.empty]
        return self._budgets[template]

    def _allows(self, budget: PodDisruptionBudget) -> int:
        return self._cluster.world.api.budgets.status(budget).disruptions_allowed

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        for pod in filter(None, (old, new)):
            self._written.add(pod.template)
            self._outdated.add(self._cluster.nodes.row_of.get(pod.node, -1))

    def _reset(self, old: object, new: object) -> None:
        self._by_row, self._choices, self._allowed, self._budgets = {}, {}, {}, {}


def _started_ms(pod: Pod) -> int:
    """A pod that has not started is the youngest. Upstream: GetPodStartTime."""
    return sys.maxsize if pod.started_ms is None else pod.started_ms
