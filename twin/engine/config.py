"""What a snapshot cannot tell: behaviors, flags, timings, operators and node groups."""

from typing import Final, NamedTuple

from msgspec import Struct, field

from twin.engine.addon import Addon, owners_of
from twin.engine.spans import HOUR_MS, MINUTE_MS, SECOND_MS, Span
from twin.graph import CallBasis, Tier
from twin.model.selector import LabelSelector
from twin.model.template import Template

# Our own: a run that never settles is cut short here.
HORIZON_MS: Final = 7 * 24 * HOUR_MS


class CallRule(Struct, frozen=True):
    """A call that a behavior names. `twin.graph.Call` explains the fields."""

    # `NAMESPACE/NAME`
    service: str
    basis: CallBasis = "declared"
    share: float = 1.0
    pooled: bool = False
    rate_per_second: float | None = None


class Behavior(Struct, frozen=True):
    """What the matching containers do. A field at None is left to other behaviors, or guessed."""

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
    # Its exit code when it stops on SIGTERM.
    stop_code: int | None = None
    # NEVER means that the image cannot be pulled.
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
    # The Services that each request calls, and the keys of those whose calls may fail harmlessly.
    calls: tuple[CallRule, ...] | None = None
    optional: tuple[str, ...] | None = None


class Settings(Struct, frozen=True):
    """The flags of Kubernetes' components, then latencies. Each field is a profile setting."""

    # Upstream constant: the default in v1.34 of the flag of each name, in kube-controller-manager
    # or, for the two tolerations, in kube-apiserver.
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

    # Upstream constant: the default in v1.34 of each KubeletConfiguration field.
    node_lease_duration_seconds: int = 40
    max_container_restart_period_ms: int = 5 * MINUTE_MS
    shutdown_grace_period_ms: int = 0
    shutdown_grace_period_critical_pods_ms: int = 0
    eviction_pressure_transition_period_ms: int = 5 * MINUTE_MS
    serialize_image_pulls: bool = True

    # From a write to a controller's reaction.
    # Measured: drain-one-at-a-time, drain-two-nodes. An evicted pod is replaced in 10 to 70 ms.
    controller_latency: Span = Span(10, 50)
    # From binding to the first container's start, if the volumes and the image are there.
    # Measured: drain-no-room. Pods are Ready in 0.6 to 1.4 s, of which the relist is up to 1 s.
    pod_start_latency: Span = Span(300, 700)
    # From a change of endpoints to kube-proxy's new rules.
    # Assumed: the recordings count failed requests only by the second.
    endpoint_latency: Span = Span(50, 300)
    # From power-on to a running kubelet.
    # Measured: node-reboot. The kubelet first posts a pod's status after 1.3 to 1.4 s.
    kubelet_start_latency: Span = Span(1000, 1600)
    # Assumed: these three stand for a cloud's disks, which no recording has.
    volume_attach_latency: Span = Span(5 * SECOND_MS, 15 * SECOND_MS)
    volume_detach_latency: Span = Span(5 * SECOND_MS, 15 * SECOND_MS)
    volume_provision_latency: Span = Span(2 * SECOND_MS, 6 * SECOND_MS)


class Reconnect(NamedTuple):
    """How long a kubelet takes to find the API server again, once it can be reached."""

    # Assumed: the recordings do not watch Leases, so they do not show when one is renewed.
    lease: Span
    pod_watch: Span
    # This one counts from when the watch of pods has resumed.
    node_status: Span


# The timings below are like the latencies above, but no profile can set them.

