"""Judges a run: reads its timeline, applies the rules, and gives the verdict."""

from bisect import insort
from collections import Counter
from collections.abc import Sequence
from operator import attrgetter

from msgspec.structs import replace

from twin.events import Event
from twin.reports.timeline.measured import as_measured
from twin.reports.timeline.reader import TimelineReader, knows_serving
from twin.reports.verdict import conditions, waiving
from twin.reports.verdict.change import weight, worst_findings
from twin.reports.verdict.context import Context
from twin.reports.verdict.judgement import FailOn, Finding, Judgement, verdict_of
from twin.reports.verdict.results import workload_results
from twin.reports.verdict.rules import addons, customers, steps, whole_run
from twin.reports.verdict.rules.expectations import check_workloads
from twin.reports.verdict.rules.latency import check_latency
from twin.reports.verdict.rules.time_zero import already_short
from twin.reports.verdict.rules.traffic import DEFAULT_ERROR_RATE, check_service, service_result
from twin.reports.verdict.rules.workloads import check_workload
from twin.run import Initial, Run, TrafficRow
from twin.scenarios.expectations import Expectation
from twin.scenarios.findings import Code
from twin.scenarios.format import Scenario
from twin.scenarios.profile import Ignore


def judge(
    run: Run, scenario: Scenario, ignores: Sequence[Ignore] = (), fail_on: FailOn = "error"
) -> Judgement:
    """`ignores` is `scenario.ignores(profile)`; without it, the scenario's own entries apply."""
    return _conclude(_read(as_measured(run), scenario), ignores or scenario.ignores(), fail_on)


class Judge:
    """Follows a run as it happens, to say when a game day must stop."""

    def __init__(self, initial: Initial, scenario: Scenario) -> None:
        self._timeline = TimelineReader(initial)
        self._scenario = scenario
        self._events: list[Event] = []
        self._traffic: list[TrafficRow] = []
        self._stale = False

    def observe(self, event: Event) -> None:
        """An event may lie in the past, since a host's failure is known only later."""
        late = bool(self._events) and event.time_ms < self._events[-1].time_ms
        insort(self._events, event, key=attrgetter("time_ms"))
        self._stale |= late
        if not self._stale:
            self._timeline.add_events((event,))

    def observe_traffic(self, row: TrafficRow) -> None:
        self._timeline.add_traffic((row,))
        self._traffic.append(row)

    def violated(self, now_ms: int) -> Finding | None:
        """Return the first of the scenario's `abort` conditions that is broken by now."""
        initial, traffic = self._timeline.initial, self._traffic
        if self._stale:
            self._timeline, self._stale = TimelineReader(initial), False
            self._timeline.add_events(self._events)
            self._timeline.add_traffic(traffic)
        so_far = Run("live", None, initial, self._events, now_ms, "interrupted", traffic=traffic)
        # Traffic comes in late, so what it overrules has to be read again.
        if (measured := as_measured(so_far)) is not so_far:
            return _abort_reason(_read(measured, self._scenario))
        return _abort_reason(Context(self._timeline, self._scenario, so_far))


def _read(run: Run, scenario: Scenario) -> Context:
    timeline = TimelineReader(run.initial, infer_serving=not knows_serving(run))
    timeline.add_events(run.timeline)
    timeline.add_traffic(run.traffic)
    return Context(timeline, scenario, run)


def _conclude(context: Context, ignores: Sequence[Ignore], fail_on: FailOn) -> Judgement:
    """Findings come in three groups: `asked` for by `expect`, `defaults`, and `doubts`."""
    scenario, timeline = context.scenario, context.timeline
    replaced: dict[str, set[Code]] = {}
    by_entry = []
    for entry in scenario.expect:
        for ref, codes in _check(context, entry).items():
            replaced.setdefault(ref, set()).update(codes)
        by_entry.append(_take(context))
    asked, margin = [finding for own in by_entry for finding in own], context.margin

    # The default rules run even with `defaults: false`, since an entry may expect their findings.
    defaults = _check_defaults(context, replaced)
    margin = context.margin if scenario.defaults else margin

    assumptions = whole_run.check_doubts(
        context, set(replaced), defaults if scenario.defaults else []
    )
    addons.doubt_stopped(context)
    whole_run.check_observation(context)
    whole_run.check_ending(context)
    doubts = _take(context)

    # An entry with `finding` accepts what it names, and is broken if the run has no such finding.
    accepted: set[int] = set()
    found = [*asked, *defaults, *doubts]
    expectations = []
    for entry, own in zip(scenario.expect, by_entry, strict=True):
        if entry.finding:
            hits = waiving.expected(context, entry, found)
            accepted.update(map(id, hits))
            if not hits:
                own.append(waiving.missing(context, entry, found))
                asked.append(own[-1])
        unmet = [finding for finding in own if id(finding) not in accepted]
        expectations.append(conditions.expectation_result(context, entry, unmet))
    if not scenario.defaults:
        doubts += addons.dark_add_ons(context, [f for f in defaults if id(f) not in accepted])
        defaults = [finding for finding in defaults if id(finding) in accepted]
    whole_run.check_aborted(context)
    findings = _take(context)
    if reason := _abort_reason(context):
        stopped = context.run.ended_because == "aborted" and not findings
        asked.append(_aborting(reason, stopped))

    for group in (asked, defaults, doubts):
        for finding in group:
            if id(finding) in accepted:
                findings.append(waiving.noted(finding, "as expected"))
            elif ignores and finding.severity != "info":
                findings.append(waiving.ignored(context, finding, ignores, group is asked))
            else:
                findings.append(finding)
    findings.sort(key=attrgetter("id"))
    findings.sort(key=weight, reverse=True)
    errors = sum(finding.severity == "error" for finding in findings)
    merged = _merged(findings)
    return Judgement(
        verdict_of(merged, fail_on),
        merged,
        workload_results(context, findings),
        tuple(service_result(*each) for each in sorted(timeline.traffic.items())),
        tuple(map(steps.step_result, steps.step_logs(context))),
        (*context.run.assumptions, *assumptions, *conditions.left_to_the_day(context)),
        1.0 - errors if errors else round(max(margin, 0.001), 3),
        tuple(context.entry_points.values()),
        tuple(expectations),
    )


