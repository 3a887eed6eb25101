"""Picks up a pod where the snapshot left it."""

from typing import Final

from msgspec.structs import replace

from twin.application import observed_timings
from twin.application.behaviors import Behaviors
from twin.engine.config import MINUTE_MS, NEVER
from twin.kubelet.container import ContainerRun
from twin.kubelet.worker import PodWorker
from twin.model.meta import find_condition
from twin.model.pod import PENDING, Pod
from twin.world import World

# A pod that has been starting, or overdue to stop, for this long is stuck.
STUCK_MS: Final = 10 * MINUTE_MS
_AS_FOUND: Final = "Pods that were failing or stuck in the snapshot stay so until they are replaced"


def take_over_pod(world: World, behaviors: Behaviors, worker: PodWorker, pod: Pod) -> None:
    """Set the worker's containers to what `pod`, as it was found, says of them."""
    failing = False
    if not pod.ready:
        for container in worker.containers:
            behavior = behaviors.as_found(pod, container.spec, container.behavior)
            failing = failing or behavior != container.behavior
            container.behavior = behavior
    if failing:
        world.history.assume(_AS_FOUND, pod.workload)
    if pod.phase == PENDING or any(_is_being_created(pod, main) for main in worker.mains):
        if (
            not failing
            and pod.snapshot_pod
            and pod.snapshot_pod.status.start_time
            and pod.created_ms < -STUCK_MS
        ):
            world.history.assume(_AS_FOUND, pod.workload)
        else:
            _take_over_start(world, worker, pod)
        return

    if worker.of_job:
        worker.watch_deadline()
    worker.next_init = len(worker.inits) + 1
    conditions = pod.snapshot_pod.status.conditions if pod.snapshot_pod else ()
    gates = (
        find_condition(conditions, g.condition_type) for g in pod.template.spec.readiness_gates
    )
    worker.gates_open = pod.ready or all(gate and gate.status == "True" for gate in gates)
    for container in worker.containers:
        if container.init and not container.sidecar:
            container.starts, container.exit_code = 1, 0
        else:
            _take_over(world, worker, pod, container)


def _is_being_created(pod: Pod, container: ContainerRun) -> bool:
    status = observed_timings.status_of(pod, container.spec.name)
    return bool(status and status.state.waiting and not status.restart_count)


def _take_over_start(world: World, worker: PodWorker, pod: Pod) -> None:
    """Go on from the init container that the pod has come to."""
    for container in worker.containers:
        _take_over_back_off(world, pod, container)
    awaited = False
    for init in worker.inits:
        status = observed_timings.status_of(pod, init.spec.name)
        if status is None:
            break
        running, ended = status.state.running, status.state.terminated
        if running:
            init.take_over_pod(world.base.offsets[running.started_at], ready=status.ready)
            awaited = not (init.sidecar and init.started)
        elif ended and not (ended.exit_code or init.sidecar):
            init.starts, init.exit_code = 1, 0
        else:
            break
        worker.next_init += 1
        if awaited:
            break
    if pod.terminating:
        return
    if worker.next_init:
        worker.resume(awaited=awaited)
    else:
        worker.begin()


def _take_over_back_off(world: World, pod: Pod, container: ContainerRun) -> bool:
    """Return whether the container is in a crash loop."""
    status = observed_timings.status_of(pod, container.spec.name)
    if status is None or not status.restart_count:
        return False
    if observed_timings.last_crash(status, world.base.time_zero):
        container.assume_looping(status.restart_count)
        return True
    if latest := status.state.running or status.state.terminated:
        last = status.last_state.terminated
        steady = (
            last is None or observed_timings.lifetime_ms(last) > observed_timings.BACKOFF_RESET_MS
        )
        started_ms = world.base.offsets[latest.started_at]
        container.assume_restarted(1 if steady else status.restart_count, started_ms)
    return False


def _take_over(world: World, worker: PodWorker, pod: Pod, container: ContainerRun) -> None:
    offsets = world.base.offsets
    status = observed_timings.status_of(pod, container.spec.name)
    if status is None:
        if not pod.ready:
            world.history.assume(_AS_FOUND, pod.workload)
            container.behavior = replace(container.behavior, ready_after=NEVER)
            worker.gates_open = worker.gates_open and container.spec.readiness_probe is not None
            container.behavior = replace(container.behavior, readiness_gate_after=NEVER)
        container.take_over_pod(pod.started_ms or 0, ready=pod.ready)
        return
    looping = _take_over_back_off(world, pod, container)
    if status.state.running or pod.ready:
        started = status.state.running.started_at if status.state.running else None
        container.take_over_pod(offsets[started], ready=status.ready or pod.ready)
        return
    ended = status.state.terminated or status.last_state.terminated
    container.starts, container.exit_code = 1, ended.exit_code if ended else 1
    if observed_timings.blocked_by(status) or pod.terminating:
        return
    if looping or worker.restarts(container, failed=bool(container.exit_code)):
        exit_ms = max(offsets[ended.finished_at if ended else None], -container.backoff_ms)
        container.back_off(exit_ms, exit_ms)
