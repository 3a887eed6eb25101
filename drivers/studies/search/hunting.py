"""Runs the attempts that a strategy proposes within a budget, and shrinks each failure."""

import time
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from random import Random
from typing import Final

from twin.drivers.simulated.rehearse import default_seeds
from twin.drivers.studies.nodes import chosen_nodes, left_alone, workers
from twin.drivers.studies.runner import Interrupted, Runner
from twin.drivers.studies.search.faults import (
    KINDS,
    Attempt,
    Timed,
    all_faults,
    normalized,
    scenario_of,
)
from twin.drivers.studies.search.margins import headroom_of
from twin.drivers.studies.search.strategies import GuidedStrategy, RandomStrategy
from twin.drivers.studies.skeleton import skeleton_of
from twin.drivers.studies.trials import Trial
from twin.errors import InputError
from twin.model.selector import LabelSelector
from twin.reports.studies.outcome import Outcome, together
from twin.reports.studies.search import Coverage, Failure, Search
from twin.reports.verdict.change import worst_findings
from twin.reports.verdict.judgement import Finding
from twin.reports.words import span
from twin.run import merge_assumptions
from twin.scenarios.format import Scenario
from twin.scenarios.loading import dump_scenario

_LARGEST_ROUND: Final = 256


@dataclass(frozen=True)
class Budget:
    """The search ends at the first limit that it reaches. Shrinking a failure may exceed it."""

    runs: int | None = 1000
    seconds: float | None = None
    failures: int = 10


def search(
    runner: Runner,
    scenario: Scenario | None = None,
    budget: Budget | None = None,
    max_faults: int = 2,
    seed: int = 1,
    *,
    kinds: Collection[str] = KINDS,
    among: LabelSelector | None = None,
    guided: bool = True,
) -> Search:
    """Ctrl-C ends the search as the budget would, and marks it as interrupted."""
    base, skeleton = runner.prepared.base, skeleton_of(scenario or Scenario())
    nodes = chosen_nodes(base.store, among)
    taken = workers(nodes, control_plane=among is not None)
    faults = all_faults(base, taken, kinds)
    if not faults:
        raise InputError(f"--faults: the cluster has nothing for {' or '.join(kinds)} to act on")
    strategy = RandomStrategy(faults, max_faults, seed)
    if guided:
        strategy = GuidedStrategy(faults, max_faults, seed, headroom_of(base, skeleton, faults))
    searcher = _Searcher(runner, skeleton, strategy, budget or Budget(), seed)
    try:
        ended_because = searcher.run()
    except Interrupted:
        ended_because = "interrupted"
    alone = Counter(attempt[0].fault.kind for attempt in searcher.covered if len(attempt) == 1)
    coverage = Coverage(
        searcher.runs,
        {kind: (alone[kind], total) for kind, total in Counter(f.kind for f in faults).items()},
        len({frozenset(f for _, f in attempt) for attempt in searcher.covered if attempt[1:]}),
        sum(len(attempt) > 1 for attempt in searcher.covered),
        searcher.unknown_runs,
    )
    return Search(
        seed,
        max_faults,
        tuple(searcher.failures),
        coverage,
        ended_because,
        worst_findings(searcher.doubts),
        left_alone(nodes, taken),
        searcher.assumptions,
    )


