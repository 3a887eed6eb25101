"""One pod on its node, from its sandbox to its last container's exit.

Upstream: pkg/kubelet/pod_workers.go, pkg/kubelet/kubelet.go, pkg/kubelet/kubelet_pods.go,
pkg/kubelet/active_deadline.go, pkg/kubelet/kuberuntime/kuberuntime_manager.go,
pkg/kubelet/kuberuntime/kuberuntime_termination_order.go, pkg/kubelet/container/helpers.go,
pkg/kubelet/status/generate.go, pkg/kubelet/status/status_manager.go, pkg/kubelet/pleg/generic.go,
pkg/util/goroutinemap/exponentialbackoff/exponential_backoff.go.
"""

from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Final, Literal, TypeAlias

from msgspec.structs import replace

from twin.apiserver.endpoints import publishes_unready
from twin.apiserver.providers import Provider, first_down
from twin.application.observed_timings import still_possible
from twin.engine.clock import Timer, cancel_all, next_tick_ms
from twin.engine.config import LAUNCH_MS, LONGEST_SANDBOX_MS, TEARDOWN_MS
from twin.engine.spans import NEVER, NEVER_MS, SECOND_MS
from twin.events import PodEvent
from twin.kubelet.container import SYNC_RETRY, TERMINATED, ContainerRun
from twin.kubelet.features import honoured_spec
from twin.kubelet.machine import RELIST_MS
from twin.kubelet.memory import PodCgroup
from twin.model.pod import BY_KUBELET, FAILED, PENDING, RUNNING, SUCCEEDED, Pod
from twin.model.quantity import MEMORY, amount
from twin.model.references import VOLUMES
from twin.refs import kind_of

if TYPE_CHECKING:
    from twin.kubelet.kubelets import Kubelets

# A mount that failed is tried again after this long, and then twice as long each time, up to a cap.
# Upstream constant: initialDurationBeforeRetry, maxDurationBeforeRetry.
_FIRST_MOUNT_RETRY_MS: Final = 500
_LONGEST_MOUNT_RETRY_MS: Final = 122 * SECOND_MS
# A pod on a node whose network has yet to come up is tried again this often.
# Upstream constant: backOffOnTransientErrorPeriod.
_NETWORK_RETRY_MS: Final = SECOND_MS

# What can be held up: the objects behind its volumes, a driver's mount, the sandbox, a container.
_Part: TypeAlias = Literal["volumes", "mount", "sandbox"] | ContainerRun


