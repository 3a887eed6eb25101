"""A pod's specification, and the pod as the API stores it.

Upstream: pkg/controller/job/pod_failure_policy.go.
"""

from datetime import datetime
from typing import Literal

from msgspec import field
from msgspec.structs import replace

from twin.model.excerpt import ContainerExcerpt, PodExcerpt
from twin.model.meta import Condition, Object, ObjectMeta, Shape
from twin.model.node import Toleration
from twin.model.quantity import Quantity
from twin.model.selector import LabelSelector, NodeSelector, NodeSelectorTerm
from twin.model.storage import ClaimTemplate, Resources

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
PREFERRED = "preferredDuringSchedulingIgnoredDuringExecution"
RESTART_ALL = "RestartAllContainers"


class Named(Shape, frozen=True):
    name: str


class Probe(Shape, frozen=True):
    initial_delay_seconds: int = 0
    period_seconds: int = 10
    timeout_seconds: int = 1
    success_threshold: int = 1
    failure_threshold: int = 3
    termination_grace_period_seconds: int | None = None


class Sleep(Shape, frozen=True):
    seconds: int


class Handler(Shape, frozen=True):
    """A hook. A command that only sleeps is read as `sleep`; any other takes an unknown time."""

    sleep: Sleep | None = None


class Lifecycle(Shape, frozen=True):
    post_start: Handler | None = None
    pre_stop: Handler | None = None


class ContainerPort(Shape, frozen=True):
    container_port: int = 0
    host_port: int = 0
    protocol: str = "TCP"
    host_ip: str = field(default="", name="hostIP")


class ExitCodes(Shape, frozen=True):
    operator: str = "In"
    values: tuple[int, ...] = ()
    container_name: str = ""

    def matches(self, code: int) -> bool:
        """Upstream: isOnExitCodesOperatorMatching."""
        return (code in self.values) == (self.operator == "In")


class RestartRule(Shape, frozen=True):
    action: str = "Restart"
    exit_codes: ExitCodes = ExitCodes()


class Container(Shape, frozen=True):
    name: str
    image: str = ""
    image_pull_policy: str = ""
    resources: Resources = field(default_factory=Resources)
    ports: tuple[ContainerPort, ...] = ()
    startup_probe: Probe | None = None
    liveness_probe: Probe | None = None
    readiness_probe: Probe | None = None
    lifecycle: Lifecycle | None = None
    restart_policy: str = ""
    restart_policy_rules: tuple[RestartRule, ...] = ()
    # In a controller's template: a salted hash of each field that was dropped.
    lost: dict[str, str] = field(default_factory=dict)
    excerpt: ContainerExcerpt = ContainerExcerpt()


class PreferredNodeTerm(Shape, frozen=True):
    weight: int
    preference: NodeSelectorTerm = NodeSelectorTerm()


class NodeAffinity(Shape, frozen=True):
    required: NodeSelector | None = field(default=None, name=REQUIRED)
    preferred: tuple[PreferredNodeTerm, ...] = field(default=(), name=PREFERRED)


class PodAffinityTerm(Shape, frozen=True):
    topology_key: str
    label_selector: LabelSelector | None = None
    namespaces: tuple[str, ...] = ()
    namespace_selector: LabelSelector | None = None
    match_label_keys: tuple[str, ...] = ()
    mismatch_label_keys: tuple[str, ...] = ()


class WeightedPodAffinityTerm(Shape, frozen=True):
    weight: int
    pod_affinity_term: PodAffinityTerm


class PodAffinity(Shape, frozen=True):
    required: tuple[PodAffinityTerm, ...] = field(default=(), name=REQUIRED)
    preferred: tuple[WeightedPodAffinityTerm, ...] = field(default=(), name=PREFERRED)


class Affinity(Shape, frozen=True):
    node_affinity: NodeAffinity = NodeAffinity()
    pod_affinity: PodAffinity = PodAffinity()
    pod_anti_affinity: PodAffinity = PodAffinity()


class TopologySpreadConstraint(Shape, frozen=True):
    max_skew: int
    topology_key: str
    when_unsatisfiable: Literal["DoNotSchedule", "ScheduleAnyway"]
    label_selector: LabelSelector | None = None
    min_domains: int = 1
    node_affinity_policy: Literal["Honor", "Ignore"] = "Honor"
    node_taints_policy: Literal["Honor", "Ignore"] = "Ignore"
    match_label_keys: tuple[str, ...] = ()


