"""Proves a fix for each top risk of an audit, and then for all of them together.

The proof is the pull-request check. Its faults follow the pods, so no fix gets credit for moving.
"""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations, islice
from typing import Final

from msgspec import structs

from twin.drivers.simulated.prepared import PreparedCluster
from twin.drivers.studies.audit.auditing import Auditor, scenario_of
from twin.drivers.studies.audit.checking import Check
from twin.drivers.studies.fix.candidates import UNPLACED, candidate_edits, withheld
from twin.drivers.studies.fix.choosing import Candidate, amendment_of, cost_of
from twin.drivers.studies.fix.edits import Edit, combined, files_of, proposal_of
from twin.drivers.studies.fix.more_nodes import MoreNodes
from twin.errors import InputError
from twin.model.meta import HOSTNAME, ZONE
from twin.reports.audit.change import REGRESSIONS
from twin.reports.audit.faults import Fault
from twin.reports.audit.fixes import Fixes, Outcome, Remedy
from twin.reports.audit.harms import CAPACITY
from twin.reports.audit.result import Audit
from twin.reports.audit.risks import TOP, Risk
from twin.reports.audit.words import headline_of
from twin.reports.studies.fix import Rejection

_MOST_TRIED: Final = 12
# In these categories, the pods that are lost together are too many of the workload's.
_TOO_FEW: Final = {"single-replica", "co-located", "quorum", "no-budget"}
_ANY_DRAIN: Final = Fault("drain", "any", "drain", (("node", "any"),))
_EASED: Final = 2 / 3


def with_fixes(auditor: Auditor, found: Audit) -> Audit:
    top = [risk for risk in found.risks if found.decides(risk)][:TOP]
    remedies, kept = [], []
    for risk in (risk for risk in top if risk.severity != "unknown"):
        remedy, edits = _Search(auditor, found, risk).best()
        remedies.append(remedy)
        kept.append(edits)
    after = _audit_with(auditor, found, kept)
    if _caused(after):
        # Changes that hold alone may not hold together, as when two want the last room.
        for index, edits in enumerate(kept):
            if edits and (new := _caused(_audit_with(auditor, found, kept[: index + 1]))):
                why = f"with the changes before it, {headline_of(new[0])}"
                remedies[index] = Remedy(
                    remedies[index].risk, "unfixed", (), None, (_no(edits, why),)
                )
                kept[index] = ()
        after = _audit_with(auditor, found, kept)
    left = tuple(risk.id for risk in after.risks if after.decides(risk))
    new_ids = tuple(risk.id for risk in _caused(after))
    fixes = Fixes(tuple(remedies), after.verdict, left, new_ids, files_of(_all(kept)))
    return replace(found, fixes=fixes)


def _all(candidates: Sequence[Candidate]) -> Candidate:
    return combined((), (edit for candidate in candidates for edit in candidate))


def _audit_with(auditor: Auditor, found: Audit, candidates: Sequence[Candidate]) -> Audit:
    edits = _all(candidates)
    return Check(auditor, proposal_of(edits), found.fail_on).audit() if edits else found


def _caused(audit: Audit) -> list[Risk]:
    return [risk for risk in audit.risks if risk.status in REGRESSIONS]


def _no(candidate: Candidate, why: str) -> Rejection:
    return Rejection(tuple(f"{edit.shown_ref}: {edit.text}" for edit in candidate), why)


