"""One container: its process, its probes and its restart back-off.

Upstream: pkg/kubelet/kuberuntime/kuberuntime_container.go,
pkg/kubelet/kuberuntime/kuberuntime_manager.go, pkg/kubelet/prober/worker.go,
pkg/kubelet/kuberuntime/kuberuntime_container_linux.go, pkg/kubelet/pod_workers.go.
"""

from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING, Final

from twin.application.behaviors import ResolvedBehavior
from twin.application.observed_timings import BACKOFF_RESET_MS, still_possible
from twin.engine.clock import Timer, cancel_all, next_tick_ms
from twin.engine.config import LAUNCH_MS
from twin.engine.spans import NEVER, NEVER_MS, SECOND_MS, Span
from twin.events import Exit, ExitReason
from twin.model.podspec import RESTART_ALL, Container, Probe
from twin.model.quantity import MEMORY, amount

if TYPE_CHECKING:
    from twin.kubelet.worker import PodWorker

KILLED: Final = 137
TERMINATED: Final = 143
# Upstream constant: initialCrashLoopBackOff.
_FIRST_BACKOFF_MS: Final = 10 * SECOND_MS
# A pod in back-off is synced again after this long, and only then can its container restart.
# Upstream constant: backOffPeriod, with workerBackOffPeriodJitterFactor.
SYNC_RETRY: Final = Span(10 * SECOND_MS, 15 * SECOND_MS)
# Upstream constant: minimumGracePeriodInSeconds.
_SHORTEST_GRACE_MS: Final = 2 * SECOND_MS
# Our own: after this many exits, a container is in a crash loop, which the run does not wait for.
_LOOP_EXITS: Final = 3


