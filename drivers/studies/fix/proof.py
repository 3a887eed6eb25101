"""Checks by reruns that a change clears its findings, hides none, and causes no new ones."""

from collections.abc import Collection, Iterable, Sequence
from functools import cached_property
from typing import Final, NamedTuple

from msgspec.structs import replace

from twin.drivers.studies.fix.goals import Goal, share_of
from twin.drivers.studies.nodes import chosen_nodes, nothing_to_lose, seeds_for, selector_of
from twin.drivers.studies.runner import Runner
from twin.drivers.studies.skeleton import facts_of
from twin.drivers.studies.trials import Proposal, Trial, first_refusal
from twin.engine.spans import MINUTE_MS
from twin.model.selector import LabelSelector
from twin.reports.rehearsal import ROLLOUT_SUFFIX
from twin.reports.render.outline import sentence
from twin.reports.studies.outcome import Outcome, together
from twin.reports.verdict.change import compare_findings
from twin.reports.verdict.judgement import FailOn, Finding
from twin.reports.verdict.rules.customers import ERROR_SECONDS, WARNING_SECONDS
from twin.reports.words import listing, lost_seconds
from twin.scenarios.actions import Drain, NodeAction
from twin.scenarios.findings import ERROR_RATES
from twin.scenarios.format import Scenario
from twin.scenarios.steps import Step

DRAIN_TIMEOUT_MS: Final = 10 * MINUTE_MS
_LESSER: Final = ("short", "emptydir-lost", "failover")

# The outcomes of draining each node, one for each seed.
_Drains = dict[str, list[Outcome]]


class Proof(NamedTuple):
    # Why the change is rejected. It is empty if the change is accepted.
    objection: str
    # New findings that the change causes, and that `_tolerable` allows.
    warnings: tuple[Finding, ...] = ()
    # How many nodes were drained, which of those drains were UNKNOWN, and one doubt as an example.
    drained: int = 0
    unknown_nodes: tuple[str, ...] = ()
    doubt: Finding | None = None


