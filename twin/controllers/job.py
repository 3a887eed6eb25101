"""The Job controller: runs pods to completion, within a back-off limit and a deadline.

Upstream: pkg/controller/job/job_controller.go, pkg/controller/job/backoff_utils.go,
pkg/controller/job/pod_failure_policy.go.
"""

from collections import Counter
from dataclasses import dataclass, field
from functools import partial
from typing import Final

from msgspec.structs import replace

from twin.application.behaviors import Behaviors
from twin.controllers.podcontrol import PodControl
from twin.controllers.workqueue import WorkQueue
from twin.engine import features
from twin.engine.clock import Timer
from twin.engine.spans import SECOND_MS, Span
from twin.events import WorkloadEvent
from twin.model.meta import Condition
from twin.model.pod import PENDING, SUCCEEDED, Pod
from twin.model.workloads import Job, JobSpec, PodFailureRule
from twin.refs import key_of, kind_of
from twin.run import Doubt
from twin.start.base import Base
from twin.start.initial_state import job_wants
from twin.start.time_zero import LONG_AGO_MS
from twin.world import World

# Upstream constant: SyncJobBatchPeriod.
_BATCH_MS: Final = SECOND_MS
# Upstream constant: DefaultJobPodFailureBackOff and MaxJobPodFailureBackOff.
_FIRST_BACKOFF_MS: Final = 10 * SECOND_MS
_LONGEST_BACKOFF_MS: Final = 600 * SECOND_MS
# Assumed: a container's `finishedAt`, in whole seconds, is this long before its pod shows the exit.
_STATUS_LAG_MS: Final = SECOND_MS
# The controller takes this finalizer off a pod once the Job's status counts the pod.
_TRACKING: Final = "batch.kubernetes.io/job-tracking"
_OWN_MANAGERS: Final = ("", "kubernetes.io/job-controller")


@dataclass
class _Progress:
    workload: str
    succeeded: int
    failed: int
    wanted: int
    started_ms: int | None  # None until the Job is first seen not to be suspended.
    suspended: bool
    counted: set[str]  # The UIDs of the pods that `succeeded` and `failed` have accounted for.
    # The keys of its pods that have not ended. Syncs skip the others, which may be thousands.
    live: dict[str, None]
    # Pods that ended or began to terminate since the last sync, with the time of that.
    ended: dict[str, tuple[Pod, int]] = field(default_factory=dict)
    failures_in_a_row: int = 0
    last_failure_ms: int = LONG_AGO_MS
    deadline: Timer | None = None

    @property
    def backoff_ms(self) -> int:
        """Upstream: getRemainingTimeForFailuresCount."""
        return min(_FIRST_BACKOFF_MS << min(self.failures_in_a_row, 20) >> 1, _LONGEST_BACKOFF_MS)

    def note_end(self, ended_ms: int, *, succeeded: bool) -> None:
        """Upstream: newBackoffRecord."""
        if succeeded:
            self.failures_in_a_row = 0
        else:
            self.failures_in_a_row += 1
            self.last_failure_ms = ended_ms - _STATUS_LAG_MS