class ClaimSource(Shape, frozen=True):
    claim_name: str


class EmptyDir(Shape, frozen=True):
    medium: str = ""


class Ephemeral(Shape, frozen=True):
    volume_claim_template: ClaimTemplate


class InlineDisk(Shape, frozen=True):
    """What identifies a disk that a pod names directly; each source fills its own fields."""

    pd_name: str = ""
    volume_id: str = field(default="", name="volumeID")
    iqn: str = ""
    monitors: tuple[str, ...] = ()
    pool: str = ""
    image: str = ""
    read_only: bool = False


class Volume(Shape, frozen=True):
    name: str
    persistent_volume_claim: ClaimSource | None = None
    ephemeral: Ephemeral | None = None
    empty_dir: EmptyDir | None = None
    gce_persistent_disk: InlineDisk | None = None
    aws_elastic_block_store: InlineDisk | None = None
    iscsi: InlineDisk | None = None
    rbd: InlineDisk | None = None


class ReadinessGate(Shape, frozen=True):
    condition_type: str


class PodSpec(Shape, frozen=True):
    containers: tuple[Container, ...] = ()
    init_containers: tuple[Container, ...] = ()
    node_name: str = ""
    node_selector: dict[str, str] = field(default_factory=dict)
    affinity: Affinity = Affinity()
    tolerations: tuple[Toleration, ...] = ()
    topology_spread_constraints: tuple[TopologySpreadConstraint, ...] = ()
    scheduler_name: str = "default-scheduler"
    scheduling_gates: tuple[Named, ...] = ()
    # None counts as 0, unless the pod has a class.
    priority: int | None = None
    priority_class_name: str = ""
    preemption_policy: str = "PreemptLowerPriority"
    restart_policy: Literal["Always", "OnFailure", "Never"] = "Always"
    termination_grace_period_seconds: int = 30
    active_deadline_seconds: int | None = None
    readiness_gates: tuple[ReadinessGate, ...] = ()
    volumes: tuple[Volume, ...] = ()
    resources: Resources | None = None
    overhead: dict[str, Quantity] = field(default_factory=dict)
    resource_claims: tuple[Named, ...] = ()
    runtime_class_name: str = ""
    host_network: bool = False
    # In a controller's template: a salted hash of each field and annotation that was dropped.
    lost: dict[str, str] = field(default_factory=dict)
    # None if the snapshot was saved by a release that kept no excerpts.
    excerpt: PodExcerpt | None = None

    @property
    def all_containers(self) -> tuple[Container, ...]:
        return (*self.init_containers, *self.containers)

    def without_excerpts(self) -> "PodSpec":
        def plain(containers: tuple[Container, ...]) -> tuple[Container, ...]:
            return tuple(replace(each, excerpt=ContainerExcerpt()) for each in containers)

        regular, init = plain(self.containers), plain(self.init_containers)
        return replace(self, containers=regular, init_containers=init, excerpt=None)


class PodTemplateSpec(Shape, frozen=True):
    metadata: ObjectMeta = field(default_factory=ObjectMeta)
    spec: PodSpec = field(default_factory=PodSpec)

    def without_excerpts(self) -> "PodTemplateSpec":
        return replace(self, spec=self.spec.without_excerpts())


class StateDetail(Shape, frozen=True):
    reason: str = ""
    exit_code: int = 0
    started_at: datetime | None = None
    finished_at: datetime | None = None


class ContainerState(Shape, frozen=True):
    waiting: StateDetail | None = None
    running: StateDetail | None = None
    terminated: StateDetail | None = None


class ContainerStatus(Shape, frozen=True):
    name: str
    ready: bool = False
    restart_count: int = 0
    state: ContainerState = ContainerState()
    last_state: ContainerState = ContainerState()


class PodStatus(Shape, frozen=True):
    phase: str = ""
    reason: str = ""
    start_time: datetime | None = None
    nominated_node_name: str = ""
    conditions: tuple[Condition, ...] = ()
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class PodObject(Object, frozen=True, kw_only=True, tag="Pod"):
    """A pod in the API's shape. One without a phase is a manifest, yet to be created."""

    spec: PodSpec
    status: PodStatus = PodStatus()