class Prover:
    def __init__(
        self, runner: Runner, scenario: Scenario, seeds: Sequence[int], fail_on: FailOn
    ) -> None:
        self.runner, self._scenario, self._fail_on = runner, scenario, fail_on
        self._store = store = runner.prepared.base.store
        self._nodes = [n.name for n in chosen_nodes(store) if not nothing_to_lose(n, store)]
        self.drain_seeds = seeds_for(len(self._nodes), seeds)
        self.seeds = seeds
        self.before = runner.must_run(self.trials(None, seeds))
        self._rehearsed: dict[tuple[str, int], Outcome] = {}
        self._drained: dict[str, _Drains] = {}

    def rehearse(self, proposals: Sequence[Proposal], seeds: Sequence[int]) -> list[list[Outcome]]:
        """Run the scenario with each change. Findings with one cause try the same changes."""
        trials = {(p.digest, t.seed): t for p in proposals for t in self.trials(p, seeds)}
        new = {key: trial for key, trial in trials.items() if key not in self._rehearsed}
        self._rehearsed |= zip(new, self.runner.run(list(new.values())), strict=True)
        return [[self._rehearsed[each.digest, seed] for seed in seeds] for each in proposals]

    def meets(self, proposal: Proposal, goal: Goal) -> bool:
        """Whether the change reaches the goal wherever the fault strikes, at whatever price."""
        for seeds in (self.seeds[:1], self.seeds):
            (outcomes,) = self.rehearse([proposal], seeds)
            if self.remaining(outcomes, goal):
                return False
        return not any(
            self.only_moved(proposal, outcomes, goal, nodes)
            for nodes in (self.hosts(proposal, outcomes, goal), self.every_node(proposal))
        )

    def every_node(self, proposal: Proposal) -> list[str]:
        return [*self._nodes, *(m.name for m in proposal.manifests if m.kind == "Node")]

    def hosts(self, proposal: Proposal, outcomes: Sequence[Outcome], goal: Goal) -> list[str]:
        """Return the nodes that the goal's workloads run on, before or after the change.

        Their drains reject most changes. If they run nowhere, return every node.
        """
        base, nodes = self.runner.prepared.base, self.every_node(proposal)
        hosts = {pod.node for ref in goal.workloads for pod in base.pods_of(ref)}
        for outcome in outcomes:
            hosts.update(node for ref in goal.workloads for node in outcome.placed.get(ref, ()))
        return [node for node in nodes if node in hosts] or nodes

    def trials(self, proposal: Proposal | None, seeds: Sequence[int]) -> list[Trial]:
        return [Trial(self._scenario, seed, proposal, self._fail_on) for seed in seeds]

    def failing(self, outcomes: Sequence[Outcome]) -> list[Finding]:
        fails = {"error", "warning"} if self._fail_on == "warning" else {"error"}
        return [f for f in _findings(outcomes) if f.severity in fails]

    def in_scenario(self, outcomes: Sequence[Outcome], goal: Goal) -> Proof:
        if objection := self.remaining(outcomes, goal):
            return Proof(objection)
        return self._caused(_findings(self.before), outcomes, goal, "")

    def elsewhere(
        self, proposal: Proposal, outcomes: Sequence[Outcome], goal: Goal, nodes: Sequence[str]
    ) -> Proof:
        """Drain each of the nodes, and aim the scenario at those that now have the workload."""
        drains = self._drained_with(proposal, nodes)
        # A warning is not new if any drain had it before. An error must have been on the same node.
        known = [f for found in self._drained_before.values() for f in found]
        anywhere = [finding for finding in known if finding.severity != "error"]
        warnings: list[Finding] = []
        doubts: dict[str, Finding] = {}
        for node, after in drains.items():
            before = [*anywhere, *self._drained_before.get(node, ())]
            found = _findings(after)
            if unknown := [finding for finding in found if finding.severity == "unknown"]:
                doubts[node] = unknown[-1]
            if found or first_refusal(after):
                proof = self._caused(before, after, goal, f"in a drain of {node}, ")
                if proof.objection:
                    return proof
                warnings += proof.warnings
        if objection := self.only_moved(proposal, outcomes, goal, nodes):
            return Proof(objection)
        doubt = next(iter(doubts.values()), None)
        return Proof("", tuple(warnings), len(drains), tuple(doubts), doubt)

    def _drained_with(self, proposal: Proposal, nodes: Sequence[str]) -> _Drains:
        known = self._drained.setdefault(proposal.digest, {})
        known |= self._drains([node for node in nodes if node not in known], proposal)
        return {node: known[node] for node in nodes}

    @cached_property
    def _drained_before(self) -> dict[str, Sequence[Finding]]:
        return {node: _findings(runs) for node, runs in self._drains(self._nodes, None).items()}

    def _drains(self, nodes: Sequence[str], proposal: Proposal | None) -> _Drains:
        """Drain each node, with the scenario's traffic and behaviors but not its expectations."""
        skeleton = facts_of(self._scenario).with_fields(traffic=self._scenario.traffic)
        steps = (Step(action=Drain(node=node, timeout_ms=DRAIN_TIMEOUT_MS)) for node in nodes)
        scenarios = [skeleton.with_fields(steps=(step,)) for step in steps]
        trials = [Trial(each, seed, proposal) for seed in self.drain_seeds for each in scenarios]
        # The change's own rollout is left out, because `in_scenario` has already judged it.
        outcomes = [replace(outcome, rollout=None) for outcome in self.runner.run(trials)]
        return {node: outcomes[index :: len(nodes)] for index, node in enumerate(nodes)}

    def remaining(self, outcomes: Sequence[Outcome], goal: Goal) -> str:
        if refusal := first_refusal(outcomes):
            return f"it is refused: {refusal}"
        doubted = [f for f in _findings(outcomes) if f.severity == "unknown"]
        for finding in (*self.failing(outcomes), *doubted):
            if finding.id in goal.every_id:
                return f"still, {sentence(finding)}"
        for outcome in outcomes if goal.causes else ():
            for finding in (*self.failing([outcome]), *outcome.judgement.of("unknown")):
                for key, workload in sorted(goal.causes):
                    if key == finding.id and self._is_a_cause(workload, finding, outcome):
                        if finding.workload in {workload, None}:
                            return f"still, {sentence(finding)}"
                        lost = lost_seconds(share_of(outcome, finding, workload))
                        return f"still, {workload} costs {listing(finding.objects)} {lost}"
        return ""

    def _is_a_cause(self, workload: str, finding: Finding, outcome: Outcome) -> bool:
        """A workload that is not the worst cause must also cost little, and half of what it did."""
        lenient = finding.code == "customer-impact" and self._fail_on != "warning"
        before = max(share_of(each, finding, workload) for each in self.before)
        most = min(ERROR_SECONDS if lenient else WARNING_SECONDS, before / 2 or ERROR_SECONDS)
        return finding.workload in {workload, None} or share_of(outcome, finding, workload) > most

    def _caused(
        self, before: Iterable[Finding], after: Sequence[Outcome], goal: Goal, where: str
    ) -> Proof:
        if refusal := first_refusal(after):
            return Proof(f"{where}it is refused: {refusal}")
        caused = [each.finding for each in compare_findings(before, _findings(after)).regressions]
        for finding in caused:
            if not self._tolerable(finding, goal):
                return Proof(f"{where}it causes another: {sentence(finding)}")
        return Proof("", tuple(caused))

    def _tolerable(self, finding: Finding, goal: Goal) -> bool:
        """Whether a new finding is an acceptable price for the fix.

        A workload that was dark may now be short or fail over, or lose an emptyDir in a drain that
        now finishes.
        Requests that failed in every rollout still fail while the fix itself rolls out, and
        so may a few of an entry point's.
        """
        if finding.code in ERROR_RATES and finding.id.endswith(ROLLOUT_SUFFIX):
            return finding.id.removesuffix(ROLLOUT_SUFFIX) in goal.every_id
        if finding.code == "customer-impact" and finding.id.endswith(ROLLOUT_SUFFIX):
            return finding.severity == "warning"
        own = any(each.endswith(f":{finding.workload}") for each in goal.every_id)
        lesser = finding.code in _LESSER and finding.severity == "warning"
        return lesser and (own or finding.workload in goal.workloads) and self._fail_on != "warning"

    def only_moved(
        self, proposal: Proposal, outcomes: Sequence[Outcome], goal: Goal, nodes: Sequence[str]
    ) -> str:
        """Return an objection if the rollout only moved the pods out of the scenario's way."""
        aimed: dict[tuple[int, str], Trial] = {}
        for node, runs in self._drained_with(proposal, nodes).items():
            hosts = [outcome.seed for outcome in runs if _touches(outcome, goal.workloads)]
            if hosts and node in self._store.nodes and (moved := self._aimed_at(node)):
                for seed in hosts:
                    aimed[seed, moved[0]] = Trial(moved[1], seed, proposal, self._fail_on)
        keys = sorted(aimed)
        reruns = self.runner.run([aimed[key] for key in keys])
        for (_, place), outcome in zip(keys, reruns, strict=True):
            if not outcome.refusal and (objection := self.remaining([outcome], goal.own())):
                return f"it only moves the trouble to {place}: {objection}"
        was_touched = any(_touches(outcome, goal.workloads) for outcome in self.before)
        if was_touched and not aimed and not any(_touches(o, goal.workloads) for o in outcomes):
            return "it only moves the workload out of the scenario's way"
        return ""

    def _aimed_at(self, node: str) -> tuple[str, Scenario] | None:
        """If the scenario has one target, return it aimed at this node, or at its zone or pool."""
        steps = list(self._scenario.steps)
        actions = {
            index: step.action
            for index, step in enumerate(steps)
            if isinstance(step.action, NodeAction) and not step.action.nodes_of
        }
        if len({(each.node, each.zone_of, str(each.selector)) for each in actions.values()}) != 1:
            return None
        first, update = actions[min(actions)], dict[str, str | LabelSelector]()
        if not (first.node or first.zone_of or first.selector):
            return None
        if first.selector is None:
            place, update["node" if first.node else "zone_of"] = node, node
        else:
            keys, labels = list(first.selector.match_labels), self._store.nodes[node].labels
            if len(keys) != 1 or first.selector.match_expressions or keys[0] not in labels:
                return None
            place, update["selector"] = labels[keys[0]], selector_of(keys[0], [labels[keys[0]]])
        for index, action in actions.items():
            steps[index] = steps[index].with_fields(action=action.with_fields(**update))
        return place, self._scenario.with_fields(steps=tuple(steps))


def _findings(outcomes: Sequence[Outcome]) -> Sequence[Finding]:
    return together(outcomes).findings


def _touches(outcome: Outcome, workloads: Collection[str]) -> bool:
    judgement = outcome.judgement
    named = {each.workload for each in judgement.workloads + judgement.findings}
    return not named.isdisjoint(workloads)
