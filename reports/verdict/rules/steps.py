"""The rules on steps: that they finish, or fail where that is expected."""

from collections.abc import Iterator
from typing import Final

from twin.events import Event
from twin.reports.timeline.reader import DRAINS, MANAGED_DRAINS, StepLog
from twin.reports.timeline.tracks import TERMINATING, Track
from twin.reports.verdict.addon_waits import Wait
from twin.reports.verdict.context import CUT_SHORT, Context
from twin.reports.verdict.event_causes import CATEGORIES, Cause, why_held
from twin.reports.verdict.fitting import fit_remedy
from twin.reports.verdict.judgement import Category, Severity, StepResult
from twin.reports.verdict.why_not_ready import why_not_ready
from twin.reports.words import listing, span
from twin.run import Doubt
from twin.scenarios.expectations import Expectation
from twin.scenarios.findings import Code

# kubectl tries an eviction again every 5 s, so by this time it has been refused again.
_RETRY_MS: Final = 10_000
# A drain that is still refused after this long is taken never to finish.
_HOPELESS_MS: Final = 30 * 60_000
_ENDED_EARLY: Final = Cause("the run ended first", "unsettled")
_GRACE_PERIOD: Final = (
    "set terminationGracePeriod in the NodePool, so that the nodes that it makes from then on are "
    "drained despite a budget"
)
_UNSEEN_DRIFT: Final = (
    "the autoscaler passes over a node while a budget allows no eviction, so the operator never "
    f"sees it leave: move the pod by hand, as with a switchover; or {_GRACE_PERIOD}"
)


def step_logs(context: Context) -> list[StepLog]:
    planned = {n: StepLog(n, step.action.verb) for n, step in enumerate(context.scenario.steps, 1)}
    return [step for _, step in sorted((planned | context.timeline.steps).items())]


def step_result(step: StepLog) -> StepResult:
    started = None if step.started_ms is None else step.started_ms / 1000
    head = step.number, step.action, step.targets
    if step.end is None:
        return StepResult(*head, "notStarted" if started is None else "running", started)
    ended = step.end.time_ms / 1000
    if step.end.event == "failed":
        return StepResult(*head, "failed", started, ended, step.end.cause)
    return StepResult(*head, "finished", started, ended)


def check_step(context: Context, step: StepLog) -> None:
    if step.action in MANAGED_DRAINS and step.targets:
        _check_forced(context, step)
    if step.end is not None and step.end.event == "finished":
        return
    if step.end is None and (step.started_ms is None or step.action == "wait"):
        if step.started_ms is None and not _waits_on_another(context, step):
            _report(context, "step-unfinished", "unknown", step, "never starts", _ENDED_EARLY)
        return
    outcome = "fails" if step.end else "does not finish"
    blocks = list(_blocks(context, step))
    for track, block in blocks:
        _report_block(context, step, track, block, outcome)
    if blocks:
        return
    if step.end:
        cause = Cause(step.end.cause, CATEGORIES.get(step.end.reason, "step"))
        if step.end.reason == "StillTerminating" and _stuck_pod(context, step):
            cause = cause._replace(category="stuck-terminating")
        for node, waiting in context.timeline.nodes.joining.items():
            if node in step.end.cause.split():
                cause = why_held(f"{step.end.cause}; {Wait(waiting, None).words}", waiting)
        _report(context, "step-failed", "error", step, outcome, cause)
    elif stuck := _stuck_pod(context, step):
        severity: Severity = "unknown" if context.run.ended_because in CUT_SHORT else "error"
        _report(context, "step-unfinished", severity, step, outcome, stuck)
    elif (
        context.run.ended_because in {"settled", "horizon"} and not context.run.unsettled_workloads
    ):
        _report(context, "step-unfinished", "error", step, outcome, Cause("", "step"))
    else:
        _report(context, "step-unfinished", "unknown", step, "is still running", _ENDED_EARLY)


