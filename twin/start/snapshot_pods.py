"""Turns the pods of a snapshot into the pods of a run."""

from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from twin.engine.config import KILL_LAG_MS
from twin.engine.indexes import Templates
from twin.model.meta import find_condition
from twin.model.ownership import Ownership
from twin.model.pod import PENDING, RUNNING, TERMINAL, Pod
from twin.model.podspec import PodObject, PodStatus
from twin.model.template import Template
from twin.refs import kind_of
from twin.start.time_zero import LONG_AGO_MS, Offsets


def snapshot_pods(
    objects: Iterable[PodObject],
    templates: Templates,
    ownership: Ownership,
    offsets: Offsets,
    dead_nodes: frozenset[str],
) -> Iterator[Pod]:
    template: Template | None = None
    last_place = last_status = siblings_owners = None
    owner = workload = kind = ""
    for pod_object in objects:
        meta, spec, status = pod_object.metadata, pod_object.spec, pod_object.status
        shared = replace(spec, node_name="", scheduling_gates=())
        # Siblings are listed together, so the last pod's template, owner and status often fit.
        alike = (place := (meta.namespace, meta.labels)) == last_place
        if template is None or not alike or shared != template.spec:
            template = templates.intern(meta.namespace, meta.labels, shared)
        if not (alike and meta.owner_references == siblings_owners):
            owner, workload = ownership.owner_of(meta), ownership.workload_of(meta)
            kind = kind_of(owner)
            # A bare pod is a workload of its own, and so has no siblings.
            siblings_owners = None if kind_of(workload) == "Pod" else meta.owner_references
        last_place = place

        if status is not last_status:
            last_status, (ready, ready_since_ms) = status, _readiness(status, offsets)
            begun = status.start_time or status.phase != PENDING
            started_ms = offsets[status.start_time] if begun else None
            restarts = max([0, *(each.restart_count for each in status.container_statuses)])
        key = f"{meta.namespace}/{meta.name}"
        pod = Pod(
            key,
            meta.name,
            meta.uid or key,
            template,
            owner,
            workload,
            key,
            offsets[meta.creation_timestamp],
            spec.node_name,
            status.phase,
            ready,
            ready and spec.node_name not in dead_nodes,
            ready_since_ms,
            started_ms if spec.node_name else None,
            restarts=restarts,
            nominated_node=status.nominated_node_name,
            reason=status.reason,
            annotations=meta.annotations or None,
            snapshot_pod=pod_object,
            owner_kind=kind,
        )
        if spec.scheduling_gates:
            pod = replace(pod, gates=tuple(gate.name for gate in spec.scheduling_gates))
        if meta.deletion_timestamp:
            # The timestamp is the end of the grace period, not its start.
            grace_ms = (meta.deletion_grace_period_seconds or 0) * 1000
            deleted_ms = min(0, offsets[meta.deletion_timestamp] - grace_ms)
            # Containers are killed when the grace period ends, even if the object stays.
            serving = pod.serving and deleted_ms + grace_ms > -KILL_LAG_MS
            pod = replace(pod, deleted_ms=deleted_ms, grace_ms=grace_ms, serving=serving)
        yield pod if pod.active else _with_ending(pod, status)


def _readiness(status: PodStatus, offsets: Offsets) -> tuple[bool, int]:
    """Return whether the pod is Ready, and since when it has or has not been."""
    if condition := find_condition(status.conditions, "Ready"):
        ready = condition.status == "True" and status.phase not in TERMINAL
        return ready, offsets[condition.last_transition_time]
    # A status that was written by hand may give the phase alone.
    return status.phase == RUNNING and all(c.ready for c in status.container_statuses), LONG_AGO_MS


def _with_ending(pod: Pod, status: PodStatus) -> Pod:
    """Add why the pod ends, which a Job's failure policy and a preemptor go by."""
    target = find_condition(status.conditions, "DisruptionTarget")
    codes = tuple(
        (container.name, container.state.terminated.exit_code)
        for container in (*status.init_container_statuses, *status.container_statuses)
        if pod.terminal and container.state.terminated
    )
    disruption = target.reason if target and target.status == "True" else ""
    return replace(pod, disruption=disruption, exit_codes=codes)
