"""The default rules on whether a workload stayed up and came back."""

from typing import Final

from twin.events import FOUND, Event
from twin.reports.timeline.availability import Availability, Period
from twin.reports.timeline.tracks import Track
from twin.reports.verdict.addon_waits import stop_in_force
from twin.reports.verdict.context import Context
from twin.reports.verdict.event_causes import Cause
from twin.reports.verdict.judgement import Severity
from twin.reports.verdict.rules.addons import without_stops
from twin.reports.verdict.rules.jobs import check_job
from twin.reports.verdict.rules.pods import check_pinned, check_pods
from twin.reports.verdict.rules.primaries import check_primary
from twin.reports.verdict.why_not_ready import newly_blocked, waiting_pods, why_not_ready
from twin.reports.words import count, listing, span
from twin.scenarios.findings import Code

# A single replica that no declared traffic needs may be dark for less than this.
BRIEF_MS: Final = 30_000


def check_workload(context: Context, track: Track) -> None:
    found = context.measured(track)
    loops = check_pods(context, track, found)
    for closed in track.all("portClosed")[:1]:
        summary = f"gets no request through {closed.detail}"
        context.report("port-closed", "error", track, summary, Cause(closed.cause, "wrong-port"))
    check_primary(context, track)
    pinned = 0 if found.whole or track.per_node else check_pinned(context, track)
    if track.batch:
        if check_job(context, track, found) and found.lost > pinned:
            _check_short(context, track, found, found.lost)
        else:
            _check_next_pod(context, track)
        return
    if "nextPodBlocked" in track.events and not (track.refusal() or newly_blocked(track)):
        _check_next_pod(context, track)
    outages, lost = found.outages, found.lost
    if _is_spare_voter(context, track):
        outages = []
    if track.per_node:
        outages, lost = _without_lost_nodes(context, track, found)
    elif not outages and found.min_share < 1:
        context.note_margin(found.min_share)
    if outages and (outages := without_stops(context, track, outages)):
        _check_dark(context, track, outages, loops)
    if stop_in_force(track):
        return
    still_dark = bool(outages) and outages[-1].ended_by is None
    if lost > pinned and not still_dark and not loops:
        _check_short(context, track, found, lost)
    elif not lost and found.last.gated and not found.first.gated:
        summary = f"has {count(found.last.gated, 'pod')} waiting at a scheduling gate"
        context.report("gated", "info", track, summary, Cause("", "gated"))
    _check_rollout(context, track, found)


def _is_spare_voter(context: Context, track: Track) -> bool:
    """A quorum that holds serves on, even if all of one of its workloads is gone."""
    return track.ref in context.run.graph.voters and not track.all("quorumLost")


def _check_next_pod(context: Context, track: Track) -> None:
    """Report that the workload could not start another pod.

    That is an error for a CronJob, which is sure to need one. Other pods may last for months.
    """
    for event in track.all("nextPodBlocked"):
        cause = Cause(event.cause, "missing-config" if event.detail else "create-refused")
        if track.batch:
            context.report("cannot-restart", "error", track, "cannot start its next Job", cause)
        else:
            context.report("cannot-restart", "warning", track, "could not replace a pod", cause)


def _check_dark(context: Context, track: Track, outages: list[Period], loops: bool) -> None:
    total_ms = sum(period.length_ms for period in outages)
    last = outages[-1]
    # A crash-looping pod that has served between crashes will serve again.
    for_good = last.ended_by is None and not (loops and outages[1:])
    worst = last if for_good else max(outages, key=lambda period: period.length_ms)
    cause = context.explain(track, worst)
    severity = _dark_severity(context, track, outages)
    details = {"fix": context.fix_at_end(track, cause)} if severity == "unknown" else {}
    if severity == "warning":
        context.note_margin(0.5 * (1 - total_ms / BRIEF_MS))
    if for_good:
        how = (
            "is still dark" if context.severity_at_end(track) == "unknown" else "does not come back"
        )
        summary = f"goes dark at {span(last.since_ms / 1000)} and {how}"
    else:
        times = f" in {len(outages)} outages" if outages[1:] else ""
        summary = f"is dark for {span(total_ms / 1000)}{times}"
    context.report(
        "dark",
        severity,
        track,
        summary,
        cause,
        outages[0].since_ms,
        downtime_seconds=total_ms / 1000,
        missing_replicas=track.desired if for_good else 0,
        **details,
    )


