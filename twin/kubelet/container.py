"""One container: its process, its probes and its restart back-off."""

from collections.abc import Callable
from itertools import count
from typing import TYPE_CHECKING, Final

from twin.application.behaviors import ResolvedBehavior
from twin.application.observed_timings import BACKOFF_RESET_MS
from twin.engine.clock import Timer, next_tick_ms
from twin.engine.config import NEVER_MS, SECOND_MS, Span
from twin.events import Exit, ExitReason
from twin.model.podspec import Container, Probe
from twin.model.quantity import MEMORY, amount

if TYPE_CHECKING:
    from twin.kubelet.worker import PodWorker

KILLED: Final = 137
TERMINATED: Final = 143
FIRST_BACKOFF_MS: Final = 10 * SECOND_MS
# A pod whose sync failed is tried again after this long, and only then is its back-off checked.
_SYNC_RETRY: Final = Span(10 * SECOND_MS, 15 * SECOND_MS)
_SHORTEST_GRACE_MS: Final = 2 * SECOND_MS
_LAUNCH_MS: Final = 50
# After this many exits of its own, a container is taken to go on like that.
_LOOP_EXITS: Final = 3


class ContainerRun:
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
        self._on_stopped: Callable[[], None] | None = None

        self.running = False
        self.answering = False
        # An init container that has done all but reach the Services that it needs.
        self._awaits_needs = False
        # As the kubelet believes: it has seen it start, its startup probe has passed, it is ready.
        self._seen = self.started = self.ready = False
        self.exit_code: int | None = None
        self.starts = 0
        self.started_ms = self._answers_from_ms = self._sick_from_ms = self._probed_from_ms = 0
        self.memory_full_ms = 0
        self.own_exits, self._was_killed = 0, False
        self.backoff_ms = self._backoff_set_ms = 0
        self._last_exit_ms: int | None = None

    @property
    def has_run(self) -> bool:
        """Whether the kubelet has seen it run, or exit."""
        return self._seen or self.exit_code is not None

    def start(self) -> None:
        now_ms = self._clock.now_ms
        self._run_from(now_ms)
        hooked_ms = now_ms + self._draw(self.behavior.post_start_time, 1)
        self._at(self._worker.noticed_ms(hooked_ms), self._notice_start)
        self.refresh()

    def take_over_pod(self, started_ms: int, *, ready: bool) -> None:
        """Take over a container that was running at time zero."""
        self._seen = True
        self.ready = ready
        self.started = ready or self.spec.startup_probe is None
        self._run_from(started_ms, answering=ready)
        self._probed_from_ms = started_ms
        self.answering = self._answers()
        self._set_probes()

    def _run_from(self, started_ms: int, *, answering: bool = False) -> None:
        behavior, now_ms = self.behavior, self._clock.now_ms
        self.running, self.exit_code, self.started_ms = True, None, started_ms
        self.starts += 1

        def due_ms(span: Span, purpose: int) -> int:
            # What should have happened before time zero, and did not, is counted from there.
            delay_ms = self._draw(span, purpose)
            return started_ms + delay_ms if started_ms + delay_ms >= min(now_ms, 0) else delay_ms

        ready_ms = started_ms + self._draw(behavior.ready_after, 2)
        self._answers_from_ms = min(ready_ms, now_ms) if answering else ready_ms
        self._sick_from_ms = due_ms(behavior.unhealthy_after, 3)
        for moment_ms in (self._answers_from_ms, self._sick_from_ms):
            if moment_ms > now_ms:
                self._at(moment_ms, self.refresh)
        code = behavior.exit_code or 0
        self._at(due_ms(behavior.exit_after, 4), self.exit, code, "Error" if code else "Completed")
        if behavior.memory_bytes:
            self._grow_memory(max(started_ms, 0))

    def _grow_memory(self, from_ms: int) -> None:
        wanted, growth_ms = self.behavior.memory_bytes, self._draw(self.behavior.memory_after, 5)
        self.started_ms, self.memory_full_ms = from_ms, from_ms + growth_ms
        limit = amount(MEMORY, self.spec.resources.limits.get(MEMORY, 0))
        if 0 < limit < wanted:
            self._at(from_ms + growth_ms * limit // wanted, self.exit, KILLED, "OOMKilled")
        self._worker.memory_changed()

    def memory_bytes(self, at_ms: int) -> int:
        """Return what the container uses then; without a behavior, what it requests."""
        resources, wanted = self.spec.resources, self.behavior.memory_bytes
        if not (self.running and wanted):
            return amount(MEMORY, resources.requests.get(MEMORY, 0)) if self.running else 0
        if at_ms < self.memory_full_ms:
            wanted = wanted * (at_ms - self.started_ms) // (self.memory_full_ms - self.started_ms)
        return min(wanted, amount(MEMORY, resources.limits.get(MEMORY, wanted)))

    def refresh(self, cause: str = "") -> None:
        """Work out again whether the process answers, and what the probes will make of it."""
        self.answering = self._answers()
        self._set_probes()
        sick = self._clock.now_ms >= self._sick_from_ms
        self._worker.sync(f"container {self.spec.name} stopped answering" if sick else cause)
        if self._awaits_needs:
            self.exit(0, "Completed")

    def _answers(self) -> bool:
        healthy = self.running and self._answers_from_ms <= self._clock.now_ms < self._sick_from_ms
        return healthy and not (self.behavior.needs and self._worker.lacks(self.behavior.needs))

    def _notice_start(self) -> None:
        self._seen = True
        if self.starts > 1:
            self._worker.restarted(self)
        if self.spec.startup_probe is None:
            self._pass_startup()
        else:
            self._set_probes()
            self._worker.sync()

    def _pass_startup(self) -> None:
        # The sync that follows probes readiness at once, and restarts that probe's ticker.
        self.started = True
        self._probed_from_ms = self._clock.now_ms
        self._set_probes()
        self._worker.container_started(self)

    def _set_probes(self) -> None:
        for timer in self._probe_timers:
            timer.cancel()
        self._probe_timers = []
        if not (self.running and self._seen):
            return
        spec, now_ms = self.spec, self._clock.now_ms
        is_up = self._answers_from_ms <= now_ms
        alive = now_ms < self._sick_from_ms and (
            is_up or "ready_after" not in self.behavior.declared
        )
        killer = spec.liveness_probe if self.started else spec.startup_probe
        phase_ms = self._worker.probe_phase_ms
        if killer and not alive and self._on_stopped is None:
            self._probe(killer, killer.failure_threshold, phase_ms, self._fail_probe, killer)
        if not self.started:
            if killer and alive and is_up:
                self._probe(killer, 1, phase_ms, self._pass_startup)
        elif (probe := spec.readiness_probe) is None:
            self.ready = True
        elif self.answering != self.ready:
            times = probe.success_threshold if self.answering else probe.failure_threshold
            self._probe(probe, times, self._probed_from_ms, self._set_ready, self.answering)

    def _probe(
        self, probe: Probe, times: int, phase_ms: int, then: Callable[..., None], *args: object
    ) -> None:
        """Call `then` after this many of the probe's ticks; those in its delay are skipped."""
        period_ms = max(1, probe.period_seconds) * SECOND_MS
        from_ms = max(self._clock.now_ms, self.started_ms + probe.initial_delay_seconds * SECOND_MS)
        due_ms = next_tick_ms(from_ms - 1, period_ms, phase_ms) + (max(1, times) - 1) * period_ms
        self._probe_timers.append(self._timer(due_ms, then, args))

    def _set_ready(self, ready: bool) -> None:
        self.ready = ready
        self._worker.sync("" if ready else f"the readiness probe of {self.spec.name} failed")

    def _fail_probe(self, probe: Probe) -> None:
        grace_s = probe.termination_grace_period_seconds or self._worker.grace_seconds
        self.stop(grace_s * SECOND_MS, self._killed_by_probe)

    def _killed_by_probe(self) -> None:
        self._record_exit(self.exit_code or 0, "Unhealthy")
        self._notice_exit(self._clock.now_ms, by_probe=True)

    def exit(self, code: int, reason: ExitReason) -> None:
        """The process ends, whatever the kubelet wants."""
        if self._on_stopped:
            self._stopped(code)
            return
        done = self.init and code == 0 and not self.sidecar
        self._awaits_needs = done and self._worker.lacks(self.behavior.needs)
        if self._awaits_needs:
            return
        if self.starts > 1 and not self._seen:
            # It ended between two of the kubelet's looks, which is a restart all the same.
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
        self.forget()
        self._worker.sync(f"container {self.spec.name} exited with code {self.exit_code}")
        # A kill and its restart share one sync, which still sees the exit before this one.
        counted_from_ms = self._last_exit_ms if by_probe else exit_ms
        # If the back-off holds that restart, later syncs go by the exit code alone.
        held = counted_from_ms is not None and exit_ms < counted_from_ms + self.backoff_ms
        if not self._worker.restarts(self, failed=bool(self.exit_code) or (by_probe and not held)):
            self._worker.container_ended(self)
            return
        self.own_exits += not self._was_killed
        if self.own_exits == _LOOP_EXITS and not self._was_killed:
            self._worker.record("crashLooping", self.spec.name)
        self._last_exit_ms = exit_ms
        if counted_from_ms is None:
            self._at(self._clock.now_ms + _LAUNCH_MS, self.start)
        else:
            self.back_off(counted_from_ms, exit_ms)

    def back_off(self, counted_from_ms: int, exit_ms: int) -> None:
        """Start again once the back-off has passed, and double it."""
        if exit_ms - self._backoff_set_ms > BACKOFF_RESET_MS:
            self.backoff_ms = 0
        due_ms = self._clock.now_ms
        if due_ms < counted_from_ms + self.backoff_ms:
            # Posting the back-off causes one more sync, and the retries count from that.
            due_ms, tries = self._worker.noticed_ms(due_ms), count(8)
            while due_ms < exit_ms + self.backoff_ms:
                due_ms += self._draw(_SYNC_RETRY, next(tries))
        longest_ms = self._worker.settings.max_container_restart_period_ms
        self.backoff_ms = min(max(FIRST_BACKOFF_MS, 2 * self.backoff_ms), longest_ms)
        self._backoff_set_ms = due_ms
        self._at(due_ms + _LAUNCH_MS, self.start)

    def stop(self, grace_ms: int, then: Callable[[], None], elapsed_ms: int = 0) -> None:
        """Run preStop, send SIGTERM, and SIGKILL when the grace period is spent."""
        if not self.running:
            self._halt(self.exit_code)
            then()
            return
        self._on_stopped = then
        self._set_probes()
        hook_ms = min(self._draw(self.behavior.pre_stop_time, 6), grace_ms)
        exit_ms = hook_ms + self._draw(self.behavior.stop_after, 7)
        kill_ms = hook_ms + max(_SHORTEST_GRACE_MS, grace_ms - hook_ms)
        if exit_ms < elapsed_ms:
            # It was found still running, so it does not hurry.
            exit_ms = NEVER_MS
        code = KILLED if exit_ms > kill_ms else self._worker.code_on_sigterm(self)
        self._at(self._clock.now_ms + min(exit_ms, kill_ms) - elapsed_ms, self._stopped, code)

    def _stopped(self, code: int) -> None:
        then = self._on_stopped
        self._halt(code)
        self._worker.sync(f"container {self.spec.name} was stopped")
        assert then is not None
        then()

    def power_off(self) -> None:
        self._halt(255 if self.running else self.exit_code)
        self.forget()
        self.backoff_ms, self._last_exit_ms = 0, None

    def forget(self) -> None:
        """The kubelet learns that the process is gone."""
        self._seen = self.started = self.ready = False

    def _halt(self, code: int | None) -> None:
        for timer in (*self._timers, *self._probe_timers):
            timer.cancel()
        self._timers, self._probe_timers, self._on_stopped = [], [], None
        self.running = self.answering = self._awaits_needs = False
        self.exit_code = code

    def assume_looping(self, restarts: int) -> None:
        """Take over the back-off of a container that was crash-looping at time zero."""
        self.own_exits = _LOOP_EXITS + 1
        self.assume_restarted(restarts, 0)

    def assume_restarted(self, restarts: int, last_ms: int) -> None:
        """Take over the back-off that this many restarts in a row have left."""
        self._backoff_set_ms = last_ms
        longest_ms = self._worker.settings.max_container_restart_period_ms
        self.backoff_ms = min(FIRST_BACKOFF_MS << min(restarts, 10) >> 1, longest_ms)

    def _draw(self, span: Span, purpose: int) -> int:
        if span.low_ms == span.high_ms:
            return span.low_ms
        key = f"{self._worker.draw_key}/{self.spec.name}"
        return self._worker.draws.span_ms(span, key, self.starts * 1024 + purpose)

    def _at(self, due_ms: int, call: Callable[..., None], *args: object) -> None:
        if due_ms < NEVER_MS // 2:
            self._timers.append(self._timer(due_ms, call, args))

    def _timer(self, due_ms: int, call: Callable[..., None], args: tuple[object, ...]) -> Timer:
        clock, worker = self._clock, self._worker
        # A Job's restarts come to an end, so they are waited for.
        looping = self.own_exits >= _LOOP_EXITS and not worker.of_job
        after = (
            clock.in_background
            if (looping or worker.background) and not worker.ending
            else clock.after
        )
        return after(due_ms - clock.now_ms, call, *args)
