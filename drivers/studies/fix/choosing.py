"""Takes the findings in turn, and keeps for each the smallest change that is proven."""

from bisect import bisect_left
from collections.abc import Iterator, Sequence
from itertools import combinations
from typing import Final, NamedTuple

from twin.drivers.simulated.prepared import PreparedCluster
from twin.drivers.simulated.rehearse import default_seeds
from twin.drivers.studies.fix.candidates import (
    UNPLACED,
    candidate_edits,
    subjects,
    template_holder,
    withheld,
)
from twin.drivers.studies.fix.edits import Edit, combined, files_of, proposal_of, restart_of
from twin.drivers.studies.fix.goals import Goal, goal_of, is_placement, spreads_against
from twin.drivers.studies.fix.more_nodes import MoreNodes
from twin.drivers.studies.fix.proof import Proof, Prover
from twin.drivers.studies.runner import Runner
from twin.drivers.studies.trials import Proposal
from twin.model.workloads import Deployment, StatefulSet
from twin.reports.studies.fix import Amendment, Fix, Rejection, Unfixed
from twin.reports.studies.outcome import Outcome, together
from twin.reports.verdict.change import worst_findings
from twin.reports.verdict.judgement import FailOn, Finding
from twin.scenarios.format import Scenario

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
    prepared = runner.prepared
    cleared: dict[tuple[str, str], list[str]] = {}
    rejections: dict[tuple[str, str | None], list[Rejection]] = {}
    original = {finding.id for finding in prover.failing(prover.before)}
    causes: frozenset[tuple[str, str]] = frozenset()
    restarts: dict[str, bool] = {}
    # Once one root cause is mended, an entry point's finding may come back with the next.
    while untried := [
        each
        for each in prover.failing(kept.outcomes)
        if each.id in original and (each.id, each.workload) not in rejections
    ]:
        finding, left = untried[0], {each.id for each in prover.failing(kept.outcomes)}
        runner.begin(f"Trying changes for {finding.id}")
        own = goal_of([finding], subjects(prepared.base, finding))
        goal = own._replace(causes=own.causes | causes, cleared=frozenset(original - left))
        rejected = rejections[finding.id, finding.workload] = []
        search = _Search(prover, scenario, finding, goal, kept, rejected)
        if finding.workload and finding.workload not in restarts and search.placement:
            restarts[finding.workload] = search.restart_helps()
        if better := search.best():
            now_gone = left - {each.id for each in prover.failing(better.outcomes)}
            for edit in better.edits:
                if edit not in kept.edits:
                    cleared.setdefault(edit.slot, []).extend(sorted(now_gone))
            kept, causes = better, goal.causes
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
        tuple(amendment_of(edit, cleared[edit.slot]) for edit in kept.edits),
        tuple(
            Unfixed(f, tuple(rejections.get((f.id, f.workload), ())), withheld(prepared, f))
            for f in prover.failing(outcomes)
        ),
        files_of(kept.edits),
        worst_findings(f for f in kept.proof.warnings if f.severity == "warning"),
        kept.proof.drained,
        tuple(prover.drain_seeds),
        kept.proof.unknown_nodes,
        kept.proof.doubt,
        tuple(ref for ref, helps in restarts.items() if helps),
    )


