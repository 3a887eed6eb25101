"""The result of `twin plan`, which is a maintenance plan, and its brief."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Final

import msgspec
from msgspec import Struct

from twin.reports.rehearsal import Rehearsal
from twin.reports.render import brief as b
from twin.reports.render.impact import told_together
from twin.reports.render.outline import sentence
from twin.reports.render.places import Place, PlaceColumns
from twin.reports.studies.brief import case_of, seeds_text, skipped, study_brief, told_item
from twin.reports.studies.sweep import Cause, Skipped, Sweep, TargetResult, told_causes
from twin.reports.verdict.judgement import StepResult, Verdict
from twin.reports.words import count, listing, lost, span

PLAN_FILE: Final = "plan.yaml"
_MOST_NODES: Final = 24


class Limits(Struct, frozen=True, rename="camel"):
    max_surge: int
    max_unavailable: int


class Timing(Struct, frozen=True, rename="camel"):
    """The shortest and the longest duration over the seeds."""

    min_seconds: float
    max_seconds: float
    verdict: Verdict

    def __str__(self) -> str:
        return " to ".join(dict.fromkeys(map(span, (self.min_seconds, self.max_seconds))))


@dataclass(frozen=True)
class Plan:
    nodes: int
    maintenance_seconds: float
    surge: int
    seeds: tuple[int, ...]
    # Nodes that cannot be drained safely even alone ("blocked") come last, one at a time.
    batches: tuple[tuple[str, ...], ...]
    # If set, a node does not wait for its batch: it starts once fewer than this many are out.
    overlap: int | None
    # Where a provider picks the order, its limits take the place of batches.
    provider: str
    limits: Limits | None
    # The result of `twin run` for `scenario`.
    rehearsal: Rehearsal
    # Both leave out the blocked nodes, unless a provider picks the order.
    duration: Timing
    one_at_a_time: Timing
    # The result of draining each node by itself.
    alone: Sweep
    skipped: tuple[Skipped, ...]
    # The text of plan.yaml.
    scenario: str
    places: Mapping[str, Place]
    # How many surge nodes were allowed, and are not used because they would do harm.
    surge_left_out: int = 0

    @property
    def verdict(self) -> Verdict:
        """That of plan.yaml, except that a plan with a node that it cannot drain never passes."""
        verdict = self.rehearsal.verdict
        if self.blocked or (verdict == "PASS" and failed_step(self.rehearsal)):
            return "FAIL"
        return "UNKNOWN" if self.last and verdict == "PASS" else verdict

    @property
    def last(self) -> list[str]:
        """The blocked nodes, and those whose drain fails for a reason that is in doubt."""
        return [result.target.name for result in self.alone.results if is_held(result)]

    @property
    def blocked(self) -> list[str]:
        held = filter(is_held, self.alone.results)
        return [result.target.name for result in held if result.verdict != "UNKNOWN"]

    @property
    def blockers(self) -> list[Cause]:
        return [cause for cause in self.alone.causes if cause.finding.severity == "error"]


def failed_step(rehearsal: Rehearsal) -> StepResult | None:
    """A drain that fails leaves its node as it was, even if its finding is ignored or expected."""
    steps = (step for _, judgement in rehearsal.runs for step in judgement.steps)
    return next((step for step in steps if step.outcome == "failed"), None)


def is_held(alone: TargetResult) -> bool:
    return alone.verdict == "FAIL" or failed_step(alone.rehearsal) is not None


def plan_brief(plan: Plan) -> b.Brief:
    verdict = plan.verdict
    known = {cause.finding.id for cause in plan.blockers}
    findings = [finding for finding in plan.rehearsal.findings if finding.id not in known]
    blockers = [
        told_item(told, ("on", listing(cause.targets, 4)))._replace(label="blocker")
        for told, cause in told_causes(plan.blockers)
    ]
    blockers += [
        b.Item("blocker", f"{each.target.name} cannot be drained", [("why", step.cause)])
        for each in plan.alone.results
        if each.verdict == "PASS" and (step := failed_step(each.rehearsal))
    ]
    sections: list[b.Section] = [
        b.Items("To clear first", blockers),
        _batches(plan),
        b.Items("Findings", [*map(told_item, told_together(findings))]),
        skipped(plan.skipped),
        b.assumed(plan.rehearsal.assumptions),
    ]
    headline, answers = _headline(plan), _answers(plan)
    cases = [case_of(c.finding.id, "FAIL", sentence(c.finding), c.targets) for c in plan.blockers]
    cases.append(case_of("plan", verdict, headline, [*map(sentence, findings)]))
    fields: dict[str, object] = {
        "nodes": plan.nodes,
        "maintenanceSeconds": plan.maintenance_seconds,
        "surge": plan.surge,
        "seeds": plan.seeds,
        "batches": plan.batches,
        "places": plan.places,
        "blockedNodes": plan.blocked,
        "scenarioVerdict": plan.rehearsal.verdict,
        "overlap": plan.overlap,
        "provider": plan.provider or None,
        "limits": plan.limits,
        "duration": plan.duration,
        "lostSeconds": round(plan.rehearsal.worst.judgement.lost_seconds, 3),
        "oneAtATime": plan.one_at_a_time,
        "blockers": [{**msgspec.to_builtins(c.finding), "nodes": c.targets} for c in plan.blockers],
        "findings": plan.rehearsal.findings,
        "skipped": plan.skipped,
        "scenario": plan.scenario,
        "assumptions": plan.rehearsal.assumptions,
    }
    surge = f" and {count(plan.surge, 'surge node')}" if plan.surge else ""
    provenance = (
        f"With {span(plan.maintenance_seconds)} of maintenance a node{surge}, "
        f"on {seeds_text(plan.seeds)}."
    )
    return study_brief("plan", verdict, headline, provenance, answers, sections, fields, cases)


def _batches(plan: Plan) -> b.Table:
    places = PlaceColumns(plan.places)
    labels = dict.fromkeys(plan.last, "unknown") | dict.fromkeys(plan.blocked, "blocker")
    rows = [
        [labels.get(name, ""), str(number), name, *places.cells(name)]
        for number, batch in enumerate(plan.batches, 1)
        for name in batch
    ]
    header = ["", "Batch", "Node, in this order" if plan.overlap else "Node", *places.header]
    return b.Table("Batches", header, rows, _MOST_NODES)


def _headline(plan: Plan) -> str:
    nodes = count(plan.nodes, "node")
    if plan.blocked:
        return f"plan: {len(plan.blocked):,} of {nodes} cannot be drained safely, even alone"
    if plan.last:
        return f"plan: the twin cannot tell if {len(plan.last):,} of {nodes} can be drained"
    if plan.verdict == "FAIL":
        return f"plan: no safe way was found for {nodes}, not even one at a time"
    warnings = told_together(f for f in plan.rehearsal.findings if f.severity == "warning")
    time = f"in {plan.duration}" + (f", with {count(len(warnings), 'warning')}" if warnings else "")
    if plan.limits:
        limits = (
            f"maxSurge {plan.limits.max_surge} and maxUnavailable {plan.limits.max_unavailable}"
        )
        return f"plan: {nodes} on {plan.provider} with {limits}, {time}"
    batches = f"{len(plan.batches):,} batch{'es' * (len(plan.batches) != 1)}"
    return f"plan: {nodes} in {batches}, {time}"


def _answers(plan: Plan) -> list[tuple[str, str]]:
    answers, clear = [], plan.nodes - len(plan.last)
    if plan.surge_left_out:
        text = "The plan uses no surge node: with them, a drain would do more harm."
        answers.append(("surge", text))
    if plan.last and (plan.limits or not clear):
        advice = "Clear the blockers, and plan again; twin fix drain proposes changes."
        settle = ("unknown", "Settle the doubts, and plan again.")
        return [*answers, ("error", advice) if plan.blocked else settle]
    if plan.last:
        last = f"{PLAN_FILE} has {listing(plan.last)} last"
        if not plan.blocked:
            answers.append(("unknown", f"{last}: settle the doubts before those."))
        elif plan.rehearsal.verdict == "PASS" and not failed_step(plan.rehearsal):
            answers.append(("error", f"{last}, and holds only in that order: clear the blockers."))
        else:
            answers.append(("error", f"{last}: clear the blockers before those."))
        if plan.duration.verdict == "FAIL":
            return [*answers, ("error", "For the other nodes too, no safe way was found.")]
        label = "ok" if plan.duration.verdict == "PASS" else "unknown"
        answers.append((label, f"The other {count(clear, 'node')}: {plan.duration}."))
    if plan.overlap:
        rule = f"each node begins as soon as fewer than {plan.overlap:,} are out"
        answers.append(("order", f"The batches overlap: {rule}."))
    if plan.duration.verdict != "FAIL":
        unsafe = ", and fails" * (plan.one_at_a_time.verdict == "FAIL")
        answers.append(("time", f"One node at a time takes {plan.one_at_a_time}{unsafe}."))
    if seconds := plan.rehearsal.worst.judgement.lost_seconds:
        answers.append(("lost", f"Customers lose {lost(seconds)}, summed over the entry points."))
    if plan.verdict == "UNKNOWN" and not plan.last:
        answers.append(
            ("unknown", "Nothing fails, but it is not shown to be safe: see the doubts.")
        )
    if plan.limits:
        answers.append(("mind", "The twin upgrades in the order of names; a provider may not."))
    return answers
