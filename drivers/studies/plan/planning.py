"""Finds the quickest maintenance in which every expectation holds."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Final, Generic, NamedTuple, TypeVar

from twin.drivers.simulated.rehearse import default_seeds
from twin.drivers.studies.nodes import chosen_nodes, left_alone, workers
from twin.drivers.studies.plan.batching import Batcher, Batches, in_name_order, surge_models
from twin.drivers.studies.plan.scripts import Scripts, Stint, in_batches
from twin.drivers.studies.runner import Runner
from twin.drivers.studies.setting import setting_of
from twin.drivers.studies.trials import Trial
from twin.engine.config import MINUTE_MS
from twin.errors import InputError
from twin.model.node import Node
from twin.model.selector import LabelSelector
from twin.reports.studies.outcome import Outcome, together
from twin.reports.studies.plan import Limits, Plan, Timing
from twin.reports.studies.sweep import Sweep, Target, TargetResult, worst_first
from twin.scenarios.actions import UpgradeNodes
from twin.scenarios.format import Scenario
from twin.scenarios.loading import dump_scenario, load_scenario

# Beyond this many nodes, what is not the plan itself runs on one seed only.
_FEW_NODES: Final = 20

C = TypeVar("C")


@dataclass(frozen=True)
class Terms:
    among: LabelSelector | None = None
    maintenance_ms: int = 5 * MINUTE_MS
    drain_timeout_ms: int = 10 * MINUTE_MS
    # None is none, or what the provider has by default.
    surge: int | None = None
    # A preset of `pool-upgrade`, if a provider picks the order.
    provider: str | None = None


class _Tried(NamedTuple, Generic[C]):
    choice: C
    outcomes: list[Outcome]


def plan(
    runner: Runner,
    terms: Terms,
    setting: Scenario | None = None,
    seeds: Sequence[int] | None = None,
) -> Plan:
    store, seeds = runner.prepared.base.store, seeds or default_seeds(runner.prepared)
    nodes = chosen_nodes(store, terms.among)
    pool = workers(nodes, control_plane=terms.among is not None)
    if not pool:
        raise InputError(
            "every one of the nodes is down or cordoned already; choose others with -l"
        )
    upgrade = provider_upgrade(terms.provider) if terms.provider else None
    most_surge = int(upgrade.max_surge) if upgrade and terms.surge is None else terms.surge or 0
    surge = surge_models(pool, most_surge)
    scripts = Scripts(
        store,
        setting_of(setting or Scenario()),
        terms.maintenance_ms,
        terms.drain_timeout_ms,
        [node.name for node in surge],
    )
    planner = _Planner(runner, scripts, seeds)
    alone = planner.drain_alone(pool)
    blocked = {result.target.name for result in alone.results if result.verdict == "FAIL"}
    batches: Batches = ()
    limits = overlap = None
    if upgrade:
        limits, scenario, serial = planner.limits(upgrade, pool, most_surge, bool(blocked))
        timed = scenario
    else:
        clear = [node for node in pool if node.name not in blocked]
        batches, serial = planner.batches(clear, surge)
        stints, overlap = planner.overlapped(batches, clear)
        timed = scripts.scenario(stints)
        # They come last, so that what goes before them can be done as it is.
        last = in_name_order([node for node in pool if node.name in blocked], 1)
        batches, scenario = batches + last, scripts.scenario(stints + in_batches(last))
    runner.begin("Timing the plan")
    outcomes, timings = planner.on_all_seeds(scenario, timed)
    slow = planner.on_few_seeds(serial, len(pool))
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
    )


def provider_upgrade(preset: str) -> UpgradeNodes:
    """A drain that times out counts as a failure, even where the provider would force it."""
    try:
        action = (
            load_scenario("pool-upgrade", {"preset": preset, "onTimeout": "fail"}).steps[0].action
        )
    except InputError as error:
        raise InputError(f"--provider: {error}") from None
    assert isinstance(action, UpgradeNodes)
    return action


class _Planner:
    def __init__(self, runner: Runner, scripts: Scripts, seeds: Sequence[int]) -> None:
        self._runner, self._scripts, self._seeds = runner, scripts, seeds
        self._outcomes: dict[str, Outcome] = {}
        # What is in doubt however slowly one goes. A plan may add no other doubt.
        self._doubts: set[str] = set()

    def drain_alone(self, pool: Sequence[Node]) -> Sweep:
        seeds = self._seeds if len(pool) <= _FEW_NODES else self._seeds[:1]
        scenarios = [self._scripts.batched(((node.name,),), whole=False) for node in pool]
        self._runner.begin("Draining each node alone", len(pool) * len(seeds))
        outcomes = self._runner.must_run(
            [Trial(each, seed) for seed in seeds for each in scenarios]
        )
        self._doubts = {f.id for outcome in outcomes for f in outcome.judgement.of("unknown")}
        results = [
            TargetResult(Target(n.name, (n.name,), {}), together(outcomes[index :: len(pool)]))
            for index, n in enumerate(pool)
        ]
        return Sweep("drain", "node", False, tuple(seeds), worst_first(results))

    def batches(self, nodes: Sequence[Node], surge: Sequence[Node]) -> tuple[Batches, Scenario]:
        """Return the quickest batches that hold, and the scenario of one node at a time."""
        one_by_one = in_name_order(nodes, 1)
        # The control plane keeps its quorum only one node at a time, and goes first.
        first = in_name_order([node for node in nodes if node.is_control_plane], 1)
        rest = [node for node in nodes if not node.is_control_plane]
        best = (*first, *in_name_order(rest, 1))
        if rest:
            batcher = Batcher(self._scripts.store, rest)

            def ways(number: int) -> list[Batches]:
                return [(*first, *way) for way in batcher.alternatives(number)]

            likely = math.ceil(len(rest) / batcher.most_at_once(surge))
            best = self._quickest(ways, self._scripts.batched, likely, len(rest)) or best
        return best, self._scripts.batched(one_by_one)

    def overlapped(
        self, batches: Batches, nodes: Sequence[Node]
    ) -> tuple[tuple[Stint, ...], int | None]:
        """Let no batch wait for the slowest node of the one before, if that is quicker and holds.

        Return how many nodes may then be out at once; None if the batches stay apart.
        """
        masters = sum(node.is_control_plane for node in nodes)
        first, rest = in_batches(batches[:masters]), batches[masters:]
        if not rest[1:] or (size := max(map(len, rest))) == 1:
            return in_batches(batches), None
        order = tuple(name for batch in rest for name in batch)
        rolling = (*first, Stint(order, size))
        apart = _Tried(in_batches(batches), self.on_all_seeds(self._scripts.batched(batches))[0])
        if self._holding([rolling], self._scripts.scenario, [apart]):
            return rolling, size
        return apart.choice, None

    def limits(
        self, upgrade: UpgradeNodes, pool: Sequence[Node], most_surge: int, blocked: bool
    ) -> tuple[Limits, Scenario, Scenario]:
        """Return the best limits, their scenario, and that of one node at a time."""
        nodes, surge = len(pool), min(most_surge, len(pool))
        naming, target = self._scripts.naming([node.name for node in pool], "pool")
        fixed = {"selector": None, **target, "down_for_ms": self._scripts.maintenance_ms}

        def script(limits: Limits) -> Scenario:
            update = {"max_surge": limits.max_surge, "max_unavailable": limits.max_unavailable}
            return self._scripts.of([*naming, upgrade.model_copy(update=fixed | update)])

        def ways(waves: int) -> list[Limits]:
            # A surge node takes no room from the others, so those are used first.
            at_once = math.ceil(nodes / waves)
            return [Limits(min(surge, at_once), max(at_once - surge, 0))]

        (slowest,) = ways(nodes)
        likely = math.ceil(nodes / (Batcher(self._scripts.store, pool).most_at_once(()) + surge))
        best = slowest if blocked else self._quickest(ways, script, likely, nodes) or slowest
        return best, script(best), script(slowest)

    def on_all_seeds(self, *scenarios: Scenario) -> list[list[Outcome]]:
        return self._run(scenarios, self._seeds)

    def on_few_seeds(self, scenario: Scenario, nodes: int) -> list[Outcome]:
        return self._run([scenario], self._seeds if nodes <= _FEW_NODES else self._seeds[:1])[0]

    def _quickest(
        self,
        ways: Callable[[int], list[C]],
        script: Callable[[C], Scenario],
        likely: int,
        most: int,
    ) -> C | None:
        """Find the fewest rounds that hold, from `likely`, for as long as that saves time."""
        self._runner.begin("Trying plans")
        held: list[_Tried[C]] = []
        # All nodes at once is tried only where there is room for that.
        failed, fewest, rounds = min(likely - 1, 1), most + 1, likely
        while fewest - failed > 1:
            # Past the room that there is, pods wait for nodes: only the best way may gain by it.
            tried = self._holding(ways(rounds)[: 1 if rounds < likely else None], script, held)
            if tried:
                held.append(tried)
                fewest = rounds
            else:
                failed = rounds
            if not held:
                rounds = min(2 * failed, most)
            else:
                rounds = fewest - 1 if fewest <= likely else (failed + fewest) // 2
        return held[-1].choice if held else None

    def _holding(
        self, choices: Sequence[C], script: Callable[[C], Scenario], held: Sequence[_Tried[C]]
    ) -> _Tried[C] | None:
        """Return the quickest that holds on every seed, if it beats what held before."""
        scenarios = [script(choice) for choice in choices]
        firsts = self._run(scenarios, self._seeds[:1])
        to_beat_ms = held[-1].outcomes[0].ended_ms if held else math.inf
        for index in sorted(range(len(choices)), key=lambda index: firsts[index][0].ended_ms):
            if self._holds(firsts[index]) and firsts[index][0].ended_ms < to_beat_ms:
                (outcomes,) = self.on_all_seeds(scenarios[index])
                if self._holds(outcomes):
                    return _Tried(choices[index], outcomes)
        return None

    def _holds(self, outcomes: Sequence[Outcome]) -> bool:
        return not any(outcome.refusal for outcome in outcomes) and all(
            finding.severity == "warning"
            or (finding.severity == "unknown" and finding.id in self._doubts)
            for finding in together(outcomes).findings
        )

    def _run(self, scenarios: Sequence[Scenario], seeds: Sequence[int]) -> list[list[Outcome]]:
        rows = [[Trial(scenario, seed) for seed in seeds] for scenario in scenarios]
        new = {trial.key: trial for row in rows for trial in row if trial.key not in self._outcomes}
        self._outcomes.update(zip(new, self._runner.must_run(list(new.values())), strict=True))
        return [[self._outcomes[trial.key] for trial in row] for row in rows]


def _timing(outcomes: Sequence[Outcome]) -> Timing:
    seconds = [outcome.ended_ms / 1000 for outcome in outcomes]
    return Timing(min(seconds), max(seconds), together(outcomes).verdict)
