"""Services, budgets and the rules that admit pods."""

from msgspec import field

from twin.model.admission_policy import ResourceRule
from twin.model.meta import Object, Shape
from twin.model.node import Toleration
from twin.model.quantity import IntOrPercent, Quantity, scaled
from twin.model.selector import LabelSelector


class Namespace(Object, frozen=True):
    namespaced = False


class ServicePort(Shape, frozen=True):
    port: int
    protocol: str = "TCP"
    # The number or name of a port of the pods. It defaults to `port`.
    target_port: int | str | None = None
    name: str = ""
    app_protocol: str = ""

    @property
    def target(self) -> int | str:
        return self.target_port or self.port

    @property
    def is_opaque(self) -> bool:
        """Whether it declares a protocol other than HTTP, by `appProtocol` or by its name."""
        word = (self.app_protocol or self.name).lower().partition("-")[0]
        return word in ("tcp", "tls", "https", "mongo", "mysql", "redis", "postgres", "postgresql")

    @property
    def address(self) -> str:
        return f"{self.port}/{self.protocol}"


class ServiceSpec(Shape, frozen=True):
    selector: dict[str, str] = field(default_factory=dict)
    ports: tuple[ServicePort, ...] = ()
    cluster_ip: str = field(default="", name="clusterIP")
    publish_not_ready_addresses: bool = False
    type: str = "ClusterIP"
    load_balancer_class: str = ""
    internal_traffic_policy: str = "Cluster"
    external_traffic_policy: str = "Cluster"
    traffic_distribution: str = ""


class Service(Object, frozen=True):
    spec: ServiceSpec = field(default_factory=ServiceSpec)

    @property
    def selector(self) -> LabelSelector | None:
        return LabelSelector(self.spec.selector) if self.spec.selector else None

    @property
    def headless(self) -> bool:
        return self.spec.cluster_ip == "None"

    def tcp_port(self, wanted: int | str | None = None) -> ServicePort | None:
        """Return the port of this number or name, or else the first."""
        ports = (port for port in self.spec.ports if port.protocol == "TCP")
        return next((port for port in ports if wanted in (None, port.port, port.name)), None)


class BudgetSpec(Shape, frozen=True):
    selector: LabelSelector | None = None
    min_available: IntOrPercent | None = None
    max_unavailable: IntOrPercent | None = None
    unhealthy_pod_eviction_policy: str = "IfHealthyBudget"


class PodDisruptionBudget(Object, frozen=True):
    """Its status is never read: the twin computes it from the pods."""

    served_at = "policy/v1"

    spec: BudgetSpec = BudgetSpec()

    @property
    def selector(self) -> LabelSelector | None:
        return self.spec.selector

    def allows(self, pods: int) -> int:
        """Return how many evictions it allows while it has so many pods, all of them Ready."""
        if (most := self.spec.max_unavailable) is not None:
            return scaled(most, pods, round_up=True)
        return max(pods - scaled(self.spec.min_available or 0, pods, round_up=True), 0)


class PriorityClass(Object, frozen=True):
    namespaced = False
    served_at = "scheduling.k8s.io/v1"

    value: int = 0
    global_default: bool = False
    preemption_policy: str = "PreemptLowerPriority"


class Overhead(Shape, frozen=True):
    pod_fixed: dict[str, Quantity] = field(default_factory=dict)


class RuntimeScheduling(Shape, frozen=True):
    node_selector: dict[str, str] = field(default_factory=dict)
    tolerations: tuple[Toleration, ...] = ()


class RuntimeClass(Object, frozen=True):
    namespaced = False
    served_at = "node.k8s.io/v1"

    overhead: Overhead = field(default_factory=Overhead)
    scheduling: RuntimeScheduling = field(default_factory=RuntimeScheduling)


class ScopeRequirement(Shape, frozen=True):
    scope_name: str
    operator: str = "Exists"
    values: tuple[str, ...] = ()


class ScopeSelector(Shape, frozen=True):
    match_expressions: tuple[ScopeRequirement, ...] = ()


class QuotaSpec(Shape, frozen=True):
    hard: dict[str, Quantity] = field(default_factory=dict)
    scopes: tuple[str, ...] = ()
    scope_selector: ScopeSelector = ScopeSelector()


class ResourceQuota(Object, frozen=True):
    spec: QuotaSpec = field(default_factory=QuotaSpec)


class LimitRangeItem(Shape, frozen=True):
    type: str = "Container"
    default: dict[str, Quantity] = field(default_factory=dict)
    default_request: dict[str, Quantity] = field(default_factory=dict)
    min: dict[str, Quantity] = field(default_factory=dict)
    max: dict[str, Quantity] = field(default_factory=dict)
    max_limit_request_ratio: dict[str, Quantity] = field(default_factory=dict)


class LimitRangeSpec(Shape, frozen=True):
    limits: tuple[LimitRangeItem, ...] = ()


class LimitRange(Object, frozen=True):
    spec: LimitRangeSpec = LimitRangeSpec()


class ServiceReference(Shape, frozen=True):
    namespace: str
    name: str
    port: int | None = None


class ClientConfig(Shape, frozen=True):
    """Without a Service, the webhook is called by URL and lives outside the cluster."""

    service: ServiceReference | None = None


class MatchCondition(Shape, frozen=True):
    name: str


class Webhook(Shape, frozen=True):
    name: str
    client_config: ClientConfig = ClientConfig()
    failure_policy: str = "Fail"
    rules: tuple[ResourceRule, ...] = ()
    namespace_selector: LabelSelector = field(default_factory=LabelSelector)
    object_selector: LabelSelector = field(default_factory=LabelSelector)
    match_conditions: tuple[MatchCondition, ...] = ()
    timeout_seconds: int = 10

    @property
    def service_key(self) -> str:
        """`NAMESPACE/NAME` of the Service that answers it; empty if it is called by URL."""
        service = self.client_config.service
        return f"{service.namespace}/{service.name}" if service else ""


class ValidatingWebhookConfiguration(Object, frozen=True):
    namespaced = False
    served_at = "admissionregistration.k8s.io/v1"

    webhooks: tuple[Webhook, ...] = ()


class MutatingWebhookConfiguration(ValidatingWebhookConfiguration, frozen=True):
    """It has the same fields, as far as the twin reads them."""
