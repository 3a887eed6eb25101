"""HorizontalPodAutoscalers, in the shape of autoscaling/v2."""

from twin.model.meta import Object, OwnerReference, Shape
from twin.model.quantity import Quantity


class MetricValue(Shape, frozen=True):
    average_utilization: int | None = None
    average_value: Quantity | None = None


class ResourceMetric(Shape, frozen=True):
    name: str
    target: MetricValue = MetricValue()
    current: MetricValue = MetricValue()
    container: str = ""  # Only a ContainerResource metric names one.


class Metric(Shape, frozen=True):
    type: str = ""
    resource: ResourceMetric | None = None
    container_resource: ResourceMetric | None = None


class ScalingPolicy(Shape, frozen=True):
    type: str
    value: int
    period_seconds: int


class ScalingRules(Shape, frozen=True):
    stabilization_window_seconds: int | None = None
    select_policy: str = "Max"
    policies: tuple[ScalingPolicy, ...] = ()
    tolerance: Quantity | None = None


class ScalingBehavior(Shape, frozen=True):
    scale_up: ScalingRules = ScalingRules()
    scale_down: ScalingRules = ScalingRules()


class AutoscalerSpec(Shape, frozen=True):
    scale_target_ref: OwnerReference
    max_replicas: int
    min_replicas: int = 1
    metrics: tuple[Metric, ...] = ()
    behavior: ScalingBehavior | None = None


class AutoscalerStatus(Shape, frozen=True):
    current_metrics: tuple[Metric, ...] = ()


class HorizontalPodAutoscaler(Object, frozen=True, kw_only=True):
    served_at = "autoscaling/v2"

    spec: AutoscalerSpec
    status: AutoscalerStatus = AutoscalerStatus()

    @property
    def target_ref(self) -> str:
        """The workload that it scales, as `NAMESPACE/Kind/name`."""
        target = self.spec.scale_target_ref
        return f"{self.namespace}/{target.kind}/{target.name}"