class _Search:
    """Looks for the smallest change that reaches one goal, on top of those that were kept."""

    def __init__(
        self,
        prover: Prover,
        scenario: Scenario,
        finding: Finding,
        goal: Goal,
        kept: _Kept,
        rejected: list[Rejection],
    ) -> None:
        self._prover, self._scenario, self._finding, self._goal = prover, scenario, finding, goal
        self._earlier, self._rejected = kept.edits, rejected
        self._prepared = prover.runner.prepared
        # The seed that shows the finding runs first, because it rejects most candidates.
        seed = together(kept.outcomes).seed_of(finding)
        self._seeds = sorted(prover.seeds, key=lambda each: each != seed)
        self._holder = (
            template_holder(self._prepared.base, finding.workload) if finding.workload else ""
        )
        self._spreads = spreads_against(scenario)
        self.placement = is_placement(self._prepared.base, scenario, finding)

    def best(self) -> _Kept | None:
        return next(filter(None, map(self._best_of, self._tiers())), None)

    def restart_helps(self) -> bool:
        """Whether a bare restart happens to place the pods well."""
        if not isinstance(self._prepared.base.store.find(self._holder), Deployment | StatefulSet):
            return False
        return self._prover.meets(self._proposal((restart_of(self._holder),)), self._goal)

    def _proposal(self, candidate: Candidate) -> Proposal:
        return proposal_of(combined(self._earlier, candidate))

    def _tiers(self) -> Iterator[list[Candidate]]:
        """Yield single edits, then pairs, then triples. Adding nodes is the last resort."""
        every = candidate_edits(self._prepared, self._scenario, self._finding)
        edits = [edit for edit in every if edit not in self._earlier]
        for size in range(1, _MOST_EDITS + 1):
            mixes = (m for m in combinations(edits, size) if len({e.slot for e in m}) == size)
            yield sorted(filter(self._meets_the_cause, mixes), key=cost_of)[:_MOST_OF_A_SIZE]
        if self._finding.category not in UNPLACED:
            return
        more = MoreNodes(
            self._prepared.base, self._scenario, [*self._goal.workloads], self._earlier
        )
        yield [(node,) for node in more.edits(1)]
        yield [(node, edit) for node in more.edits(1)[:1] for edit in edits]
        counts = range(2, more.most + 1)
        if counts and self._suffice(more.edits(more.most)):
            least = 2 + bisect_left(counts, True, key=lambda n: self._suffice(more.edits(n)))
            # The fault may cost more where it strikes another zone, or one of the new nodes.
            for count in range(least, min(2 * least + 1, more.most) + 1):
                yield [(nodes,) for nodes in more.edits(count)]

    def _suffice(self, ways: Sequence[Edit]) -> bool:
        runs = self._prover.rehearse([self._proposal((way,)) for way in ways], self._seeds[:1])
        return any(not self._prover.remaining(outcomes, self._goal) for outcomes in runs)

    def _meets_the_cause(self, candidate: Candidate) -> bool:
        """Where placement is the cause, only a hard rule counts: anything else rests on luck."""
        if self._finding.category == "budgets-overlap":
            return any(edit.field == "selector" for edit in candidate)
        own = (e for e in (*self._earlier, *candidate) if e.ref == self._holder)
        return not self.placement or any(edit.spreads in self._spreads for edit in own)

    def _by_chance(self, candidate: Candidate) -> bool:
        """Whether bare restarts do as well in place of its edits that restart pods.

        A hard spread that fits the fault is exempt: it guarantees what a restart happens to do.
        """
        keys = self._spreads
        bare = tuple(
            restart_of(e.ref) if e.restarts and e.spreads not in keys else e for e in candidate
        )
        return bare != candidate and self._prover.meets(self._proposal(bare), self._goal)

    def _best_of(self, tier: Sequence[Candidate]) -> _Kept | None:
        """Return the proven candidate that leaves the fewest findings. The cheapest wins a tie."""
        prover, goal = self._prover, self._goal
        proposals = [self._proposal(candidate) for candidate in tier]
        runs: dict[int, list[Outcome]] = {index: [] for index in range(len(tier))}
        proof: dict[int, Proof] = {}

        def reject(index: int, objection: str) -> None:
            texts = tuple(f"{edit.shown_ref}: {edit.text}" for edit in tier[index])
            self._rejected.append(Rejection(texts, objection))

        for some in (self._seeds[:1], self._seeds):
            outcomes = prover.rehearse([proposals[index] for index in runs], some)
            runs = dict(zip(runs, outcomes, strict=True))
            for index in list(runs):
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
            if wider.objection or self._by_chance(tier[index]):
                reject(index, wider.objection or "a bare restart does as much, by chance")
                continue
            wider = wider._replace(warnings=(*proof[index].warnings, *wider.warnings))
            kept = _Kept(combined(self._earlier, tier[index]), runs[index], wider)
            if not any(finding.workload in goal.workloads for finding in wider.warnings):
                return kept
            second_best = second_best or kept
        return second_best


def cost_of(candidate: Candidate) -> tuple[int, int, int]:
    cpu, memory = sum(e.cpu_millicores for e in candidate), sum(e.memory_bytes for e in candidate)
    return cpu, memory, sum(edit.restarts for edit in candidate)


def amendment_of(edit: Edit, clears: Sequence[str]) -> Amendment:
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
