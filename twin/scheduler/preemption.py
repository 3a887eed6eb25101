"""DefaultPreemption: finds the node where the least important pods would make room.

Upstream: pkg/scheduler/framework/preemption/preemption.go,
pkg/scheduler/framework/plugins/defaultpreemption/default_preemption.go,
pkg/scheduler/util/utils.go.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Final, NamedTuple

import numpy as np

from twin.model.pod import BY_PREEMPTION, Pod
from twin.scheduler.arrays import Mask, true_rows
from twin.scheduler.config import PreemptionLimits
from twin.scheduler.filtering import Filtering
from twin.scheduler.plugin import Filter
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
    """The result: a candidate node, or why the pod may not preempt, or why no node would do."""

    candidate: Candidate | None = None
    ineligible: str = ""
    reasons: Counter[str] = field(default_factory=Counter)
    # For each node that failed even without its lower-priority pods, the plugin that rejected it.
    plugins: list[Filter] = field(default_factory=list)


def preempt(filtering: Filtering, limits: PreemptionLimits) -> Preemption:
    """Plan a preemption, and leave the cluster as it was. Upstream: Evaluator.Preempt."""
    pod, cluster = filtering.pod, filtering.cluster
    priority, resolvable = pod.template.priority, filtering.resolvable
    # Upstream: DefaultPreemption.PodEligibleToPreemptOthers.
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
        # Upstream: DefaultPreemption.calculateNumCandidates.
        wanted = max(potential * limits.percentage // 100, limits.absolute)
        outcome.candidate = _DryRun(filtering, outcome).best(hosts, wanted)
    return outcome


class _DryRun:
    """Tries each node without its lower-priority pods.

    Most pods matter only by their requests, which are simply subtracted. Filters run again only
    for the pods that interact with the preemptor, as through anti-affinity or a host port.
    """

    def __init__(self, filtering: Filtering, outcome: Preemption) -> None:
        self._filtering, self._outcome = filtering, outcome
        self._pod, self._cluster = pod, cluster = filtering.pod, filtering.cluster
        self._priority = priority = pod.template.priority
        self._fit = next((p for p in filtering.plugins if isinstance(p, NodeResourcesFit)), None)
        # What each node would have left with the pod on it, and all lower-priority pods gone.
        self._spare = {
            name: cluster.free_for(pod, name) + cluster.room.taken_below(priority, name) - value
            for name, value in (self._fit.needs(pod, cluster) if self._fit else ())
        }
        self._allowed: dict[str, int] = {}

    def best(self, hosts: Mask, wanted: int) -> Candidate | None:
        """Upstream: Evaluator.DryRunPreemption."""
        rows = true_rows(hosts > self._too_small(hosts))
        if not rows:
            return None
        start = self._cluster.world.draws("preemption").below(len(rows), self._pod.draw_key)
        candidates: list[Candidate] = []
        keeps_budgets = False
        for row in rows[start:] + rows[:start]:
            if candidate := self._select_victims(row):
                candidates.append(candidate)
                keeps_budgets |= not candidate.violations
                if keeps_budgets and len(candidates) >= wanted:
                    break
        return min(candidates, key=self._rank, default=None)

    def _too_small(self, hosts: Mask) -> Mask:
        """Return the nodes that lack resources now, and would without lower-priority pods too."""
        small = self._cluster.nodes.filled(False)
        lacking = small.copy()
        for status in self._filtering.statuses:
            if status.plugin is self._fit:
                lacking |= status.nodes
        for resource, spare in self._spare.items():
            short = hosts & lacking & (spare < 0)
            self._outcome.reasons[reason(resource)] += int(np.count_nonzero(short))
            small |= short
        return small

    def _select_victims(self, row: int) -> Candidate | None:
        """Upstream: DefaultPreemption.SelectVictimsOnNode, MoreImportantPod."""
        cluster = self._cluster
        lower = [p for p in cluster.pods_on(row) if p.template.priority < self._priority]
        lower.sort(key=lambda p: (-p.template.priority, self._started_ms(p)))
        interacting = {p.key: p for p in lower if self._filtering.depends_on(p)}
        for other in interacting.values():
            cluster.lift(other, row)
        filtering = self._filter_again() if interacting else self._filtering
        if not self._fits_without_lower(filtering, row):
            for other in interacting.values():
                cluster.put_back(other, row)
            return None

        spare = {resource: int(column[row]) for resource, column in self._spare.items()}
        violating = self._violating(lower)
        victims = []
        # Reprieve each pod that can stay, starting with those whose budget would be violated.
        for other in sorted(lower, key=lambda p: p.key not in violating):
            charge = cluster.room.charge(other.template)
            stays = all(left >= charge.get(resource, 0) for resource, left in spare.items())
            if stays and other.key in interacting:
                cluster.put_back(other, row)
                stays = not any(self._failures(self._filter_again(), row))
                if not stays:
                    cluster.lift(other, row)
            if stays:
                spare = {name: left - charge.get(name, 0) for name, left in spare.items()}
            else:
                victims.append(other)
        for other in victims:
            if other.key in interacting:
                cluster.put_back(other, row)
        violations = sum(p.key in violating for p in victims)
        return Candidate(row, victims, violations) if victims else None

    def _filter_again(self) -> Filtering:
        return Filtering(self._pod, self._cluster, self._filtering.profile)

    def _failures(self, filtering: Filtering, row: int) -> Iterator[tuple[Filter, list[str]]]:
        """Yield each plugin that rejects the node, except NodeResourcesFit, with its reasons."""
        for plugin, rejections in filtering.rejections:
            if plugin is not self._fit and (own := [r.reason for r in rejections if r.nodes[row]]):
                yield plugin, own

    def _fits_without_lower(self, filtering: Filtering, row: int) -> bool:
        failures = list(islice(self._failures(filtering, row), 1))
        short = [reason(resource) for resource, spare in self._spare.items() if spare[row] < 0]
        if short and self._fit:
            failures.append((self._fit, short))
        if failures:
            plugin, reasons = min(failures, key=lambda failure: filtering.plugins.index(failure[0]))
            self._outcome.reasons.update(reasons)
            self._outcome.plugins.append(plugin)
        return not failures

    def _violating(self, pods: list[Pod]) -> set[str]:
        """Return the pods that exceed a budget. Upstream: filterPodsWithPDBViolation."""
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

    def _rank(self, candidate: Candidate) -> tuple[int, ...]:
        """The lowest rank wins. Upstream: pickOneNodeForPreemption."""
        priorities = [victim.template.priority for victim in candidate.victims]
        top = max(priorities)
        oldest = min(self._started_ms(v) for v in candidate.victims if v.template.priority == top)
        total = sum(priority + 2**31 for priority in priorities)
        return candidate.violations, top, total, len(priorities), -oldest
