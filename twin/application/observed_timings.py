"""What the timestamps and states of a snapshot's pods tell about their containers."""

from collections.abc import Sequence
from datetime import datetime
from itertools import groupby
from typing import Final

from twin.engine.spans import MINUTE_MS, SECOND_MS, Span
from twin.model.meta import Condition, find_condition
from twin.model.pod import PENDING, SUCCEEDED, Pod
from twin.model.podspec import Container, ContainerStatus, PodStatus, StateDetail
from twin.start.time_zero import Offsets, aware

# Assumed: a pod that took longer than this to turn Ready lost and regained readiness on the way.
_LONGEST_START_MS: Final = 10 * MINUTE_MS
# Assumed: the kubelet notices that a container has started half a relist period later.
_NOTICE_MS: Final = 500
# Upstream constant: the 600 s in NewMainKubelet, after which a container's back-off is forgotten.
BACKOFF_RESET_MS: Final = 10 * MINUTE_MS
# Assumed: a pod is stuck if it has been starting, or past its grace period, for this long.
STUCK_MS: Final = 10 * MINUTE_MS
STAYS_STUCK: Final = (
    "Pods that were failing or stuck in the snapshot stay so until they are replaced"
)
_CREATING: Final = frozenset({"", "ContainerCreating", "PodInitializing"})
_STARTING: Final = _CREATING | {"CrashLoopBackOff"}
BAD_IMAGE_NAME: Final = "InvalidImageName"
NEVER_PULLED: Final = "ErrImageNeverPull"
PULL_FAILURES: Final = frozenset(
    {"ErrImagePull", "ImagePullBackOff", "RegistryUnavailable", "SignatureValidationFailed"}
    | {BAD_IMAGE_NAME, NEVER_PULLED}
)


def statuses(pod: Pod) -> tuple[ContainerStatus, ...]:
    status = pod.snapshot_pod.status if pod.snapshot_pod else PodStatus()
    return status.container_statuses + status.init_container_statuses


def status_of(pod: Pod, name: str) -> ContainerStatus | None:
    for container in statuses(pod):
        if container.name == name:
            return container
    return None


def is_stuck_starting(pod: Pod) -> bool:
    started = pod.snapshot_pod and pod.snapshot_pod.status.start_time
    return bool(started) and pod.created_ms < -STUCK_MS


def awaits_volumes(pod: Pod) -> bool:
    """Whether the kubelet has yet to try any of the pod's containers."""
    states = (status.state for status in statuses(pod))
    return pod.phase == PENDING and all(s.waiting and s.waiting.reason in _CREATING for s in states)


def condition_of(pod: Pod, type_: str) -> Condition | None:
    return find_condition(pod.snapshot_pod.status.conditions, type_) if pod.snapshot_pod else None


def since_ms(pod: Pod, type_: str, offsets: Offsets) -> int | None:
    """Return since when the snapshot shows the condition as True, if it does."""
    found = condition_of(pod, type_)
    moment = found.last_transition_time if found and found.status == "True" else None
    return offsets[moment] if moment else None


def still_possible(span: Span, elapsed_ms: int, lag_ms: int) -> Span | None:
    """Return the durations that fit something seen to last this long so far, or None if none do."""
    if elapsed_ms > span.high_ms + lag_ms:
        return None
    return Span(min(max(span.low_ms, elapsed_ms), span.high_ms), span.high_ms)


def start_up(pods: Sequence[Pod], container: Container) -> Span | None:
    """Return how long the container takes to answer, going by when its pods turned Ready."""
    probes = [p for p in (container.readiness_probe, container.startup_probe) if p]
    if not probes:
        return None
    startup = container.startup_probe
    allowed_s = startup.period_seconds * startup.failure_threshold if startup else 0
    longest_ms = max(_LONGEST_START_MS, allowed_s * SECOND_MS)
    # On average it began to answer half a period before the first probe that succeeded.
    probing_ms = max(p.period_seconds * (2 * p.success_threshold - 1) for p in probes) * 1000 // 2
    samples: list[int] = []
    # Replicas that started in the same seconds have the same status.
    ready = (pod.snapshot_pod.status for pod in pods if pod.ready and pod.snapshot_pod)
    for status, alike in groupby(ready):
        took_ms = _start_to_ready_ms(status, container.name)
        if took_ms is not None and took_ms <= longest_ms:
            samples += [max(0, took_ms - probing_ms - _NOTICE_MS)] * len([*alike])
    return _typical(samples)


