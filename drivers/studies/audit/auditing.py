"""Rehearses an audit's faults, and makes risks of their outcomes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache

from twin.drivers.simulated.places import places_of
from twin.drivers.simulated.prepared import PreparedCluster
from twin.drivers.simulated.rehearse import default_seeds
from twin.drivers.studies.audit.blind_spots import blind_spots
from twin.drivers.studies.audit.faults import Faults
from twin.drivers.studies.audit.zones import zone_losses
from twin.drivers.studies.nodes import seeds_for
from twin.drivers.studies.runner import Interrupted, Runner
from twin.drivers.studies.trials import Proposal, Trial
from twin.engine.store import Store
from twin.model import policy
from twin.reports.audit.change import Slot, Status
from twin.reports.audit.faults import Fault, Tried
from twin.reports.audit.harms import Blamer, Harm
from twin.reports.audit.result import Audit, ZoneLoss
from twin.reports.audit.risks import risks_of
from twin.reports.studies.outcome import Outcome
from twin.reports.verdict.judgement import FailOn
from twin.scenarios.format import Scenario
from twin.scenarios.loading import read_scenario_file

# A fault, and the seed to rehearse it on.
Attempt = tuple[Fault, int]
_library = cache(read_scenario_file)


def scenario_of(fault: Fault) -> Scenario:
    return _library(fault.scenario).fill(dict(fault.params))


class Auditor:
    """Holds the runs that have been made on one cluster, so that none is made twice."""

    def __init__(self, runner: Runner, seeds: Sequence[int] | None, flags: Sequence[str]) -> None:
        self._runner, self.prepared = runner, runner.prepared
        self._flags, self._faults = tuple(flags), Faults(runner.prepared)
        self._made: dict[tuple[Attempt, str], Outcome] = {}
        self.all_seeds = seeds or default_seeds(runner.prepared)
        self.seeds = seeds or seeds_for(len(self._faults.nodes), self.all_seeds)

    def attempts(self, faults: Mapping[int, list[Fault]]) -> list[Attempt]:
        """`faults` are by seed. The seed picks the nodes of a reclaim, so that gets every seed."""
        own = [(fault, seed) for seed, each in faults.items() for fault in each]
        more = [(f, seed) for f, _ in own if f.kind == "spot" for seed in self.all_seeds]
        return list(dict.fromkeys([*own, *more]))

    def as_found(self, fail_on: FailOn = "customer", partial: bool = False) -> Audit:
        """With `partial`, Ctrl-C returns what has finished."""
        attempts = self.attempts(dict.fromkeys(self.seeds, self._faults.every()))
        try:
            tried = self.rehearse("Auditing", attempts, None)
        except Interrupted as interruption:
            if not partial:
                raise
            pairs = zip(attempts, interruption.outcomes, strict=True)
            tried = [Tried(fault, outcome) for (fault, _), outcome in pairs if outcome]
            found = self.audit_of(self.prepared, tried, fail_on)
            return replace(found, interrupted=True, unfinished=len(attempts) - len(tried))
        return replace(self.audit_of(self.prepared, tried, fail_on), zones=self.zones(tried, None))

    def rehearse(
        self, label: str, attempts: Sequence[Attempt], proposal: Proposal | None
    ) -> list[Tried]:
        change = proposal.digest if proposal else ""
        fresh = [each for each in attempts if (each, change) not in self._made]
        self._runner.begin(label, len(fresh))
        scenarios = {fault: scenario_of(fault) for fault in dict(fresh)}
        outcomes = self._runner.run([Trial(scenarios[f], seed, proposal) for f, seed in fresh])
        self._made.update(zip(((each, change) for each in fresh), outcomes, strict=True))
        return [Tried(each[0], self._made[each, change]) for each in attempts]

    def zones(self, tried: list[Tried], proposal: Proposal | None) -> tuple[ZoneLoss, ...]:
        first = [t for t in tried if t.fault.kind == "zone" and t.outcome.seed == self.seeds[0]]
        runs = [(f.target, Trial(scenario_of(f), o.seed, proposal), o) for f, o in first]
        self._runner.begin("Counting nodes")
        return zone_losses(self._runner, self._faults, runs)

    def audit_of(
        self,
        prepared: PreparedCluster,
        tried: list[Tried],
        fail_on: FailOn,
        statuses: dict[Slot, Status] | None = None,
    ) -> Audit:
        graph, faults = prepared.graph, Faults(prepared)
        every = risks_of(harms_in(prepared, tried), graph, statuses)
        serious = {r.id for r in every if r.severity != "warning" or fail_on == "warning"}
        return Audit(
            fail_on,
            tuple(tried),
            tuple(risk for risk in every if risk.id in serious),
            tuple(risk for risk in every if risk.id not in serious),
            graph,
            places_of(prepared),
            tuple(blind_spots(prepared.base, graph, faults, tried)),
            self._flags,
            unfinished=sum(bool(each.outcome.refusal) for each in tried),
        )


def harms_in(prepared: PreparedCluster, tried: Iterable[Tried]) -> list[Harm]:
    base, graph = prepared.base, prepared.graph
    return Blamer(graph, base.initial, set(_pod_webhooks(base.store))).harms(tried)


def _pod_webhooks(store: Store) -> Iterator[str]:
    """Yield the workloads without which a webhook refuses new pods."""
    kinds = (policy.ValidatingWebhookConfiguration, policy.MutatingWebhookConfiguration)
    for hook in (hook for kind in kinds for each in store.table(kind) for hook in each.webhooks):
        on_pods = any({"pods", "*", "*/*"}.intersection(rule.resources) for rule in hook.rules)
        if on_pods and hook.failure_policy == "Fail":
            if service := store.services.get(hook.service_key):
                yield from (p.workload for p in store.selected(service.namespace, service.selector))
