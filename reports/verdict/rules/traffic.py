"""The rule on a Service's failed requests, by default and as an expectation."""

from collections import deque
from collections.abc import Sequence
from typing import Final, NamedTuple

from twin.graph import RootCause, declared_name
from twin.refs import ref_of
from twin.reports.timeline.tracks import Track
from twin.reports.verdict.context import Context
from twin.reports.verdict.event_causes import Cause
from twin.reports.verdict.failures import explain_failure, traffic_remedy, why_overloaded
from twin.reports.verdict.judgement import ServiceResult, Severity
from twin.reports.words import percent, span
from twin.run import Run, TrafficRow
from twin.scenarios.findings import Code

DEFAULT_ERROR_RATE: Final = 0.01
# Without a duration, one slow timer can add quiet hours to a run, so only its worst window counts.
_LONGEST_WINDOW_MS: Final = 10 * 60_000
# The twin's counts are sums of fractions, so a rate may be off by this much.
_ROUNDING: Final = 1e-9
# The ways in which a Service's own pods fail requests.
_OWN_FAILURES: Final = ("not-answering", "no-endpoints", "overload")


class Tally(NamedTuple):
    rate: float
    failures: float
    requests: float
    seconds: range


def service_result(service: str, rows: Sequence[TrafficRow]) -> ServiceResult:
    requests, failures = sum(row.requests for row in rows), sum(row.failures for row in rows)
    return ServiceResult(service, round(requests, 3), round(failures, 3))


def check_service(
    context: Context, code: Code, service: str, limit: float, window_ms: int | None = None
) -> None:
    rows = context.timeline.traffic.get(service, [])
    ref = ref_of(service, "Service")
    subject = ref + (f"/{window_ms // 1000}s" if window_ms else "")
    total = service_result(service, rows)
    if not total.requests:
        summary = f"Service {service} was not checked"
        cause, fix = "the run has no requests to it", "declare it under traffic, and run for longer"
        context.report_unobserved(code, summary, cause, fix, subject)
        return
    worst = tally(rows, window_ms)
    by_default = code == "error-rate"
    if by_default and context.scenario.duration_ms is None and worst.rate <= limit + _ROUNDING:
        window_ms = _LONGEST_WINDOW_MS
        worst = tally(rows, window_ms)
    last = tally(rows[-1:], None)
    lasting = last.rate > limit + _ROUNDING and _goes_on(context.run, rows, by_default)
    if lasting:
        worst = last
    if worst.rate <= limit + _ROUNDING:
        context.note_margin(1 - worst.rate / limit if limit else 1)
        return
    tracks = context.timeline.tracks
    behind = [tracks[r] for r in context.timeline.index.backends.get(service, ()) if r in tracks]
    hurt = [track for track in behind if context.measured(track).shortages]
    root = _elsewhere(context, service)
    if root:
        hurt = [tracks[root.workload]] if root.workload in tracks else []
    severity: Severity = "error"
    if doubted := [ms for track in hurt if (ms := context.certain_until_ms(track)) is not None]:
        certain = [r if r.time_s * 1000 < min(doubted) else r._replace(failures=0) for r in rows]
        severity = "error" if tally(certain, window_ms).rate > limit + _ROUNDING else "unknown"
    within = f" in its worst {span(window_ms / 1000)}" if window_ms else ""
    summary = (
        f"fails {percent(worst.rate)} of the requests to Service {service}{within} "
        f"({worst.failures:,.0f} of {worst.requests:,.0f}); the limit is {percent(limit)}"
    )
    if lasting:
        summary = (
            f"goes on failing {percent(last.rate)} of the requests to Service {service}; "
            f"the limit is {percent(limit)}"
        )
    workload = hurt[0].ref if len(hurt) == 1 else None
    began = next(row for row in rows if row.failures)
    why = _why(context, hurt, rows)
    if why.category == "traffic":
        why = _overload(context, behind) or why
    fix = traffic_remedy(context, why, workload)
    if root:
        why, fix = explain_failure(
            context, root, context.chains.to(root.service, _way_in(context, service))
        )
    summary = summary if workload else f"the cluster {summary}"
    lost = round(sum(row.failures / row.requests for row in rows if row.requests), 3)
    details = {"workload": workload, "fix": fix, "downtime_seconds": lost, "objects": (ref,)}
    context.report(code, severity, subject, summary, why, began.time_s * 1000, **details)


