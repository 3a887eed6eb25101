"""Lines up the pods of a node that a preemptor could remove, and keeps that until it changes.

Upstream: pkg/scheduler/framework/plugins/defaultpreemption/default_preemption.go,
pkg/scheduler/framework/preemption/preemption.go, pkg/scheduler/util/utils.go.
"""

import sys
from collections.abc import Container, Hashable
from typing import Final, NamedTuple

from msgspec import Struct

from twin.model.pod import Pod
from twin.model.template import Template
from twin.scheduler.cluster import Cluster

_MAX_PREEMPTORS: Final = 32


class Candidate(Struct, frozen=True, gc=False):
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
    violating: Container[str]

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
    """What is kept for a node is dropped when its pods change, or what their budgets allow."""

    def __init__(self, cluster: Cluster) -> None:
        self._cluster, store = cluster, cluster.store
        # Each row's pods, the most important first, and the keys of the budgets that cover each.
        self._residents: dict[int, list[tuple[Pod, list[str]]]] = {}
        self._choices: dict[Hashable, dict[int, Candidate | None]] = {}
        self._budgets: dict[Template, list[str]] = {}
        # For each budget, the disruptions that it allows and the rows that rely on that.
        self._allowed: dict[str, tuple[int, set[int]]] = {}
        # What has changed since the last search.
        self._rows: set[int] = set()
        self._templates: set[Template] = set()
        self._as_of = len(cluster.room.changed)
        store.pods.watch(self._on_pod)
        # Apart from pods, these are all that a budget's status is computed from.
        for table in (store.budgets, store.deployments, store.replica_sets, store.stateful_sets):
            table.watch(self._reset)

    def refresh(self) -> None:
        """Drop what is out of date. Call it before each search for victims."""
        room, rows = self._cluster.room, self._rows
        rows.update(room.changed[self._as_of :])
        for row in rows:
            self._residents.pop(row, None)
        for key in {key for template in self._templates for key in self._budgets_of(template)}:
            if key in self._allowed and self._allowed[key][0] != (allowed := self._allows(key)):
                rows |= self._allowed[key][1]
                self._allowed[key] = allowed, set()
        for choices in self._choices.values():
            for row in rows:
                choices.pop(row, None)
        self._rows, self._templates, self._as_of = set(), set(), len(room.changed)

    def choices(self, preemptor: Hashable) -> dict[int, Candidate | None]:
        """Return where to keep each row's victims for preemptors of one priority and size."""
        if preemptor not in self._choices and len(self._choices) == _MAX_PREEMPTORS:
            del self._choices[next(iter(self._choices))]
        return self._choices.setdefault(preemptor, {})

    def of(self, row: int, priority: int) -> Lineup:
        """Upstream: DefaultPreemption.SelectVictimsOnNode, filterPodsWithPDBViolation."""
        used: dict[str, int] = {}
        violating, others = {}, []
        for pod, budgets in self._on(row):
            if pod.template.priority >= priority:
                continue
            for key in budgets:
                if key not in self._allowed:
                    self._allowed[key] = self._allows(key), set()
                allowed, rows = self._allowed[key]
                rows.add(row)
                used[key] = used.get(key, 0) + 1
                if used[key] > allowed:
                    violating[pod.key] = pod
            if pod.key not in violating:
                others.append(pod)
        return Lineup(row, [*violating.values(), *others], violating)

    def _on(self, row: int) -> list[tuple[Pod, list[str]]]:
        """Upstream: MoreImportantPod."""
        if row not in self._residents:
            pods = self._cluster.pods_on(row)
            pods.sort(key=lambda pod: (-pod.template.priority, _started_ms(pod)))
            self._residents[row] = [
                (p, self._budgets_of(p.template) if p.labels else []) for p in pods
            ]
        return self._residents[row]

    def _budgets_of(self, template: Template) -> list[str]:
        if template not in self._budgets:
            budgets = self._cluster.store.budgets_of(template)
            self._budgets[template] = [
                b.key for b in budgets if b.selector and not b.selector.empty
            ]
        return self._budgets[template]

    def _allows(self, key: str) -> int:
        world = self._cluster.world
        return world.api.budgets.status(world.store.budgets[key]).disruptions_allowed

    def _on_pod(self, old: Pod | None, new: Pod | None) -> None:
        counts = not (old and new and _for_budgets(old) == _for_budgets(new))
        for pod in filter(None, (old, new)):
            self._rows.add(self._cluster.nodes.row_of.get(pod.node, -1))
            if counts:
                self._templates.add(pod.template)

    def _reset(self, old: object, new: object) -> None:
        self._residents, self._choices, self._allowed, self._budgets = {}, {}, {}, {}


def _for_budgets(pod: Pod) -> Hashable:
    """Return all that a budget's status reads of a pod."""
    return pod.template, pod.owner, pod.ready and pod.deleted_ms is None


def _started_ms(pod: Pod) -> int:
    """A pod that has not started is the youngest. Upstream: GetPodStartTime."""
    return sys.maxsize if pod.started_ms is None else pod.started_ms