def check_step_expectation(context: Context, step: StepLog, entry: Expectation) -> None:
    end, limit_ms = step.end, entry.finishes_within_ms
    failed = end is not None and end.event == "failed"
    code: Code = "fails" if limit_ms is None else "finishes-within"
    if entry.fails:
        if end is None:
            _report(context, code, "unknown", step, "has neither failed nor finished", _ENDED_EARLY)
        elif not failed:
            summary = "finishes, but was expected to fail"
            _report(context, code, "error", step, summary, Cause("", "other"))
        return
    excused = [_excuse_of(context, block) for _, block in _blocks(context, step)]
    severity: Severity = "unknown" if excused and all(excused) else "error"
    if end is not None and failed:
        _report(context, code, severity, step, "fails", Cause(end.cause, "step"))
        return
    started_ms = step.started_ms if end is None else _start_ms(context, step)
    took_ms = (
        0 if started_ms is None else (end.time_ms if end else context.run.ended_ms) - started_ms
    )
    if limit_ms is not None and took_ms > limit_ms:
        how = "takes" if end else "is still running after"
        summary = f"{how} {span(took_ms / 1000)}; expected within {span(limit_ms / 1000)}"
        _report(context, code, severity, step, summary, _slowest(context, step))
    elif end is None:
        _report(context, code, "unknown", step, "has not finished", _ENDED_EARLY)
    elif limit_ms:
        context.note_margin(1 - took_ms / limit_ms)


def _start_ms(context: Context, step: StepLog) -> int:
    """Without a `started` event, go by the scenario."""
    if step.started_ms is not None:
        return step.started_ms
    if (at_ms := context.scenario.steps[step.number - 1].at_ms) is not None:
        return at_ms
    before = context.timeline.steps.get(step.number - 1)
    return before.end.time_ms if before and before.end else 0


def _waits_on_another(context: Context, step: StepLog) -> bool:
    """Whether it never started because the step before it, which is reported, never ended."""
    before = context.timeline.steps.get(step.number - 1)
    if step.number == 1 or context.scenario.steps[step.number - 1].at_ms is not None:
        return False
    return before is None or (before.end is None and before.action != "wait")


def _refusals(context: Context, step: StepLog) -> Iterator[tuple[Track, Event]]:
    if step.action not in DRAINS:
        return
    until_ms = step.end.time_ms if step.end else context.run.ended_ms
    targets = set(step.targets)
    for track in context.timeline.tracks.values():
        for event in reversed(track.all("evictionBlocked")):
            if event.time_ms <= until_ms and (event.node in targets or not targets):
                yield track, event


def _blocks(context: Context, step: StepLog) -> Iterator[tuple[Track, Event]]:
    """Yield, for each workload, the last refusal of a pod that the step never got out."""
    until_ms = step.end.time_ms if step.end else None
    seen = set()
    for track, event in _refusals(context, step):
        left = track.last("terminating", event.name, until_ms)
        if track.ref not in seen and (left is None or left.time_ms < event.time_ms):
            seen.add(track.ref)
            yield track, event


def _budget_names(block: Event) -> list[str]:
    return block.detail.replace(",", " ").split()


def _budgets(block: Event) -> tuple[str, ...]:
    return tuple(f"{block.namespace}/PodDisruptionBudget/{name}" for name in _budget_names(block))


def _why_blocked(step: StepLog, event: Event) -> Cause:
    names = _budget_names(event)
    category: Category = "budgets-overlap" if names[1:] else "budget-blocks"
    if event.reason == "CameBack":
        return Cause(
            f"{event.name} keeps the node from emptying: {event.cause}", "tolerates-cordon"
        )
    # kubectl heeds no annotation, so its refusal without a name is that of an unseen budget.
    if not names and step.action in MANAGED_DRAINS:
        category = "do-not-disrupt"
    if names[1:]:
        text = f"{event.name} is under PodDisruptionBudgets {listing(names)}, and the API "
        text += "evicts no pod that has more than one"
    elif event.cause and event.detail in event.cause:  # The budget is named once.
        text = f"{event.name} cannot be evicted: {event.cause}"
    else:
        text = f"PodDisruptionBudget {event.detail} refuses the eviction of {event.name}"
        text += f": {event.cause}" if event.cause else ""
    return Cause(text, category)


