"""The default rules on Jobs and CronJobs, which are meant to end."""

from typing import Final

from twin.reports.timeline.availability import Availability
from twin.reports.timeline.tracks import Track
from twin.reports.verdict.context import Context
from twin.reports.verdict.event_causes import Cause, why_exited
from twin.reports.verdict.judgement import Category
from twin.reports.verdict.why_not_ready import why_not_ready
from twin.reports.words import count

# A Job whose pod is starting, or waiting out a back-off or a gate, is still making progress.
_UNDER_WAY: Final = frozenset({"not-ready", "crash-loop", "out-of-memory", "gated"})


def check_job(context: Context, track: Track, found: Availability) -> bool:
    """Report a Job that failed or retried; return whether it is stuck instead."""
    timeline = context.timeline
    # With no step, behavior or fault, a Job only does what it would have done anyway.
    disturbed = bool(timeline.steps or timeline.nodes.disturbed or context.scenario.behaviors)
    if failures := track.all("jobFailed"):
        failed_ms = failures[0].time_ms
        severity = context.severity_at(track, failed_ms) if disturbed else "info"
        category: Category = (
            "deadline" if failures[0].detail == "DeadlineExceeded" else "job-failed"
        )
        if disturbed and category == "deadline" and track.ref in context.excuses:
            severity = "unknown"
        cause = Cause(_last_loss(track, failed_ms), category if disturbed else "pre-existing")
        context.report(
            "job-failed", severity, track, f"fails: {failures[0].detail}", cause, failed_ms
        )
        return False
    stuck = why_not_ready(track, timeline.nodes) if found.lost and disturbed else None
    if stuck and stuck.category not in _UNDER_WAY:
        return True
    ends = (*track.all("terminating"), *track.all("failed"))
    done = {
        event.name
        for event in track.all("succeeded")
        if not track.last("terminating", event.name, event.time_ms)
    }
    if lost := {event.name for event in ends if event.name in track.pods} - done:
        unreplaced = found.lost and len(lost) > len(track.all("created"))
        if unreplaced and context.run.source == "live" and not track.all("desired"):
            summary = f"loses {count(len(lost), 'pod')}, and is not seen to retry or to fail"
            cause = Cause(_last_loss(track), "unsettled")
            context.report("job-retried", "unknown", track, summary, cause)
            return False
        ending = "finishes" if track.all("jobSucceeded") else "carries on"
        summary = f"loses {count(len(lost), 'pod')}, and {ending}"
        context.report("job-retried", "info", track, summary, Cause(_last_loss(track), "other"))
    return False


def _last_loss(track: Track, failed_ms: int | None = None) -> str:
    """Describe the last pod that the Job lost, other than those that it deleted on failing."""
    if exits := [event for event in track.all("exited") if event.exit.reason != "Completed"]:
        return why_exited(exits[-1]).text
    ends = track.all("terminating") or track.all("failed")
    if losses := [event for event in ends if failed_ms is None or event.time_ms < failed_ms]:
        last = losses[-1]
        return f"{last.name} was lost on {last.node}: {last.cause or last.detail or 'it failed'}"
    return ""
