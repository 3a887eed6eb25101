"""The report of a rehearsal: the worst seed in charts, and every seed in figures."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial
from typing import Final

from twin.refs import short_name
from twin.reports.downtime.parts import LABELS
from twin.reports.downtime.split import Split, split
from twin.reports.downtime.tracing import trace
from twin.reports.html import cluster_charts, latency, workload_charts
from twin.reports.html import figures as fig
from twin.reports.html.customers import customers_of
from twin.reports.html.leading import arranged
from twin.reports.html.page import Page, render_page
from twin.reports.rehearsal import Rehearsal
from twin.reports.render import outline, review
from twin.reports.render.impact import told_together
from twin.reports.timeline.measured import as_measured
from twin.reports.verdict.change import STATUSES
from twin.reports.verdict.judgement import StepResult
from twin.reports.words import listing

# A page shows this many of the worst, and sums up the rest.
_MOST_WORKLOADS: Final = 12
_MOST_TIMED: Final = 6

_ENDINGS: Final = {
    "settled": "until the cluster settled",
    "duration": "for the scenario's duration",
    "horizon": "until the time limit",
    "eventLimit": "until the limit on events",
    "aborted": "until it was aborted",
    "interrupted": "until it was interrupted",
    "lostSight": "until sight of the cluster was lost",
}


def render_run(rehearsal: Rehearsal) -> Page:
    run, judgement = rehearsal.worst
    clock = partial(review.clock, rehearsal.occasion) if rehearsal.occasion.started_at else None
    axis = fig.TimeAxis(run.ended_ms / 1000, _marks(judgement.steps), clock)
    timed = list(review.timed(run).items())
    shown, others = judgement.workloads[:_MOST_WORKLOADS], judgement.workloads[_MOST_WORKLOADS:]
    traces = trace(run, [result.workload for result in shown])
    splits = [split(ref, each, run.ended_ms) for ref, each in traces.items()]
    splits = [each for each in splits if each.outage_ms]
    rest = {result.workload for result in others}
    pods, pods_shown, pods_changed = workload_charts.pods_chart(run, traces, axis)
    traffic, services = cluster_charts.traffic_chart(run.traffic, axis)
    queued = any(any(row[1:]) for row in run.queues)
    states = {stretch.state for each in traces.values() for stretch in each.stretches}
    blamed = [result for result in judgement.workloads if result.severity != "info"]
    differences = rehearsal.change.differences if rehearsal.change else ()
    moved = {each.finding.id: each for each in differences if each.status != "unchanged"}
    changes = [
        (moved[told.finding.id], told)
        for status in STATUSES
        for told in told_together(d.finding for d in moved.values() if d.status == status)
    ]
    findings = [finding for finding in rehearsal.findings if finding.id not in moved]
    return render_page(
        "run.html",
        rehearsal=rehearsal,
        run=run,
        say=outline,
        review=review,
        clock=clock,
        judgement=judgement,
        ending=_ENDINGS.get(run.ended_because, run.ended_because),
        blamed=blamed,
        short=[result.workload for result in blamed if result.recovered_after_seconds is None],
        darkest=max(blamed, key=lambda result: result.downtime_seconds, default=None),
        slowest=max((result.recovered_after_seconds or 0 for result in blamed), default=0),
        customers=customers_of(rehearsal, axis),
        changes=changes,
        findings=arranged(findings, by_impact=bool(run.graph.routes or run.graph.calls)),
        reasons=_reasons(splits),
        splits=splits,
        parts=workload_charts.parts_in(splits),
        downtime=workload_charts.downtime_chart([(_label(each.workload), each) for each in splits]),
        replicas=[
            (result, workload_charts.replicas_chart(traces[result.workload].levels, axis))
            for result in shown
        ],
        others=others,
        others_dark=[result.downtime_seconds for result in others if result.downtime_seconds],
        others_short=sum(result.recovered_after_seconds is None for result in others),
        others_chart=workload_charts.others_chart(as_measured(run), rest, axis) if rest else None,
        pods=pods,
        pods_shown=pods_shown,
        pods_changed=pods_changed,
        pod_states={
            label: fig.STATE_COLOURS[state]
            for state, label in workload_charts.STATE_LABELS.items()
            if state in states
        },
        traffic=traffic,
        services=services,
        timed=timed,
        latencies=[(*each, latency.latency_chart(each[1], axis)) for each in timed[:_MOST_TIMED]],
        latency_colours=latency.COLOURS,
        queues=cluster_charts.queues_chart(run.queues, axis) if queued else None,
        queue_colours=cluster_charts.QUEUES,
        headroom=cluster_charts.headroom_charts(run.headroom) if run.headroom else {},
    )


def _reasons(splits: Sequence[Split]) -> dict[tuple[str, str], list[str]]:
    """Return the workloads that waited a second or more, by part and reason."""
    reasons = defaultdict(list)
    for each in splits:
        for part, reason in each.reasons.items():
            if each.short_ms[part] >= 1000:
                reasons[LABELS[part], reason].append(each.workload)
    return reasons


def _label(workload: str) -> str:
    """A name that is too long loses its namespace."""
    return workload if len(workload) <= fig.LABEL_LENGTH else short_name(workload)


def _marks(steps: Sequence[StepResult]) -> list[tuple[float, str, str]]:
    return [
        (step.started_seconds, str(step.number), f"{step.action} {listing(step.targets)}")
        for step in steps
        if step.started_seconds is not None
    ]
