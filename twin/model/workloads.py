"""The objects that own pods.

Upstream: pkg/controller/job/util/utils.go.
"""

from datetime import datetime
from typing import Literal

from msgspec import field

from twin.model.meta import Condition, Object, ObjectMeta, Shape
from twin.model.podspec import ExitCodes, PodTemplateSpec
from twin.model.quantity import IntOrPercent
from twin.model.selector import LabelSelector
from twin.model.storage import ClaimTemplate

TEMPLATE_HASH = "pod-template-hash"
REVISION_HASH = "controller-revision-hash"


class RollingUpdate(Shape, frozen=True):
    """Unset limits take their kind's defaults."""

    max_surge: IntOrPercent | None = None
    max_unavailable: IntOrPercent | None = None
    partition: int = 0


class Strategy(Shape, frozen=True):
    type: Literal["RollingUpdate", "Recreate", "OnDelete"] = "RollingUpdate"
    rolling_update: RollingUpdate = RollingUpdate()


class ReplicaSetSpec(Shape, frozen=True):
    template: PodTemplateSpec
    selector: LabelSelector = field(default_factory=LabelSelector)
    replicas: int = 1
    min_ready_seconds: int = 0


class ReplicaSetStatus(Shape, frozen=True):
    available_replicas: int = 0


class ReplicaSet(Object, frozen=True, kw_only=True):
    served_at = "apps/v1"

    spec: ReplicaSetSpec
    status: ReplicaSetStatus = ReplicaSetStatus()


class DeploymentSpec(ReplicaSetSpec, frozen=True):
    strategy: Strategy = Strategy()
    paused: bool = False
    progress_deadline_seconds: int = 600


class Deployment(Object, frozen=True, kw_only=True):
    served_at = "apps/v1"

    spec: DeploymentSpec


class Ordinals(Shape, frozen=True):
    start: int = 0


class StatefulSetSpec(ReplicaSetSpec, frozen=True):
    pod_management_policy: Literal["OrderedReady", "Parallel"] = "OrderedReady"
    update_strategy: Strategy = Strategy()
    volume_claim_templates: tuple[ClaimTemplate, ...] = ()
    ordinals: Ordinals = Ordinals()
    service_name: str = ""


class StatefulSetStatus(Shape, frozen=True):
    current_revision: str = ""
    update_revision: str = ""
    available_replicas: int = 0


class StatefulSet(Object, frozen=True, kw_only=True):
    served_at = "apps/v1"

    spec: StatefulSetSpec
    status: StatefulSetStatus = StatefulSetStatus()


class DaemonSetSpec(Shape, frozen=True):
    template: PodTemplateSpec
    selector: LabelSelector = field(default_factory=LabelSelector)
    min_ready_seconds: int = 0
    update_strategy: Strategy = Strategy()


class DaemonSetStatus(Shape, frozen=True):
    current_number_scheduled: int = 0
    updated_number_scheduled: int = 0
    number_available: int = 0
    # The twin's own field: the hash of up-to-date pods. Empty if all are.
    update_revision: str = ""


class DaemonSet(Object, frozen=True, kw_only=True):
    served_at = "apps/v1"

    spec: DaemonSetSpec
    status: DaemonSetStatus = DaemonSetStatus()


class ConditionPattern(Shape, frozen=True):
    type: str
    status: str = "True"


class PodFailureRule(Shape, frozen=True):
    action: str
    on_exit_codes: ExitCodes | None = None
    on_pod_conditions: tuple[ConditionPattern, ...] = ()


class PodFailurePolicy(Shape, frozen=True):
    rules: tuple[PodFailureRule, ...] = ()


class JobSpec(Shape, frozen=True):
    template: PodTemplateSpec
    parallelism: int = 1
    completions: int | None = None
    completion_mode: str = "NonIndexed"
    backoff_limit: int = 6
    backoff_limit_per_index: int | None = None
    active_deadline_seconds: int | None = None
    pod_failure_policy: PodFailurePolicy | None = None
    pod_replacement_policy: str = ""
    suspend: bool = False
    managed_by: str = ""


class JobStatus(Shape, frozen=True):
    succeeded: int = 0
    failed: int = 0
    start_time: datetime | None = None
    conditions: tuple[Condition, ...] = ()


class Job(Object, frozen=True, kw_only=True):
    served_at = "batch/v1"

    spec: JobSpec
    status: JobStatus = JobStatus()

    @property
    def finished(self) -> bool:
        """Upstream: IsJobFinished."""
        ends = ("Complete", "Failed")
        return any(c.type in ends and c.status == "True" for c in self.status.conditions)


class JobTemplate(Shape, frozen=True):
    spec: JobSpec


class CronJobSpec(Shape, frozen=True):
    schedule: str
    job_template: JobTemplate
    time_zone: str = ""
    concurrency_policy: str = "Allow"
    starting_deadline_seconds: int | None = None
    suspend: bool = False


class CronJob(Object, frozen=True, kw_only=True):
    served_at = "batch/v1"

    spec: CronJobSpec


class CustomSpec(Shape, frozen=True):
    replicas: int | None = None
    # Of a node class: a salted hash of its whole spec.
    fingerprint: str = ""


class CustomResource(Shape, frozen=True):
    """An object of any other kind that owns pods or their controllers, or is a node class."""

    kind: str
    metadata: ObjectMeta
    api_version: str = ""
    spec: CustomSpec = CustomSpec()


def template_of(item: Object | None) -> PodTemplateSpec | None:
    """Return the template from which a controller makes its pods; None for any other object."""
    if isinstance(item, CronJob):
        return item.spec.job_template.spec.template
    template = getattr(getattr(item, "spec", None), "template", None)
    return template if isinstance(template, PodTemplateSpec) else None
