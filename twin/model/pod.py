"""A pod during a run.

Upstream: pkg/controller/controller_utils.go, pkg/api/v1/pod/util.go,
pkg/kubelet/types/pod_update.go.
"""

from typing import Final

from msgspec import Struct

from twin.model.podspec import PodObject
from twin.model.template import Template

PENDING: Final = "Pending"
RUNNING: Final = "Running"
SUCCEEDED: Final = "Succeeded"
FAILED: Final = "Failed"
# A pod never leaves these phases.
TERMINAL: Final = (SUCCEEDED, FAILED)

# Reasons of the DisruptionTarget condition.
BY_TAINT_MANAGER: Final = "DeletionByTaintManager"
BY_EVICTION: Final = "EvictionByEvictionAPI"
BY_PREEMPTION: Final = "PreemptionByScheduler"
BY_POD_GC: Final = "DeletionByPodGC"
BY_KUBELET: Final = "TerminationByKubelet"
# Upstream constant: SystemCriticalPriority.
CRITICAL_PRIORITY: Final = 2_000_000_000


class Pod(Struct, frozen=True, gc=False):
    """One version of a pod: a write stores a new one. Times count from time zero."""

    key: str
    name: str
    uid: str
    template: Template
    # `NAMESPACE/Kind/name` of its controller (empty for a bare pod), and of its workload.
    owner: str
    workload: str
    # Keys its random draws. Unlike its name, it is the same in runs with and without a change.
    draw_key: str
    created_ms: int
    node: str = ""
    phase: str = PENDING
    ready: bool = False
    # Whether it really answers requests. The API never knows; controllers must not read it.
    serving: bool = False
    ready_since_ms: int = 0
    started_ms: int | None = None
    # When deletion was asked for; the grace period runs from then.
    deleted_ms: int | None = None
    grace_ms: int = 0
    gates: tuple[str, ...] = ()
    nominated_node: str = ""
    # The scheduler's last failure message, while the pod is unbound.
    unschedulable: str = ""
    restarts: int = 0
    disruption: str = ""
    reason: str = ""
    # Name and exit code of each container, once the pod has ended.
    exit_codes: tuple[tuple[str, int], ...] = ()
    annotations: dict[str, str] | None = None
    # The pod as the snapshot had it; None for one created during the run.
    snapshot_pod: PodObject | None = None
    # The kind in `owner`. Whoever sets that must set this: it decides who hears of a write.
    owner_kind: str = ""

    @property
    def namespace(self) -> str:
        return self.template.namespace

    @property
    def labels(self) -> dict[str, str]:
        return self.template.labels

    @property
    def terminal(self) -> bool:
        """Upstream: IsPodTerminal."""
        return self.phase in TERMINAL

    @property
    def terminating(self) -> bool:
        return self.deleted_ms is not None

    @property
    def active(self) -> bool:
        """Whether its controller counts it. Upstream: IsPodActive."""
        return self.deleted_ms is None and self.phase not in TERMINAL

    @property
    def occupies(self) -> bool:
        """Whether its requests count against a node. Those of a terminating pod do."""
        return bool(self.node) and self.phase not in TERMINAL

    @property
    def mirror(self) -> bool:
        return self.owner_kind == "Node"

    @property
    def critical(self) -> bool:
        """Whether the kubelet admits and keeps it under any pressure. Upstream: IsCriticalPod."""
        return self.template.priority >= CRITICAL_PRIORITY or self.mirror
