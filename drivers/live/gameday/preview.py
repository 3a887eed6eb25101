"""Shows the plan of a game day and its blast radius, for the user to confirm."""

from collections.abc import Iterator, Sequence
from typing import Final

from twin.drivers.live.gameday.plan import Plan
from twin.engine.spans import SECOND_MS
from twin.refs import namespace_of
from twin.reports.rehearsal import Rehearsal
from twin.reports.words import count, listing, span
from twin.run import Run

_MOST_WORKLOADS: Final = 15


def plan_lines(plan: Plan, throughout: Sequence[str], forecast: Rehearsal) -> Iterator[str]:
    yield "Steps"
    for step in plan.steps:
        when = "then" if step.at_ms is None else f"at {span(step.at_ms / SECOND_MS)}"
        when = "first" if when == "then" and step.number == 1 else when
        targets = listing((target.name for target in step.targets), most=20)
        what = f"{step.action.verb} {targets} {step.details()}"
        yield f"  {step.number}. {when}: {' '.join(what.split())}"
        for line in step.tool.lines(bool(step.targets)) if step.tool else ():
            yield f"     {line}"
        if irreversible := step.irreversible():
            yield f"     cannot be undone: {irreversible}"
    yield from (f"  {line}" for line in throughout)
    if any(entry.exit_after or entry.unhealthy_after for entry in plan.scenario.behaviors):
        yield "  Behaviors only describe the containers: none is made to exit or to fail."
    results = forecast.worst.judgement.workloads
    workloads = sorted(forecast.spreads)
    pods = max(len(_disrupted(each.run)) for each in forecast.runs)
    namespaces = {namespace_of(ref) for ref in workloads}
    yield ""
    yield (
        f"Blast radius: {count(len(plan.nodes), 'node')}, {count(pods, 'pod')} disrupted, "
        f"{count(len(workloads), 'workload')} in {count(len(namespaces), 'namespace')}"
    )
    for result in results[:_MOST_WORKLOADS]:
        dark = f", dark for {span(result.downtime_seconds)}" if result.downtime_seconds else ""
        yield f"  {result.workload}: down to {result.min_serving} of {result.desired} serving{dark}"
    if len(results) > _MOST_WORKLOADS:
        yield f"  and {len(results) - _MOST_WORKLOADS:,} more"


def _disrupted(run: Run) -> set[tuple[str, str]]:
    losses = ("notServing", "terminating", "exited")
    return {(event.namespace, event.name) for event in run.timeline if event.event in losses}