def _start_to_ready_ms(status: PodStatus, name: str) -> int | None:
    conditions = status.conditions
    ready = find_condition(conditions, "ContainersReady") or find_condition(conditions, "Ready")
    for container in status.container_statuses + status.init_container_statuses:
        if container.name == name and ready and (running := container.state.running):
            return _between(running.started_at, ready.last_transition_time)
    return None


def run_time(pods: Sequence[Pod], name: str) -> Span | None:
    """Return how long an init container, or a Job's container, took to succeed."""
    samples = []
    for pod in pods:
        status = status_of(pod, name)
        ended = status and status.state.terminated
        is_init = any(c.name == name for c in pod.template.spec.init_containers)
        if ended and not ended.exit_code and (is_init or pod.phase == SUCCEEDED):
            samples.append(_between(ended.started_at, ended.finished_at))
    return _typical([sample for sample in samples if sample is not None])


def readiness_gate_time(pods: Sequence[Pod]) -> Span | None:
    """Return how long the readiness gates stayed shut after the containers were ready."""
    samples = []
    for pod in pods:
        ready = condition_of(pod, "ContainersReady") if pod.ready else None
        gates = (condition_of(pod, g.condition_type) for g in pod.template.spec.readiness_gates)
        opened = [gate.last_transition_time for gate in gates if gate and gate.last_transition_time]
        if ready and ready.last_transition_time and opened:
            samples.append(_between(ready.last_transition_time, max(opened)) or 0)
    return _typical([sample for sample in samples if sample <= _LONGEST_START_MS])


def last_crash(status: ContainerStatus | None, time_zero: datetime) -> StateDetail | None:
    """Return the last exit of a container that is in a crash loop, else None."""
    if status is None or not status.restart_count:
        return None
    state = status.state
    ended = state.terminated or status.last_state.terminated
    if state.waiting and state.waiting.reason == "CrashLoopBackOff":
        return ended or StateDetail("Error", 1)
    if ended is None or status.ready:
        return None
    if not (_is_backing_off(status) or (status.restart_count >= 3 and ended.exit_code)):
        return None
    age_ms = _between(ended.finished_at, time_zero)
    return ended if age_ms is None or age_ms < BACKOFF_RESET_MS else None


def _is_backing_off(status: ContainerStatus) -> bool:
    """The status may say Terminated, not CrashLoopBackOff, throughout a back-off."""
    ended, before = status.state.terminated, status.last_state.terminated
    # A container that succeeded after a failure has finished, as under restartPolicy OnFailure.
    if not (ended and before) or (before.exit_code and not ended.exit_code):
        return False
    apart_ms = _between(before.finished_at, ended.finished_at)
    return apart_ms is not None and apart_ms < BACKOFF_RESET_MS


def lifetime_ms(ended: StateDetail) -> int:
    return _between(ended.started_at, ended.finished_at) or SECOND_MS


def blocked_by(status: ContainerStatus | None) -> str:
    """Return why a container cannot be created, such as `ImagePullBackOff`."""
    waiting = status and status.state.waiting
    return waiting.reason if waiting and waiting.reason not in _STARTING else ""


def _between(start: datetime | None, end: datetime | None) -> int | None:
    if start is None or end is None:
        return None
    elapsed_ms = round((aware(end) - aware(start)).total_seconds() * 1000)
    return elapsed_ms if elapsed_ms >= 0 else None


def _typical(samples: list[int]) -> Span | None:
    """Return the samples' interquartile range."""
    samples.sort()
    trim = len(samples) // 4
    return Span(samples[trim], samples[-1 - trim]) if samples else None
