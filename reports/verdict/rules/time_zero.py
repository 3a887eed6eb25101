"""Notes the workloads that lacked replicas before the run began."""

from twin.refs import BATCH_KINDS, kind_of
from twin.reports.verdict.identity import finding_id
from twin.reports.verdict.judgement import Finding
from twin.run import Initial, InitialPod, InitialWorkload


def already_short(initial: Initial) -> list[Finding]:
    """Jobs are left out, since their pods come and go by design."""
    return [
        _already_short(ref, initial.workloads[ref])
        for ref in initial.short
        if kind_of(ref) not in BATCH_KINDS
    ]


def _already_short(ref: str, workload: InitialWorkload) -> Finding:
    states = dict.fromkeys(("Ready", "gated", "Pending", "not Ready", "terminating"), 0)
    for pod in workload.pods:
        states[_state(pod)] += 1
    ready = states.pop("Ready")
    return Finding(
        finding_id("already-short", ref, workload),
        "info",
        ref,
        f"had {ready} of {workload.desired} Ready before the run began",
        ", ".join([f"{number} {state}" for state, number in states.items() if number]),
        category="pre-existing",
        at_seconds=0.0,
        missing_replicas=workload.desired - ready,
    )


def _state(pod: InitialPod) -> str:
    if pod.terminating:
        return "terminating"
    if pod.ready:
        return "Ready"
    return "gated" if pod.gated else "not Ready" if pod.node else "Pending"