class _Searcher:
    def __init__(
        self,
        runner: Runner,
        skeleton: Scenario,
        strategy: RandomStrategy,
        budget: Budget,
        seed: int,
    ) -> None:
        self._runner, self._skeleton, self._strategy = runner, skeleton, strategy
        self._budget, self._random = budget, Random(seed)
        # Runs use the default seeds of `twin run`, so that it reproduces any failure found.
        self._seeds = default_seeds(runner.prepared)
        self._known_errors: set[str] = set()
        self._on_all_seeds: dict[Attempt, list[Outcome]] = {}
        self.runs = self.unknown_runs = 0
        self.failures: list[Failure] = []
        self.covered: set[Attempt] = set()
        self.doubts: list[Finding] = []
        self.assumptions: tuple[str, ...] = ()

    def run(self) -> str:
        """Return why it ended."""
        budget, began = self._budget, time.monotonic()
        self._runner.begin("Searching", budget.runs)
        (idle,) = self._runner.must_run([Trial(self._skeleton, self._seeds[0])])
        self.runs += 1
        self._note(idle)
        if _errors(idle):
            self._shrink((), self.runs)
            return "noFault"
        while len(self.failures) < budget.failures:
            # Rounds grow as the search goes on. They ignore --jobs, which must not change results.
            size = min(2 + self.runs // 8, _LARGEST_ROUND)
            size = size if budget.runs is None else min(size, budget.runs - self.runs)
            if size <= 0 or (budget.seconds and time.monotonic() - began >= budget.seconds):
                return "budget"
            attempts = list(filter(None, (self._strategy.propose() for _ in range(size))))
            if not attempts:
                return "exhausted"
            self._round(attempts)
        return "failures"

    def _round(self, attempts: Sequence[Attempt]) -> None:
        trials = [
            Trial(scenario_of(attempt, self._skeleton), self._random.choice(self._seeds))
            for attempt in attempts
        ]
        outcomes, first = self._runner.run(trials), self.runs + 1
        self.runs += len(trials)
        for number, (attempt, outcome) in enumerate(zip(attempts, outcomes, strict=True), first):
            if _missed(outcome):
                continue
            self.covered.add(attempt)
            self._note(outcome)
            if not (errors := _errors(outcome)):
                self._strategy.learn(attempt, outcome.judgement)
            elif errors <= self._known_errors or len(self.failures) >= self._budget.failures:
                self._strategy.retire(attempt, ())
            else:
                self._shrink(attempt, number)

    def _note(self, outcome: Outcome) -> None:
        if outcome.judgement.verdict == "UNKNOWN":
            self.unknown_runs += 1
            self.doubts += outcome.judgement.of("unknown")
        self.assumptions = merge_assumptions([self.assumptions, outcome.judgement.assumptions])

    def _shrink(self, attempt: Attempt, found_at: int) -> None:
        """Remove faults while any seed still fails. Then round the times, if as many seeds fail."""
        while shorter := next((a for a in _shortened(attempt) if self._failing_seeds(a)), None):
            attempt = shorter
        for simpler in _retimed(attempt):
            if len(self._failing_seeds(simpler)) >= len(self._failing_seeds(attempt)):
                if not any(map(self._failing_seeds, _shortened(simpler))):
                    attempt = simpler
                    break
        seeds = self._failing_seeds(attempt)
        failing = [each for each in self._on_all_seeds[attempt] if each.seed in seeds]
        errors = [finding for finding in together(failing).findings if finding.severity == "error"]
        self._strategy.retire(attempt, [f.workload for f in errors if f.workload])
        if new := [finding for finding in errors if finding.id not in self._known_errors]:
            self._known_errors.update(finding.id for finding in new)
            findings = (*new, *(finding for finding in errors if finding not in new))
            self.failures.append(self._failure(attempt, findings, seeds, found_at))

    def _failing_seeds(self, attempt: Attempt) -> list[int]:
        if attempt not in self._on_all_seeds:
            scenario = scenario_of(attempt, self._skeleton)
            trials = [Trial(scenario, seed) for seed in self._seeds]
            self._on_all_seeds[attempt] = self._runner.run(trials)
            self.runs += len(trials)
        outcomes = self._on_all_seeds[attempt]
        return [each.seed for each in outcomes if _errors(each) and not _missed(each)]

    def _failure(
        self, attempt: Attempt, findings: tuple[Finding, ...], seeds: list[int], found_at: int
    ) -> Failure:
        name = f"failure-{len(self.failures) + 1}"
        steps = tuple(f"at {span(at)}, {fault}" if at else str(fault) for at, fault in attempt)
        done = "; ".join(steps) or "No fault"
        said = f"{done[0].upper()}{done[1:]}. It fails on seed {seeds[0]} with {findings[0].id}."
        scenario = scenario_of(attempt, self._skeleton).with_fields(name=name, description=said)
        text, tried = dump_scenario(scenario), len(self._seeds)
        return Failure(f"{name}.yaml", steps, findings, tuple(seeds), tried, found_at, text)


def _errors(outcome: Outcome) -> set[str]:
    return {finding.id for finding in outcome.judgement.of("error")}


def _missed(outcome: Outcome) -> bool:
    """Whether the run says nothing about the cluster, as when a kill found no running container."""
    failed = {step.action for step in outcome.judgement.steps if step.outcome == "failed"}
    return bool(outcome.refusal or failed & {"killContainer", "releaseGate"})


def _shortened(attempt: Attempt) -> list[Attempt]:
    """Drop each fault in turn. Return the rest both shifted to time zero and as they were."""
    rests = [attempt[:index] + attempt[index + 1 :] for index in range(len(attempt))]
    return [each for rest in rests if rest for each in dict.fromkeys((normalized(rest), rest))]


def _retimed(attempt: Attempt) -> list[Attempt]:
    """Return the attempt with all faults at once, then rounded to minutes, then to ten seconds."""
    rounded = (
        normalized([Timed(round(at / unit) * unit, fault) for at, fault in attempt])
        for unit in (10**6, 60, 10)
    )
    return [each for each in dict.fromkeys(rounded) if each != attempt]
