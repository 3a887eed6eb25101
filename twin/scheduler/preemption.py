"""DefaultPreemption: finds the node where the least important pods would make room.

Upstream: pkg/scheduler/framework/preemption/preemption.go,
pkg/scheduler/framework/plugins/defaultpreemption/default_preemption.go,
pkg/scheduler/util/utils.go.
"""

from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass, field
from itertools import islice
from operator import attrgetter
from typing import Final

import numpy as np

from twin.model.pod import BY_PREEMPTION, Pod
from twin.model.quantity import PODS
from twin.scheduler.arrays import Mask, true_rows
from twin.scheduler.config import PreemptionLimits
from twin.scheduler.filtering import ANY_POD, Filtering
from twin.scheduler.plugin import Filter
from twin.scheduler.plugins.node_resources_fit import NodeResourcesFit, reason
from twin.scheduler.victims import Candidate, Lineup, Lineups

NOT_HELPFUL: Final = "Preemption is not helpful for scheduling"
NO_VICTIMS: Final = "No preemption victims found for incoming pod"
NEVER: Final = "not eligible due to preemptionPolicy=Never."
UNDER_WAY: Final = "not eligible due to a terminating pod on the nominated node."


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
    room = cluster.room
    if potential and room.any_below(priority):
        hosts = resolvable & (room.free_without_lower(priority, PODS) > room.free[PODS])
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
        self._needs = tuple(self._fit.needs(pod, cluster)) if self._fit else ()
        room = cluster.room
        # What each node would have left with the pod on it, and all lower-priority pods gone.
        # A resource that every node has to spare even now decides nothing.
        self._spare = {
            name: room.free_without_lower(priority, name) - cluster.reserved(pod, name) - value
            for name, value in room.scarce(pod.template)
            if (name, value) in self._needs
        }

    def best(self, hosts: Mask, wanted: int) -> Candidate | None:
        """Upstream: Evaluator.DryRunPreemption."""
        rows = true_rows(hosts > self._too_small(hosts))
        if not rows:
            return None
        start = self._cluster.world.draws("preemption").below(len(rows), self._pod.draw_key)
        lineups = self._cluster.derived(Lineups)
        lineups.refresh()
        choices = lineups.choices((self._priority, self._needs))
        entangled = set(true_rows(hosts & self._entangled()))
        candidates: list[Candidate] = []
        keeps_budgets = False
        for row in rows[start:] + rows[:start]:
            if row in entangled:
                candidate = self._select_victims(lineups.of(row, self._priority))
            elif (candidate := choices.get(row)) is None:
                lineup = lineups.of(row, self._priority)
                candidate = choices[row] = lineup.candidate(self._reprieve(lineup))
            if candidate:
                candidates.append(candidate)
                keeps_budgets |= not candidate.violations
                if keeps_budgets and len(candidates) >= wanted:
                    break
        return min(candidates, key=attrgetter("rank"), default=None)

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

    def _entangled(self) -> Mask:
        """Return the nodes on which the pod's priority and requests alone do not decide."""
        filtering, cluster = self._filtering, self._cluster
        entangled = cluster.hosts_of(filtering.groups) | (ANY_POD in filtering.groups)
        for plugin, rejections in filtering.rejections:
            for rejection in rejections if plugin is not self._fit else ():
                entangled |= rejection.nodes
        if own := cluster.nominations.get(self._pod.key):
            entangled[own[1]] = True
        return entangled

    def _select_victims(self, lineup: Lineup) -> Candidate | None:
        """Upstream: DefaultPreemption.SelectVictimsOnNode."""
        cluster, row = self._cluster, lineup.row
        interacting = {p.key: p for p in lineup.pods if self._filtering.depends_on(p)}
        for other in interacting.values():
            cluster.lift(other, row)
        filtering = self._filter_again() if interacting else self._filtering
        if not self._fits_without_lower(filtering, row):
            for other in interacting.values():
                cluster.put_back(other, row)
            return None
        victims = self._reprieve(lineup, interacting)
        for other in victims:
            if other.key in interacting:
                cluster.put_back(other, row)
        return lineup.candidate(victims)

    def _reprieve(self, lineup: Lineup, lifted: Container[str] = ()) -> list[Pod]:
        """Let each pod stay that can, and return the others."""
        cluster, row = self._cluster, lineup.row
        spare = {resource: int(column[row]) for resource, column in self._spare.items()}
        victims = []
        for other in lineup.pods:
            charge, stays = cluster.room.charge(other.template), True
            for resource, left in spare.items():
                stays = stays and left >= charge.get(resource, 0)
            if stays and other.key in lifted:
                cluster.put_back(other, row)
                stays = not any(self._failures(self._filter_again(), row))
                if not stays:
                    cluster.lift(other, row)
            if stays:
                for resource in spare:
                    spare[resource] -= charge.get(resource, 0)
            else:
                victims.append(other)
        return victims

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
