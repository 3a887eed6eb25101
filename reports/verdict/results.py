"""Sums up how each affected workload fared."""

from collections.abc import Sequence

from twin.reports.timeline.availability import dark_periods
from twin.reports.timeline.tracks import GATED, TERMINATING, Track
from twin.reports.verdict.context import Context
from twin.reports.verdict.judgement import SEVERITY_RANK, Finding, WorkloadResult


def workload_results(context: Context, findings: Sequence[Finding]) -> tuple[WorkloadResult, ...]:
    """Return the affected workloads, worst first. `findings` are worst first too."""
    worst: dict[str | None, Finding] = {}
    looping = set()
    for finding in findings:
        if finding.category != "pre-existing" or finding.severity != "info":
            worst.setdefault(finding.workload, finding)
        if finding.code == "crash-loop" and finding.missing_replicas:
            looping.add(finding.workload)
    results = [
        _result(context, track, worst.get(ref), ref in looping)
        for ref, track in context.timeline.tracks.items()
        if ref in worst or _was_affected(context, track)
    ]
    return tuple(sorted(results, key=_order))


def _was_affected(context: Context, track: Track) -> bool:
    """A Job that simply runs its course is not affected, nor is a pod that stays as it was."""
    if len(track.levels) == 1 or track.only_came_up:
        return False
    if track.batch:
        return track.initial is None and track.kind == "Job"
    if not track.events.keys().isdisjoint(("created", "terminating", "ungated", "desired")):
        return True
    found = context.measured(track)
    unchanged = found.min_ready == found.first.ready and found.min_serving == found.first.serving
    return bool(found.outages) or not unchanged


def _result(context: Context, track: Track, worst: Finding | None, looping: bool) -> WorkloadResult:
    found = context.measured(track)
    longest_ms, losses = 0, None
    for period in found.shortages:
        longest_ms, losses = max(longest_ms, period.length_ms), losses or period.losses
    outages = dark_periods(track, found)
    pending = 0
    if not found.whole:
        places, not_up = track.nodes(), track.not_up().items()
        pending = sum(not (state & (GATED | TERMINATING) or places[pod]) for pod, state in not_up)
    cause = worst.cause if worst else ""
    if not cause and track.desired and not track.batch:
        cause = context.story(track).text
    return WorkloadResult(
        track.ref,
        track.desired,
        found.min_ready,
        found.min_serving,
        found.downtime_ms / 1000 if outages else 0.0,
        longest_ms / 1000 if found.whole and not looping else None,
        worst.severity if worst else None,
        cause,
        found.first.ready,
        found.last.ready,
        pending,
        found.last.gated,
        losses[0].time_ms / 1000 if losses else None,
        tuple([(period.since_ms / 1000, period.until_ms / 1000) for period in outages]),
        context.run.graph.tier_of(track.ref),
    )


def _order(result: WorkloadResult) -> tuple[int, bool, float, float, str]:
    rank = SEVERITY_RANK[result.severity] if result.severity else 0.5
    recovery = result.recovered_after_seconds
    slowness = float("inf") if recovery is None else recovery
    background = result.tier == "background"
    return -int(2 * rank), background, -result.downtime_seconds, -slowness, result.workload
