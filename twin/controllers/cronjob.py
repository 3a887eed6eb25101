"""The CronJob controller creates Jobs on a schedule. A run does not wait for the next one.

Upstream: pkg/controller/cronjob/cronjob_controllerv2.go, pkg/controller/cronjob/utils.go.
"""

from collections import Counter
from datetime import UTC, datetime, timedelta
from functools import lru_cache, partial
from typing import Final
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

from cronsim import CronSim, CronSimError

from twin.engine.clock import Timer
from twin.model.cron import five_fields
from twin.model.meta import ObjectMeta
from twin.model.ownership import reference_to
from twin.model.workloads import CronJob, Job
from twin.world import World

# Our own: a limit, because Jobs that fail or overlap would keep a run going for ever.
_MOST_RUNS: Final = 30


class CronJobController:
    def __init__(self, world: World) -> None:
        self._world = world
        self._table = world.store.table(CronJob)
        self._timers: dict[str, Timer] = {}
        # For each CronJob whose Job is due but not yet created, the time that it was scheduled for.
        self._missed_ms: dict[str, int] = {}
        self._runs: Counter[tuple[str, int]] = Counter()
        self._table.watch(self._changed)
        world.store.jobs.watch(self._job_changed)
        world.on_resume.append(self._catch_up)
        for cron in self._table:
            self._schedule_next(cron)

    def _changed(self, old: CronJob | None, new: CronJob | None) -> None:
        if old and old.key in self._timers:
            self._timers.pop(old.key).cancel()
        if new:
            self._schedule_next(new)

    def _job_changed(self, old: Job | None, new: Job | None) -> None:
        """A CronJob that forbids overlaps may have been waiting for this Job to end."""
        if self._missed_ms and old and (new is None or new.finished):
            owner = old.metadata.controller
            if owner and (key := f"{old.namespace}/{owner.name}") in self._missed_ms:
                self._world.clock.in_background(0, self._sync_now, key)

    def _schedule_next(self, cron: CronJob) -> None:
        """Upstream: nextScheduleTimeDuration."""
        spec, world = cron.spec, self._world
        if spec.suspend:
            return
        now = world.base.time_zero + timedelta(milliseconds=world.clock.now_ms)
        try:
            due = _next_after(now, spec.schedule, spec.time_zone)
        except (CronSimError, ZoneInfoNotFoundError, ValueError, StopIteration):
            world.history.assume("CronJobs whose schedule the twin cannot read never run", cron.key)
            return
        delay_ms = max(1, round((due - now).total_seconds() * 1000))
        self._timers[cron.key] = world.clock.in_background(delay_ms, self._due, cron.key)

    def _due(self, key: str) -> None:
        history = self._world.history
        self._schedule_next(self._table[key])
        self._runs[key, history.disturbed_ms] += 1
        if self._runs[key, history.disturbed_ms] > _MOST_RUNS:
            history.assume(f"After a step or a node's event, CronJobs run {_MOST_RUNS} times", key)
            return
        self._missed_ms[key] = self._world.clock.now_ms
        self._sync_now(key)

    def _catch_up(self) -> None:
        for key in list(self._missed_ms):
            self._sync_now(key)

    def _sync_now(self, key: str) -> None:
        self._world.api.keep_trying(partial(self._sync, key))

    def _sync(self, key: str) -> None:
        if self._world.control_plane_up and key in self._missed_ms:
            cron = self._table.get(key)
            if cron is None or self._start(cron, self._missed_ms[key]):
                del self._missed_ms[key]

    def _start(self, cron: CronJob, scheduled_ms: int) -> bool:
        """Create the Job, or return False if it must wait for the previous one."""
        # Upstream: syncCronJob, getJobName.
        spec, world, jobs = cron.spec, self._world, self._world.store.jobs
        deadline = spec.starting_deadline_seconds
        if deadline is not None and world.clock.now_ms > scheduled_ms + deadline * 1000:
            return True
        if spec.concurrency_policy in ("Forbid", "Replace"):
            for job in (job for job in jobs.owned_by(cron.ref) if not job.finished):
                if spec.concurrency_policy == "Forbid":
                    return False
                world.api.remove(job)
        minute = round(world.base.time_zero.timestamp() + scheduled_ms / 1000) // 60
        name = f"{cron.name}-{minute}"
        meta = ObjectMeta(name, cron.namespace, owner_references=reference_to(cron.ref))
        world.api.put(Job(meta, spec=spec.job_template.spec), cron.ref)
        return True


@lru_cache(maxsize=256)
def _next_after(now: datetime, schedule: str, time_zone: str | None) -> datetime:
    """CronJobs of one schedule all ask at the same moment."""
    zone = ZoneInfo(time_zone) if time_zone else UTC
    return next(CronSim(five_fields(schedule), now.astimezone(zone)))
