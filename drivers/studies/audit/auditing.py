"""Rehearses an audit's faults, with and without a proposed change."""

from collections.abc import Iterable, Sequence
from copy import copy
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING

from msgspec import structs

from twin.application.graph import graph_of
from twin.drivers.simulated.prepared import PreparedCluster, roll_out
from twin.drivers.simulated.rehearse import default_seeds
from twin.drivers.studies.audit.blind_spots import blind_spots
from twin.drivers.studies.audit.faults import Faults
from twin.drivers.studies.audit.touched import touched_by
from twin.drivers.studies.audit.zones import zone_losses
from twin.drivers.studies.nodes import FEW_NODES, seeds_for
from twin.drivers.studies.runner import Interrupted, Runner
from twin.drivers.studies.trials import Proposal, Trial
from twin.model import policy
from twin.reports.audit.change import REGRESSIONS, Slot, Status, slot_of, statuses_of
from twin.reports.audit.faults import ROLLOUT, Fault, Tried
from twin.reports.audit.harms import CAPACITY, Blamer, Harm
from twin.reports.audit.result import Audit, Place, ZoneLoss
from twin.reports.audit.risks import risks_of
from twin.reports.studies.outcome import Outcome
from twin.reports.verdict.judgement import FailOn
from twin.scenarios.format import Scenario
from twin.scenarios.loading import read_scenario_file

if TYPE_CHECKING:
    pass

# A fault, and the seed to rehearse it on.
Attempt = tuple[Fault, int]
_SLOW = ("upgrade", "spot")
_library = cache(read_scenario_file)


def scenario_of(fault: Fault) -> Scenario:
    return _library(fault.scenario).fill(dict(fault.params))


