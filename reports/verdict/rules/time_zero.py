"""Notes the workloads that lacked replicas before the run began."""

from functools import lru_cache
from typing import Final

from twin.refs import BATCH_KINDS, kind_of
from twin.reports.verdict.identity import finding_id
from twin.reports.verdict.judgement import Finding
from twin.run import Initial, InitialPod, InitialWorkload

_UNREADY: Final = "gated", "Pending", "not Ready", "terminating"


def already_short(initial: Initial) -> list[Finding]:
    """Jobs are left out, since their pods come and go by design."""
    return [
        _already_short(ref, initial.workloads[ref])
        for ref in initial.short
        if kind_of(ref) not in BATCH_KINDS
    ]


def _already_short(ref: str, workload: InitialWorkload) -> Finding:
    summary, cause, missing = _told(workload.desired, *map(_state, workload.pods))
    return Finding(
        finding_id("already-short", ref, workload),
        "info",
        ref,
        summary,
        cause,
        category="pre-existing",
        at_seconds=0.0,
        missing_replicas=missing,
    )


@lru_cache(maxsize=64)
def _told(desired: int, *states: str) -> tuple[str, str, int]:
    """Return the summary, the cause and the missing replicas, which many workloads share."""
    ready = states.count("Ready")
    cause = ", ".join(f"{states.count(state)} {state}" for state in _UNREADY if state in states)
    return f"had {ready} of {desired} Ready before the run began", cause, desired - ready


def _state(pod: InitialPod) -> str:
    if pod.terminating:
        return "terminating"
    if pod.ready:
        return "Ready"
    return "gated" if pod.gated else "not Ready" if pod.node else "Pending"
