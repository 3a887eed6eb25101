"""Rehearses a scenario over seeds, and with and without a proposed change."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Final

from msgspec import structs

from twin.drivers.simulated.prepared import PreparedCluster, roll_out, settle, simulate
from twin.errors import InputError
from twin.model.podspec import PodObject
from twin.reports.rehearsal import ROLLOUT_SUFFIX, Rehearsal, worst_first
from twin.reports.verdict.judge import judge
from twin.reports.verdict.judgement import FailOn, Judged, verdict_of
from twin.scenarios.findings import ON_REQUESTS
from twin.scenarios.format import Scenario

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest

# The default number of seeds for a cluster with fewer pods than the key. Larger ones get one.
_RUNS_BELOW_PODS: Final = {10_000: 5, 30_000: 3, 100_000: 2}


def default_seeds(prepared: PreparedCluster) -> list[int]:
    pods = len(prepared.base.snapshot.of(PodObject))
    runs = next((runs for limit, runs in _RUNS_BELOW_PODS.items() if pods < limit), 1)
    return list(range(1, runs + 1))


def rehearse(
    prepared: PreparedCluster,
    scenario: Scenario,
    seeds: Sequence[int] | None = None,
    changes: "Sequence[Manifest]" = (),
    fail_on: FailOn = "error",
    on_run: Callable[[], None] = lambda: None,
) -> Rehearsal:
    """`on_run` is called after each run: once for each seed, or three times with `changes`."""
    seeds = seeds or default_seeds(prepared)
    if fail_on == "new" and not changes:
        raise InputError("--fail-on new judges a change; name one with -f, or use --fail-on error")
    prepared = settle(prepared) if changes else prepared
    runs, rollouts = [], []
    for seed in seeds:
        changed = prepared
        if changes:
            changed, rollout = roll_out_judged(prepared, changes, scenario, seed, fail_on)
            rollouts.append(rollout)
            on_run()
        runs.append(run_judged(changed, scenario, seed, fail_on))
        on_run()
    rehearsal = Rehearsal(scenario.name, worst_first(runs), scenario.description, fail_on)
    if not changes:
        return rehearsal
    try:
        alone: FailOn = "error" if fail_on == "new" else fail_on
        without = rehearse(prepared, scenario, seeds, (), alone, on_run)
    except InputError:
        # The scenario runs only with the change, so it must name an object that the change creates.
        return _all_new(rehearsal).against(None, worst_first(rollouts)[0])
    return rehearsal.against(without, worst_first(rollouts)[0])


def run_judged(
    prepared: PreparedCluster, scenario: Scenario, seed: int, fail_on: FailOn = "error"
) -> Judged:
    run = simulate(prepared, scenario, seed)
    return Judged(run, judge(run, scenario, scenario.ignores(prepared.profile), fail_on))


def roll_out_judged(
    prepared: PreparedCluster,
    changes: "Sequence[Manifest]",
    scenario: Scenario,
    seed: int,
    fail_on: FailOn = "error",
) -> tuple[PreparedCluster, Judged]:
    """Return the changed cluster, and the rollout's run with only the findings that it caused."""
    changed, run = roll_out(prepared, changes, scenario, seed)
    judgement = judge(run, _for_rollout(scenario), scenario.ignores(prepared.profile), fail_on)
    affected = {result.workload for result in judgement.workloads}
    findings = tuple(
        structs.replace(f, id=f.id + ROLLOUT_SUFFIX, summary=f"{f.summary}, in the rollout")
        for f in judgement.findings
        if f.category != "pre-existing"
        and f.code != "unchecked"
        and (f.workload is None or f.workload in affected or f.code in ON_REQUESTS)
        and not (f.code in ON_REQUESTS and f.category == "unobserved")
    )
    verdict = verdict_of(findings, fail_on)
    return changed, Judged(run, structs.replace(judgement, verdict=verdict, findings=findings))


def _for_rollout(scenario: Scenario) -> Scenario:
    """Keep limits such as `minReady`, which apply to a rollout too; drop steps and recovery."""
    kept = tuple(
        entry.model_copy(update={"finding": None, "recovers_within_ms": None})
        for entry in scenario.expect
        if entry.workload or entry.selector or entry.service or entry.entry_point
    )
    return scenario.model_copy(update={"steps": (), "abort": (), "expect": kept, "defaults": True})


def _all_new(rehearsal: Rehearsal) -> Rehearsal:
    note = "the scenario cannot run without the change, so every finding counts as new"
    (run, judgement), *others = rehearsal.runs
    noted = structs.replace(judgement, assumptions=(note, *judgement.assumptions))
    return replace(rehearsal, runs=(Judged(run, noted), *others))
