"""Follows controllers: how many pods each workload wants, and its rollouts."""

import re
from collections import defaultdict
from collections.abc import Callable
from typing import Final, NamedTuple, TypeAlias

import msgspec

from twin.drivers.live.fields import ROLLED_OUT, comparable_template
from twin.drivers.live.observing.watched import SeenController
from twin.drivers.live.statuses import without_values
from twin.events import RESTART, Reason, WorkloadEvent
from twin.model.meta import ObjectMeta
from twin.model.ownership import Ownership
from twin.refs import kind_of

KINDS: Final = ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet", "Job")
# Writes a workload's event to the timeline, with its detail and reason.
Record: TypeAlias = Callable[[str, WorkloadEvent, str, Reason], None]


class _Known(NamedTuple):
    uid: str
    workload: str
    desired: int
    # Hashes of the template, with and without `restartedAt`. The template itself may hold secrets.
    template: int
    content: int
    refusal: str
    outcome: tuple[WorkloadEvent, str] | None


class Workloads:
    def __init__(self, ownership: Ownership, record: Record) -> None:
        self._ownership, self._record = ownership, record
        # By the controller's `NAMESPACE/Kind/name`.
        self.known: dict[str, _Known] = {}
        self._desired: dict[str, int] = defaultdict(int)
        self.rolling: set[str] = set()
        # The namespace and name of each CronJob at time zero.
        self.cron_jobs: set[tuple[str, str]] = set()
        self.labels: dict[str, dict[str, str]] = {}

    def see(self, kind: str, seen: SeenController) -> None:
        meta = seen.metadata
        ref = f"{meta.namespace}/{kind}/{meta.name}"
        if kind in ("ReplicaSet", "Job"):
            self._ownership.learn(ref, meta)
        workload = self._ownership.workload_of_controller(ref, meta)
        template = seen.spec.template
        # A Deployment's ReplicaSets record nothing, because the Deployment does.
        records = workload == ref or kind_of(workload) != "Deployment"
        new = _Known(
            meta.uid,
            workload,
            seen.desired(kind) if records else 0,
            hash(msgspec.json.encode(template, order="sorted")),
            hash(msgspec.json.encode(comparable_template(template), order="sorted")),
            _refusal(seen) if records else "",
            _outcome(seen) if kind == "Job" else None,
        )
        old, self.known[ref] = self.known.get(ref), new
        if not records:
            return
        self.labels[workload] = template.get("metadata", {}).get("labels", {})
        if old is None or old.desired != new.desired:
            self._desired[workload] += new.desired - (old.desired if old else 0)
            self._record(
                workload, "desired", str(self._desired[workload]), "" if old else "Created"
            )
        if old and kind in ROLLED_OUT and old.template != new.template:
            self.rolling.add(workload)
            self._record(workload, "rolloutStarted", RESTART * (old.content == new.content), "")
        elif workload in self.rolling and seen.rolled_out(kind):
            self.rolling.remove(workload)
            self._record(workload, "rolloutFinished", "", "")
        if new.refusal not in ("", old and old.refusal):
            self._record(workload, "createRefused", new.refusal, "")
        if new.outcome and not (old and old.outcome):
            self._record(workload, *new.outcome, "")

    def of_pod(self, pod: ObjectMeta) -> str:
        """Return a pod's workload. If the watch on Jobs lags, the Job's name tells its CronJob."""
        workload = self._ownership.workload_of(pod)
        scheduled = re.fullmatch(r"(.+)/Job/(.+)-\d{8,}", workload)
        if scheduled and workload not in self.known and scheduled.groups() in self.cron_jobs:
            return f"{scheduled[1]}/CronJob/{scheduled[2]}"
        return workload

    def forget(self, ref: str) -> None:
        old = self.known.pop(ref, None)
        if old and (old.desired or old.workload == ref):
            self.rolling.discard(ref)
            self._desired[old.workload] -= old.desired
            self._record(old.workload, "desired", str(self._desired[old.workload]), "Deleted")


def _refusal(seen: SeenController) -> str:
    failure = seen.status.condition("ReplicaFailure")
    # Leave out the start of the message, which has the pod's name and differs with each try.
    reason = failure.message.partition("forbidden: ")[2] or failure.message if failure else ""
    return without_values(reason)


def _outcome(job: SeenController) -> tuple[WorkloadEvent, str] | None:
    if failed := job.status.condition("Failed"):
        return "jobFailed", failed.reason
    return ("jobSucceeded", "") if job.status.condition("Complete") else None
