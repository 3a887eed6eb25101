"""Audits a proposed change: which faults to try with it, and which to try without it."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property
from operator import ne
from typing import Final

from msgspec import structs

from twin.drivers.simulated.prepared import PreparedCluster, roll_out
from twin.drivers.simulated.rehearse import default_seeds
from twin.drivers.studies.audit.auditing import Attempt, Auditor, harms_in
from twin.drivers.studies.audit.blind_spots import ignored_objects
from twin.drivers.studies.audit.faults import Faults
from twin.drivers.studies.audit.routes import broken_routes
from twin.drivers.studies.audit.touched import (
    bears_on_others,
    crowded_out,
    placement_of,
    touched_by,
)
from twin.drivers.studies.nodes import FEW_NODES
from twin.drivers.studies.trials import Proposal
from twin.refs import kind_of
from twin.reports.audit.change import REGRESSIONS, Slot, Status, slot_of, statuses_of
from twin.reports.audit.faults import ROLLOUT, Fault, Tried
from twin.reports.audit.harms import CAPACITY, Harm
from twin.reports.audit.result import Audit
from twin.reports.audit.risks import Risk
from twin.reports.studies.outcome import Outcome
from twin.reports.verdict.judgement import SHARED_CAUSES, FailOn, Judgement
from twin.scenarios.format import Scenario

_SLOW: Final = ("upgrade", "spot")


class Check:
    """Each side gets the faults around its own pods, since a rollout moves them."""

    def __init__(self, auditor: Auditor, proposal: Proposal, fail_on: FailOn) -> None:
        self._auditor, self._proposal, self._fail_on = auditor, proposal, fail_on
        self._before, manifests = auditor.prepared, proposal.manifests
        self._clusters = self._rolled_out(proposal)
        self._changed = self._clusters[auditor.seeds[0]]
        each = (touched_by(manifests, self._before, after) for after in self._clusters.values())
        self._touched = set[str]().union(*each)
        self._spills = fail_on != "new" or bears_on_others(
            self._touched, self._before, self._changed
        )
        self._graph = self._before.graph
        self._earlier: dict[Attempt, Tried] = {}

    def glance(self) -> Audit:
        """Try only the small faults with the change, and compare nothing."""
        small = [each for each in self._bearing(self._clusters) if each[0].is_small]
        tried = self._auditor.rehearse("Trying a change", small, self._proposal)
        return self._auditor.audit_of(self._changed, tried, self._fail_on)

    def audit(self) -> Audit:
        auditor, attempts = self._auditor, self._bearing(self._clusters)
        after = auditor.rehearse("With the change", attempts, self._proposal)
        outcomes = {each.outcome.seed: each.outcome for each in after if each.outcome.rollout}
        rollouts = [structs.replace(each, judgement=each.rollout) for each in outcomes.values()]
        measured = {e.entry_point for each in after for e in each.outcome.judgement.entry_points}
        broken = tuple(broken_routes(self._before, self._changed, measured))
        rollouts += [Outcome(auditor.seeds[0], Judgement("FAIL", broken))] if broken else []
        after += [Tried(ROLLOUT, each) for each in rollouts]
        harms = harms_in(self._changed, after)
        statuses = self._statuses([harm for harm in harms if self._may_cause(harm)])
        # An old doubt may hide what the change does, if it covers the run or what is rolled out.
        rolled = {None, *(w.workload for each in rollouts for w in each.judgement.workloads)}
        for harm in harms:
            old = statuses.setdefault(slot_of(harm), "unchanged") not in REGRESSIONS
            if old and harm.finding.severity == "unknown" and harm.finding.workload in rolled:
                statuses[slot_of(harm)] = "open"
        found = auditor.audit_of(self._changed, after, self._fail_on, statuses)
        zones = () if self._fail_on == "new" else auditor.zones(after, self._proposal)
        # What the change broke outright has nothing left to lose, which is no improvement.
        broke = any(h.fault is ROLLOUT and h.finding.severity == "error" and h.lasts for h in harms)
        earlier = [] if broke else list(self._earlier.values())
        left = {risk.id for risk in found.risks}
        old_risks = auditor.audit_of(self._before, earlier, self._fail_on).risks
        fixed = tuple(risk for risk in old_risks if risk.id not in left and self._may_fix(risk))
        unseen = (*ignored_objects(self._proposal.manifests), *found.blind_spots)
        touched = frozenset(self._touched)
        return replace(found, touched=touched, fixed=fixed, zones=zones, blind_spots=unseen)

    def _may_fix(self, risk: Risk) -> bool:
        """A restart may happen to part pods. Only a change of their number or rules is a fix."""
        if risk.workload not in self._touched:
            return False
        rules = (placement_of(each.base, risk.workload) for each in (self._before, self._changed))
        return risk.worst.finding.category not in ("co-located", "quorum") or ne(*rules)

    def _rolled_out(self, proposal: Proposal) -> dict[int, PreparedCluster]:
        seeds, manifests = self._auditor.seeds, proposal.manifests
        return {seed: roll_out(self._before, manifests, Scenario(), seed)[0] for seed in seeds}

    def _bearing(self, clusters: dict[int, PreparedCluster]) -> list[Attempt]:
        if self._fail_on != "new":
            return self._auditor.attempts({s: Faults(each).every() for s, each in clusters.items()})
        return [(fault, seed) for seed, each in clusters.items() for fault in self._around(each)]

    def _around(self, prepared: PreparedCluster) -> list[Fault]:
        faults = Faults(prepared)
        nodes = {pod.node for ref in self._touched for pod in prepared.base.pods_of(ref)}
        # In a small cluster, room that a change takes may be missed in the loss of any node.
        if len(faults.nodes) <= FEW_NODES:
            nodes = {node.name for node in faults.nodes}
        elif self._spills:
            nodes |= self._crowded_out
        return faults.around(nodes, self._touched)

    @cached_property
    def _crowded_out(self) -> set[str]:
        return crowded_out(self._before.base.store, self._changed.base.store)

    def _may_cause(self, harm: Harm) -> bool:
        """Another workload's own weakness is not its doing, and its warnings come by chance."""
        finding = harm.finding
        if harm.fault is ROLLOUT or harm.root == CAPACITY:
            return True
        # A Job that the change runs once is over before any fault comes.
        if kind_of(ref := finding.workload or "") == "Job":
            return ref in self._touched and ref in self._before.base.initial.workloads
        if {finding.workload, harm.root} & self._touched:
            return True
        shared = finding.workload is None or finding.category in SHARED_CAUSES
        # Chance decides how long a large fault keeps a background workload dark.
        chance = finding.tier == "background" and not (harm.fault.is_small or harm.lasts)
        return finding.severity != "warning" and (shared or (self._spills and not chance))

    def _statuses(self, harms: list[Harm]) -> dict[Slot, Status]:
        """Rehearse without the change. Slow runs are made only while a harm still looks new."""
        own = self._bearing(dict.fromkeys(self._clusters, self._before))
        same = [(harm.fault, harm.seed) for harm in harms]
        if left := self._still_new(harms, [*same, *filter(self._may_show_a_fix, own)]):
            kinds = {harm.fault.kind for harm in left}
            again = self._second_chances(left)
            left = self._still_new(left, [*(each for each in own if each[0].kind in kinds), *again])
        before = harms_in(self._before, self._earlier.values())
        return statuses_of(harms, before, self._graph.routes, self._after_a_restart(left))

    def _second_chances(self, harms: list[Harm]) -> list[Attempt]:
        """Chance decides what other workloads suffer, and how long a large fault's outage is.

        So those faults are tried on every seed, and an upgrade of some nodes on their whole pool.
        """
        sure = self._touched & {h.finding.workload for h in harms if h.fault.is_small or h.lasts}
        faults = [harm.fault for harm in harms if harm.finding.workload not in sure]
        pools = {fault.target for fault in faults if fault.kind == "upgrade"}
        before, seeds = Faults(self._before), default_seeds(self._before)
        nodes = [node for name, pool in before.pools().items() if name in pools for node in pool]
        whole = [(fault, seed) for fault in before.upgrades(nodes) for seed in self._clusters]
        return whole + [(fault, seed) for fault in faults for seed in seeds]

    def _may_show_a_fix(self, attempt: Attempt) -> bool:
        """A zone's loss is slow, and seldom takes a workload that is in every zone."""
        kind, initial = attempt[0].kind, self._before.base.initial
        if self._fail_on != "new" or kind != "zone":
            return self._fail_on != "new" or kind not in _SLOW
        zones = {node.zone for node in initial.nodes.values()}
        pods = (self._before.base.pods_of(ref) for ref in self._touched)
        return any(
            {initial.nodes[p.node].zone for p in each if p.node in initial.nodes} < zones
            for each in pods
        )

    def _still_new(self, harms: list[Harm], attempts: Iterable[Attempt]) -> list[Harm]:
        wanted = [each for each in dict.fromkeys(attempts) if each[0] is not ROLLOUT]
        tried = self._auditor.rehearse("Without the change", wanted, None)
        # A node that only the change brings cannot fail without it.
        self._earlier |= {a: t for a, t in zip(wanted, tried, strict=True) if not t.outcome.refusal}
        before = harms_in(self._before, self._earlier.values())
        statuses = statuses_of(harms, before, self._graph.routes)
        return [harm for harm in harms if statuses[slot_of(harm)] in REGRESSIONS]

    def _after_a_restart(self, harms: list[Harm]) -> list[Harm]:
        """Return what a mere restart brings, where a harm may come from the pods' new places."""
        placed = (h for h in harms if h.finding.code != "drain-blocked")
        kinds = {harm.fault.kind for harm in placed} - {"restart"}
        refs = filter(Faults(self._before).restarts, sorted(self._touched) if kinds else ())
        changed = [r for r in refs if _template(self._changed, r) != _template(self._before, r)]
        if not changed:
            return []
        from twin.drivers.studies.fix.edits import proposal_of, restart_of

        restart = proposal_of([restart_of(ref) for ref in changed])
        clusters = self._rolled_out(restart)
        attempts = [each for each in self._bearing(clusters) if each[0].kind in kinds]
        tried = self._auditor.rehearse("After a mere restart", attempts, restart)
        return harms_in(next(iter(clusters.values())), tried)


def _template(prepared: PreparedCluster, ref: str) -> object:
    return getattr(getattr(prepared.base.store.find(ref), "spec", None), "template", None)