class JobController:
    def __init__(self, world: World, behaviors: Behaviors) -> None:
        self._world, self._behaviors = world, behaviors
        self._store = world.store
        self._queue = WorkQueue(world, "job", self.reconcile)
        self._pods = PodControl(world, self._queue)
        self._progress: dict[str, _Progress] = {}
        # The sum of `wanted` over each workload's Jobs.
        self._wanted: Counter[str] = Counter()
        world.store.jobs.watch(self._job_changed)
        world.store.pods.watch(self._pod_changed, "Job")
        world.on_resume.append(self._restart)
        for job in world.base.derived(_unfinished):
            self._track(job, at_time_zero=True)

    def _track(self, job: Job, *, at_time_zero: bool) -> None:
        status, pods = job.status, self._store.pods.owned_by(job.ref)
        started_ms = None
        if at_time_zero and status.start_time:
            started_ms = self._world.base.offsets[status.start_time]
        active = sum(pod.active for pod in pods)
        wanted = job_wants(job, status.succeeded, active) if at_time_zero else 0
        only_failed = _only_replaces_failed(job.spec)
        ended = [pod for pod in pods if (pod.terminal if only_failed else not pod.active)]
        counted = [pod for pod in ended if not _is_tracked(pod)]
        live = {pod.key: None for pod in pods if not pod.terminal}
        workload = self._world.base.ownership.workload_of_controller(job.ref, job.metadata)
        self._wanted[workload] += wanted
        progress = self._progress[job.key] = _Progress(
            workload,
            status.succeeded,
            status.failed,
            wanted,
            started_ms,
            job.spec.suspend,
            {pod.uid for pod in counted},
            live,
            {pod.uid: (pod, _snapshot_end_ms(pod)) for pod in ended if _is_tracked(pod)},
        )
        # The pods that had ended in the snapshot tell how far the back-off has grown.
        for ended_ms, phase in sorted((_snapshot_end_ms(p), p.phase) for p in counted):
            progress.note_end(ended_ms, succeeded=phase == SUCCEEDED)
        if (gone := status.failed - sum(pod.phase != SUCCEEDED for pod in counted)) > 0:
            waiting = (len(live) if only_failed else active) < wanted and not progress.ended
            self._note_gone_failures(job, progress, gone, waiting=waiting)
        self._queue.add(job.key)

    def _note_gone_failures(
        self, job: Job, progress: _Progress, gone: int, *, waiting: bool
    ) -> None:
        """Deleted pods count towards the back-off too, but no longer tell when they failed."""
        if not progress.succeeded:
            progress.failures_in_a_row += gone
        if waiting:
            progress.failures_in_a_row = max(1, progress.failures_in_a_row)
            age = Span(0, progress.backoff_ms)
            failed_ms = -self._world.draws("job-failure-age").span_ms(age, job.key)
            progress.last_failure_ms = max(progress.last_failure_ms, failed_ms)

    def _restart(self) -> None:
        """The back-off lives in the controller's memory. Deadlines and counts are in the Job."""
        for key, progress in self._progress.items():
            if progress.failures_in_a_row:
                progress.failures_in_a_row = 0
                self._queue.add(key)

    def _job_changed(self, old: Job | None, new: Job | None) -> None:
        if old is None and new:
            self._track(new, at_time_zero=False)
        elif old and new is None and old.key in self._progress:
            self._forget(old)
        elif old and new and old.spec != new.spec:
            self._queue.add(new.key)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        if pod is None or (old and new and new.active and new.restarts == old.restarts):
            return
        key = key_of(pod.owner)
        if (progress := self._progress.get(key)) is None:
            return
        if new is None or new.terminal:
            progress.live.pop(pod.key, None)
        else:
            progress.live[pod.key] = None
        if old:
            if new and not new.active:
                since_ms = progress.ended.get(new.uid, (new, self._world.clock.now_ms))[1]
                progress.ended[new.uid] = new, since_ms
            elif new is None:
                progress.ended.setdefault(old.uid, (old, self._world.clock.now_ms))
            self._queue.add(key, _BATCH_MS)

    def reconcile(self, key: str) -> None:
        """Upstream: syncJob, manageJob."""
        job, progress = self._store.jobs.get(key), self._progress.get(key)
        if job is None or progress is None or self._pods.busy(key):
            return
        spec, now_ms = job.spec, self._world.clock.now_ms
        pods = [self._store.pods[name] for name in progress.live]
        active = [pod for pod in pods if pod.active]
        if progress.started_ms is None and not spec.suspend:
            progress.started_ms = now_ms
        if outcome := self._outcome(job, progress, pods):
            condition, reason = outcome
            verb = "failed" if condition == "Failed" else "succeeded"
            self._pods.delete(key, active, f"Job {job.name} {verb}: {reason}")
            self._finish(job, condition, reason)
            return
        self._note_suspension(job, progress)
        self._watch_deadline(job, progress)
        wanted = job_wants(job, progress.succeeded, len(active))
        self._record_wanted(progress, wanted)
        if len(active) > wanted:
            surplus = sorted(active, key=_worth_keeping, reverse=True)[wanted:]
            progress.counted.update(pod.uid for pod in surplus)
            self._pods.delete(key, surplus, f"Job {job.name} needs fewer pods")
        taken = len(pods if _only_replaces_failed(spec) else active)
        if wanted <= taken or job.metadata.deletion_timestamp:
            return
        due_ms = progress.last_failure_ms + progress.backoff_ms
        if progress.failures_in_a_row and due_ms > now_ms:
            self._queue.add_at(key, due_ms)
            return
        workload = progress.workload
        make = partial(self._pods.make, job.ref, workload, spec.template)
        self._pods.create(key, workload, [make] * (wanted - taken))

    def _outcome(self, job: Job, progress: _Progress, pods: list[Pod]) -> tuple[str, str] | None:
        """Return the condition and the reason that the Job ends with now, if it does."""
        for decided in job.status.conditions:
            # The snapshot's controller had decided, and was waiting for the pods to stop.
            if decided.status == "True" and decided.type in ("FailureTarget", "SuccessCriteriaMet"):
                return "Failed" if decided.type == "FailureTarget" else "Complete", decided.reason
        if reason := self._count_ended(job, progress) or self._limit_reached(job, progress, pods):
            return "Failed", reason
        enough = 1 if job.spec.completions is None else job.spec.completions
        done = progress.succeeded >= enough and not any(pod.active for pod in pods)
        return ("Complete", "") if done else None

    def _note_suspension(self, job: Job, progress: _Progress) -> None:
        """Resuming restarts the deadline, but only after the same sync has checked the old one."""
        if progress.suspended and not job.spec.suspend:
            progress.started_ms = self._world.clock.now_ms
        elif job.spec.suspend and self._world.base.enabled(features.MUTABLE_SUSPENDED_JOBS):
            progress.started_ms = None
        progress.suspended = job.spec.suspend

    def _watch_deadline(self, job: Job, progress: _Progress) -> None:
        clock, timer, due_ms = self._world.clock, progress.deadline, _deadline_ms(job, progress)
        if timer and timer.due_ms != due_ms:
            timer.cancel()
        if due_ms is not None and not (timer and timer.armed):
            # The run waits for the deadline only if the Job is stuck; else it may end in time.
            stuck = partial(self._is_stuck, job)
            progress.deadline = clock.retry(due_ms - clock.now_ms, stuck, self._queue.add, job.key)

    def _count_ended(self, job: Job, progress: _Progress) -> str:
        """Count each pod once, and return the reason if one of them fails the Job."""
        # Upstream: getNewFinishedPods, matchPodFailurePolicy.
        reason = ""
        for pod, since_ms in list(progress.ended.values()):
            stored = self._store.pods.get(pod.key) is not None
            if _only_replaces_failed(job.spec) and stored and not pod.terminal:
                continue
            del progress.ended[pod.uid]
            if pod.uid in progress.counted:
                continue
            progress.counted.add(pod.uid)
            progress.note_end(_ended_ms(pod, since_ms), succeeded=pod.phase == SUCCEEDED)
            if pod.phase == SUCCEEDED:
                progress.succeeded += 1
                continue
            policy = job.spec.pod_failure_policy
            rules = (rule for rule in (policy.rules if policy else ()) if _applies(rule, pod))
            action = next((rule.action for rule in rules), "Count")
            progress.failed += action != "Ignore"
            if action == "FailJob":
                reason = "PodFailurePolicy"
        return reason

    def _limit_reached(self, job: Job, progress: _Progress, pods: list[Pod]) -> str:
        """Upstream: pastBackoffLimitOnFailure, pastActiveDeadline."""
        spec = job.spec
        if spec.backoff_limit_per_index is not None or spec.managed_by not in _OWN_MANAGERS:
            if progress.failed:
                summary = "has per-index limits or an outside manager, which are not modelled"
                remedy = "play it with `twin gameday`, or add it to the profile's `ignore`"
                self._world.history.doubt(Doubt("job", progress.workload, summary, remedy, True))
        on_failure = spec.template.spec.restart_policy == "OnFailure"
        restarts = sum(map(self._restarts, pods)) if on_failure else 0
        if progress.failed > spec.backoff_limit or restarts >= max(1, spec.backoff_limit):
            return "BackoffLimitExceeded"
        due_ms = _deadline_ms(job, progress)
        if due_ms is not None and due_ms <= self._world.clock.now_ms:
            self._doubt_run_time([pod for pod in pods if pod.active])
            return "DeadlineExceeded"
        return ""

    def _restarts(self, pod: Pod) -> int:
        """Return the restarts of all its containers. At time zero, a pod shows only the highest."""
        first = self._world.base.store.pods.get(pod.key)
        if first is None or pod.snapshot_pod is None:
            return pod.restarts
        status = pod.snapshot_pod.status
        containers = (*status.init_container_statuses, *status.container_statuses)
        return sum(c.restart_count for c in containers) + pod.restarts - first.restarts

    def _doubt_run_time(self, active: list[Pod]) -> None:
        """The twin lets pods of unknown run time run for ever; real ones may finish in time."""
        unknown = self._behaviors.has_unknown_run_time
        if active and all(pod.ready and unknown(pod) for pod in active):
            summary = "reaches its deadline, but the twin does not know how long its pods run"
            remedy = "give them a behavior with `exitAfter`"
            self._world.history.doubt(Doubt("run-time", active[0].workload, summary, remedy, True))

    def _is_stuck(self, job: Job) -> bool:
        pods = [pod for pod in self._store.pods.owned_by(job.ref) if pod.active]
        return not pods or not all(pod.ready for pod in pods)

    def _record_wanted(self, progress: _Progress, wanted: int) -> None:
        if wanted != progress.wanted:
            self._wanted[progress.workload] += wanted - progress.wanted
            progress.wanted = wanted
            # The Jobs of a CronJob are one workload.
            shared = kind_of(progress.workload) == "CronJob"
            self._world.want(
                progress.workload, self._wanted[progress.workload] if shared else wanted
            )

    def _finish(self, job: Job, condition: str, reason: str) -> None:
        event: WorkloadEvent = "jobSucceeded" if condition == "Complete" else "jobFailed"
        self._world.history.workload(self._progress[job.key].workload, event, reason)
        self._forget(job)
        status = replace(job.status, conditions=(Condition(condition, "True", reason),))
        self._store.jobs.put(replace(job, status=status))

    def _forget(self, job: Job) -> None:
        progress = self._progress[job.key]
        self._record_wanted(progress, 0)
        del self._progress[job.key]
        if progress.deadline:
            progress.deadline.cancel()


