"""Finds the quickest maintenance in which every expectation holds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TypeVar

from twin.drivers.simulated.places import places_of
from twin.drivers.simulated.rehearse import default_seeds
from twin.drivers.studies.nodes import chosen_nodes, left_alone, seeds_for, workers
from twin.drivers.studies.plan.batching import Batcher, Batches, in_name_order, surge_models
from twin.drivers.studies.plan.scripts import NodeBatch, Scripts, in_batches
from twin.drivers.studies.runner import Runner
from twin.drivers.studies.skeleton import skeleton_of
from twin.drivers.studies.trials import Trial
from twin.engine.spans import MINUTE_MS
from twin.errors import InputError, located
from twin.model.node import Node
from twin.model.selector import LabelSelector
from twin.reports.studies.outcome import Outcome, together
from twin.reports.studies.plan import Limits, Plan, Timing, failed_step, is_held
from twin.reports.studies.sweep import Sweep, Target, TargetResult, worst_first
from twin.reports.verdict.judgement import VERDICT_RANK
from twin.scenarios.actions import UpgradeNodes
from twin.scenarios.format import Scenario
from twin.scenarios.loading import dump_scenario, load_scenario

C = TypeVar("C")


@dataclass(frozen=True)
class PlanOptions:
    among: LabelSelector | None = None
    maintenance_ms: int = 5 * MINUTE_MS
    drain_timeout_ms: int = 10 * MINUTE_MS
    # How many extra nodes may be added. None means the provider's default, or else 0.
    surge: int | None = None
    # A preset of `pool-upgrade`, if a provider picks the order.
    provider: str | None = None


def plan(
    runner: Runner,
    terms: PlanOptions,
    given: Scenario | None = None,
    seeds: Sequence[int] | None = None,
) -> Plan:
    """Surge nodes can do harm: they have no images yet, and their pods move a second time.

    They are left out if they would add a blocker, or make the verdict worse.
    """
    found = _plan(runner, terms, given, seeds)
    if not found.surge or not (found.verdict == "FAIL" or found.last):
        return found
    without = _plan(runner, replace(terms, surge=0), given, seeds)
    worse = VERDICT_RANK[found.verdict] > VERDICT_RANK[without.verdict]
    adds = set(found.blocked) - set(without.blocked) or set(found.last) - set(without.last)
    return replace(without, surge_left_out=found.surge) if worse or adds else found


def _plan(
    runner: Runner, terms: PlanOptions, given: Scenario | None, seeds: Sequence[int] | None
) -> Plan:
    store, seeds = runner.prepared.base.store, seeds or default_seeds(runner.prepared)
    nodes = chosen_nodes(store, terms.among)
    pool = workers(nodes, control_plane=terms.among is not None)
    if not pool:
        problem = "every one of the nodes is down or cordoned already"
        raise InputError(f"{problem}; choose others with -l")
    upgrade = provider_upgrade(terms.provider) if terms.provider else None
    most_surge = int(upgrade.max_surge) if upgrade and terms.surge is None else terms.surge or 0
    surge = surge_models(pool, most_surge)
    skeleton, likes = skeleton_of(given or Scenario()), [node.name for node in surge]
    scripts = Scripts(store, skeleton, terms.maintenance_ms, terms.drain_timeout_ms, likes)
    planner = _Planner(runner, scripts, seeds)
    alone = planner.drain_alone(pool)
    blocked = {result.target.name for result in alone.results if is_held(result)}
    batches: Batches = ()
    limits = overlap = None
    if upgrade:
        limits, scenario, serial = planner.limits(upgrade, pool, most_surge, bool(blocked))
        timed = scenario
    else:
        clear = [node for node in pool if node.name not in blocked]
        batches, serial = planner.batches(clear, surge)
        node_batches, overlap = planner.overlapped(batches, clear)
        timed = scripts.scenario(node_batches)
        # Nodes whose drain fails come last, so that the rest of the plan can still be followed.
        last = in_name_order([node for node in pool if node.name in blocked], 1)
        batches, scenario = batches + last, scripts.scenario(node_batches + in_batches(last))
    runner.begin("Timing the plan")
    outcomes, timings = planner.run([scenario, timed], seeds)
    (slow,) = planner.run([serial], seeds_for(len(pool), seeds))
    places = places_of(runner.prepared)
    return Plan(
        len(pool),
        terms.maintenance_ms / 1000,
        most_surge,
        tuple(seeds),
        batches,
        overlap,
        terms.provider or "",
        limits,
        together(outcomes),
        _timing(timings),
        _timing(slow),
        alone,
        left_alone(nodes, pool),
        dump_scenario(scenario),
        {node.name: places[node.name] for node in pool},
    )


def provider_upgrade(preset: str) -> UpgradeNodes:
    """A drain that times out counts as a failure, even where the provider would force it."""
    with located("--provider"):
        scenario = load_scenario("pool-upgrade", {"preset": preset, "onTimeout": "fail"})
    action = scenario.steps[0].action
    assert isinstance(action, UpgradeNodes)
    return action


class _Planner:
    def __init__(self, runner: Runner, scripts: Scripts, seeds: Sequence[int]) -> None:
        self._runner, self._scripts, self._seeds = runner, scripts, seeds
        self._outcomes: dict[str, Outcome] = {}
        # The doubts that come up even when nodes are drained alone. A plan must not add others.
        self._doubts: set[str] = set()

    def drain_alone(self, pool: Sequence[Node]) -> Sweep:
        seeds = seeds_for(len(pool), self._seeds)
        scenarios = [self._scripts.batched(((node.name,),), whole=False) for node in pool]
        self._runner.begin("Draining each node alone", len(pool) * len(seeds))
        trials = [Trial(scenario, seed) for seed in seeds for scenario in scenarios]
        outcomes = self._runner.must_run(trials)
        self._doubts = {f.id for outcome in outcomes for f in outcome.judgement.of("unknown")}
        results = [
            TargetResult(Target(n.name, (n.name,), {}), together(outcomes[index :: len(pool)]))
            for index, n in enumerate(pool)
        ]
        return Sweep("drain", "node", False, tuple(seeds), worst_first(results))

    def batches(self, nodes: Sequence[Node], surge: Sequence[Node]) -> tuple[Batches, Scenario]:
        """Return the quickest batches that pass, and the scenario that takes one node at a time."""
        # Control plane nodes go first, and one at a time to keep the quorum.
        first = in_name_order([node for node in nodes if node.is_control_plane], 1)
        rest = [node for node in nodes if not node.is_control_plane]
        best = (*first, *in_name_order(rest, 1))
        if rest:
            batcher = Batcher(self._scripts.store, rest)

            def ways(number: int) -> list[Batches]:
                return [(*first, *way) for way in batcher.alternatives(number)]

            likely = math.ceil(len(rest) / batcher.most_at_once(surge))
            best = self._quickest(ways, self._scripts.batched, likely, len(rest)) or best
        return best, self._scripts.batched(in_name_order(nodes, 1))

    def overlapped(
        self, batches: Batches, nodes: Sequence[Node]
    ) -> tuple[tuple[NodeBatch, ...], int | None]:
        """Try a rolling window, in which no node waits for the slowest of the batch before.

        Return the steps and the window's size, which is None if separate batches are better.
        """
        control_plane = sum(node.is_control_plane for node in nodes)
        first, rest = in_batches(batches[:control_plane]), batches[control_plane:]
        if not rest[1:] or (size := max(map(len, rest))) == 1:
            return in_batches(batches), None
        order = tuple(name for batch in rest for name in batch)
        rolling = (*first, NodeBatch(order, size))
        (apart,) = self.run([self._scripts.batched(batches)], self._seeds)
        if self._best_passing([rolling], self._scripts.scenario, apart[0].ended_ms):
            return rolling, size
        return in_batches(batches), None

    def limits(
        self, upgrade: UpgradeNodes, pool: Sequence[Node], most_surge: int, blocked: bool
    ) -> tuple[Limits, Scenario, Scenario]:
        """Return the best surge limits, their scenario, and the scenario for one node at a time."""
        nodes, surge = len(pool), min(most_surge, len(pool))
        targeting, target = self._scripts.targeting([node.name for node in pool], "pool")
        fixed = {"selector": None, **target, "down_for_ms": self._scripts.maintenance_ms}

        def script(limits: Limits) -> Scenario:
            update = {"max_surge": limits.max_surge, "max_unavailable": limits.max_unavailable}
            return self._scripts.of([*targeting, upgrade.with_fields(**fixed, **update)])

        def ways(waves: int) -> list[Limits]:
            # Surge nodes cost no capacity, so maxSurge is used up before maxUnavailable.
            at_once = math.ceil(nodes / waves)
            return [Limits(min(surge, at_once), max(at_once - surge, 0))]

        (slowest,) = ways(nodes)
        likely = math.ceil(nodes / (Batcher(self._scripts.store, pool).most_at_once(()) + surge))
        best = slowest if blocked else self._quickest(ways, script, likely, nodes) or slowest
        return best, script(best), script(slowest)

    def _quickest(
        self,
        ways: Callable[[int], list[C]],
        script: Callable[[C], Scenario],
        likely: int,
        most: int,
    ) -> C | None:
        """Search from `likely` for the fewest rounds that pass, as long as fewer are quicker."""
        self._runner.begin("Trying plans")
        best: C | None = None
        best_ms = math.inf
        # A single round, with all nodes at once, is tried only if there is capacity for it.
        failed, fewest, rounds = min(likely - 1, 1), most + 1, likely
        while fewest - failed > 1:
            # Below `likely` rounds, pods have to wait for capacity, so only the best way is tried.
            choices = ways(rounds)[: 1 if rounds < likely else None]
            if passing := self._best_passing(choices, script, best_ms):
                best, best_ms = passing
                fewest = rounds
            else:
                failed = rounds
            if best is None:
                rounds = min(2 * failed, most)
            else:
                rounds = fewest - 1 if fewest <= likely else (failed + fewest) // 2
        return best

    def _best_passing(
        self, choices: Sequence[C], script: Callable[[C], Scenario], to_beat_ms: float
    ) -> tuple[C, int] | None:
        """Return the quickest choice that passes on every seed, and its time on the first seed."""
        scenarios = [script(choice) for choice in choices]
        firsts = [first for (first,) in self.run(scenarios, self._seeds[:1])]
        for index, first in sorted(enumerate(firsts), key=lambda pair: pair[1].ended_ms):
            if self._passes([first]) and first.ended_ms < to_beat_ms:
                (outcomes,) = self.run([scenarios[index]], self._seeds)
                if self._passes(outcomes):
                    return choices[index], first.ended_ms
        return None

    def _passes(self, outcomes: Sequence[Outcome]) -> bool:
        rehearsal = together(outcomes)
        return not failed_step(rehearsal) and all(
            finding.severity == "warning"
            or (finding.severity == "unknown" and finding.id in self._doubts)
            for finding in rehearsal.findings
        )

    def run(self, scenarios: Sequence[Scenario], seeds: Sequence[int]) -> list[list[Outcome]]:
        """Return each scenario's outcomes. No trial is run twice."""
        rows = [[Trial(scenario, seed) for seed in seeds] for scenario in scenarios]
        new = {trial.key: trial for row in rows for trial in row if trial.key not in self._outcomes}
        self._outcomes.update(zip(new, self._runner.must_run(list(new.values())), strict=True))
        return [[self._outcomes[trial.key] for trial in row] for row in rows]


def _timing(outcomes: Sequence[Outcome]) -> Timing:
    seconds = [outcome.ended_ms / 1000 for outcome in outcomes]
    return Timing(min(seconds), max(seconds), together(outcomes).verdict)
