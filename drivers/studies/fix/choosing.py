"""Takes the findings in turn, and keeps for each the smallest change that is proven."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Final, NamedTuple

from twin.drivers.simulated.prepared import PreparedCluster
from twin.drivers.simulated.rehearse import default_seeds
from twin.drivers.studies.fix.candidates import candidate_edits, node_edits, subjects
from twin.drivers.studies.fix.edits import Edit, combined, files_of, proposal_of
from twin.drivers.studies.fix.proof import Goal, Proof, Prover
from twin.drivers.studies.runner import Runner
from twin.reports.studies.fix import Amendment, Fix, Rejection, Unfixed
from twin.reports.studies.outcome import Outcome, together
from twin.reports.verdict.change import worst_findings
from twin.reports.verdict.judgement import FailOn, Finding
from twin.scenarios.format import Scenario
from twin.start.base import Base

_MOST_EDITS: Final = 3
_MOST_OF_A_SIZE: Final = 40

Candidate = tuple[Edit, ...]


class _Kept(NamedTuple):
    edits: Candidate
    outcomes: list[Outcome]
    proof: Proof


def find_fix(
    runner: Runner,
    scenario: Scenario,
    seeds: Sequence[int] | None = None,
    fail_on: FailOn = "error",
    as_found: PreparedCluster | None = None,
) -> Fix:
    """The runner's cluster has settled first, as with `-f`. `as_found` is the one before that."""
    seeds = seeds or default_seeds(runner.prepared)
    runner.begin("Rehearsing")
    prover = Prover(runner, scenario, seeds, fail_on)
    kept = _Kept((), prover.before, Proof(""))
    cleared: dict[tuple[str, str], list[str]] = {}
    rejections: dict[str, list[Rejection]] = {}
    original = prover.failing(prover.before)
    for finding in original:
        left = {each.id for each in prover.failing(kept.outcomes)}
        if finding.id not in left:
            continue
        runner.begin(f"Trying changes for {finding.id}")
        gone = {each.id for each in original} - left
        goal = Goal(frozenset({*gone, finding.id}), subjects(runner.prepared.base, finding))
        rejected = rejections.setdefault(finding.id, [])
        # The seed that shows the finding runs first, because it rejects most candidates.
        seed = together(kept.outcomes).seed_of(finding)
        order = sorted(seeds, key=lambda each: each != seed)
        for tier in _tiers(runner.prepared.base, scenario, finding, kept.edits):
            if better := _best(prover, kept.edits, tier, goal, order, rejected):
                now_gone = left - {each.id for each in prover.failing(better.outcomes)}
                for edit in better.edits:
                    if edit not in kept.edits:
                        cleared.setdefault(edit.slot, []).extend(sorted(now_gone))
                kept = better
                break
    outcomes = sorted(kept.outcomes, key=lambda outcome: outcome.seed)
    before = prover.before
    if not kept.edits and as_found and as_found is not runner.prepared:
        # Without a change, `twin run` does not let the cluster settle first, so match that.
        before = outcomes = Runner(as_found).must_run(prover.trials(None, seeds))
    return Fix(
        scenario.name,
        tuple(seeds),
        together(before, fail_on=fail_on),
        together(outcomes, fail_on=fail_on),
        tuple(_amendment(edit, cleared[edit.slot]) for edit in kept.edits),
        tuple(Unfixed(f, tuple(rejections.get(f.id, ()))) for f in prover.failing(outcomes)),
        files_of(kept.edits),
        worst_findings(f for f in kept.proof.warnings if f.severity == "warning"),
        kept.proof.drained,
        tuple(prover.drain_seeds),
        kept.proof.unknown_nodes,
        kept.proof.doubt,
    )


def _tiers(
    base: Base, scenario: Scenario, finding: Finding, earlier: Candidate
) -> Iterator[list[Candidate]]:
    """Yield single edits, then pairs, then triples. Adding a node is the last resort."""
    edits = [edit for edit in candidate_edits(base, scenario, finding) if edit not in earlier]
    for size in range(1, _MOST_EDITS + 1):
        mixes = (mix for mix in combinations(edits, size) if len({e.slot for e in mix}) == size)
        yield sorted(mixes, key=_cost)[:_MOST_OF_A_SIZE]
    nodes = node_edits(base, scenario, finding, 1 + sum(edit.adds_node for edit in earlier))
    yield [(node,) for node in nodes]
    yield [(node, edit) for node in nodes[:1] for edit in edits]


def _cost(candidate: Candidate) -> tuple[int, int, int]:
    cpu, memory = sum(e.cpu_millicores for e in candidate), sum(e.memory_bytes for e in candidate)
    return cpu, memory, sum(edit.restarts for edit in candidate)


def _best(
    prover: Prover,
    earlier: Candidate,
    tier: Sequence[Candidate],
    goal: Goal,
    seeds: Sequence[int],
    rejected: list[Rejection],
) -> _Kept | None:
    """Return the proven candidate that leaves the fewest findings. The cheapest wins a tie."""
    proposals = [proposal_of(combined(earlier, candidate)) for candidate in tier]
    runs: dict[int, list[Outcome]] = {index: [] for index in range(len(tier))}
    proof: dict[int, Proof] = {}

    def reject(index: int, objection: str) -> None:
        texts = tuple(f"{edit.shown_ref}: {edit.text}" for edit in tier[index])
        rejected.append(Rejection(texts, objection))

    for some in (seeds[:1], seeds[1:]):
        trials = [trial for index in runs for trial in prover.trials(proposals[index], some)]
        outcomes = iter(prover.runner.run(trials))
        for index in list(runs):
            runs[index] += [next(outcomes) for _ in some]
            proof[index] = prover.in_scenario(runs[index], goal)
            if proof[index].objection:
                reject(index, proof[index].objection)
                del runs[index]

    def rank(index: int) -> tuple[int, int, int]:
        findings = together(runs[index]).findings
        own = sum(finding.workload in goal.workloads for finding in findings)
        return len(prover.failing(runs[index])), len(proof[index].warnings), own

    second_best = None
    for index in sorted(runs, key=rank):
        wider = prover.elsewhere(proposals[index], runs[index], goal)
        if wider.objection:
            reject(index, wider.objection)
            continue
        wider = wider._replace(warnings=(*proof[index].warnings, *wider.warnings))
        kept = _Kept(combined(earlier, tier[index]), runs[index], wider)
        if not any(finding.workload in goal.workloads for finding in wider.warnings):
            return kept
        second_best = second_best or kept
    return second_best


def _amendment(edit: Edit, clears: Sequence[str]) -> Amendment:
    return Amendment(
        edit.shown_ref,
        edit.text,
        tuple(clears),
        edit.cpu_millicores,
        edit.memory_bytes,
        edit.restarts,
        not edit.adds_node,
        edit.caveat,
    )