def _take(context: Context) -> list[Finding]:
    findings, context.findings = context.findings, []
    return findings


def _check(context: Context, entry: Expectation, *, aborting: bool = False) -> dict[str, set[Code]]:
    """Check one entry, and return the default findings that it replaces, by workload."""
    if entry.workload or entry.selector is not None:
        return check_workloads(context, entry)
    service = entry.service_key(context.scenario.namespace)
    name = entry.entry_point_key(context.scenario.namespace)
    if service:
        if entry.max_error_rate is not None:
            check_service(context, "max-error-rate", service, entry.max_error_rate, entry.window_ms)
        check_latency(context, service, entry, aborting=aborting)
    elif name and entry.max_lost_seconds is not None:
        customers.check_expectation(context, name, entry.max_lost_seconds)
    elif entry.step and (entry.fails is not None or entry.finishes_within_ms is not None):
        steps.check_step_expectation(context, steps.step_logs(context)[entry.step - 1], entry)
    return {}


def _check_defaults(context: Context, replaced: dict[str, set[Code]]) -> list[Finding]:
    scenario, timeline = context.scenario, context.timeline
    for track in timeline.tracks.values():
        if track.events and not track.only_came_up:
            check_workload(context, track)
    may_fail = {entry.step for entry in scenario.expect if entry.fails}
    findings = []
    for step in steps.step_logs(context):
        findings += _take(context)
        steps.check_step(context, step)
        if step.number in may_fail:
            findings += [waiving.noted(finding, "as expected") for finding in _take(context)]
    limited = {
        entry.service_key(scenario.namespace)
        for entry in scenario.expect
        if entry.max_error_rate is not None
    }
    for service in sorted(context.loaded_services - limited):
        check_service(context, "error-rate", service, DEFAULT_ERROR_RATE)
    bounded = (entry for entry in scenario.expect if entry.max_lost_seconds is not None)
    customers.check_by_default(context, {e.entry_point_key(scenario.namespace) for e in bounded})
    whole_run.check_control_plane(context)
    findings += _take(context)
    if replaced:
        findings = [
            waiving.noted(finding, "left to expect")
            if finding.code in replaced.get(finding.workload or "", ())
            else finding
            for finding in findings
        ]
    short, graph = timeline.initial.derived(already_short), context.run.graph
    return findings + [replace(each, tier=graph.tier_of(each.workload or "")) for each in short]


def _abort_reason(context: Context) -> Finding | None:
    scratch = Context(context.timeline, context.scenario, context.run)
    for entry in context.scenario.abort:
        # A window that is not yet full would judge a handful of requests.
        if context.run.ended_ms >= (entry.window_ms or 0):
            _check(scratch, entry, aborting=True)
    return next((finding for finding in scratch.findings if finding.severity == "error"), None)


def _aborting(reason: Finding, stopped: bool) -> Finding:
    outcome = "the game day was aborted" if stopped else "a game day would abort"
    return replace(
        reason,
        id=f"abort:{reason.id}",
        severity="error" if stopped else "warning",
        summary=f"{reason.summary}, so {outcome}",
    )


def _merged(findings: list[Finding]) -> tuple[Finding, ...]:
    """Keep the worst of those that share an id, as the static pods of several nodes do.

    `findings` are worst first.
    """
    if len({finding.id for finding in findings}) == len(findings):
        return tuple(findings)
    workloads = Counter(key for key, _ in {(f.id, f.workload) for f in findings})
    return tuple(
        replace(finding, summary=f"{finding.summary} (and {workloads[finding.id] - 1} like it)")
        if workloads[finding.id] > 1
        else finding
        for finding in worst_findings(findings)
    )
