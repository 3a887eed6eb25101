"""Sets up a pod's worker to carry on from the state that the snapshot shows.

No upstream file: a real kubelet has run its pods from their start, and the twin begins at a
snapshot.
"""

from msgspec.structs import replace

from twin.application import observed_timings as observed
from twin.application.behaviors import with_snapshot_failure
from twin.engine.spans import NEVER
from twin.kubelet.container import ContainerRun
from twin.kubelet.worker import PodWorker
from twin.model.pod import PENDING, Pod
from twin.world import World


def take_over_pod(world: World, worker: PodWorker, pod: Pod, *, explained: bool) -> None:
    """`pod` is as it was at time zero; it is `explained` if a volume's object may be missing."""
    worker.probe_phase_ms = pod.started_ms or 0
    failing = False
    if not pod.ready:
        for container in worker.containers:
            behavior = with_snapshot_failure(container.behavior, world.base, pod, container.spec)
            failing = failing or behavior != container.behavior
            container.behavior = behavior
            explained = explained or _is_blocked(pod, container)
    if failing:
        world.history.assume(observed.STAYS_STUCK, pod.workload)
    if pod.phase == PENDING or any(_is_being_created(pod, main) for main in worker.mains):
        if observed.is_stuck_starting(pod) and not (failing or explained):
            world.history.assume(observed.STAYS_STUCK, pod.workload)
        else:
            _take_over_start(world, worker, pod)
        return

    # Like its containers' exits, the deadline of a pod that no Job owns may well never be reached.
    worker.watch_deadline(awaited=worker.of_job)
    worker.next_init = len(worker.inits) + 1
    spec = pod.template.spec
    gates = (observed.condition_of(pod, gate.condition_type) for gate in spec.readiness_gates)
    worker.gates_open = pod.ready or all(gate and gate.status == "True" for gate in gates)
    for container in worker.containers:
        if container.init and not container.sidecar:
            container.starts, container.exit_code = 1, 0
        else:
            _take_over_container(world, worker, pod, container)
    if not worker.gates_open:
        since_ms = observed.since_ms(pod, "ContainersReady", world.base.offsets)
        worker.await_gates(containers_ready=since_ms is not None, elapsed_ms=-(since_ms or 0))


def _is_blocked(pod: Pod, container: ContainerRun) -> bool:
    return bool(observed.blocked_by(observed.status_of(pod, container.spec.name)))


def _is_being_created(pod: Pod, container: ContainerRun) -> bool:
    status = observed.status_of(pod, container.spec.name)
    return bool(status and status.state.waiting and not status.restart_count)


def _take_over_start(world: World, worker: PodWorker, pod: Pod) -> None:
    """Carry on starting the pod, from the init container that it had reached."""
    for container in worker.containers:
        _take_over_back_off(world, pod, container)
    awaited = False
    # Images are pulled once the volumes are there, and nothing tells when a claim's was.
    since_ms = None if pod.template.claims(pod.name) else pod.started_ms
    for init in worker.inits:
        status = observed.status_of(pod, init.spec.name)
        if status is None:
            break
        running, ended = status.state.running, status.state.terminated
        if running:
            init.take_over(world.base.offsets[running.started_at], ready=status.ready)
            awaited = not (init.sidecar and init.started)
        elif ended and not (ended.exit_code or init.sidecar):
            init.starts, init.exit_code = 1, 0
            since_ms = world.base.offsets[ended.finished_at]
        elif (ended or status.last_state.terminated) and not observed.blocked_by(status):
            _take_over_exit(world, worker, pod, init)
            awaited = True
        else:
            break
        worker.next_init += 1
        if awaited:
            break
    if pod.terminating:
        return
    if not awaited:
        worker.pulling_since_ms = since_ms
    if worker.next_init:
        worker.resume(awaited=awaited)
    else:
        worker.begin()


def _take_over_back_off(world: World, pod: Pod, container: ContainerRun) -> None:
    """Restore the back-off that goes with the container's restarts so far."""
    status = observed.status_of(pod, container.spec.name)
    if status is None or not status.restart_count:
        return
    if observed.last_crash(status, world.base.time_zero):
        container.assume_looping(status.restart_count)
    elif latest := status.state.running or status.state.terminated:
        last = status.last_state.terminated
        steady = last is None or observed.lifetime_ms(last) > observed.BACKOFF_RESET_MS
        started_ms = world.base.offsets[latest.started_at]
        container.assume_restarted(1 if steady else status.restart_count, started_ms)


def _take_over_container(
    world: World, worker: PodWorker, pod: Pod, container: ContainerRun
) -> None:
    offsets = world.base.offsets
    status = observed.status_of(pod, container.spec.name)
    if status is None:
        if not pod.ready:
            world.history.assume(observed.STAYS_STUCK, pod.workload)
            never_ready = replace(container.behavior, ready_after=NEVER, readiness_gate_after=NEVER)
            container.behavior = never_ready
            worker.gates_open = worker.gates_open and container.spec.readiness_probe is not None
        container.take_over(pod.started_ms or 0, ready=pod.ready)
        return
    _take_over_back_off(world, pod, container)
    if status.state.running or pod.ready:
        started = status.state.running.started_at if status.state.running else None
        container.take_over(offsets[started], ready=status.ready or pod.ready)
        return
    _take_over_exit(world, worker, pod, container)


def _take_over_exit(world: World, worker: PodWorker, pod: Pod, container: ContainerRun) -> None:
    """The container is down. Its back-off, and the kubelet's retries, run from its exit."""
    status = observed.status_of(pod, container.spec.name)
    assert status is not None
    ended = status.state.terminated or status.last_state.terminated
    container.starts, container.exit_code = 1, ended.exit_code if ended else 1
    container.has_image = not observed.blocked_by(status)
    if pod.terminating:
        return
    if observed.blocked_by(status):
        container.back_off(-container.backoff_ms, -container.backoff_ms, 0)
    elif status.state.waiting or worker.restarts(container, failed=bool(container.exit_code)):
        exit_ms = world.base.offsets[ended.finished_at if ended else None]
        container.back_off(exit_ms, exit_ms, worker.noticed_ms(exit_ms))
    else:
        worker.found_ended(container)