class _Search:
    def __init__(self, auditor: Auditor, found: Audit, risk: Risk) -> None:
        self._auditor, self._found, self._risk = auditor, found, risk
        self._prepared: PreparedCluster = auditor.prepared
        # Where an add-on is the root cause, its own findings say what it lacks.
        own = [harm for harm in risk.harms if risk.workload in (harm.finding.workload, None)]
        harms = {(harm.fault.kind, harm.finding.category): harm for harm in reversed(own)}
        self._harms = list(harms.values())[::-1]
        self._rejected: list[Rejection] = []

    def best(self) -> tuple[Remedy, Candidate]:
        """Return the first candidate that clears the risk, or else one that eases it."""
        edits = self._edits() if self._risk.id != CAPACITY else []
        for candidate in (*islice(self._candidates(edits), _MOST_TRIED), *self._more_nodes()):
            if self._check(candidate, eases=False):
                return self._remedy("cleared", candidate), candidate
        # Leaving a dead node sooner helps one pod. For several, it would hide that they share it.
        alone = len(self._prepared.base.pods_of(self._risk.workload or "")) == 1
        for edit in (edit for edit in edits if alone and edit.field == "tolerations"):
            if after := self._check((edit,), eases=True):
                seconds = self._in_a_crash(self._found), self._in_a_crash(after)
                return structs.replace(self._remedy("eased", (edit,)), seconds=seconds), (edit,)
        return self._remedy("unfixed", ()), ()

    def _remedy(self, outcome: Outcome, candidate: Candidate) -> Remedy:
        risk = self._risk
        changes = tuple(
            amendment_of(edit, [risk.id] * (outcome == "cleared")) for edit in candidate
        )
        finding = structs.replace(risk.worst.finding, workload=risk.workload)
        not_tried = "" if outcome == "cleared" else withheld(self._prepared, finding)
        return Remedy(risk.id, outcome, changes, None, tuple(self._rejected), not_tried)

    def _edits(self) -> list[Edit]:
        # Any node is drained some day, so the edits against a drain are always among them.
        faults = ((fault, harm) for harm in self._harms for fault in (harm.fault, _ANY_DRAIN))
        found = (candidate_edits(self._prepared, scenario_of(f), h.finding) for f, h in faults)
        return list({(edit.ref, edit.text): edit for each in found for edit in each}.values())

    def _candidates(self, edits: list[Edit]) -> Iterator[Candidate]:
        """Where too many pods go at once, each candidate has the rules that keep them apart."""
        rules: Candidate = ()
        if any(harm.finding.category in _TOO_FEW for harm in self._harms):
            rules = self._rules(edits)
            # A shorter toleration is no cure for them, and would be credited with one.
            edits = [
                e for e in edits if e.field != "tolerations" and not e.spreads and e not in rules
            ]
        alone = len(self._prepared.base.pods_of(self._risk.workload or "")) == 1
        for size in range(0 if rules else 1, 3):
            mixes = (m for m in combinations(edits, size) if len({e.slot for e in m}) == size)
            for mix in sorted(mixes, key=cost_of):
                if not (rules and alone) or any("eplicas" in edit.field for edit in mix):
                    yield (*mix, *rules)

    def _rules(self, edits: list[Edit]) -> Candidate:
        """Return a hard spread, over zones if there are any, and a budget if there is none."""
        spreads = [edit for key in (ZONE, HOSTNAME) for edit in edits if edit.spreads == key]
        return (*spreads[:1], *(edit for edit in edits if edit.field == "new"))

    def _more_nodes(self) -> Iterator[Candidate]:
        short = [harm for harm in self._harms if harm.finding.category in UNPLACED]
        if not short:
            return
        base, workloads = self._prepared.base, [h.finding.workload or "" for h in short]
        more = MoreNodes(base, scenario_of(short[0].fault), workloads, ())
        likes = [base.store.nodes[n.like] for n in self._found.nodes_to_add for _ in range(n.count)]
        if likes:
            yield (more.copies(likes),)
        if short[0].finding.category != "budget-blocks":
            yield from ((more.edits(count)[0],) for count in (1, 3) if more.edits(count))

    def _check(self, candidate: Candidate, *, eases: bool) -> Audit | None:
        """Return the audit with the change if it holds. The quick faults come first."""
        risk = self._risk
        try:
            check = Check(self._auditor, proposal_of(candidate), "new")
            for stage in (check.glance, check.audit):
                after = stage()
                serious = (*after.risks, *(after.warnings if risk.severity == "warning" else ()))
                left = next((each for each in serious if each.id == risk.id), None)
                before = self._in_a_crash(self._found)
                if left and not (eases and 0 < self._in_a_crash(after) <= _EASED * before):
                    why = f"still, {headline_of(left)}, in {left.worst.fault.phrase}"
                elif new := _caused(after):
                    why = (
                        f"it causes another: {headline_of(new[0])}, in {new[0].worst.fault.phrase}"
                    )
                else:
                    continue
                self._rejected.append(_no(candidate, why))
                return None
        except InputError as error:
            self._rejected.append(_no(candidate, f"it is refused: {error}"))
            return None
        return after

    def _in_a_crash(self, audit: Audit) -> float:
        harms = (
            h
            for risk in (*audit.risks, *audit.warnings)
            if risk.id == self._risk.id
            for h in risk.harms
        )
        return max((harm.seconds for harm in harms if harm.fault.kind == "crash"), default=0)
