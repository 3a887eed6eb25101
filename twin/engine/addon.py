"""What an add-on does, as an entry of the catalog says. docs/catalog.md explains each field."""

from typing import Literal

from msgspec import Struct, field

from twin.engine.spans import AT_ONCE, MINUTE_MS, SECOND_MS, Span
from twin.graph import Tier
from twin.model.selector import LabelSelector

Provided = Literal[
    "dns", "network", "services", "volumes", "new-volumes", "storage", "load-balancers", "ingress",
    "mesh", "nodes", "metrics", "operator", "control-plane",
]  # fmt: skip


class Match(Struct, frozen=True):
    """Pods that meet every field given. `image`, `container` and `port` are of one container."""

    selector: LabelSelector | None = None
    # The end of an image's name, without its tag: `etcd` or `istio/pilot`.
    image: str | None = None
    container: str | None = None
    port: int | None = None
    # The kind of the pods' controller.
    owner: str | None = None


class Quorum(Struct, frozen=True):
    # None means that every member votes.
    voters: LabelSelector | None = None
    readiness_follows: bool = True
    clients_fail_over: bool = False


class Primary(Struct, frozen=True):
    # Each marks the primary, as `key=value`. Without any, only the members know who it is.
    labels: tuple[str, ...] = ()
    failover_time: Span = AT_ONCE
    # Whether the failover begins only once the API shows the primary as not Ready.
    waits_for_unready: bool = False
    # Whether its lock is in the API, so that the primary steps down while that cannot be reached.
    needs_api: bool = False
    switchover_time: Span = AT_ONCE
    switches_on_cordon: bool = False


class OwnedBudgets(Struct, frozen=True):
    advice: str = "change the operator's own settings, since it owns this budget"
    # Whether the operator may lift a budget for reasons that the twin cannot see.
    lifts: bool = False


class Manages(Struct, frozen=True):
    """The objects that an operator puts back as they were, and the settings that it takes."""

    # Patterns for their owners, as `Kind.group`. One without an owner goes by its namespace alone.
    kinds: tuple[str, ...] = ()
    namespaces: tuple[str, ...] = ()
    # The operator's name, if it takes only the settings below. Otherwise the owner has the rest.
    by: str = ""
    # Where these are set. `{owner}` stands for the owner's kind and name.
    replicas: str = ""
    placement: str = ""


class Proxy(Struct, frozen=True):
    # Patterns for the names and controllers of the ingress and gateway classes that it serves.
    classes: tuple[str, ...] = ()
    # Whether the calls of the pods that match go through it.
    sidecar: bool = False
    retries: int = 0


class LoadBalancer(Struct, frozen=True):
    classes: tuple[str, ...] = ()
    # It serves the LoadBalancer Services without a class, if the nodes' providerID begins so.
    cloud: str | None = None
    targets: Literal["nodes", "pods"] = "nodes"
    check_interval_ms: int = 10 * SECOND_MS
    check_timeout_ms: int = 5 * SECOND_MS
    unhealthy_threshold: int = 3
    healthy_threshold: int = 2
    # From a change of targets in the API until the load balancer acts on it.
    deregistration_delay: Span = AT_ONCE
    # For some of the fields above, the annotation that overrides it.
    annotations: dict[str, str] = field(default_factory=dict)


class NodePools(Struct, frozen=True):
    """How a provider marks the nodes of its pools, and takes spot machines back."""

    # Each names a node's pool.
    labels: tuple[str, ...] = ()
    spot: tuple[LabelSelector, ...] = ()
    # Its notice also holds for other nodes whose providerID has this scheme.
    cloud: str | None = None
    notice_ms: int = 2 * MINUTE_MS
    on_notice: Literal["drain", "shutdown", "nothing"] = "nothing"
    # Whether a pool has one group of machines in each zone, rather than one across them.
    per_zone: bool = False
    # Whether a pool starts a machine for each one that is terminated.
    replaces_machines: bool = True
    # Whether a Cluster Autoscaler may run where the snapshot does not show it.
    hides_autoscaler: bool = False
    # The preset of the scenario `pool-upgrade` that upgrades a pool as this provider does.
    upgrade: str = "in-place"


class Addon(Struct, frozen=True):
    name: str
    source: str = ""
    match: tuple[Match, ...] = ()
    provides: Provided | None = None
    # From the loss of its controller's leader until another pod may lead.
    lease_time: Span = Span(15 * SECOND_MS, 17 * SECOND_MS)
    # Whether each pod serves only its own node, and for how long it hides its upstream's outage.
    per_node: bool = False
    cache_time: Span = AT_ONCE
    # Whether a reboot clears its network configuration, so that the node waits as a new one does.
    cleared_on_boot: bool = False
    # How long a container that a match names, by its name or image, serves after SIGTERM.
    drain_time: Span | None = None
    # The add-on that moves its primary, replaces its pods, or tells it of new endpoints.
    needs: str | None = None
    # How the names begin of the readiness gates that it injects and opens.
    readiness_gates: tuple[str, ...] = ()
    # Pods with one value of this label form a stateful system. By default, a workload is one.
    group_by: str | None = None
    # The Services that it calls without naming them. `{key}` stands for a label of its pod.
    calls: tuple[str, ...] = ()
    quorum: Quorum | None = None
    primary: Primary | None = None
    budgets: OwnedBudgets | None = None
    proxy: Proxy | None = None
    load_balancer: LoadBalancer | None = None
    node_pools: NodePools | None = None
    # Whether it drains a node whose machine gets a spot notice.
    drains_on_notice: bool = False
    # For each of its kinds, as `Kind.group`, the built-in kind that it acts like.
    owners: dict[str, str] = field(default_factory=dict)
    # Those of its kinds that are workloads, which the user writes and may edit.
    workload_kinds: tuple[str, ...] = ()
    manages: Manages | None = None
    # One replica of it cannot simply become two. This says what to do instead.
    singleton: str = ""
    # The tiers of the workloads that no request is seen to reach, by patterns. The last counts.
    tiers: dict[str, Tier] = field(default_factory=dict)
    # Patterns for the names of emptyDir volumes that hold nothing of value.
    scratch: tuple[str, ...] = ()
    optional: bool = False


def owners_of(addons: tuple[Addon, ...]) -> dict[str, str]:
    return {kind: acts_like for addon in addons for kind, acts_like in addon.owners.items()}
