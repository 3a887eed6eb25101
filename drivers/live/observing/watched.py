"""The few fields of a watched pod, node or controller that the timeline is made from."""

from typing import Any, Final

from msgspec import field

from twin.application.observed_timings import PULL_FAILURES
from twin.events import CONFIG_ERROR
from twin.model.meta import ObjectMeta, Shape
from twin.model.node import NO_EXECUTE, NodeSpec, Taint, Toleration
from twin.model.pod import TERMINAL
from twin.model.podspec import ContainerStatus, Named
from twin.start.initial_state import pods_wanted

_STUCK: Final = PULL_FAILURES | {"CrashLoopBackOff", CONFIG_ERROR}


class Condition(Shape, frozen=True):
    type: str
    status: str
    reason: str = ""
    message: str = ""


class _Status(Shape, frozen=True):
    conditions: tuple[Condition, ...] = ()

    def condition(self, type_: str, status: str = "True") -> Condition | None:
        return next((c for c in self.conditions if (c.type, c.status) == (type_, status)), None)


class _Container(Shape, frozen=True):
    name: str
    image: str = ""


class _PodSpec(Shape, frozen=True):
    node_name: str = ""
    scheduling_gates: tuple[Named, ...] = ()
    tolerations: tuple[Toleration, ...] = ()
    containers: tuple[_Container, ...] = ()
    init_containers: tuple[_Container, ...] = ()


class _PodStatus(_Status, frozen=True):
    phase: str = ""
    reason: str = ""
    container_statuses: tuple[ContainerStatus, ...] = ()
    init_container_statuses: tuple[ContainerStatus, ...] = ()


class SeenPod(Shape, frozen=True):
    metadata: ObjectMeta
    spec: _PodSpec = _PodSpec()
    status: _PodStatus = _PodStatus()

    @property
    def node(self) -> str:
        return self.spec.node_name

    @property
    def ready(self) -> bool:
        return self.status.condition("Ready") is not None

    @property
    def terminal(self) -> bool:
        return self.status.phase in TERMINAL

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None

    @property
    def unschedulable(self) -> str:
        found = self.status.condition("PodScheduled", "False")
        return found.message if found and found.reason == "Unschedulable" else ""

    @property
    def containers(self) -> dict[str, ContainerStatus]:
        status = self.status
        return {c.name: c for c in (*status.init_container_statuses, *status.container_statuses)}

    @property
    def stuck(self) -> bool:
        """Whether it keeps crashing or cannot be created, which waiting will not fix."""
        return any(
            (each.state.waiting and each.state.waiting.reason in _STUCK)
            or (each.state.terminated and each.restart_count)
            for each in self.containers.values()
        )

    def will_be_evicted_by(self, taint: Taint) -> bool:
        used = next((each for each in self.spec.tolerations if each.tolerates(taint)), None)
        return taint.effect == NO_EXECUTE and (used is None or used.toleration_seconds is not None)


class SeenNode(Shape, frozen=True):
    metadata: ObjectMeta
    spec: NodeSpec = NodeSpec()
    status: _Status = _Status()

    @property
    def ready(self) -> bool:
        return self.status.condition("Ready") is not None

    @property
    def silent(self) -> bool:
        return self.status.condition("Ready", "Unknown") is not None


class _LeaseSpec(Shape, frozen=True):
    lease_duration_seconds: int = 40


class SeenLease(Shape, frozen=True):
    metadata: ObjectMeta
    spec: _LeaseSpec = _LeaseSpec()


class _ControllerMeta(ObjectMeta, frozen=True):
    generation: int = 0


class _ControllerSpec(Shape, frozen=True):
    template: dict[str, Any] = field(default_factory=dict)
    replicas: int = 1
    parallelism: int = 1
    completions: int | None = None
    suspend: bool = False


class _ControllerStatus(_Status, frozen=True):
    observed_generation: int = 0
    replicas: int = 0
    updated_replicas: int = 0
    available_replicas: int = 0
    desired_number_scheduled: int = 0
    number_misscheduled: int = 0
    updated_number_scheduled: int = 0
    number_available: int = 0
    succeeded: int = 0
    active: int = 0


class SeenController(Shape, frozen=True):
    """A Deployment, ReplicaSet, StatefulSet, DaemonSet or Job: each fills its own fields."""

    metadata: _ControllerMeta
    spec: _ControllerSpec = field(default_factory=_ControllerSpec)
    status: _ControllerStatus = _ControllerStatus()

    def desired(self, kind: str) -> int:
        spec, status = self.spec, self.status
        if kind == "DaemonSet":
            # A misscheduled pod still counts, although its node would not get a new one.
            return status.desired_number_scheduled + status.number_misscheduled
        if kind != "Job":
            return spec.replicas
        if spec.suspend or status.condition("Complete") or status.condition("Failed"):
            return 0
        return pods_wanted(spec.parallelism, spec.completions, status.succeeded, status.active)

    def rolled_out(self, kind: str) -> bool:
        """Whether `kubectl rollout status` would call the rollout complete."""
        status = self.status
        if status.observed_generation < self.metadata.generation:
            return False
        if kind == "DaemonSet":
            ready = min(status.updated_number_scheduled, status.number_available)
            return ready >= status.desired_number_scheduled
        counts = status.replicas, status.updated_replicas, status.available_replicas
        return all(count == self.spec.replicas for count in counts)
