"""What a snapshot cannot tell: behaviors, flags, operators and node groups."""

from typing import Final, NamedTuple

from msgspec import Struct, field

from twin.model.selector import LabelSelector
from twin.model.template import Template

SECOND_MS: Final = 1000
MINUTE_MS: Final = 60 * SECOND_MS
HOUR_MS: Final = 60 * MINUTE_MS
NEVER_MS: Final = 2**60
# Where a run ends that never settles.
HORIZON_MS: Final = 7 * 24 * HOUR_MS
# From a container's exit until its kubelet has reported it.
EXIT_NOTICE_MS: Final = 400


class Span(NamedTuple):
    """A duration, drawn uniformly between two bounds."""

    low_ms: int
    high_ms: int


NEVER: Final = Span(NEVER_MS, NEVER_MS)


class Behavior(Struct, frozen=True):
    """What the matching containers do. A field left at None says nothing."""

    selector: LabelSelector | None = None
    namespace: str | None = None
    # `Kind/name`
    workload: str | None = None
    container: str | None = None
    image: str | None = None

    ready_after: Span | None = None
    unhealthy_after: Span | None = None
    exit_after: Span | None = None
    exit_code: int | None = None
    stop_after: Span | None = None
    # NEVER is an image that cannot be pulled.
    pull_time: Span | None = None
    post_start_time: Span | None = None
    pre_stop_time: Span | None = None
    readiness_gate_after: Span | None = None
    # Memory use grows evenly from nothing to `memory_bytes`, over `memory_after`.
    memory_bytes: int | None = None
    memory_after: Span | None = None
    # Keys of the Services that must be serving for the container to answer.
    needs: tuple[str, ...] | None = None
    # Requests a second that one pod can answer; the rest fail.
    capacity_per_second: float | None = None
    # Millicores used for each request a second, which drives a HorizontalPodAutoscaler.
    cpu_per_request_millicores: float | None = None


class Settings(Struct, frozen=True):
    """Flags under their own names, with the defaults of v1.34; then measured latencies."""

    node_monitor_grace_period_ms: int = 50 * SECOND_MS
    node_monitor_period_ms: int = 5 * SECOND_MS
    node_eviction_rate: float = 0.1
    secondary_node_eviction_rate: float = 0.01
    large_cluster_size_threshold: int = 50
    unhealthy_zone_threshold: float = 0.55
    default_not_ready_toleration_seconds: int = 300
    default_unreachable_toleration_seconds: int = 300
    disable_force_detach_on_timeout: bool = False
    kube_api_qps: float = 20
    kube_api_burst: int = 30
    horizontal_pod_autoscaler_sync_period_ms: int = 15 * SECOND_MS
    horizontal_pod_autoscaler_downscale_stabilization_ms: int = 5 * MINUTE_MS
    horizontal_pod_autoscaler_tolerance: float = 0.1

    node_lease_duration_seconds: int = 40
    max_container_restart_period_ms: int = 5 * MINUTE_MS
    shutdown_grace_period_ms: int = 0
    shutdown_grace_period_critical_pods_ms: int = 0
    eviction_pressure_transition_period_ms: int = 5 * MINUTE_MS
    serialize_image_pulls: bool = True

    # From a write to a controller's reaction.
    controller_latency: Span = Span(10, 50)
    # From binding to the first container's start, with volumes and image at hand.
    pod_start_latency: Span = Span(300, 700)
    # From a change of endpoints to kube-proxy's new rules.
    endpoint_latency: Span = Span(50, 300)
    # From power-on to a running kubelet.
    kubelet_start_latency: Span = Span(1000, 1600)
    volume_attach_latency: Span = Span(5 * SECOND_MS, 15 * SECOND_MS)
    volume_detach_latency: Span = Span(5 * SECOND_MS, 15 * SECOND_MS)
    volume_provision_latency: Span = Span(2 * SECOND_MS, 6 * SECOND_MS)


class NodeGroup(Struct, frozen=True):
    selector: LabelSelector
    min: int = 0
    max: int = 0
    boot_time: Span = Span(90 * SECOND_MS, 90 * SECOND_MS)
    # How long a node may be dead before it is replaced.
    replace_after: Span = Span(10 * MINUTE_MS, 10 * MINUTE_MS)


class GateRule(Struct, frozen=True):
    """Gates new pods, and releases them in order of arrival as quota frees."""

    gate: str
    selector: LabelSelector
    # In the units of `quantity.amount`.
    quota: dict[str, int]
    namespace: str | None = None
    # Pods with the same value of this label are released all at once, or not at all.
    group_by: str | None = None
    group_size: int | None = None

    def covers(self, template: Template) -> bool:
        in_namespace = self.namespace in (None, template.namespace)
        return in_namespace and self.selector.matches(template.labels)


class Traffic(Struct, frozen=True):
    # `NAMESPACE/NAME`
    service: str
    rate_per_second: float


class Config(Struct, frozen=True):
    behaviors: tuple[Behavior, ...] = ()
    # Only what the user set, by field of Settings: it wins over the snapshot's version and flags.
    settings: dict[str, object] = field(default_factory=dict)
    # An operator's kind, and the built-in kind that it acts like.
    owners: dict[str, str] = field(default_factory=dict)
    # None if not declared; empty if declared to be none.
    node_groups: tuple[NodeGroup, ...] | None = None
    gate_rules: tuple[GateRule, ...] = ()
    traffic: tuple[Traffic, ...] = ()
    assume_none: frozenset[str] = frozenset()
    # Plain manifests are being installed, so no webhook holds up the pods that will serve it.
    installing: bool = False
    # A change is being rolled out, which does not wait for the Jobs that were there before it.
    rolling_out: bool = False