class ContainerRun:
    # As in a worker, what seldom changes has its first value in the class.
    _on_stopped: Callable[[], None] | None = None
    # True for an init container that would have finished, but for a Service in its `needs`.
    _awaits_services = False
    _grows_from_ms = memory_full_ms = 0
    _crashes, _was_killed = 0, False
    backoff_ms = _backoff_set_ms = 0
    _last_exit_ms: int | None = None

    def __init__(
        self, worker: "PodWorker", spec: Container, behavior: ResolvedBehavior, *, init: bool
    ) -> None:
        self.spec = spec
        self.behavior = behavior
        self.init = init
        self.sidecar = init and spec.restart_policy == "Always"
        self._worker = worker
        self._clock = worker.clock
        self._timers: list[Timer] = []
        self._probe_timers: list[Timer] = []

        self.running = False
        self.answering = False
        # The kubelet's view, which lags: it saw the start, the startup probe passed, it is ready.
        self._seen = self.started = self.ready = False
        self.exit_code: int | None = None
        self.starts = 0
        # Whether it has run on this node, which therefore has its image.
        self.has_image = False
        self.started_ms = self._answers_from_ms = self._unhealthy_from_ms = self._probed_from_ms = 0
        # When the kubelet saw the start, and since when the readiness probe has had one result.
        self._seen_ms = self._steady_from_ms = 0

    @property
    def has_run(self) -> bool:
        """Whether the kubelet has seen it run, or exit."""
        return self._seen or self.exit_code is not None

    def start(self) -> None:
        """Upstream: startContainer."""
        if self._worker.holds_up(self):
            return
        now_ms = self._clock.now_ms
        self._run_from(now_ms)
        hook_done_ms = now_ms + self._draw(self.behavior.post_start_time, 1)
        self._at(self._worker.noticed_ms(hook_done_ms), self._notice_start)
        if self._answers_from_ms <= now_ms:
            self.refresh()

    def take_over(self, started_ms: int, *, ready: bool) -> None:
        """Take over a container that was running at time zero, and the probes that it has had."""
        self._seen = True
        self.ready = ready
        self._run_from(started_ms, answering=ready)
        self._seen_ms = self._probed_from_ms = self._worker.noticed_ms(started_ms)
        if (startup := self.spec.startup_probe) and not ready:
            since_ms = max(self._answers_from_ms, self._seen_ms)
            self._probed_from_ms = self._nth_probe_ms(
                startup, 1, self._worker.probe_phase_ms, since_ms
            )
        self.started = ready or not startup or self._probed_from_ms < self._clock.now_ms
        self.answering = self._answers()
        self._steady_from_ms = self._answers_from_ms if self.answering else self._clock.now_ms
        self._set_probes()

    def _run_from(self, started_ms: int, *, answering: bool = False) -> None:
        behavior, now_ms = self.behavior, self._clock.now_ms
        self.running, self.exit_code, self.started_ms = True, None, started_ms
        self.starts += 1
        self.has_image = True
        ready_ms = started_ms + self._draw(behavior.ready_after, 2)
        self._answers_from_ms = min(ready_ms, now_ms) if answering else ready_ms
        if now_ms < self._answers_from_ms:
            self._at(self._answers_from_ms, self.refresh)
        self._unhealthy_from_ms = NEVER_MS
        if behavior.unhealthy_after.low_ms < NEVER_MS:
            self._unhealthy_from_ms = self._due_ms(behavior.unhealthy_after, 3)
            if now_ms < self._unhealthy_from_ms:
                self._at(self._unhealthy_from_ms, self.refresh)
        if behavior.exit_after.low_ms < NEVER_MS:
            code, exit_ms = behavior.exit_code or 0, self._due_ms(behavior.exit_after, 4)
            self._at(exit_ms, self.exit, code, "Error" if code else "Completed")
        if behavior.memory_bytes:
            self._grow_memory(max(started_ms, 0))
        if self._worker.cgroup:
            self._worker.cgroup.watch(now_ms)

    def _due_ms(self, span: Span, ordinal: int) -> int:
        """Return when something happens that takes this long from the container's start."""
        # If it is long overdue at time zero, it evidently did not happen: count from there.
        if (rest := still_possible(span, -self.started_ms, self._worker.lag_ms)) is None:
            return self._draw(span, ordinal)
        return self.started_ms + self._draw(rest, ordinal)

    def _grow_memory(self, from_ms: int) -> None:
        wanted, growth_ms = self.behavior.memory_bytes, self._draw(self.behavior.memory_after, 5)
        self._grows_from_ms, self.memory_full_ms = from_ms, from_ms + growth_ms
        if 0 < (limit := self._memory_limit()) < wanted:
            self.oom_kill_at(from_ms + growth_ms * limit // wanted)
        self._worker.memory_changed()

    def _memory_limit(self) -> int:
        """Without a limit of its own, a container has the pod's. Upstream: getMemoryLimit."""
        own = amount(MEMORY, self.spec.resources.limits.get(MEMORY, 0))
        return own or self._worker.memory_limit

    def oom_kill_at(self, due_ms: int) -> Timer | None:
        return self._at(due_ms, self.exit, KILLED, "OOMKilled")

    def memory_bytes(self, at_ms: int) -> int:
        """Return the container's memory use at that time. Without a behavior, it is the request."""
        resources, wanted = self.spec.resources, self.behavior.memory_bytes
        if not (self.running and wanted):
            return amount(MEMORY, resources.requests.get(MEMORY, 0)) if self.running else 0
        if at_ms < self.memory_full_ms:
            from_ms = self._grows_from_ms
            wanted = wanted * (at_ms - from_ms) // (self.memory_full_ms - from_ms)
        return min(wanted, self._memory_limit() or wanted)

    def refresh(self, cause: str = "") -> None:
        """Work out again whether the process answers, and what the probes will make of it."""
        if self._answers() != self.answering:
            self.answering, self._steady_from_ms = not self.answering, self._clock.now_ms
        self._set_probes()
        unhealthy = self._clock.now_ms >= self._unhealthy_from_ms
        self._worker.sync(f"container {self.spec.name} stopped answering" if unhealthy else cause)
        if self._awaits_services:
            self.exit(0, "Completed")

    @property
    def is_up(self) -> bool:
        healthy = self._answers_from_ms <= self._clock.now_ms < self._unhealthy_from_ms
        return self.running and healthy and not self._worker.hangs

    def _answers(self) -> bool:
        quorum, needs = self._worker.quorum, self.behavior.needs
        if quorum and quorum.lost and quorum.readiness_follows and not self.init:
            return False
        return self.is_up and not (needs and self._worker.lacks(needs))

    def _notice_start(self) -> None:
        self._seen, self._seen_ms = True, self._clock.now_ms
        if self.starts > 1:
            self._worker.restarted(self)
        if self.spec.startup_probe is None:
            self._pass_startup()
        else:
            self._set_probes()
            self._worker.sync()

    def _pass_startup(self) -> None:
        # The kubelet now runs the readiness probe at once, and counts its period from here.
        self.started = True
        self._probed_from_ms = now_ms = self._clock.now_ms
        if self.answering and (probe := self.spec.readiness_probe):
            # If this first run is enough, one status says both that it runs and that it is ready.
            if self._nth_probe_ms(probe, probe.success_threshold, now_ms, now_ms) == now_ms:
                self.ready = True
        self._set_probes()
        self._worker.container_started(self)

    def _set_probes(self) -> None:
        """Set a timer for each probe whose result is going to change. Upstream: worker.doProbe."""
        if self._probe_timers:
            cancel_all(self._probe_timers)
        if not (self.running and self._seen):
            return
        spec = self.spec
        if fatal_probe := spec.liveness_probe if self.started else spec.startup_probe:
            self._set_fatal_probe(fatal_probe)
        if not self.started:
            return
        if (probe := spec.readiness_probe) is None:
            self.ready = True
        elif self.answering != self.ready:
            times = probe.success_threshold if self.answering else probe.failure_threshold
            since_ms = max(self._steady_from_ms, self._probed_from_ms)
            due_ms = self._nth_probe_ms(probe, times, self._probed_from_ms, since_ms)
            self._probe(due_ms, self._set_ready, self.answering)

    def _set_fatal_probe(self, probe: Probe) -> None:
        """That is the startup probe until it has passed, and then the liveness probe."""
        now_ms, phase_ms = self._clock.now_ms, self._worker.probe_phase_ms
        is_up = self._answers_from_ms <= now_ms
        too_early = not is_up and "ready_after" in self.behavior.declared
        if now_ms < self._unhealthy_from_ms and not too_early:
            if is_up and not self.started:
                self._probe(self._nth_probe_ms(probe, 1, phase_ms, now_ms), self._pass_startup)
        elif self._on_stopped is None:
            since_ms = self.started_ms if too_early else self._unhealthy_from_ms
            since_ms = max(since_ms, self._probed_from_ms if self.started else self._seen_ms)
            due_ms = self._nth_probe_ms(probe, probe.failure_threshold, phase_ms, since_ms)
            self._probe(due_ms, self._fail_probe, probe)

    def _nth_probe_ms(self, probe: Probe, times: int, phase_ms: int, since_ms: int) -> int:
        """Return when the probe has run so many `times` since then, past its initial delay."""
        period_ms = max(1, probe.period_seconds) * SECOND_MS
        from_ms = max(since_ms, self.started_ms + probe.initial_delay_seconds * SECOND_MS)
        first_ms = next_tick_ms(from_ms - 1, period_ms, phase_ms)
        return first_ms + (times - 1) * period_ms if times > 1 else first_ms

    def _probe(self, due_ms: int, then: Callable[..., None], *args: object) -> None:
        self._probe_timers.append(self._timer(due_ms, then, args))

    def _set_ready(self, ready: bool) -> None:
        self.ready = ready
        self._worker.sync("" if ready else f"the readiness probe of {self.spec.name} failed")

    def _fail_probe(self, probe: Probe) -> None:
        """Upstream: computePodActions, setTerminationGracePeriod."""
        grace_s = probe.termination_grace_period_seconds or self._worker.grace_seconds
        self.stop(grace_s * SECOND_MS, self._killed_by_probe)

    def _killed_by_probe(self) -> None:
        self._record_exit(self.exit_code or 0, "Unhealthy")
        self._notice_exit(self._clock.now_ms, by_probe=True)

    def exit(self, code: int, reason: ExitReason) -> None:
        """The process exits by itself or is killed from outside, not by the kubelet."""
        if self._on_stopped:
            self._stopped(code)
            return
        done = self.init and code == 0 and not self.sidecar
        self._awaits_services = done and self._worker.lacks(self.behavior.needs)
        if self._awaits_services:
            return
        if self.starts > 1 and not self._seen:
            # It started and exited between two relists, which still counts as a restart.
            self._worker.restarted(self)
        self._halt(code)
        if not done:
            self._record_exit(code, reason)
        self._worker.sync(f"container {self.spec.name} exited with code {code}")
        now_ms = self._clock.now_ms
        self._at(self._worker.noticed_ms(now_ms), self._notice_exit, now_ms)

    def _record_exit(self, code: int, reason: ExitReason) -> None:
        self._worker.record("exited", str(Exit(self.spec.name, reason, str(code))))
        self._was_killed = reason == "Killed"

    def _notice_exit(self, exit_ms: int, by_probe: bool = False) -> None:
        """The kubelet sees the exit, and decides on a restart. Upstream: computePodActions."""
        self.mark_gone()
        self._worker.sync(f"container {self.spec.name} exited with code {self.exit_code}")
        # After a failed probe, one sync both kills and restarts the container. That sync has the
        # status from before the kill, so it counts the back-off from the previous exit.
        counted_from_ms = self._last_exit_ms if by_probe else exit_ms
        # If the back-off delays the restart, later syncs see only the exit code, not the probe.
        delayed = counted_from_ms is not None and exit_ms < counted_from_ms + self.backoff_ms
        failed = bool(self.exit_code) or (by_probe and not delayed)
        if not self._worker.restarts(self, failed=failed):
            self._worker.container_ended(self)
            return
        self._crashes += not self._was_killed
        if self._crashes == _LOOP_EXITS and not self._was_killed:
            self._worker.record("crashLooping", self.spec.name)
        self._last_exit_ms = exit_ms
        if self.matching_action() == RESTART_ALL:
            self._worker.stop_for_restart(self, looping=self._crashes >= _LOOP_EXITS)
        if counted_from_ms is None:
            self._at(self._clock.now_ms + LAUNCH_MS, self._restart)
        else:
            self.back_off(counted_from_ms, exit_ms, self._clock.now_ms)

    def back_off(self, counted_from_ms: int, exit_ms: int, noticed_ms: int) -> None:
        """Start again once the back-off has passed, and double it."""
        # Upstream: doBackOff, completeWork.
        if exit_ms - self._backoff_set_ms > BACKOFF_RESET_MS:
            self.backoff_ms = 0
        due_ms = noticed_ms
        if due_ms < counted_from_ms + self.backoff_ms:
            # The back-off causes one more sync, a relist later, and the retries count from that.
            due_ms, tries = self._worker.noticed_ms(due_ms), count(8)
            while due_ms < exit_ms + self.backoff_ms:
                due_ms += self._draw(SYNC_RETRY, next(tries))
        longest_ms = self._worker.settings.max_container_restart_period_ms
        self.backoff_ms = min(max(_FIRST_BACKOFF_MS, 2 * self.backoff_ms), longest_ms)
        self._backoff_set_ms = due_ms = max(due_ms, self._clock.now_ms)
        self._at(due_ms + LAUNCH_MS, self._restart)

    def matching_action(self) -> str:
        """Return the action of the first restart rule that the exit code matches."""
        rules, code = self.spec.restart_policy_rules, self.exit_code or 0
        return next((rule.action for rule in rules if rule.exit_codes.matches(code)), "")

    def _restart(self) -> None:
        if self.matching_action() == RESTART_ALL:
            self._worker.restart_all()
        else:
            self.start()

    def reset(self) -> None:
        """Kill it at once, without its preStop hook, and forget how it ended."""
        self._halt(None)
        self.mark_gone()

    def stop(self, grace_ms: int, then: Callable[[], None], elapsed_ms: int = 0) -> None:
        """Run preStop, send SIGTERM, and SIGKILL when the grace period is spent."""
        # Upstream: killContainer.
        if not self.running:
            self._halt(self.exit_code)
            then()
            return
        self._on_stopped = then
        self._set_probes()
        takes_ms, code = self.stopping(grace_ms, elapsed_ms)
        self._at(self._clock.now_ms + takes_ms - elapsed_ms, self._stopped, code)

    def stopping(self, grace_ms: int, elapsed_ms: int = 0) -> tuple[int, int]:
        """Return how long the running container takes to stop, and its exit code."""
        hook_ms = min(self._draw(self.behavior.pre_stop_time, 6), grace_ms)
        # If the snapshot shows it running long after it should have exited, it ignores SIGTERM.
        rest = still_possible(self.behavior.stop_after, elapsed_ms - hook_ms, self._worker.lag_ms)
        exit_ms = hook_ms + self._draw(rest or NEVER, 7)
        kill_ms = hook_ms + max(_SHORTEST_GRACE_MS, grace_ms - hook_ms)
        if exit_ms <= kill_ms:
            return exit_ms, self._worker.code_on_sigterm(self)
        return kill_ms, KILLED

    def _stopped(self, code: int) -> None:
        then = self._on_stopped
        self._halt(code)
        others = [each.spec.name for each in self._worker.mains if each.running]
        early = f" while {others[0]} still ran" if others else ""
        self._worker.sync(f"container {self.spec.name} was stopped{early}")
        assert then is not None
        then()

    def power_off(self) -> None:
        self._halt(255 if self.running else self.exit_code)
        self.mark_gone()
        self.backoff_ms, self._last_exit_ms = 0, None

    def mark_gone(self) -> None:
        """The kubelet learns that the process is gone."""
        self._seen = self.started = self.ready = False

    def _halt(self, code: int | None) -> None:
        cancel_all(self._timers)
        cancel_all(self._probe_timers)
        self._on_stopped = None
        self.running = self.answering = self._awaits_services = False
        self.exit_code = code
        if self._worker.cgroup:
            self._worker.cgroup.watch(self._clock.now_ms)

    def assume_looping(self, restarts: int) -> None:
        """Take over the back-off of a container that was crash-looping at time zero."""
        self._crashes = _LOOP_EXITS + 1
        self.assume_restarted(restarts, 0)

    def assume_restarted(self, restarts: int, last_ms: int) -> None:
        """Set the back-off to what this many restarts in a row would have made it."""
        self._backoff_set_ms = last_ms
        longest_ms = self._worker.settings.max_container_restart_period_ms
        self.backoff_ms = min(_FIRST_BACKOFF_MS << min(restarts, 10) >> 1, longest_ms)

    def _draw(self, span: Span, ordinal: int) -> int:
        """Each of a container's timings has an `ordinal` of its own, to keep their draws apart."""
        if span.low_ms == span.high_ms:
            return span.low_ms
        key = f"{self._worker.draw_key}/{self.spec.name}"
        return self._worker.draws.span_ms(span, key, self.starts * 1024 + ordinal)

    def _at(self, due_ms: int, call: Callable[..., None], *args: object) -> Timer | None:
        if due_ms >= NEVER_MS // 2:
            return None
        self._timers.append(timer := self._timer(due_ms, call, args))
        return timer

    def _timer(self, due_ms: int, call: Callable[..., None], args: tuple[object, ...]) -> Timer:
        clock, worker = self._clock, self._worker
        # A Job's restarts end at its backoffLimit, so the run does wait for those.
        looping = (self._crashes >= _LOOP_EXITS or worker.looping) and not worker.of_job
        endless = (looping or worker.background) and not worker.ending
        after = clock.in_background if endless else clock.after
        return after(due_ms - clock.now_ms, call, *args)