class PodWorker:
    # A run may have 100,000 workers, so what seldom changes has its first value in the class.
    ending = rejected = _must_pull = _removing = False
    # True once a rule has restarted all containers so often that the run does not wait for it.
    looping = False
    memory_limit = 0
    cgroup: PodCgroup | None = None
    # For a pod that was waiting for its images at time zero, when that began.
    pulling_since_ms: int | None = None
    _gate_timer: Timer | None = None
    _unposted_restarts: tuple[str, ...] = ()
    # The phase and reason that the pod ended with, whether or not the API knows yet.
    _outcome: tuple[str, str] | None = None
    # The plugin that was down when the pod ended, and so has yet to unmount its volumes.
    _unmounter: Provider | None = None

    def __init__(self, kubelets: "Kubelets", pod: Pod) -> None:
        world = kubelets.world
        self._kubelets, self._api, self._pods = kubelets, world.api, world.store.pods
        self.clock, self.settings, self.draws = world.clock, world.settings, kubelets.draws
        self.key, self.draw_key, self.lag_ms = pod.key, pod.draw_key, world.base.lag_ms
        self.machine = kubelets.machines[pod.node]
        self.quorum = kubelets.quorums.of(pod.workload)
        self._workload, self.of_job = pod.workload, pod.owner_kind == "Job"
        # If true, the run may end before this pod's containers do.
        self.background = kind_of(pod.workload) == "CronJob" or (
            self.of_job
            and world.config.rolling_out
            and pod.workload in world.base.initial.workloads
        )
        self.probe_phase_ms = self.clock.now_ms
        self._spec = spec = honoured_spec(world, pod)
        self.grace_seconds = spec.termination_grace_period_seconds

        behaviors = kubelets.behaviors.of(pod)
        self.inits: tuple[ContainerRun, ...] = ()
        self.mains: tuple[ContainerRun, ...] = ()
        for each in spec.init_containers:
            self.inits += (ContainerRun(self, each, behaviors[each.name], init=True),)
        for each in spec.containers:
            self.mains += (ContainerRun(self, each, behaviors[each.name], init=False),)
        self.containers = self._long_running = self.inits + self.mains
        if self.inits:
            self._long_running = tuple(c for c in self.containers if c.sidecar or not c.init)
        if spec.resources and (limit := amount(MEMORY, spec.resources.limits.get(MEMORY, 0))):
            self.memory_limit = limit
            self.cgroup = PodCgroup(self.containers, self.memory_limit)
        # What cannot start, with why and since when.
        self._held: dict[_Part, tuple[str, int]] = {}
        self._timers: list[Timer] = []
        # The index of the init container to start next; past `len(inits)`, all have started.
        self.next_init = self._start_work_ms = 0
        self.gates_open = not spec.readiness_gates

    @property
    def pod(self) -> Pod:
        return self._pods[self.key]

    @property
    def is_up(self) -> bool:
        """Whether its processes run and can be reached, whatever they need in order to serve."""
        return self.machine.reachable and all(each.is_up for each in self._long_running)

    @property
    def hangs(self) -> bool:
        return bool(self._kubelets.hung.get(self._workload))

    def begin(self) -> None:
        """Wait for volumes, make the sandbox, pull the images, and start the containers."""
        # Upstream: Kubelet.SyncPod.
        self.next_init, self._must_pull = 0, False
        self._kubelets.behaviors.note_guesses(pod := self.pod)
        self._kubelets.volumes.when_attached(pod, self._make_sandbox)
        self.watch_deadline()

    def resume(self, *, awaited: bool) -> None:
        """Carry on from `next_init`: now, or if `awaited`, once the running one has finished."""
        self._must_pull = True
        self._kubelets.behaviors.note_guesses(self.pod)
        if not awaited:
            self._after(LAUNCH_MS, self._advance)
        self.watch_deadline()

    def watch_deadline(self, *, awaited: bool = True) -> None:
        """Upstream: activeDeadlineHandler.ShouldEvict."""
        seconds = self._spec.active_deadline_seconds
        if seconds is not None and not self._kubelets.behaviors.has_unknown_run_time(self.pod):
            started_ms, now_ms = self.pod.started_ms, self.clock.now_ms
            left_ms = seconds * SECOND_MS - (0 if started_ms is None else now_ms - started_ms)
            end = partial(self.evict, "DeadlineExceeded", "its deadline passed", None, "")
            if awaited:
                self._after(left_ms, end)
            else:
                self._timers.append(self.clock.in_background(left_ms, end))

    def _make_sandbox(self) -> None:
        if self.ending or not self.machine.powered:
            return
        pod, plugins = self.pod, self._kubelets.plugins
        lacking = self._kubelets.configuration.lacking(pod, VOLUMES)
        if (lacking or self._held or plugins.exist) and (
            self._hold("volumes", "startBlocked", lacking, "a volume cannot be mounted")
            or self._awaits("mount", plugins.for_volumes(pod), "mount its volumes")
            or self._awaits("sandbox", plugins.for_sandbox(pod), "give it a network")
        ):
            return
        latency_ms = self.draws.span_ms(self.settings.pod_start_latency, self.draw_key)
        self._start_work_ms = self.machine.share_runtime(self.clock.now_ms, latency_ms)
        self._after(latency_ms, self._pull_images, self.clock.now_ms + LONGEST_SANDBOX_MS)

    def _pull_images(self, latest_ms: int) -> None:
        free_ms, now_ms = self.machine.runtime_busy_ms, self.clock.now_ms
        if now_ms < free_ms and now_ms < latest_ms:
            self._after(min(free_ms, latest_ms) - now_ms, self._pull_images, latest_ms)
        elif not (pull_ms := self._kubelets.images.pull_ms(self)):
            self._advance()
        elif pull_ms < NEVER_MS:
            self._after(pull_ms, self._advance)

    def holds_up(self, container: ContainerRun) -> bool:
        """Whether the container lacks its image or its environment. Upstream: startContainer."""
        kubelets, spec, pod = self._kubelets, container.spec, self.pod
        if refusal := kubelets.images.refusal(pod, container):
            return self._hold(container, "pullFailed", spec.image, refusal)
        lacking = kubelets.configuration.lacking(pod, spec.name)
        if detail := lacking or container.behavior.blocked_by:
            cause = f"container {spec.name} cannot be created"
            return self._hold(container, "startBlocked", detail, cause)
        self._held.pop(container, None)
        return False

    def _hold(self, what: _Part, event: PodEvent, detail: str, cause: str) -> bool:
        """Keep it waiting if there is a `detail` to wait for, and return whether there is."""
        was, since_ms = self._held.pop(what, ("", self.clock.now_ms))
        if detail:
            self._held[what], self.pulling_since_ms = (detail, since_ms), None
            self._kubelets.configuration.wait(self)
            if detail != was:
                self.record(event, detail, cause)
        return bool(detail)

    def _awaits(self, what: _Part, plugins: Iterable[Provider], job: str) -> bool:
        """Keep it waiting if one of its node's plugins is down, and return whether one is."""
        _, since_ms = self._held.pop(what, ("", self.clock.now_ms))
        if plugin := first_down(plugins):
            self._held[what], self.pulling_since_ms = (plugin.name, since_ms), None
            plugin.note_wait(self.pod, f"{job} on {self.machine.name}")
            plugin.when_acting(self.retry_held)
        return bool(plugin)

    def retry_held(self) -> None:
        """The kubelet keeps trying what is held up, but only its try after a change can work."""
        now_ms, node = self.clock.now_ms, self._kubelets.world.store.nodes.get(self.machine.name)
        for what, (_, since_ms) in self._held.items():
            due_ms = since_ms
            period_ms = self.draws.span_ms(SYNC_RETRY, self.draw_key, 2)
            if what == "sandbox" and node and not node.ready:
                period_ms = _NETWORK_RETRY_MS
            mounts = what in ("volumes", "mount")
            delay_ms = _FIRST_MOUNT_RETRY_MS if mounts else period_ms
            while due_ms <= now_ms:
                due_ms += delay_ms
                delay_ms = min(2 * delay_ms, _LONGEST_MOUNT_RETRY_MS) if mounts else period_ms
            self._after(due_ms - now_ms, self._retry, what)

    def _retry(self, what: _Part) -> None:
        if what in self._held:
            (what.start if isinstance(what, ContainerRun) else self._make_sandbox)()

    def _advance(self) -> None:
        """Start the next init container or, after the last one, the regular containers."""
        # Upstream: computeInitContainerActions, computePodActions.
        if self._must_pull:
            self._must_pull = False
            self._pull_images(self.clock.now_ms)
        elif self.next_init < len(self.inits):
            self.next_init += 1
            self.inits[self.next_init - 1].start()
        else:
            self.next_init += 1
            for container in self.mains:
                if self._will_run(container):
                    container.start()

    def container_started(self, container: ContainerRun) -> None:
        self.sync()
        awaited = container.sidecar and self.inits.index(container) + 1 == self.next_init
        if awaited and not self.ending:
            self._after(LAUNCH_MS, self._advance)

    def container_ended(self, container: ContainerRun) -> None:
        """A container has exited, and will not be restarted. Upstream: getPhase."""
        if container.init and not container.exit_code:
            self._after(LAUNCH_MS, self._advance)
        elif container.init or not any(self._will_run(main) for main in self.mains):
            failed = container.init or any(main.exit_code for main in self.mains)
            outcome = FAILED if failed else SUCCEEDED
            end = partial(self._end, outcome, "", RELIST_MS)
            self._stop_all(self.grace_seconds * SECOND_MS, end)

    def found_ended(self, container: ContainerRun) -> None:
        """The snapshot shows its last exit, though perhaps not yet the end of the pod."""
        self._after(0, self.container_ended, container)

    def _will_run(self, container: ContainerRun) -> bool:
        code = container.exit_code
        return code is None or self.restarts(container, failed=bool(code))

    def restarts(self, container: ContainerRun, *, failed: bool) -> bool:
        """Upstream: ShouldContainerBeRestarted."""
        spec = container.spec
        if spec.restart_policy_rules and container.matching_action():
            return True
        policy = spec.restart_policy or self._spec.restart_policy
        if policy == "Always" and (container.sidecar or not container.init):
            return True
        return failed and policy != "Never"

    def stop_for_restart(self, source: ContainerRun, *, looping: bool) -> None:
        """Kill the other containers, since this one's exit matched a RestartAllContainers rule."""
        self.looping = looping and not self.of_job
        self._cancel_start()
        for container in self.containers:
            if container is not source:
                container.reset()
        self.sync(f"the exit of {source.spec.name} restarts all containers")
        self.watch_deadline()

    def restart_all(self) -> None:
        """Start over from the first init container, in the same sandbox."""
        for container in self.containers:
            container.reset()
        self.next_init = 0
        self._advance()

    def _cancel_start(self) -> None:
        cancel_all(self._timers)
        self._held.clear()

    def restarted(self, container: ContainerRun) -> None:
        self._unposted_restarts += (container.spec.name,)

    def terminate(self) -> None:
        """Stop the pod, since its deletion was asked for. Upstream: SyncTerminatingPod."""
        pod = self.pod
        if self._outcome or self.ending:
            self.sync()
            return
        # A pod that was Terminating in the snapshot has used part of its grace period already.
        elapsed_ms = max(0, -(pod.deleted_ms or 0))
        if any(c.running and "stop_after" not in c.behavior.declared for c in self.mains):
            self._kubelets.world.history.assume(
                "Containers exit on SIGTERM, unless `stopAfter` says"
            )
        self._stop_all(pod.grace_ms, self._terminated, elapsed_ms)

    def _terminated(self) -> None:
        clean = all(main.exit_code == 0 for main in self.mains)
        self._end(SUCCEEDED if clean else FAILED, "", TEARDOWN_MS)

    def evict(
        self, reason: str, cause: str, grace_ms: int | None, disruption: str = BY_KUBELET
    ) -> None:
        """The kubelet stops the pod and marks it Failed, without deleting it."""
        # Upstream: killPodNow.
        if not (self.ending or self._outcome):
            self._pods.put(replace(self.pod, disruption=disruption))
            grace_ms = self.grace_seconds * SECOND_MS if grace_ms is None else grace_ms
            self._stop_all(grace_ms, lambda: self._end(FAILED, reason, TEARDOWN_MS, cause))

    def reject(self, reason: str, cause: str) -> None:
        """Upstream: rejectPod."""
        self.ending = self.rejected = True
        self._end(FAILED, reason, LAUNCH_MS, cause)

    def _stop_all(self, grace_ms: int, then: Callable[[], None], elapsed_ms: int = 0) -> None:
        """Stop the containers together, then the sidecars in reverse, within one grace period."""
        # Upstream: killContainersWithSyncResult, terminationOrdering.waitForTurn.
        self.ending = True
        self._cancel_start()
        if not self.next_init:
            # The pod never got its sandbox, so it no longer slows down the starts of others.
            self.machine.runtime_busy_ms -= self._start_work_ms
        deadline_ms = self.clock.now_ms + grace_ms - elapsed_ms
        sidecars = [c for c in self.inits if c.sidecar]
        waiting = {c for c in self.containers if not c.sidecar}

        def next_sidecar() -> None:
            if sidecars:
                sidecars.pop().stop(max(0, deadline_ms - self.clock.now_ms), next_sidecar)
            else:
                then()

        def stopped(container: ContainerRun) -> None:
            waiting.remove(container)
            if not waiting:
                next_sidecar()

        if not waiting:
            next_sidecar()
        for container in [c for c in self.containers if not c.sidecar]:
            container.stop(grace_ms, partial(stopped, container), elapsed_ms)

    def stop_ms(self, grace_ms: int) -> int:
        """Return how long `_stop_all` takes, until the pod has ended."""
        running = [c for c in self.containers if c.running]
        spent_ms = max((c.stopping(grace_ms)[0] for c in running if not c.sidecar), default=0)
        for sidecar in (c for c in reversed(running) if c.sidecar):
            spent_ms += sidecar.stopping(max(0, grace_ms - spent_ms))[0]
        return spent_ms + TEARDOWN_MS

    def _end(self, phase: str, reason: str, delay_ms: int, cause: str = "") -> None:
        def post() -> None:
            self._outcome = phase, reason
            for container in self.containers:
                container.mark_gone()
            self.sync(cause)

        self._after(delay_ms, post)

    def code_on_sigterm(self, container: ContainerRun) -> int:
        """By default a server exits with 0 on SIGTERM, and a Job's process with 143."""
        behavior = container.behavior
        if behavior.stop_code is not None:
            return behavior.stop_code
        if behavior.exit_code is not None and "exit_after" not in behavior.declared:
            return behavior.exit_code
        return TERMINATED if self.of_job else 0

    def power_off(self) -> None:
        self._cancel_start()
        for container in self.containers:
            container.power_off()
        self._removing, self.pulling_since_ms = False, None
        self.gates_open = not self._spec.readiness_gates

    def reboot(self) -> None:
        """After a reboot, the kubelet finds the pod's containers dead."""
        pod = self.pod
        died = any(container.starts for container in self.containers)
        once = not any(self.restarts(main, failed=True) for main in self.mains)
        if self._outcome is None and (pod.terminating or self.ending or (died and once)):
            self.ending = True
            self._end(FAILED, "", TEARDOWN_MS, f"node {pod.node} rebooted")
        elif self._outcome is None:
            self.begin()
        self.sync(f"node {pod.node} rebooted")

    def sync(self, cause: str = "") -> None:
        """Update `serving`, and post the pod's status if the kubelet can reach the API server."""
        # Upstream: generateAPIPodStatus, GeneratePodReadyCondition.
        old = self._pods[self.key]
        machine, serving, ready = self.machine, self.machine.reachable, True
        for container in self._long_running:
            serving = serving and container.answering
            ready = ready and container.ready
        if self.quorum:
            self.quorum.count_soon()
            serving = serving and not self.quorum.lost
        if not self.gates_open:
            self.await_gates(containers_ready=ready)
            ready = serving = False
        if serving and not (old.serving or old.ready or (ready and machine.connected)):
            # It could answer, but no request reaches it before the API says that it is Ready.
            serving = publishes_unready(self._kubelets.world.store, old.template)
        if not machine.connected:
            if serving != old.serving:
                self._api.update_status(old, replace(old, serving=serving), cause)
            return
        restarts = old.restarts
        for name in self._unposted_restarts:
            self._kubelets.world.history.pod(old, "restarted", name)
            restarts, self._unposted_restarts = restarts + 1, ()
        began = old.phase == PENDING and self.mains and self.mains[0].has_run and not self._held
        if self._outcome:
            self._post_outcome(old, cause)
        elif began or serving != old.serving or ready != old.ready or restarts != old.restarts:
            started_ms = self.clock.now_ms if old.started_ms is None else old.started_ms
            new = replace(
                old,
                serving=serving,
                ready=ready,
                phase=RUNNING if began else old.phase,
                restarts=restarts,
                started_ms=started_ms,
            )
            self._api.update_status(old, new, cause)

    def _post_outcome(self, old: Pod, cause: str) -> None:
        assert self._outcome is not None
        if not old.terminal:
            phase, reason = self._outcome
            codes = tuple((c.spec.name, c.exit_code or 0) for c in self.containers)
            ended = replace(old, serving=False, ready=False, phase=phase, reason=reason)
            self._api.update_status(old, replace(ended, exit_codes=codes), cause)
            if self.next_init:
                self._unmounter = first_down(self._kubelets.plugins.for_volumes(old))
        if old.terminating and not self._removing:
            self._removing = True
            self._after(self.noticed_ms(self.clock.now_ms) - self.clock.now_ms, self._remove)

    def _remove(self) -> None:
        """A pod stays Terminating until its volumes are unmounted."""
        # Upstream: canBeDeleted, SyncTerminatedPod.
        self._removing = False
        if (plugin := self._unmounter) and not plugin.acts:
            plugin.note_wait(self.pod, f"unmount its volumes on {self.machine.name}")
            plugin.when_acting(partial(self._kubelets.catch_up, self.key))
        else:
            self._api.keep_trying(partial(self._delete_object, self.pod))

    def _delete_object(self, pod: Pod) -> None:
        if self.machine.connected:
            self._api.delete_pod(pod, force=True)

    def await_gates(self, *, containers_ready: bool, elapsed_ms: int = 0) -> None:
        """Gates that are long overdue at time zero take their whole time from there."""
        if containers_ready and not (self._gate_timer and self._gate_timer.armed):
            span = max(main.behavior.readiness_gate_after for main in self.mains)
            rest = still_possible(span, elapsed_ms, self.lag_ms) if span != NEVER else None
            spent_ms = elapsed_ms if rest else 0
            wait_ms = self.draws.span_ms(rest or span, self.draw_key, 1) - spent_ms
            if wait_ms < NEVER_MS:
                self._gate_timer = self._after(wait_ms, self._open_gates)

    def _open_gates(self) -> None:
        """A controller that is back takes the gate's whole time again."""
        names = [gate.condition_type for gate in self._spec.readiness_gates]
        openers = self._kubelets.gate_openers.items()
        own = (each for prefix, each in openers if any(n.startswith(prefix) for n in names))
        if opener := first_down(own):
            opener.note_wait(self.pod, "open its readiness gate")
            opener.when_acting(partial(self._kubelets.catch_up, self.key))
        else:
            self.gates_open = True
            self.sync()

    def noticed_ms(self, happened_ms: int) -> int:
        """Return when the kubelet learns of a start or an exit. Upstream: GenericPLEG.Relist."""
        return next_tick_ms(happened_ms, RELIST_MS, self.machine.relist_phase_ms)

    def record(self, event: PodEvent, detail: str, cause: str = "") -> None:
        self._kubelets.world.history.inside_pod(self.pod, event, detail, cause)

    def lacks(self, services: tuple[str, ...]) -> bool:
        return not self._kubelets.dependencies.met(self, services)

    def memory_changed(self) -> None:
        self._kubelets.pressure.watch(self.machine)

    def _after(self, delay_ms: int, call: Callable[..., None], *args: object) -> Timer:
        after = self.clock.in_background if self.looping and not self.ending else self.clock.after
        self._timers.append(timer := after(delay_ms, call, *args))
        return timer
