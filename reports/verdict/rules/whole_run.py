"""The rules on the run as a whole: the control plane, doubts, gaps, and how it ended."""

from typing import Final

from twin.reports.verdict.context import Context
from twin.reports.verdict.event_causes import Cause
from twin.reports.verdict.judgement import Finding, Severity
from twin.reports.verdict.remedies import REMEDIES
from twin.reports.words import count, listing, span
from twin.run import Ending

# By `Run.ended_because`: what happened, and what to do.
_ENDINGS: Final[dict[Ending, tuple[str, str]]] = {
    "horizon": ("the run reached its horizon without settling", "set a duration or a timeout"),
    "eventLimit": ("the run reached its limit of events", "shorten it with duration"),
    "aborted": ("the run was aborted", "run it again once the cause is mended"),
    "interrupted": ("the run was interrupted", "run it again"),
    "lostSight": ("the run lost sight of the cluster", "check the connection, and run it again"),
}


def check_control_plane(context: Context) -> None:
    events = [
        e for e in context.timeline.cluster if e.event in ("controlPlaneDown", "controlPlaneUp")
    ]
    downs = [event for event in events if event.event == "controlPlaneDown"]
    if not downs:
        return
    severity: Severity = "error"
    summary = "the control plane goes down, and nothing is scheduled, evicted or replaced"
    if events[-1].event == "controlPlaneUp":
        lasted = span((events[-1].time_ms - downs[-1].time_ms) / 1000)
        severity, summary = "warning", f"the control plane is down for {lasted}"
    if not context.timeline.may_have_caused(downs[0], context.run.source):
        severity = "unknown"
    cause = Cause(downs[0].cause or downs[0].detail, "control-plane")
    context.report("control-plane-down", severity, "", summary, cause, downs[0].time_ms)


def check_aborted(context: Context) -> None:
    """Report what stopped a game day where only the day could tell, such as a query's value."""
    for event in context.timeline.cluster:
        if event.event == "aborted":
            summary = f"the game day was aborted at {span(event.time_ms / 1000)}: {event.cause}"
            context.report("abort", "error", "", summary, Cause("", "other"), event.time_ms)


def check_doubts(context: Context, named: set[str], found: list[Finding]) -> list[str]:
    """Report the doubts that bear on the outcome, and return the others as assumptions."""
    others, told = [], {ref for finding in found for ref in finding.objects}
    for doubt in context.run.doubts:
        track = context.timeline.tracks.get(doubt.workload or "")
        if doubt.workload is None:
            context.report_unobserved(doubt.code, doubt.summary, "", doubt.remedy)
        elif track and (track.touched or track.ref in named):
            cause = Cause(context.story(track).text, "unobserved")
            # A summary is printed after its workload's name, so a whole sentence needs a lead-in.
            summary = doubt.summary
            if summary[:1].isupper():
                summary = f"is in doubt: {summary[0].lower()}{summary[1:]}"
            context.report(doubt.code, "unknown", track, summary, cause, fix=doubt.remedy)
        elif doubt.workload not in told:
            others.append(f"{doubt.workload}: {doubt.summary}")
    return others


def check_observation(context: Context) -> None:
    timeline = context.timeline
    if gaps := [event for event in timeline.cluster if event.event == "gap"]:
        summary = f"the run has {count(len(gaps), 'gap')} in which nothing was observed"
        cause = f"the first is at {span(gaps[0].time_ms / 1000)}, for {gaps[0].detail or '?'} s"
        fix = "record again over a steadier connection"
        context.report_unobserved("gap", summary, cause, fix)
    if not (timeline.initial.workloads or timeline.initial.nodes):
        summary = "the run does not say what the cluster was like at time zero"
    elif unknown := context.run.source == "live" and _unknown_pod(context):
        summary = f"the timeline has a pod, {unknown}, that the run did not start with or create"
    else:
        return
    fix = "judge a folder that has its own initial.csv"
    context.report_unobserved("no-initial", summary, "", fix)


def _unknown_pod(context: Context) -> str:
    """Return a pod whose readiness changes, though it was neither there at first nor created."""
    for track in context.timeline.tracks.values():
        for event in (*track.all("ready"), *track.all("unready")):
            if event.name not in track.pods:
                return event.name
    return ""


def check_ending(context: Context) -> None:
    run = context.run
    if run.ended_because in _ENDINGS:
        summary, fix = _ENDINGS[run.ended_because]
    elif run.unsettled:
        summary = f"the run ended at {span(run.ended_ms / 1000)}, before the cluster settled"
        fix = REMEDIES["unsettled"]
    else:
        return
    cause = Cause(listing(run.unsettled), "unsettled")
    context.report("unsettled", "unknown", "", summary, cause, fix=fix)
    if run.ended_because in {"horizon", "eventLimit"}:
        _report_loops(context)


def _report_loops(context: Context) -> None:
    for track in context.timeline.tracks.values():
        created = track.all("created")
        busy = (
            len(created) > 3 * track.desired + 10
            and 2 * created[-1].time_ms >= context.run.ended_ms
        )
        if busy and track.kind != "CronJob":
            ends = track.all("failed") or track.all("terminating")
            last = ends[-1] if ends else created[-1]
            how = last.cause or last.detail or "deleted"
            cause = Cause(
                f"each new pod is lost in turn, the last on {last.node}: {how}", "unsettled"
            )
            summary = f"loops: it went through {count(len(created), 'pod')}"
            fix = "keep its pods off the node that rejects them, or let them tolerate it"
            context.report(
                "loop", "unknown", track, summary, cause, fix=fix, missing_replicas=track.desired
            )
