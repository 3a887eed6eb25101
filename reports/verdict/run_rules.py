"""The rules on the run as a whole: the control plane, doubts, gaps, and how it ended."""

from typing import Final

from twin.reports.verdict.case import Case
from twin.reports.verdict.holdups import Cause
from twin.reports.verdict.judgement import Finding, Severity
from twin.reports.verdict.remedies import REMEDIES
from twin.reports.words import count, listing, span

# By `Run.ended_because`: what happened, and what to do.
_ENDINGS: Final = {
    "horizon": ("the run reached its horizon without settling", "set a duration or a timeout"),
    "eventLimit": ("the run reached its limit of events", "shorten it with duration"),
    "aborted": ("the run was aborted", "run it again once the cause is mended"),
    "interrupted": ("the run was interrupted", "run it again"),
    "lostSight": ("the run lost sight of the cluster", "check the connection, and run it again"),
}


def check_control_plane(case: Case) -> None:
    events = [e for e in case.evidence.cluster if e.event.startswith("controlPlane")]
    downs = [event for event in events if event.event == "controlPlaneDown"]
    if not downs:
        return
    severity: Severity = "error"
    summary = "the control plane goes down, and nothing is scheduled, evicted or replaced"
    if events[-1].event == "controlPlaneUp":
        lasted = span((events[-1].time_ms - downs[-1].time_ms) / 1000)
        severity, summary = "warning", f"the control plane is down for {lasted}"
    if not case.evidence.prompted(downs[0], case.run.source):
        severity = "unknown"
    cause, fix = downs[0].cause or downs[0].detail, REMEDIES["control-plane"]
    at_seconds = downs[0].time_ms / 1000
    case.findings.append(
        Finding(
            "control-plane-down", severity, None, summary, cause, fix, "control-plane", at_seconds
        )
    )


def check_doubts(case: Case, named: set[str]) -> list[str]:
    """Report the doubts that bear on the outcome, and return the others as assumptions."""
    others = []
    for doubt in case.run.doubts:
        track = case.evidence.tracks.get(doubt.workload or "")
        if doubt.workload is None:
            case.findings.append(
                Finding(doubt.code, "unknown", None, doubt.summary, "", doubt.remedy, "unobserved")
            )
        elif track and (track.touched or track.ref in named):
            cause = Cause(case.story(track).text, "unobserved")
            # A summary reads on from its workload, unless it is a sentence of its own.
            summary = doubt.summary
            if summary[:1].isupper():
                summary = f"is in doubt: {summary[0].lower()}{summary[1:]}"
            case.report(doubt.code, "unknown", track, summary, cause, fix=doubt.remedy)
        else:
            others.append(f"{doubt.workload}: {doubt.summary}")
    return others


def check_observation(case: Case) -> None:
    evidence = case.evidence
    if gaps := [event for event in evidence.cluster if event.event == "gap"]:
        summary = f"the run has {count(len(gaps), 'gap')} in which nothing was observed"
        cause = f"the first is at {span(gaps[0].time_ms / 1000)}, for {gaps[0].detail or '?'} s"
        fix = "record again over a steadier connection"
        case.findings.append(Finding("gap", "unknown", None, summary, cause, fix, "unobserved"))
    if not (evidence.initial.workloads or evidence.initial.nodes):
        summary = "the run does not say what the cluster was like at time zero"
    elif stranger := case.run.source == "live" and _stranger(case):
        summary = f"the timeline has a pod, {stranger}, that the run did not start with or create"
    else:
        return
    fix = "judge a folder that has its own initial.csv"
    case.findings.append(Finding("no-initial", "unknown", None, summary, "", fix, "unobserved"))


def _stranger(case: Case) -> str:
    """Pods that had ended are unknown too, but their readiness does not change."""
    for track in case.evidence.tracks.values():
        for event in (*track.all("ready"), *track.all("unready")):
            if event.name not in track.pods:
                return event.name
    return ""


def check_ending(case: Case) -> None:
    run = case.run
    if run.ended_because in _ENDINGS:
        summary, fix = _ENDINGS[run.ended_because]
    elif run.unsettled:
        summary = f"the run ended at {span(run.ended_ms / 1000)}, before the cluster settled"
        fix = REMEDIES["unsettled"]
    else:
        return
    cause = listing(run.unsettled)
    case.findings.append(Finding("unsettled", "unknown", None, summary, cause, fix, "unsettled"))
    if run.ended_because in {"horizon", "eventLimit"}:
        _report_loops(case)


def _report_loops(case: Case) -> None:
    for track in case.evidence.tracks.values():
        created = track.all("created")
        busy = (
            len(created) > 3 * track.desired + 10 and 2 * created[-1].time_ms >= case.run.ended_ms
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
            case.report(
                "loop", "unknown", track, summary, cause, fix=fix, missing_replicas=track.desired
            )