# A kubelet gives up a silent connection within 45 s. It then retries its watches after 1 s,
# doubling to 30-60 s. So after an outage longer than this, its next retry is usually far off.
# Measured: node-partition-evicts, node-partition-heals. It is prompt after 70 s, late after 85 s.
LONG_OUTAGE_MS: Final = 75 * SECOND_MS
# Measured: node-partition-evicts, node-partition-lengths. Pods are back in 1 to 8 s.
PROMPT_RECONNECT: Final = Reconnect(Span(0, 3000), Span(500, 6000), Span(500, 7000))
# Measured: node-partition-heals, node-partition-lengths. Pods are back in 5 to 38 s, once in 57 s.
LATE_RECONNECT: Final = Reconnect(Span(0, 7000), Span(5000, 35_000), Span(2000, 14_000))
# Upstream constant: nodeLeaseRenewIntervalFraction, which is 0.25.
RENEWALS_PER_LEASE: Final = 4
# Upstream constant: the jitter of 0.04 in the lease controller's Run, which adds 2% on average.
LEASE_JITTER_PERCENT: Final = 2
# Assumed: a kubelet's watch delivers a change to a pod in this time.
KUBELET_WATCH_MS: Final = 20
# Assumed: a container starts this long after the kubelet has decided to start it.
LAUNCH_MS: Final = 50
# A starting pod keeps this many cores busy, so pods that start together slow each other down.
# Measured: drain-many-pods. Five pods on two cores all turn Ready together, after about 3 s.
CORES_PER_POD_START: Final = 2
# Assumed: however many others start beside it, a pod's sandbox takes no longer than this.
LONGEST_SANDBOX_MS: Final = 10 * SECOND_MS
# From the exit of a stopped pod's last container until the pod has its terminal phase.
# Measured: drain-no-room, drain-single-replica. It takes 0.17 to 0.37 s from the eviction.
TEARDOWN_MS: Final = 200
# From a container's exit until the API shows it. Calibration and replay subtract this.
# Measured: rollout, container-killed. It is mostly 0.3 to 0.5 s after a stop, 0.1 to 1.3 s else.
EXIT_NOTICE_MS: Final = 400
# A snapshot may still show a container running this long after its exit. Timestamps are cut to
# whole seconds, the kubelet relists and posts, and pods are listed before the newest Lease is.
# Assumed: about a second for each of those.
SNAPSHOT_LAG_MS: Final = 4 * SECOND_MS
# Assumed: a pod that is this far past its grace period has been killed, even if its object stays.
KILL_LAG_MS: Final = MINUTE_MS
# One request of the taint eviction controller, which sends three for each pod.
# Measured: node-crash. Pods are deleted 10 to 100 ms after their toleration has run out.
TAINT_EVICTION_REQUEST_MS: Final = 15


# Assumed: a machine takes this long from its launch until its node registers.
BOOT_TIME: Final = Span(90 * SECOND_MS, 90 * SECOND_MS)


class MachineType(Struct, frozen=True):
    """A type that Karpenter may launch, beside those that the cluster shows."""

    name: str
    # In the units of `quantity.amount`.
    allocatable: dict[str, int]
    labels: dict[str, str] = field(default_factory=dict)


class NodeGroup(Struct, frozen=True):
    selector: LabelSelector
    min: int = 0
    max: int = 0
    # Assumed: both times differ by provider, so a profile should give them.
    boot_time: Span = BOOT_TIME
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
    # A Service's `NAMESPACE/NAME`, or an entry point's `NAMESPACE/Kind/name`.
    target: str
    rate_per_second: float


class TierRule(Struct, frozen=True):
    tier: Tier
    namespace: str | None = None
    # `Kind/name`
    workload: str | None = None
    selector: LabelSelector | None = None


class Config(Struct, frozen=True):
    behaviors: tuple[Behavior, ...] = ()
    # The fields of Settings that the user set. They override the snapshot's flags and the defaults.
    settings: dict[str, object] = field(default_factory=dict)
    # For an operator's kind, the built-in kind that it acts like, such as CloneSet: Deployment.
    owners: dict[str, str] = field(default_factory=dict)
    # None if not declared; empty if declared to be none.
    node_groups: tuple[NodeGroup, ...] | None = None
    machine_types: tuple[MachineType, ...] = ()
    gate_rules: tuple[GateRule, ...] = ()
    traffic: tuple[Traffic, ...] = ()
    # The catalog, with the user's own entries.
    addons: tuple[Addon, ...] = ()
    # The last rule that matches a workload decides.
    tiers: tuple[TierRule, ...] = ()
    assume_none: frozenset[str] = frozenset()
    # The blind spots that are declared to change nothing, such as `Kafka.majority`.
    assume_inert: frozenset[str] = frozenset()
    # While manifests are installed, webhooks are skipped: one could block its own backend's pods.
    installing: bool = False
    # While a change is rolled out, the run does not wait for the Jobs that were already there.
    rolling_out: bool = False

    @property
    def all_owners(self) -> dict[str, str]:
        """The catalog's kinds, each with its group, and then the user's."""
        return owners_of(self.addons) | self.owners
