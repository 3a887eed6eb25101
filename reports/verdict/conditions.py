"""Says of each entry under `expect` whether it was met, and what a forecast cannot check."""

from collections.abc import Iterator, Sequence

from twin.reports.verdict.change import weight
from twin.reports.verdict.context import CUT_SHORT, Context
from twin.reports.verdict.judgement import ExpectationResult, Finding
from twin.scenarios.expectations import Expectation


def expectation_result(
    context: Context, entry: Expectation, findings: Sequence[Finding]
) -> ExpectationResult:
    """`findings` are those that checking the entry gave, before any was waived."""
    if worst := max(findings, key=weight, default=None):
        reason = " ".join(filter(None, (worst.workload, worst.summary)))
        broken = worst.severity == "error"
        return ExpectationResult(str(entry), "broken" if broken else "unchecked", reason)
    reason = _why_unproven(context, entry)
    return ExpectationResult(str(entry), "unchecked" if reason else "met", reason)


def _why_unproven(context: Context, entry: Expectation) -> str:
    """Nothing broke the entry, but the run may not have seen all that could have."""
    if entry.max_latency_ms is not None and context.run.source == "twin":
        return "the twin has no latency"
    # A step's end and a finding, once seen, are certain.
    if entry.step or entry.only_a_finding:
        return ""
    if context.run.ended_because in CUT_SHORT:
        return "it held until the run was cut short"
    if any(event.event == "gap" for event in context.timeline.cluster):
        return "it held, but the run has a gap"
    doubts = (doubt for doubt in context.run.doubts if doubt.workload is None)
    return next((f"it held, but the run has the doubt {doubt.code}" for doubt in doubts), "")


def left_to_the_day(context: Context) -> Iterator[str]:
    """Yield an assumption for each kind of condition that only a real run can check."""
    if context.run.source == "twin":
        entries = (*context.scenario.expect, *context.scenario.abort)
        if any(entry.max_latency_ms is not None for entry in entries):
            yield "The twin has no latency, so only a game day checks `maxLatency`"
        if any(entry.query for entry in entries):
            yield "The twin has no metrics, so only a game day checks a `query`"
