"""Finds the workloads of plain manifests that got no pod onto a node, so no fault can hit them."""

from collections.abc import Mapping

from twin.run import Doubt, Initial, InitialWorkload, Run
from twin.words import listed

_REMEDY = "add what it needs to the input, such as a node that it fits (--nodes), or leave it out"


def unplaced_by(install: Run, after: Initial) -> dict[str, str]:
    """Return each such workload with the reason, unless it had pods in the snapshot already."""
    found = install.initial.workloads
    reasons = {
        event.workload: event.detail
        for event in install.timeline
        if event.event in ("unschedulable", "createRefused")
    }
    return {
        ref: reason
        for ref, reason in reasons.items()
        if not (ref in found and found[ref].pods) and _is_absent(after.workloads.get(ref))
    }


def unplaced_doubts(unplaced: Mapping[str, str], run: Run) -> tuple[Doubt, ...]:
    """Return a doubt about the whole run, unless a change or a step has placed them since."""
    absent = {ref for ref in unplaced if _is_absent(run.initial.workloads.get(ref))}
    if absent:
        absent -= {event.workload for event in run.timeline if event.places}
    if not absent:
        return ()
    names, reason = listed(sorted(absent), 1), unplaced[min(absent)]
    summary = f"{names} never got onto a node, so no fault could hit it: {reason}"
    return (Doubt("never-placed", None, summary, _REMEDY),)


def _is_absent(workload: InitialWorkload | None) -> bool:
    return bool(workload and workload.desired and not any(pod.node for pod in workload.pods))
