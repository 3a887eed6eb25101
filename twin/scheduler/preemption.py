"""DefaultPreemption: finds the node where the least important pods would make room."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Final, NamedTuple

import numpy as np

from twin.model.pod import BY_PREEMPTION, Pod
from twin.scheduler.arrays import Mask, true_rows
from twin.scheduler.config import PreemptionLimits
from twin.scheduler.filtering import Filtering
from twin.scheduler.plugin import Filter, Rejection
from twin.scheduler.plugins.node_resources_fit import NodeResourcesFit, reason

NOT_HELPFUL: Final = "Preemption is not helpful for scheduling"
NO_VICTIMS: Final = "No preemption victims found for incoming pod"
NEVER: Final = "not eligible due to preemptionPolicy=Never."
UNDER_WAY: Final = "not eligible due to a terminating pod on the nominated node."


class Candidate(NamedTuple):
    row: int
    victims: list[Pod]
    violations: int


@dataclass
class Preemption:
    """Its outcome: a candidate, why the pod may not preempt, or why each node would not do."""

    candidate: Candidate | None = None
    ineligible: str = ""
    reasons: Counter[str] = field(default_factory=Counter)
    # The plugins that still rejected a node without its lower-priority pods.
    plugins: list[Filter] = field(default_factory=list)


def preempt(filtering: Filtering, limits: PreemptionLimits) -> Preemption:
    """Plan a preemption for a pod that fits nowhere. The cluster is left as it was."""
    pod, cluster = filtering.pod, filtering.cluster
    priority, resolvable = pod.template.priority, filtering.resolvable
    if pod.template.spec.preemption_policy == "Never":
        return Preemption(ineligible=NEVER)
    _, nominated = cluster.nominations.get(pod.key, (pod, None))
    if nominated is not None and resolvable[nominated]:
        for other in cluster.pods_on(nominated):
            preempted = other.terminating and other.disruption == BY_PREEMPTION
            if preempted and other.template.priority < priority:
                return Preemption(ineligible=UNDER_WAY)

    potential = int(np.count_nonzero(resolvable))
    outcome = Preemption()
    outcome.reasons[NOT_HELPFUL] = cluster.nodes.count - potential
    outcome.reasons[NO_VICTIMS] = potential
    if potential and cluster.room.any_below(priority):
        hosts = resolvable & (cluster.room.taken_below(priority, "pods") > 0)
        outcome.reasons[NO_VICTIMS] -= int(np.count_nonzero(hosts))
        wanted = max(potential * limits.percentage // 100, limits.absolute)
        outcome.candidate = _Search(filtering, outcome).best(hosts, wanted)
    return outcome


class _Search:
    """Most victims matter only by their room, so for them the trial is arithmetic."""

    def __init__(self, filtering: Filtering, outcome: Preemption) -> None:
        self._filtering, self._outcome = filtering, outcome
        self._pod, self._cluster = pod, cluster = filtering.pod, filtering.cluster
        self._priority = priority = pod.template.priority
        self._fit = next((p for p in filtering.plugins if isinstance(p, NodeResourcesFit)), None)
        # What each node would have to spare with the pod, and without any of lower priority.
        self._spare = {
            name: cluster.free_for(pod, name) + cluster.room.taken_below(priority, name) - value
            for name, value in (self._fit.needs(pod, cluster) if self._fit else ())
        }
        self._allowed: dict[str, int] = {}

    def best(self, hosts: Mask, wanted: int) -> Candidate | None:
        rows = true_rows(hosts > self._too_small(hosts))
        if not rows:
            return None
        start = self._cluster.world.draws("preemption").below(len(rows), self._pod.draw_key)
        candidates: list[Candidate] = []
        harmless = False
        for row in rows[start:] + rows[:start]:
            if candidate := self._try(row):
                candidates.append(candidate)
                harmless |= not candidate.violations
                if harmless and len(candidates) >= wanted:
                    break
        return min(candidates, key=self._harm, default=None)

    def _too_small(self, hosts: Mask) -> Mask:
        """Set aside, all at once, the nodes that lack room now and would still lack it."""
        small = self._cluster.nodes.filled(False)
        cramped = small.copy()
        for blame in self._filtering.blames:
            if blame.plugin is self._fit:
                cramped |= blame.nodes
        for resource, spare in self._spare.items():
            short = hosts & cramped & (spare < 0)
            self._outcome.reasons[reason(resource)] += int(np.count_nonzero(short))
            small |= short
        return small

    def _try(self, row: int) -> Candidate | None:
        cluster = self._cluster
        lower = [p for p in cluster.pods_on(row) if p.template.priority < self._priority]
        lower.sort(key=lambda p: (-p.template.priority, self._started_ms(p)))
        entangled = {p.key: p for p in lower if self._filtering.minds(p)}
        for other in entangled.values():
            cluster.lift(other, row)
        filtering = self._again() if entangled else self._filtering
        if not self._passes_when_emptied(filtering, row):
            for other in entangled.values():
                cluster.put_back(other, row)
            return None

        spare = {resource: int(column[row]) for resource, column in self._spare.items()}
        violating = self._violating(lower)
        victims = []
        # Pods whose budget would break are offered their place back first.
        for other in sorted(lower, key=lambda p: p.key not in violating):
            charge = cluster.room.charge(other.template)
            stays = all(left >= charge.get(resource, 0) for resource, left in spare.items())
            if stays and other.key in entangled:
                cluster.put_back(other, row)
                stays = self._obstacle(self._again(), row) is None
                if not stays:
                    cluster.lift(other, row)
            if stays:
                spare = {name: left - charge.get(name, 0) for name, left in spare.items()}
            else:
                victims.append(other)
        for other in victims:
            if other.key in entangled:
                cluster.put_back(other, row)
        return (
            Candidate(row, victims, sum(p.key in violating for p in victims)) if victims else None
        )

    def _again(self) -> Filtering:
        return Filtering(self._pod, self._cluster, self._filtering.profile)

    def _obstacle(
        self, filtering: Filtering, row: int
    ) -> tuple[Filter, Sequence[Rejection]] | None:
        """Return the first plugin that rejects the node for anything but room."""
        for plugin, rejections in filtering.verdicts:
            if plugin is not self._fit and (own := [r for r in rejections if r.nodes[row]]):
                return plugin, own
        return None

    def _passes_when_emptied(self, filtering: Filtering, row: int) -> bool:
        failures = []
        if obstacle := self._obstacle(filtering, row):
            failures.append((obstacle[0], [rejection.reason for rejection in obstacle[1]]))
        short = [reason(resource) for resource, spare in self._spare.items() if spare[row] < 0]
        if short and self._fit:
            failures.append((self._fit, short))
        if failures:
            plugin, reasons = min(failures, key=lambda failure: filtering.plugins.index(failure[0]))
            self._outcome.reasons.update(reasons)
            if plugin not in self._outcome.plugins:
                self._outcome.plugins.append(plugin)
        return not failures

    def _violating(self, pods: list[Pod]) -> set[str]:
        """Return the pods that would overdraw a budget, were all of them taken in this order."""
        world = self._cluster.world
        used: Counter[str] = Counter()
        violating = set()
        for pod in pods:
            for budget in world.store.budgets_of(pod.template) if pod.labels else ():
                if budget.selector is None or budget.selector.empty:
                    continue
                if budget.key not in self._allowed:
                    self._allowed[budget.key] = world.api.budgets.status(budget).disruptions_allowed
                used[budget.key] += 1
                if used[budget.key] > self._allowed[budget.key]:
                    violating.add(pod.key)
        return violating

    def _started_ms(self, pod: Pod) -> int:
        return self._cluster.world.clock.now_ms if pod.started_ms is None else pod.started_ms

    def _harm(self, candidate: Candidate) -> tuple[int, ...]:
        priorities = [victim.template.priority for victim in candidate.victims]
        top = max(priorities)
        oldest = min(self._started_ms(v) for v in candidate.victims if v.template.priority == top)
        total = sum(priority + 2**31 for priority in priorities)
        return candidate.violations, top, total, len(priorities), -oldest
