"""Turns findings that the scenario allows, expects or ignores into notes."""

from collections.abc import Sequence
from typing import Final

from msgspec.structs import replace

from twin.refs import key_of, ref_of
from twin.reports.verdict.context import Context
from twin.reports.verdict.judgement import Finding
from twin.reports.verdict.rules.expectations import subjects
from twin.scenarios.expectations import Expectation
from twin.scenarios.findings import ON_REQUESTS, Code
from twin.scenarios.profile import Ignore

# These findings can be the mere result of another finding on the same workload.
_CONSEQUENCES: Final[set[Code]] = {"dark", "short", "never-ready", "crash-loop", "customer-impact"}
# These take pods down, so expecting one also accepts the outage, whatever its category.
_CAUSES_OF_OUTAGE: Final[set[Code]] = {"oom", "crash-loop", "pinned"}
# Ignoring a workload does not ignore the drain that it blocks.
_STEP_CODES: Final[set[Code]] = {"drain-blocked"}


def noted(finding: Finding, why: str) -> Finding:
    if finding.severity == "info":
        return finding
    return replace(finding, severity="info", summary=f"{finding.summary} ({why})")


def ignored(
    context: Context, finding: Finding, ignores: Sequence[Ignore], asked_for: bool
) -> Finding:
    """A broken expectation (`asked_for`) is ignored only by an entry that names its code."""
    for entry in ignores:
        if entry.finding is None and (asked_for or finding.code in _STEP_CODES):
            continue
        for subject in _ignorable(context, finding, by_code=entry.finding is not None):
            label_sets = (context.labels(subject) if subject else None) or [{}]
            if all(entry.matches(subject, labels, finding.code) for labels in label_sets):
                return noted(finding, f"ignored: {entry.reason}" if entry.reason else "ignored")
    return finding


def _ignorable(context: Context, finding: Finding, *, by_code: bool) -> list[str | None]:
    """To ignore a workload is not to ignore the requests that its callers lose."""
    own = next(iter(finding.objects), None)
    if not (own and finding.workload and finding.code in ON_REQUESTS):
        return [finding.workload or own]
    graph = context.run.graph
    services = graph.routes[own].backends if own in graph.routes else [key_of(own)]
    callee = bool(graph.services) and all(
        finding.workload not in graph.services.get(key, ()) for key in services
    )
    return [own] if callee and not by_code else [own, finding.workload]


def expected(context: Context, entry: Expectation, findings: Sequence[Finding]) -> list[Finding]:
    """Return the findings that `finding: CODE` accepts, with their consequences."""
    about = [finding for finding in findings if _is_about(context, entry, finding)]
    hits = [finding for finding in about if entry.finding in (finding.code, finding.id)]
    causes = {(hit.workload, hit.category) for hit in hits}
    brought_down = {hit.workload for hit in hits if hit.code in _CAUSES_OF_OUTAGE}
    return hits + [
        finding
        for finding in about
        if finding.code in _CONSEQUENCES
        and (finding.workload in brought_down or (finding.workload, finding.category) in causes)
    ]


def missing(context: Context, entry: Expectation, findings: Sequence[Finding]) -> Finding:
    codes = sorted({finding.code for finding in findings})
    subject = entry.workload or entry.service or entry.entry_point or entry.selector or entry.step
    summary = f"the finding {entry.finding} was expected" + (f" for {subject}" if subject else "")
    return Finding(
        f"finding-missing:{entry.finding}" + (f"/{subject}" if subject else ""),
        "unknown" if any(finding.severity == "unknown" for finding in findings) else "error",
        None,
        summary,
        f"the run has {', '.join(codes)}" if codes else "the run has no findings",
        "remove the expectation, if what it showed has been mended",
    )


def _is_about(context: Context, entry: Expectation, finding: Finding) -> bool:
    if service := entry.service_key(context.scenario.namespace):
        return ref_of(service, "Service") in finding.objects
    if name := entry.entry_point_key(context.scenario.namespace):
        return name in finding.objects
    if entry.step:
        return finding.id.endswith(f":step-{entry.step}") or finding.code in _STEP_CODES
    if entry.workload or entry.selector is not None:
        return finding.workload in subjects(context, entry)
    return True
