"""What the twin believes of a cluster's requests, and what its customers lose in a run."""

from typing import Literal, NamedTuple

from msgspec import Struct, field

from twin.refs import ref_of

Tier = Literal["customer", "platform", "background"]
# From the most certain to the least.
CallBasis = Literal["declared", "measured", "inferred"]
# Whether a rule keeps a workload's pods apart.
Spreading = Literal["", "preferred", "loose", "required"]
# How requests fail at one Service. docs/requests.md explains each.
Failure = Literal[
    "not-answering", "no-endpoints", "none-local", "balancer-lag", "lost-node", "stale-proxy",
    "overload", "no-primary",
]  # fmt: skip


class Call(Struct, frozen=True, rename="camel", omit_defaults=True):
    """A workload, as `NAMESPACE/Kind/name`, calls a Service, as `NAMESPACE/name`."""

    caller: str = field(name="from")
    service: str = field(name="to")
    basis: CallBasis
    # The share of the caller's requests that make this call.
    share: float = 1.0
    # Whether its connections stay open, so that it needs no DNS.
    pooled: bool = False
    rate_per_second: float | None = field(default=None, name="rate")
    # The Service's port, and the ordinals of its pods, if the caller names them.
    port: int | None = None
    ordinals: tuple[int, ...] = ()

    @property
    def dismissal(self) -> str:
        """The entry of `behaviors` that marks it as optional."""
        return f"{{workload: {self.caller}, optional: [{self.service}]}}"


class EntryRoute(Struct, frozen=True, rename="camel"):
    """How an entry point's requests reach its Services."""

    # The share of its requests that each Service gets.
    backends: dict[str, float]
    # The Services of the proxies that they pass through, such as an ingress controller's.
    fronts: tuple[str, ...] = ()
    # The add-ons on the way, outermost first.
    through: tuple[str, ...] = ()


class InstalledAddon(Struct, frozen=True, rename="camel"):
    name: str
    workloads: tuple[str, ...]
    mechanisms: tuple[str, ...] = ()


class Manager(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """What would undo an edit of a workload, such as an operator."""

    by: str
    # Where it takes the number of replicas, their placement, and the rest. Empty if it does not.
    replicas: str = ""
    placement: str = ""
    other: str = ""


class Budget(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    # The evictions that it allows while every pod is Ready.
    allows: int
    # Whether it would allow none, however many replicas there were.
    frozen: bool = False
    evicts_unready: bool = False
    # Whether an operator would undo an edit of it.
    managed: bool = False


class Setup(Struct, frozen=True, rename="camel", omit_defaults=True, gc=False):
    """What advice needs to know of a workload."""

    manager: Manager | None = None
    # If its one pod cannot simply run twice: what to do instead.
    singleton: str = ""
    # Whether the only sign of that is that it recreates.
    presumed: bool = False
    budget: Budget | None = None
    over_nodes: Spreading = ""
    over_zones: Spreading = ""
    # Whether its hard spreads leave out the nodes whose taints it does not tolerate.
    honors_taints: bool = False
    # How long its pods stay on a dead node; None means for good.
    toleration_seconds: int | None = 300
    # Whether its pods need a majority.
    votes: bool = False
    autoscaled: bool = False
    probe: bool = False
    pre_stop: bool = False
    recreates: bool = False
    # Whether a rollout stops no pod until a new one is Ready.
    rolls_safely: bool = False
    # Whether it has a disk that only one node can mount.
    disk: bool = False
    # Whether its one pod is on a spot machine.
    spot: bool = False


class Graph(Struct, frozen=True, rename="camel"):
    """The cluster at time zero. A run that does not know it, such as a live one, has it empty."""

    # By the entry point's `NAMESPACE/Kind/name`.
    routes: dict[str, EntryRoute] = field(default_factory=dict)
    calls: tuple[Call, ...] = ()
    # The workloads behind each Service that is named here.
    services: dict[str, tuple[str, ...]] = field(default_factory=dict)
    # The Service of cluster DNS, if the snapshot has it.
    dns: str = ""
    addons: tuple[InstalledAddon, ...] = ()
    # Only the workloads whose tier is not the default one.
    tiers: dict[str, Tier] = field(default_factory=dict)
    default_tier: Tier = "customer"
    # What to do about the PodDisruptionBudgets of a workload whose operator owns them.
    budget_advice: dict[str, str] = field(default_factory=dict)
    # The voters of a quorum that spans several workloads, any one of which it may do without.
    voters: tuple[str, ...] = ()
    # By workload, for those that the run touched, if their pods are meant to keep running.
    setups: dict[str, Setup] = field(default_factory=dict)
    # The zone of each node of the control plane.
    control_plane_zones: tuple[str, ...] = ()

    def tier_of(self, workload: str) -> Tier:
        return self.tiers.get(workload, self.default_tier)


class RootCause(Struct, frozen=True, rename="camel"):
    """A place where requests fail of its own accord, and not because a call of its own does."""

    # None if the Service has no workload behind it.
    workload: str | None
    service: str
    failure: Failure
    # About what it would cost if nothing else failed.
    lost_seconds: float
    # The load balancer or proxy that sent the requests, if one did.
    through: str = ""

    @property
    def ref(self) -> str:
        """The `NAMESPACE/Kind/name` of its workload, or else of its Service."""
        return self.workload or ref_of(self.service, "Service")


class LossRow(NamedTuple):
    """The share of an entry point's requests that fails, from this time until its next row."""

    time_ms: int
    entry_point: str
    error_rate: float


def is_entry_point(target: str) -> bool:
    """Traffic goes to an entry point's `NAMESPACE/Kind/name`, or a Service's `NAMESPACE/name`."""
    return target.count("/") == 2


def declared_name(target: str) -> str:
    """Name the declared traffic to a Service apart from the entry point that the Service may be."""
    return target if is_entry_point(target) else target.replace("/", "/traffic/", 1)
