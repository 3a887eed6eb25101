"""Judges a run: gathers the evidence, applies the rules, and gives the verdict."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from twin.reports.change import weight, worst_findings
from twin.reports.verdict import run_rules, waiving
from twin.reports.verdict.case import Case
from twin.reports.verdict.evidence import SERVING_EVENTS, Evidence
from twin.reports.verdict.expectations import check_workloads
from twin.reports.verdict.judgement import FailOn, Finding, Judgement, verdict_of
from twin.reports.verdict.results import workload_results
from twin.reports.verdict.step_rules import (
    check_step,
    check_step_expectation,
    step_logs,
    step_result,
)
from twin.reports.verdict.traffic_rules import DEFAULT_ERROR_RATE, check_service, service_result
from twin.reports.verdict.workload_rules import check_workload
from twin.run import Event, Initial, Run, TrafficRow
from twin.scenarios.format import Expectation, Scenario
from twin.scenarios.profile import Ignore


def judge(
    run: Run, scenario: Scenario, ignores: Sequence[Ignore] = (), fail_on: FailOn = "error"
) -> Judgement:
    """`ignores` is `scenario.ignores(profile)`; without it, the scenario's own entries apply."""
    # The twin always tells, so its silence means that no pod began to serve.
    told = run.simulated_events > 0 or any(e.event in SERVING_EVENTS for e in run.timeline)
    evidence = Evidence(run.initial, infer_serving=not told)
    evidence.add_events(run.timeline)
    evidence.add_traffic(run.traffic)
    return _conclude(Case(evidence, scenario, run), ignores or scenario.ignores(), fail_on)


class Judge:
    """Follows a run as it happens, to say when a game day must stop."""

    def __init__(self, initial: Initial, scenario: Scenario) -> None:
        self._evidence = Evidence(initial)
        self._scenario = scenario

    def observe(self, event: Event) -> None:
        self._evidence.add_events((event,))

    def observe_traffic(self, row: TrafficRow) -> None:
        self._evidence.add_traffic((row,))

    def violated(self, now_ms: int) -> Finding | None:
        """Return the first of the scenario's `abort` conditions that is broken by now."""
        so_far = Run("live", None, self._evidence.initial, [], now_ms, "interrupted")
        return _abort_reason(Case(self._evidence, self._scenario, so_far))


def _conclude(case: Case, ignores: Sequence[Ignore], fail_on: FailOn) -> Judgement:
    scenario, evidence = case.scenario, case.evidence
    replaced: dict[str, set[str]] = {}
    for entry in scenario.expect:
        for ref, codes in _check(case, entry).items():
            replaced.setdefault(ref, set()).update(codes)
    asked, margin = _take(case), case.margin

    defaults = _check_defaults(case, replaced)
    margin = case.margin if scenario.defaults else margin
    assumptions = run_rules.check_doubts(case, set(replaced))
    run_rules.check_observation(case)
    run_rules.check_ending(case)
    doubts = _take(case)

    accepted: set[int] = set()
    found = [*asked, *defaults, *doubts]
    for entry in scenario.expect:
        if entry.finding:
            hits = waiving.demanded(case, entry, found)
            accepted.update(map(id, hits))
            if not hits:
                asked.append(waiving.missing(case, entry, found))
    if not scenario.defaults:
        defaults = [finding for finding in defaults if id(finding) in accepted]
    if reason := _abort_reason(case):
        asked.append(_aborting(case, reason))

    findings = []
    for group in (asked, defaults, doubts):
        for finding in group:
            if id(finding) in accepted:
                findings.append(waiving.noted(finding, "as expected"))
            elif ignores and finding.severity != "info":
                findings.append(waiving.ignored(case, finding, ignores, group is asked))
            else:
                findings.append(finding)
    findings.sort(key=lambda finding: finding.id)
    findings.sort(key=weight, reverse=True)
    errors = sum(finding.severity == "error" for finding in findings)
    merged = _merged(findings)
    return Judgement(
        verdict_of(merged, fail_on),
        merged,
        workload_results(case, findings),
        tuple(service_result(*each) for each in sorted(evidence.traffic.items())),
        tuple(map(step_result, step_logs(case))),
        (*case.run.assumptions, *assumptions),
        1.0 - errors if errors else round(max(margin, 0.001), 3),
    )


def _take(case: Case) -> list[Finding]:
    findings, case.findings = case.findings, []
    return findings


def _check(case: Case, entry: Expectation) -> dict[str, set[str]]:
    """Check one entry, and return the default findings that it replaces, by workload."""
    if entry.workload or entry.selector is not None:
        return check_workloads(case, entry)
    service = entry.service_key(case.scenario.namespace)
    if service and entry.max_error_rate is not None:
        check_service(case, "max-error-rate", service, entry.max_error_rate, entry.window_ms)
    elif entry.step and (entry.fails is not None or entry.finishes_within_ms is not None):
        check_step_expectation(case, step_logs(case)[entry.step - 1], entry)
    return {}


def _check_defaults(case: Case, replaced: dict[str, set[str]]) -> list[Finding]:
    scenario, evidence = case.scenario, case.evidence
    for track in evidence.tracks.values():
        if track.events:
            check_workload(case, track)
    may_fail = {entry.step for entry in scenario.expect if entry.fails}
    findings = []
    for step in step_logs(case):
        findings += _take(case)
        check_step(case, step)
        if step.number in may_fail:
            findings += [waiving.noted(finding, "as expected") for finding in _take(case)]
    limited = {
        entry.service_key(scenario.namespace)
        for entry in scenario.expect
        if entry.max_error_rate is not None
    }
    for service in sorted(case.loaded_services - limited):
        check_service(case, "error-rate", service, DEFAULT_ERROR_RATE)
    run_rules.check_control_plane(case)
    findings += _take(case)
    if replaced:
        findings = [
            waiving.noted(finding, "left to expect")
            if finding.code in replaced.get(finding.workload or "", ())
            else finding
            for finding in findings
        ]
    return findings + list(evidence.zero.broken.values())


def _abort_reason(case: Case) -> Finding | None:
    scratch = Case(case.evidence, case.scenario, case.run)
    for entry in case.scenario.abort:
        # A window that is not yet full would judge a handful of requests.
        if case.run.ended_ms >= (entry.window_ms or 0):
            _check(scratch, entry)
    return next((finding for finding in scratch.findings if finding.severity == "error"), None)


def _aborting(case: Case, reason: Finding) -> Finding:
    stopped = case.run.ended_because == "aborted"
    outcome = "the game day was aborted" if stopped else "a game day would abort"
    return replace(
        reason,
        id=f"abort:{reason.id}",
        severity="error" if stopped else "warning",
        summary=f"{reason.summary}, so {outcome}",
    )


def _merged(findings: list[Finding]) -> tuple[Finding, ...]:
    """Keep the worst of those that share an id, as the static pods of several nodes do."""
    workloads = Counter(key for key, _ in {(f.id, f.workload) for f in findings})
    return tuple(
        replace(finding, summary=f"{finding.summary} (and {workloads[finding.id] - 1} like it)")
        if workloads[finding.id] > 1
        else finding
        for finding in worst_findings(findings)
    )