def _dark_severity(context: Context, track: Track, outages: list[Period]) -> Severity:
    until_ms = context.certain_until_ms(track)
    if until_ms is None:
        until_ms = context.run.ended_ms
    certain = [period for period in outages if period.since_ms <= until_ms]
    certain_ms = sum(min(period.until_ms, until_ms) - period.since_ms for period in certain)
    needed = any(period.desired > 1 for period in certain) or (
        certain and context.has_traffic(track)
    )
    if needed or certain_ms >= BRIEF_MS:
        return "error"
    if outages[-1].ended_by is None:
        # A live run that merely stopped watching has not shown that it never returns.
        open_ended = context.run.source == "live" and context.run.ended_because != "settled"
        return "unknown" if open_ended and not track.bare else context.severity_at_end(track)
    return "unknown" if track.ref in context.excuses else "warning"


def _check_short(context: Context, track: Track, found: Availability, lost: int) -> None:
    last, period = found.last, found.shortages[-1]
    cause = context.explain(track, period)
    counts = f"{last.up} of {count(last.desired, 'replica')}"
    code: Code
    severity: Severity = "error"
    if not found.ever_served and not found.short_at_zero:
        code, summary = "never-ready", "never comes up"
    elif newly_blocked(track) or ((refusal := track.refusal()) and refusal.reason == "Denied"):
        # Lifting a fault would not start such a pod.
        code, summary = "short", f"stays at {counts}, as a pod cannot start"
    elif context.faults:
        code, summary = "short", f"stays at {counts} while {context.faults}"
        # It is still an error if the workload was scaled to zero, and none of it came back.
        serves = last.serving or _is_spare_voter(context, track)
        if serves or not found.first.serving or track.batch or track.per_node:
            severity = "warning"
    else:
        code, summary = "short", f"stays at {counts}, with no fault in force"
    if context.still_changing(track.ref):
        summary = f"is at {counts} when the run ends"
    context.report(
        code,
        context.severity_at_end(track, severity),
        track,
        summary,
        cause,
        period.since_ms,
        missing_replicas=lost,
        fix=context.fix_at_end(track, cause),
    )


def _without_lost_nodes(
    context: Context, track: Track, found: Availability
) -> tuple[list[Period], int]:
    """Excuse what a DaemonSet or a static pod lacks only because its node is lost."""
    nodes = context.timeline.nodes
    losses = [loss for period in found.shortages for loss in period.losses]
    if gone := [loss.node for loss in losses if nodes.lost_at(loss.node, loss.time_ms)]:
        cause = Cause(f"it runs on {listing(gone)}, which went down", "other")
        context.report("node-lost", "info", track, "loses its pod along with the node", cause)
    outages = [
        period
        for period in found.outages
        if not nodes.lost_at(period.losses[-1].node, period.since_ms)
    ]
    if not found.lost or track.refusal():
        return outages, found.lost
    places = track.nodes()
    on_live_nodes = sum(not nodes.dead(places.get(pod, "")) for pod in track.not_up())
    if not gone and not any(nodes.dead(node) for node in places.values()):
        return outages, found.lost
    before = track.initial.pods if track.initial else ()
    on_live_nodes -= sum(not pod.ready and not nodes.dead(pod.node) for pod in before)
    return outages, max(min(found.lost, on_live_nodes), 0)


def _check_rollout(context: Context, track: Track, found: Availability) -> None:
    starts, ends = track.all("rolloutStarted"), track.all("rolloutFinished")
    if starts:
        begun = starts[-1]
        if ends and ends[-1].time_ms >= begun.time_ms:
            return
    elif context.timeline.inferring and found.whole:
        # Without rollout events, a surge pod that never came up shows that a rollout is stuck.
        not_up = set(waiting_pods(track))
        surge = [event for event in track.all("created") if event.name in not_up]
        if not surge:
            return
        begun = surge[0]
    else:
        return
    if not track.desired:
        return
    cause = why_not_ready(track, context.timeline.nodes) or Cause("", "rollout")
    if not _is_to_blame(context, track, begun):
        cause = cause._replace(category="pre-existing")
        context.report("rollout-stuck", "info", track, "was in mid-rollout, and still is", cause)
        return
    severity = context.severity_at_end(track)
    summary = "does not finish its rollout" if severity == "error" else "is still rolling out"
    fix = context.fix_at_end(track, cause)
    context.report("rollout-stuck", severity, track, summary, cause, begun.time_ms, fix=fix)


def _is_to_blame(context: Context, track: Track, begun: Event) -> bool:
    """Whether the run began the rollout, or disturbed one that was making progress."""
    if begun.detail != FOUND:
        return context.timeline.may_have_caused(begun, context.run.source)
    pods = track.initial.pods if track.initial else ()
    progressing = all(p.ready or p.terminating or track.last("ready", p.name) for p in pods)
    return progressing and any(step.action != "wait" for step in context.timeline.steps.values())
