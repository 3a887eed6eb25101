"""Turns findings that the scenario allows, expects or ignores into notes."""

from collections.abc import Sequence
from typing import Final

from msgspec.structs import replace

from twin.refs import ref_of
from twin.reports.verdict.context import Context
from twin.reports.verdict.judgement import Finding
from twin.reports.verdict.rules.expectations import subjects
from twin.scenarios.findings import Code
from twin.scenarios.format import Expectation
from twin.scenarios.profile import Ignore

# These findings can be the mere result of another finding on the same workload.
_CONSEQUENCES: Final[set[Code]] = {"dark", "short", "never-ready", "crash-loop"}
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
    subject = finding.workload or next(iter(finding.objects), None)
    label_sets = (context.labels(subject) if subject else None) or [{}]
    for entry in ignores:
        if entry.finding is None and (asked_for or finding.code in _STEP_CODES):
            continue
        if all(entry.matches(subject, labels, finding.code) for labels in label_sets):
            return noted(finding, f"ignored: {entry.reason}" if entry.reason else "ignored")
    return finding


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
    subject = entry.workload or entry.service or entry.selector or entry.step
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
    if entry.step:
        return finding.id.endswith(f":step-{entry.step}") or finding.code in _STEP_CODES
    if entry.workload or entry.selector is not None:
        return finding.workload in subjects(context, entry)
    return True
