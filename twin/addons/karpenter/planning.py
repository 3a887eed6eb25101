"""Karpenter's scheduling simulation: where each pod would go, and which machines that takes.

Upstream: sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling/scheduler.go,
sigs.k8s.io/karpenter/pkg/controllers/provisioning/scheduling/nodeclaim.go,
sigs.k8s.io/karpenter/pkg/controllers/disruption/helpers.go.
"""

from collections import Counter
from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass, field
from functools import cached_property
from typing import Final

from msgspec.structs import replace

from twin.addons.demand import (
    Refusal,
    biggest_first,
    is_movable,
    likeness,
    most_telling,
    requests_of,
)
from twin.addons.karpenter.fleet import NODES, Fleet
from twin.addons.karpenter.offerings import SPOT, Offering
from twin.addons.karpenter.preferences import strictest_first
from twin.model.karpenter import NodePool
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.quantity import CPU
from twin.model.template import Template
from twin.operations.do_not_disrupt import protected_until_ms
from twin.scheduler.arrays import Mask
from twin.scheduler.trial import Trial
from twin.words import listed

# The filters see a claim as a node without bounds. Its options say what really fits.
_BOUNDLESS: Final = 2**50
_LIST_TYPES: Final = "list the types that the pool may use under `machineTypes` in the profile"


@dataclass
class Claim:
    """A machine to launch. Each pod that is added narrows its options, the cheapest first."""

    row: int
    options: list[Offering]
    pods: list[Pod] = field(default_factory=list)
    requests: Counter[str] = field(default_factory=Counter)


@dataclass
class Plan:
    claims: list[Claim] = field(default_factory=list)
    # By pod key: the node that it would go to, which may still be on its way; or why it has none.
    placed: dict[str, str] = field(default_factory=dict)
    refused: dict[str, Refusal] = field(default_factory=dict)


class Planner:
    def __init__(self, fleet: Fleet) -> None:
        self._fleet = fleet
        self._variants: dict[Template, list[Template]] = {}
        # Once a pool has changed, what the real Karpenter had declined is worth another try.
        self.reconsiders = False

    def plan(self, removing: Collection[str] = (), *, declined: bool = False) -> Plan:
        """Place the waiting pods, and those of the nodes that are leaving or in `removing`."""
        fleet, store = self._fleet, self._fleet.world.store
        with fleet.scheduler.trial() as trial:
            pods = [
                pod
                for pod in fleet.demand.waiting(trial)
                if declined or self.reconsiders or not fleet.demand.was_declined(pod)
            ]
            moving = [p for name in (*fleet.leaving, *removing) for p in store.pods.on(name)]
            pods += [pod for pod in moving if self._will_move(pod)]
            if not pods:
                return Plan()
            return _Solver(fleet, trial, removing, pods).solve(self._variants_of)

    def obstacle(self, plan: Plan, nodes: list[Node]) -> Refusal | None:
        """Say which pod of the nodes has nowhere to go. A node that is starting will not do."""
        # Upstream: AllNonPendingPodsScheduled, UninitializedNodeError.
        for pod in (p for node in nodes for p in self._fleet.world.store.pods.on(node.name)):
            if refusal := plan.refused.get(pod.key):
                return refusal._replace(why=f"{pod.key} would have no node: {refusal.why}")
            if (target := plan.placed.get(pod.key, "")) in self._fleet.cloud.upcoming:
                return Refusal(f"{pod.key} would go to {target}, which has not started")
        return None

    def _will_move(self, pod: Pod) -> bool:
        """A StatefulSet's pod has no replacement until it is gone. Upstream: IsReschedulable."""
        now_ms = self._fleet.world.clock.now_ms
        if pod.owner_kind == "StatefulSet" and pod.occupies and pod.terminating:
            return True
        free = is_movable(pod) and protected_until_ms(pod, now_ms) <= now_ms
        return free and not self._is_fully_blocked(pod)

    def _is_fully_blocked(self, pod: Pod) -> bool:
        """Whether its budget would refuse an eviction however many pods were Ready."""
        # Upstream: isFullyBlocked.
        specs = [budget.spec for budget in self._fleet.world.store.budgets_of(pod.template)]
        return bool(specs[1:]) or any(
            spec.max_unavailable in (0, "0%") or spec.min_available == "100%"
            for spec in specs
            if pod.ready or spec.unhealthy_pod_eviction_policy != "AlwaysAllow"
        )

    def _variants_of(self, template: Template) -> list[Template]:
        if template not in self._variants:
            ignored = self._fleet.options.preference_policy == "Ignore"
            self._variants[template] = [template] if ignored else strictest_first(template)
        return self._variants[template]


