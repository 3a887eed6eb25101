"""Notes the workloads that lacked replicas before the run began."""

from twin.refs import BATCH_KINDS, kind_of
from twin.reports.verdict.identity import finding_id
from twin.reports.verdict.judgement import Finding
from twin.run import Initial, InitialWorkload


def already_short(initial: Initial) -> list[Finding]:
    """Jobs are left out, since their pods come and go by design."""
    return [
        _already_short(ref, initial.workloads[ref])
        for ref in initial.short
        if kind_of(ref) not in BATCH_KINDS
    ]


def _already_short(ref: str, workload: InitialWorkload) -> Finding:
    staying = [pod for pod in workload.pods if not pod.terminating]
    ready, gated = sum(pod.ready for pod in staying), sum(pod.gated for pod in staying)
    states = {
        "gated": gated,
        "Pending": sum(not pod.node for pod in staying) - gated,
        "not Ready": sum(bool(pod.node) and not pod.ready for pod in staying),
        "terminating": len(workload.pods) - len(staying),
    }
    return Finding(
        finding_id("already-short", ref, workload),
        "info",
        ref,
        f"had {ready} of {workload.desired} Ready before the run began",
        ", ".join(f"{number} {state}" for state, number in states.items() if number),
        category="pre-existing",
        at_seconds=0.0,
        missing_replicas=workload.desired - ready,
    )
