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
    # The proof in the scenario, and the proof in the drains.
    proof: Proof
    wider: Proof

    @property
    def warnings(self) -> tuple[Finding, ...]:
        return *self.proof.warnings, *self.wider.warnings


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
    prover, prepared = Prover(runner, scenario, seeds, fail_on), runner.prepared
    # Drains of all nodes seldom reject a change that those of its own nodes accept. So they first
    # test all the changes together, and test each change only if that fails.
    choice = _Choice(prover, scenario, thorough=False)
    if not choice.holds_everywhere():
        choice = _Choice(prover, scenario, thorough=True)
    kept, rejections = choice.kept, choice.rejections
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
        tuple(amendment_of(edit, choice.cleared[edit.slot]) for edit in kept.edits),
        tuple(
            Unfixed(f, tuple(rejections.get((f.id, f.workload), ())), withheld(prepared, f))
            for f in prover.failing(outcomes)
        ),
        files_of(kept.edits),
        worst_findings(f for f in kept.warnings if f.severity == "warning"),
        kept.wider.drained,
        tuple(prover.drain_seeds),
        kept.wider.unknown_nodes,
        kept.wider.doubt,
        tuple(ref for ref, helps in choice.restarts.items() if helps),
    )


class _Choice:
    """The changes for all findings. Unless `thorough`, each is drained only on its own nodes."""

    def __init__(self, prover: Prover, scenario: Scenario, *, thorough: bool) -> None:
        self._prover, self._scenario, self._thorough = prover, scenario, thorough
        self.kept = _Kept((), prover.before, Proof(""), Proof(""))
        # The ids of the findings that each kept edit cleared, by its slot.
        self.cleared: dict[tuple[str, str], list[str]] = {}
        # The changes that were rejected for each finding's id and workload.
        self.rejections: dict[tuple[str, str | None], list[Rejection]] = {}
        # Whether a bare restart helps, for each workload whose placement is the cause.
        self.restarts: dict[str, bool] = {}
        self._reached: list[Goal] = []
        self._original = self._failing_ids()
        # Once one root cause is mended, an entry point's finding may come back with the next.
        while untried := [
            each
            for each in prover.failing(self.kept.outcomes)
            if each.id in self._original and (each.id, each.workload) not in self.rejections
        ]:
            self._mend(untried[0])

    def holds_everywhere(self) -> bool:
        """Prove the kept changes together on every node, and keep that proof."""
        if not self._reached:
            return True
        prover, outcomes, (*earlier, last) = self._prover, self.kept.outcomes, self._reached
        prover.runner.begin("Draining every node")
        proposal = proposal_of(self.kept.edits)
        nodes = prover.every_node(proposal)
        self.kept = self.kept._replace(wider=prover.elsewhere(proposal, outcomes, last, nodes))
        moved = (prover.only_moved(proposal, outcomes, goal, nodes) for goal in earlier)
        return not self.kept.wider.objection and not any(moved)

    def _failing_ids(self) -> set[str]:
        return {finding.id for finding in self._prover.failing(self.kept.outcomes)}

    def _mend(self, finding: Finding) -> None:
        prover, earlier, left = self._prover, self.kept, self._failing_ids()
        prover.runner.begin(f"Trying changes for {finding.id}")
        own = goal_of([finding], subjects(prover.runner.prepared.base, finding))
        causes = own.causes.union(*(goal.causes for goal in self._reached))
        goal = own._replace(causes=causes, cleared=frozenset(self._original - left))
        search = _Search(prover, self._scenario, finding, goal, earlier, thorough=self._thorough)
        self.rejections[finding.id, finding.workload] = search.rejected
        if finding.workload and finding.workload not in self.restarts and search.placement:
            self.restarts[finding.workload] = search.restart_helps()
        if better := search.best():
            self.kept = better
            self._reached.append(goal)
            now_gone = sorted(left - self._failing_ids())
            for edit in better.edits:
                if edit not in earlier.edits:
                    self.cleared.setdefault(edit.slot, []).extend(now_gone)


class _Search:
    """Looks for the smallest change that reaches one goal, on top of those that were kept."""

    def __init__(
        self,
        prover: Prover,
        scenario: Scenario,
        finding: Finding,
        goal: Goal,
        kept: _Kept,
        *,
        thorough: bool,
    ) -> None:
        self._prover, self._scenario, self._finding, self._goal = prover, scenario, finding, goal
        self._earlier, self._thorough = kept.edits, thorough
        self.rejected: list[Rejection] = []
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

    def _elsewhere(self, proposal: Proposal, outcomes: Sequence[Outcome]) -> Proof:
        prover, goal = self._prover, self._goal
        proof = prover.elsewhere(proposal, outcomes, goal, prover.hosts(proposal, outcomes, goal))
        if proof.objection or not self._thorough:
            return proof
        return prover.elsewhere(proposal, outcomes, goal, prover.every_node(proposal))

    def _best_of(self, tier: Sequence[Candidate]) -> _Kept | None:
        """Return the proven candidate that leaves the fewest findings. The cheapest wins a tie."""
        prover, goal = self._prover, self._goal
        proposals = [self._proposal(candidate) for candidate in tier]
        runs: dict[int, list[Outcome]] = {index: [] for index in range(len(tier))}
        proof: dict[int, Proof] = {}

        def reject(index: int, objection: str) -> None:
            texts = tuple(f"{edit.shown_ref}: {edit.text}" for edit in tier[index])
            self.rejected.append(Rejection(texts, objection))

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
            wider = self._elsewhere(proposals[index], runs[index])
            if wider.objection or self._by_chance(tier[index]):
                reject(index, wider.objection or "a bare restart does as much, by chance")
                continue
            kept = _Kept(combined(self._earlier, tier[index]), runs[index], proof[index], wider)
            if not any(finding.workload in goal.workloads for finding in kept.warnings):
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
