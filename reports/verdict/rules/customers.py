"""The rule on what customers lose at an entry point, by default and as an expectation."""

from typing import Final

from twin.reports.verdict.context import Context
from twin.reports.verdict.event_causes import Cause
from twin.reports.verdict.failures import explain_failure
from twin.reports.verdict.judgement import EntryPointResult, Severity
from twin.reports.verdict.losses import lost_until
from twin.reports.verdict.rules.traffic import DEFAULT_ERROR_RATE
from twin.reports.words import lost_seconds, percent
from twin.scenarios.findings import Code

# More lost seconds than this are an error. Merely noticing a dead node costs less.
ERROR_SECONDS: Final = 60
# More than this are a warning.
WARNING_SECONDS: Final = 1


def check_by_default(context: Context, expected: set[str | None]) -> None:
    """Check each entry point, unless another rule does.

    That is so if it is `expected`, or if all of its Services have declared traffic and it has none.
    """
    loaded = context.loaded - context.loaded_services
    for name, result in context.entry_points.items():
        route = context.run.graph.routes.get(name)
        covered = route and route.backends.keys() <= context.loaded_services and name not in loaded
        if not (covered or name in expected):
            _check(context, "customer-impact", result, ERROR_SECONDS)
    for name in sorted(loaded - context.entry_points.keys()):
        if name not in expected:
            _report_unmeasured(context, "customer-impact", name)


def check_expectation(context: Context, name: str, limit: float) -> None:
    if result := context.entry_points.get(name):
        _check(context, "max-lost-seconds", result, limit)
    else:
        _report_unmeasured(context, "max-lost-seconds", name)


def _report_unmeasured(context: Context, code: Code, name: str) -> None:
    cause = "the run has no requests to it"
    fix = f"play a game day with {{entryPoint: {name}, rate: 20}} under traffic"
    if context.run.source == "twin":
        cause = "it failed every request already at time zero"
        fix = "see what it needs with `twin graph`, and mark the calls that are optional"
    context.report_unobserved(code, f"{name} was not checked", cause, fix, name)


def _check(context: Context, code: Code, result: EntryPointResult, limit: float) -> None:
    by_default, name, lost = code == "customer-impact", result.entry_point, result.lost_seconds
    lasting = result.lasting_error_rate > (DEFAULT_ERROR_RATE if by_default else 0)
    severity: Severity = "error"
    if lost <= limit and not lasting:
        context.note_margin(1 - lost / limit if limit else 1)
        if not by_default or lost <= WARNING_SECONDS:
            return
        severity = "warning"
    rows = context.losses[name]
    cause, fix, workload = Cause("", "traffic"), "", None
    if context.run.source == "live":
        cause = Cause(f"up to {percent(result.peak_error_rate)} of its requests failed", "traffic")
        fix = "see the forecast, which traces such a loss to its root cause"
    for root in result.root_causes[:1]:
        route = context.run.graph.routes.get(name)
        starts = [*route.backends, *route.fronts] if route else []
        chain = context.chains.to(root.service, starts)
        (cause, fix), workload = explain_failure(context, root, chain), root.workload
    # Something unmodelled, such as an autoscaler, may have brought each of the causes back.
    tracks = [context.timeline.tracks.get(root.workload or "") for root in result.root_causes]
    certain = [context.certain_until_ms(track) if track else None for track in tracks]
    if severity == "error" and certain and None not in certain:
        if lost_until(rows, max(filter(None, certain), default=0)) <= limit:
            severity, fix = "unknown", context.excuses[workload or ""].remedy
    summary = f"costs {name} {lost_seconds(lost)}"
    if lasting and workload in context.excuses:
        summary += ", and may go on"
    elif lasting:
        summary = f"leaves {name} failing {percent(result.lasting_error_rate)} of its requests"
    summary += "" if by_default else f"; expected at most {lost_seconds(limit)}"
    context.report(
        code,
        severity,
        name,
        summary if workload else f"the run {summary}",
        cause,
        next((row.time_ms for row in rows if row.error_rate), None),
        workload=workload,
        fix=fix,
        downtime_seconds=lost,
        objects=(name,),
    )