class _Solver:
    def __init__(
        self, fleet: Fleet, trial: Trial, removing: Collection[str], pods: list[Pod]
    ) -> None:
        self._fleet, self._trial, self._pods = fleet, trial, biggest_first(pods)
        self._plan = Plan()
        self._pools = [pool for pool in fleet.pools() if pool.spec.replicas is None]
        self._remaining = {pool.name: fleet.remaining(pool, removing) for pool in self._pools}
        self._sizes = fleet.group_sizes(removing)
        self._boundless = {r: _BOUNDLESS for pod in pods for r in requests_of(pod.template)}
        for pod in pods:
            trial.lift(pod)
        self._hosts = fleet.demand.hosts(trial, [*fleet.leaving, *removing])
        # Every zone of a pool counts for spreading, even if it has no node, or is down.
        self._probes: dict[int, tuple[int, Node]] = {}
        for pool in self._pools:
            self._probe(fleet.offerings.of(pool))

    @cached_property
    def _crowding(self) -> Counter[str]:
        """The nodes of each zone that stay or are to come."""
        fleet = self._fleet
        nodes = (*fleet.world.store.nodes, *(each.node for each in fleet.cloud.upcoming.values()))
        return Counter(node.zone for node in nodes if node.name not in fleet.leaving)

    def solve(self, variants_of: Callable[[Template], list[Template]]) -> Plan:
        """A pod may need another to be placed first, so the rest are tried while any fits."""
        waiting, before = self._pods, len(self._pods) + 1
        while len(waiting) < before:
            before, failed, left = len(waiting), set(), []
            for pod in waiting:
                if likeness(pod) in failed or not any(
                    self._place(pod, template) for template in variants_of(pod.template)
                ):
                    failed.add(likeness(pod))
                    left.append(pod)
            waiting = left
        refusals: dict[object, Refusal] = {}
        for pod in waiting:
            if likeness(pod) not in refusals:
                refusals[likeness(pod)] = self._refusal(pod)
            self._plan.refused[pod.key] = refusals[likeness(pod)]
        return self._plan

    def _place(self, pod: Pod, template: Template) -> bool:
        """Try the nodes that exist, then the claims of this plan, then a new claim."""
        asking = replace(pod, template=template)
        feasible = self._trial.feasible(asking)
        if host := self._hosts.place(pod, feasible):
            self._plan.placed[pod.key] = host
        if host or self._on_claim(pod, template, feasible):
            return True
        for pool in () if self._fleet.demand.is_hopeless(pod) else self._pools:
            suiting = self._fleet.offerings.suiting(pool, template)
            options = self._within_limits(pool, _fitting(suiting, requests_of(template)))
            live = [o for o in options if not self._fleet.cloud.is_down(o.zone)]
            if places := self._places_for(asking, live):
                # Karpenter buys spot where it may, and the cloud is taken to balance the zones.
                place = min(places, key=lambda p: (p[1] != SPOT, self._crowding[p[0]]))
                self._open(pod, [o for o in live if (o.zone, o.capacity_type) == place])
                return True
        return False

    def _on_claim(self, pod: Pod, template: Template, feasible: Mask) -> bool:
        for claim in sorted(self._plan.claims, key=lambda claim: len(claim.pods)):
            if feasible[claim.row]:
                options = _fitting(claim.options, claim.requests + requests_of(template))
                if options := [each for each in options if template.selects(each.node)]:
                    self._add(pod, claim, options)
                    return True
        return False

    def _open(self, pod: Pod, options: list[Offering]) -> None:
        """A claim is charged its largest option, whichever is launched. Upstream: subtractMax."""
        remaining = self._remaining[options[0].pool.name]
        for name in remaining:
            remaining[name] -= max(_charge(offering, name) for offering in options)
        groups = (self._fleet.group_of(offering.node) for offering in options)
        self._sizes.update({str(group.selector) for group in groups if group})
        self._crowding[options[0].zone] += 1
        self._plan.claims.append(Claim(self._trial.add(options[0].node, self._boundless), options))
        self._add(pod, self._plan.claims[-1], options)

    def _add(self, pod: Pod, claim: Claim, options: list[Offering]) -> None:
        claim.options = options
        claim.pods.append(pod)
        claim.requests += requests_of(pod.template)
        self._trial.place(pod, claim.row)

    def _within_limits(self, pool: NodePool, options: list[Offering]) -> list[Offering]:
        """Upstream: filterByRemainingResources."""
        remaining = self._remaining[pool.name].items()
        options = [o for o in options if self._fleet.has_room(o, self._sizes)]
        return [o for o in options if all(_charge(o, name) <= left for name, left in remaining)]

    def _probe(self, options: list[Offering]) -> dict[tuple[str, str], int]:
        """Return the row of an empty node for each zone and capacity type of the options."""
        cheapest = {(o.zone, o.capacity_type): o.node for o in reversed(options)}
        for node in cheapest.values():
            if id(node) not in self._probes:
                self._probes[id(node)] = self._trial.add(node, self._boundless), node
        return {place: self._probes[id(cheapest[place])][0] for place in sorted(cheapest)}

    def _places_for(self, pod: Pod, options: list[Offering]) -> list[tuple[str, str]]:
        if not (rows := self._probe(options)):
            return []
        feasible = self._trial.feasible(pod)
        return [place for place, row in rows.items() if feasible[row]]

    def _refusal(self, pod: Pod) -> Refusal:
        """Give the reason of the pool that came nearest to making a node for it."""
        if self._fleet.demand.is_hopeless(pod):
            why = "the nodes that Karpenter adds for it do not take it"
            return Refusal(why, remedy="check the requests of the DaemonSets on a new node")
        found = [each for pool in self._pools if (each := self._refusal_of(pool, pod))]
        unsuited = Refusal("no NodePool can make a node that suits it")
        return most_telling([*found, unsuited])

    def _refusal_of(self, pool: NodePool, pod: Pod) -> Refusal | None:
        fleet, template = self._fleet, pod.template
        suiting = fleet.offerings.suiting(pool, template)
        fitting = _fitting(suiting, requests_of(template))
        unknown = [] if fitting else fleet.offerings.may_have_other(pool, template)
        zones = dict.fromkeys(zone for zone, _ in self._places_for(pod, fitting or unknown))
        if not zones:
            return None
        if all(map(fleet.cloud.is_down, zones)):
            return Refusal(f"Karpenter gets no machine in {listed(zones)}, which is down")
        remaining, needed = self._remaining[pool.name], requests_of(template) + Counter({NODES: 1})
        short = [name for name, left in remaining.items() if needed[name] > left]
        short = short or [n for o in fitting[:1] for n in remaining if _charge(o, n) > remaining[n]]
        if short:
            return Refusal(f"NodePool {pool.name} is at its limit of {listed(short)}", True)
        if fitting:
            return Refusal(f"the node group of NodePool {pool.name} is at its maximum size", True)
        if suiting and template.requests.get(CPU, 0) > max(o.room[CPU] for o in suiting):
            largest = max(shape.capacity[CPU] for shape in fleet.offerings.shapes)
            if all(offering.shape.capacity[CPU] < largest for offering in suiting):
                return Refusal(f"NodePool {pool.name} allows no machine that is large enough")
        why = f"NodePool {pool.name} may allow a machine type for it that the twin does not know"
        return Refusal(why, remedy=_LIST_TYPES)


def _fitting(options: Iterable[Offering], requests: Counter[str]) -> list[Offering]:
    fitting = list(options)
    for name, amount in requests.items():
        fitting = [o for o in fitting if o.room.get(name, 0) >= amount] if amount else fitting
    return fitting


def _charge(offering: Offering, limit: str) -> int:
    return 1 if limit == NODES else offering.shape.capacity.get(limit, 0)
