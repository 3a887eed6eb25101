"""Argo's Rollout: a Deployment with other strategies, and a controller of its own.

No upstream file: Argo Rollouts is not part of Kubernetes.
"""

from datetime import datetime
from typing import Final

from msgspec import field

from twin.model.meta import Shape
from twin.model.podspec import PodTemplateSpec
from twin.model.quantity import IntOrPercent
from twin.model.workloads import Deployment, DeploymentSpec, Strategy

ROLLOUT_HASH: Final = "rollouts-pod-template-hash"


class Pause(Shape, frozen=True):
    # Seconds, or a Go duration. Without it, the Rollout waits to be promoted.
    duration: int | str | None = None


class Analysis(Shape, frozen=True):
    """Only its presence counts."""


class CanaryScale(Shape, frozen=True):
    """With neither field, the canary's size follows its weight again."""

    weight: int | None = None
    replicas: int | None = None


class Step(Shape, frozen=True):
    set_weight: int | None = None
    set_canary_scale: CanaryScale | None = None
    pause: Pause | None = None
    analysis: Analysis | None = None


class TrafficRouting(Shape, frozen=True):
    max_traffic_weight: int = 100


class Canary(Shape, frozen=True):
    steps: tuple[Step, ...] = ()
    max_surge: IntOrPercent | None = None
    max_unavailable: IntOrPercent | None = None
    stable_service: str = ""
    canary_service: str = ""
    traffic_routing: TrafficRouting | None = None
    scale_down_delay_seconds: int = 30
    min_pods_per_replica_set: int = 1
    analysis: Analysis | None = None


class BlueGreen(Shape, frozen=True):
    active_service: str = ""
    preview_service: str = ""
    preview_replica_count: int | None = None
    auto_promotion_enabled: bool = True
    auto_promotion_seconds: int = 0
    scale_down_delay_seconds: int = 30
    max_unavailable: IntOrPercent | None = None
    pre_promotion_analysis: Analysis | None = None
    post_promotion_analysis: Analysis | None = None


class RolloutStrategy(Strategy, frozen=True):
    """A Deployment's own fields have no effect here. A rebuilt Rollout has neither strategy."""

    canary: Canary | None = None
    blue_green: BlueGreen | None = None

    @property
    def services(self) -> tuple[str, str]:
        """The Services that select the stable pods and the new ones. Either may be empty."""
        if self.blue_green:
            return self.blue_green.active_service, self.blue_green.preview_service
        return (self.canary.stable_service, self.canary.canary_service) if self.canary else ("", "")


class WorkloadRef(Shape, frozen=True):
    kind: str = ""
    name: str = ""
    scale_down: str = "never"


class RolloutSpec(DeploymentSpec, frozen=True):
    # With a `workload_ref`, the twin copies that workload's template here.
    template: PodTemplateSpec = field(default_factory=PodTemplateSpec)
    strategy: RolloutStrategy = RolloutStrategy()
    workload_ref: WorkloadRef | None = None
    restart_at: datetime | None = None


class Rollout(Deployment, frozen=True, kw_only=True):
    served_at = "argoproj.io/v1alpha1"

    spec: RolloutSpec

    @property
    def template_from(self) -> str:
        """The key of the Deployment that holds its template; empty if there is none."""
        ref = self.spec.workload_ref
        return f"{self.namespace}/{ref.name}" if ref and ref.kind == "Deployment" else ""