def _excuse_of(context: Context, block: Event) -> Doubt | None:
    """Return the doubt about a budget in this refusal, if its operator may lift it."""
    return next(filter(None, map(context.excuses.get, _budgets(block))), None)


def _report_block(
    context: Context, step: StepLog, track: Track, block: Event, outcome: str
) -> None:
    cause, budgets = _why_blocked(step, block), _budgets(block)
    found = context.measured(track)
    if not found.whole and (stuck := why_not_ready(track, context.timeline.nodes)):
        cause = cause._replace(text=f"{cause.text}; {stuck.text}")
    severity: Severity = "error"
    ended_ms = context.run.ended_ms
    lifted = _excuse_of(context, block)
    if lifted or (track.ref in context.excuses and found.lost):
        severity = "unknown"
    elif step.end is None and context.still_changing(track.ref):
        full = found.whole and ended_ms - max(found.last.time_ms, block.time_ms) > _RETRY_MS
        hopeless = full or ended_ms - block.time_ms > _HOPELESS_MS
        if context.run.ended_because in CUT_SHORT or not hopeless:
            severity, outcome = "unknown", "is still running"
    summary = f"blocks {_title(step)}, which {outcome}"
    fix = fit_remedy(context, cause, track.ref)
    if severity == "unknown":
        fix = context.fix_at_end(track, cause)
    advice = context.run.graph.budget_advice.get(track.ref)
    if advice and cause.category == "budget-blocks":
        cause, fix = cause._replace(category="operator-budget"), advice
        # An operator that has a healthy member to spare only needs to see the node leave.
        if step.action == "driftNodes" and found.whole and track.desired > 1:
            fix = _UNSEEN_DRIFT
    elif step.action == "driftNodes" and (cause.category, severity) == ("budget-blocks", "error"):
        fix += f"; or {_GRACE_PERIOD}"
    fix, at_ms = lifted.remedy if lifted else fix, block.time_ms
    context.report(
        "drain-blocked", severity, track, summary, cause, at_ms, objects=budgets, fix=fix
    )


def _check_forced(context: Context, step: StepLog) -> None:
    """Report each workload whose pod was refused an eviction, and then deleted anyway."""
    seen = set()
    for track, block in _refusals(context, step):
        ends = (event for event in track.all("terminating") if event.name == block.name)
        left = next((event for event in ends if event.time_ms >= block.time_ms), None)
        if left and left.reason == "DrainForced" and track.ref not in seen:
            seen.add(track.ref)
            cause, budgets = _why_blocked(step, block), _budgets(block)
            waited = span((left.time_ms - block.time_ms) / 1000)
            summary = f"holds up {_title(step)} for {waited}, and is then deleted by force"
            context.report(
                "drain-forced", "warning", track, summary, cause, left.time_ms, objects=budgets
            )


def _stuck_pod(context: Context, step: StepLog) -> Cause | None:
    if step.action not in DRAINS:
        return None
    for track in context.timeline.tracks.values():
        for event in track.all("terminating"):
            leaving = track.not_up().get(event.name, 0) & TERMINATING
            if leaving and event.node in step.targets and context.timeline.nodes.dead(event.node):
                text = f"{event.name} stays Terminating, as {event.node} is down"
                return Cause(text, "stuck-terminating")
    return None


def _slowest(context: Context, step: StepLog) -> Cause:
    refusals = [event for _, event in _refusals(context, step)]
    if refusals:
        return _why_blocked(step, max(refusals, key=lambda event: event.time_ms))
    return Cause("", "other")


def _title(step: StepLog) -> str:
    return f"step {step.number} ({' '.join(filter(None, [step.action, listing(step.targets)]))})"


def _report(
    context: Context, code: Code, severity: Severity, step: StepLog, outcome: str, cause: Cause
) -> None:
    at_ms = step.end.time_ms if step.end else step.started_ms
    context.report(code, severity, f"step-{step.number}", f"{_title(step)} {outcome}", cause, at_ms)