class Auditor:
    def __init__(
        self,
        runner: Runner,
        seeds: Sequence[int] | None,
        fail_on: FailOn,
        flags: Sequence[str] = (),
    ) -> None:
        self._runner, self.prepared, self._fail_on = runner, runner.prepared, fail_on
        self._flags, self._faults = tuple(flags), Faults(runner.prepared)
        self._made: dict[tuple[Attempt, str], Outcome] = {}
        self._all_seeds = seeds or default_seeds(runner.prepared)
        self._seeds = seeds or seeds_for(len(self._faults.nodes), self._all_seeds)

    def as_found(self, partial: bool = False) -> Audit:
        """With `partial`, Ctrl-C returns what has finished."""
        faults = self._faults.every()
        # The seed picks the nodes of a reclaim, so one seed would say too little about it.
        attempts = [
            (fault, seed)
            for fault in faults
            for seed in (self._all_seeds if fault.kind == "spot" else self._seeds)
        ]
        try:
            tried = self._try("Auditing", attempts, None)
        except Interrupted as interruption:
            if not partial:
                raise
            pairs = zip(attempts, interruption.outcomes, strict=True)
            tried = [Tried(fault, outcome) for (fault, _), outcome in pairs if outcome]
            found = self._audit(self.prepared, tried)
            return replace(found, interrupted=True, unfinished=len(attempts) - len(tried))
        return replace(self._audit(self.prepared, tried), zones=self._zones(tried, None))

    def check(self, proposal: Proposal, *, whole: bool) -> Audit:
        """Check it as a pull request. Unless `whole`, only try the small faults with it."""
        checker = copy(self)
        checker._fail_on = "new"
        if whole:
            return checker.of_change(proposal)
        changed, _, attempts = checker._landed(proposal, None)
        small = [each for each in attempts if each[0].is_small]
        return checker._audit(changed, self._try("Trying a change", small, proposal))

    def of_change(self, proposal: Proposal) -> Audit:
        """Each side gets the faults around its own pods, since a rollout moves them."""
        changed, touched, attempts = self._landed(proposal, None)
        after = self._try("With the change", attempts, proposal)
        rollouts = {each.outcome.seed: each.outcome for each in after}.values()
        after += [
            Tried(ROLLOUT, structs.replace(each, judgement=each.rollout))
            for each in rollouts
            if each.rollout
        ]
        harms = _harms(changed, after)
        earlier, statuses = self._without(proposal, changed, touched, harms)
        found = self._audit(changed, after, statuses)
        if self._fail_on == "new":
            own = (r for r in found.warnings if _is_compared(r.worst, touched))
            found = replace(found, warnings=tuple(own))
        left = {risk.id for risk in found.risks}
        old = self._audit(self.prepared, earlier).risks
        # What the change broke outright has nothing left to lose, which is no improvement.
        broke = any(h.fault is ROLLOUT and h.finding.severity == "error" and h.lasts for h in harms)
        fixed = [r for r in old if r.id not in left and r.workload in touched and not broke]
        zones = () if self._fail_on == "new" else self._zones(after, proposal)
        return replace(found, touched=frozenset(touched), fixed=tuple(fixed), zones=zones)

    def _landed(
        self, proposal: Proposal, touched: set[str] | None
    ) -> tuple[PreparedCluster, set[str], list[Attempt]]:
        """Roll it out on each seed. Return the first cluster, what it touched, and the faults."""
        clusters, every, attempts = list[PreparedCluster](), set[str](), list[Attempt]()
        for seed in self._seeds:
            changed, _ = roll_out(self.prepared, proposal.manifests, Scenario(), seed)
            own = touched or touched_by(proposal.manifests, self.prepared, changed)
            attempts += ((fault, seed) for fault in self._bearing(changed, own))
            clusters, every = clusters or [changed], every | own
        return clusters[0], every, attempts

    def _bearing(self, prepared: PreparedCluster, touched: set[str]) -> list[Fault]:
        faults = Faults(prepared)
        if self._fail_on != "new":
            return faults.every()
        nodes = {pod.node for ref in touched for pod in prepared.base.pods_of(ref)}
        # In a small cluster, room that a change takes may be missed in the loss of any node.
        if len(faults.nodes) <= FEW_NODES:
            nodes = {node.name for node in faults.nodes}
        return faults.around(nodes, touched)

    def _without(
        self, proposal: Proposal, changed: PreparedCluster, touched: set[str], harms: list[Harm]
    ) -> tuple[list[Tried], dict[Slot, Status]]:
        """Rehearse without the change. Slow runs are made only while a harm still looks new."""
        own = [(f, seed) for seed in self._seeds for f in self._bearing(self.prepared, touched)]
        same = [(h.fault, h.seed) for h in harms if _is_compared(h, touched)]
        quick = [each for each in own if self._fail_on != "new" or each[0].kind not in _SLOW]
        tried: dict[Attempt, Tried] = {}

        def suspects(attempts: Iterable[Attempt]) -> list[Harm]:
            fresh = [a for a in dict.fromkeys(attempts) if a not in tried and a[0] is not ROLLOUT]
            tried.update(zip(fresh, self._try("Without the change", fresh, None), strict=True))
            statuses = statuses_of(harms, _harms(self.prepared, tried.values()))
            compared = (harm for harm in harms if _is_compared(harm, touched))
            return [harm for harm in compared if statuses[slot_of(harm)] in REGRESSIONS]

        if left := suspects([*same, *quick]):
            kinds = {harm.fault.kind for harm in left}
            # Chance decides much of what a large fault does to the workloads that were left alone.
            others = [h.fault for h in left if h.finding.workload not in touched]
            again = [(fault, seed) for fault in others for seed in self._all_seeds]
            left = suspects([*(each for each in own if each[0].kind in kinds), *again])
        restarted = self._restarted(changed, touched, left) if left else []
        # A node that only the change brings cannot fail without it.
        earlier = [each for each in tried.values() if not each.outcome.refusal]
        return earlier, statuses_of(harms, _harms(self.prepared, earlier), restarted)

    def _restarted(
        self, changed: PreparedCluster, touched: set[str], left: list[Harm]
    ) -> list[Harm]:
        """Return the harms that a mere restart brings, where a change of template restarts pods."""
        from twin.drivers.studies.fix.edits import proposal_of, restart_of

        def template(prepared: PreparedCluster, ref: str) -> object:
            return getattr(getattr(prepared.base.store.find(ref), "spec", None), "template", None)

        refs = [ref for ref in sorted(touched) if self._faults.restarts(ref)]
        refs = [ref for ref in refs if template(changed, ref) != template(self.prepared, ref)]
        kinds = {h.fault.kind for h in left if h.fault is not ROLLOUT and h.fault.kind != "restart"}
        if not (refs and kinds):
            return []
        restart = proposal_of([restart_of(ref) for ref in refs])
        cluster, _, attempts = self._landed(restart, touched)
        attempts = [each for each in attempts if each[0].kind in kinds]
        return _harms(cluster, self._try("After a mere restart", attempts, restart))

    def _try(
        self, label: str, attempts: Sequence[Attempt], proposal: Proposal | None
    ) -> list[Tried]:
        """Make only the runs that an earlier call has not made."""
        change = proposal.digest if proposal else ""
        fresh = [each for each in attempts if (each, change) not in self._made]
        self._runner.begin(label, len(fresh))
        scenarios = {fault: scenario_of(fault) for fault in dict(fresh)}
        outcomes = self._runner.run([Trial(scenarios[f], seed, proposal) for f, seed in fresh])
        self._made.update(zip(((each, change) for each in fresh), outcomes, strict=True))
        return [Tried(each[0], self._made[each, change]) for each in attempts]

    def _zones(self, tried: list[Tried], proposal: Proposal | None) -> tuple[ZoneLoss, ...]:
        first = [t for t in tried if t.fault.kind == "zone" and t.outcome.seed == self._seeds[0]]
        runs = [(f.target, Trial(scenario_of(f), o.seed, proposal), o) for f, o in first]
        self._runner.begin("Counting nodes")
        return zone_losses(self._runner, self._faults, runs)

    def _audit(
        self,
        prepared: PreparedCluster,
        tried: list[Tried],
        statuses: dict[Slot, Status] | None = None,
    ) -> Audit:
        graph, faults = graph_of(prepared.base, prepared.profile.config()), Faults(prepared)
        every = risks_of(_harms(prepared, tried), graph, statuses)
        serious = {r.id for r in every if r.severity != "warning" or self._fail_on == "warning"}
        pool_of = faults.providers.pool_of
        return Audit(
            self._fail_on,
            tuple(tried),
            tuple(risk for risk in every if risk.id in serious),
            tuple(risk for risk in every if risk.id not in serious),
            graph,
            {node.name: Place(node.zone, pool_of(node)) for node in prepared.base.store.nodes},
            tuple(blind_spots(prepared.base, graph, faults, tried)),
            self._flags,
            unfinished=sum(bool(each.outcome.refusal) for each in tried),
        )


def _is_compared(harm: Harm, touched: set[str]) -> bool:
    """The warnings of a workload that the change leaves alone come and go by chance."""
    finding = harm.finding
    return finding.severity != "warning" or finding.workload in touched or harm.root == CAPACITY


def _harms(prepared: PreparedCluster, tried: Iterable[Tried]) -> list[Harm]:
    base, store = prepared.base, prepared.base.store
    kinds = (policy.ValidatingWebhookConfiguration, policy.MutatingWebhookConfiguration)
    hooks = (hook for kind in kinds for each in store.table(kind) for hook in each.webhooks)
    services = (
        store.services.get(h.service_key or "") for h in hooks if h.failure_policy == "Fail"
    )
    serving = {p.workload for s in services if s for p in store.selected(s.namespace, s.selector)}
    blamer = Blamer(graph_of(base, prepared.profile.config()), base.initial, serving)
    return [harm for each in tried for harm in blamer.harms(each)]