def _deadline_ms(job: Job, progress: _Progress) -> int | None:
    seconds = job.spec.active_deadline_seconds
    if seconds is None or progress.started_ms is None or job.spec.suspend:
        return None
    return progress.started_ms + seconds * SECOND_MS


def _worth_keeping(pod: Pod) -> tuple[int, ...]:
    """A Job with too many pods keeps those that have got furthest."""
    # Upstream: activePodsForRemoval.
    since_ms = pod.ready_since_ms if pod.ready else 0
    return (
        bool(pod.node),
        pod.phase != PENDING,
        pod.ready,
        -since_ms,
        -pod.restarts,
        -pod.created_ms,
    )


def _is_tracked(pod: Pod) -> bool:
    return pod.snapshot_pod is not None and _TRACKING in pod.snapshot_pod.metadata.finalizers


def _ended_ms(pod: Pod, otherwise_ms: int) -> int:
    """The back-off runs from the containers' exit, which is when the pod turned unready."""
    # Upstream: getFinishedTime.
    exited = pod.terminal and pod.ready_since_ms > pod.created_ms
    return pod.ready_since_ms if exited else otherwise_ms


def _snapshot_end_ms(pod: Pod) -> int:
    return _ended_ms(pod, pod.created_ms if pod.deleted_ms is None else pod.deleted_ms)


def _only_replaces_failed(spec: JobSpec) -> bool:
    """Whether a terminating pod is replaced only once it has ended."""
    # Upstream: onlyReplaceFailedPods.
    return spec.pod_failure_policy is not None or spec.pod_replacement_policy == "Failed"


def _applies(rule: PodFailureRule, pod: Pod) -> bool:
    """Upstream: matchOnExitCodes, matchOnPodConditions."""
    if codes := rule.on_exit_codes:
        return any(
            code and codes.container_name in ("", name) and codes.matches(code)
            for name, code in pod.exit_codes
        )
    return bool(pod.disruption) and any(
        pattern.type == "DisruptionTarget" and pattern.status == "True"
        for pattern in rule.on_pod_conditions
    )


def _unfinished(base: Base) -> list[Job]:
    return [job for job in base.store.jobs if not job.finished]