def _elsewhere(context: Context, service: str) -> RootCause | None:
    """Return the root cause, unless it is just that the Service's own pods did not answer."""
    for root in context.run.root_causes.get(declared_name(service), ())[:1]:
        if root.service != service or root.failure not in _OWN_FAILURES:
            return root
    return None


def _way_in(context: Context, service: str) -> list[str]:
    """Return the Service, and those that it passes requests on to if it is a proxy's."""
    routes = context.run.graph.routes.values()
    return [service, *(key for each in routes if service in each.fronts for key in each.backends)]


def _goes_on(run: Run, rows: Sequence[TrafficRow], by_default: bool) -> bool:
    """Whether requests would go on failing after the run as they do in its last second."""
    if run.source != "twin" or run.unsettled:
        return False
    if run.ended_because == "settled":
        return rows[-1].time_s * 1000 >= run.ended_ms
    return by_default and len(rows) > 1 and rows[-1].failures == rows[-2].failures


def tally(rows: Sequence[TrafficRow], window_ms: int | None) -> Tally:
    """Return the whole run's counts, or those of its worst full window."""
    worst = None
    window: deque[TrafficRow] = deque()
    requests = failures = 0.0
    for row in rows:
        window.append(row)
        requests, failures = requests + row.requests, failures + row.failures
        if window_ms is None:
            continue
        while (row.time_s - window[0].time_s + 1) * 1000 > window_ms:
            old = window.popleft()
            requests, failures = requests - old.requests, failures - old.failures
        full = (row.time_s - rows[0].time_s + 2) * 1000 > window_ms
        if full and requests > _ROUNDING and (worst is None or failures / requests > worst.rate):
            seconds = range(window[0].time_s, row.time_s + 1)
            worst = Tally(failures / requests, failures, requests, seconds)
    every = range(rows[-1].time_s + 1 if rows else 0)
    return worst or Tally(failures / requests if requests else 0.0, failures, requests, every)


def _overload(context: Context, behind: list[Track]) -> Cause | None:
    """Blame the pods' capacity, if the twin saw it exceeded."""
    track = next((each for each in reversed(behind) if each.all("overloaded")), None)
    if track is None:
        return None
    story = context.story(track).text if context.measured(track).min_share < 1 else ""
    return why_overloaded(track, story)


def _why(context: Context, hurt: list[Track], rows: Sequence[TrafficRow]) -> Cause:
    if rows[0].unanswered and not any(context.measured(track).first.serving for track in hurt):
        return Cause("nothing was serving it when the run began", "pre-existing")
    service = f"{rows[0].namespace}/{rows[0].service}:"
    for track in context.timeline.tracks.values():
        for closed in track.all("portClosed"):
            if closed.detail.startswith(service):
                return Cause(closed.cause, "wrong-port")
    # A real run does not watch Services, so it cannot tell that one has lost its pods.
    if not hurt and rows[-1].unanswered and context.run.source == "twin":
        return Cause("the Service has no pod to send them to", "no-endpoints")
    if not hurt:
        return Cause("its pods stayed up, but did not answer every request", "traffic")
    track = max(hurt, key=lambda each: context.measured(each).downtime_ms)
    found = context.measured(track)
    if found.outages:
        return context.story(track)
    nodes = context.timeline.nodes
    for period in found.shortages:
        if any(nodes.lost_at(loss.node, loss.time_ms) for loss in period.losses):
            text = context.explain(track, period).text
            return Cause(f"requests still went to a lost pod: {text}", "slow-detection")
    return Cause(context.story(track).text, "traffic")
