"""What the twin believes of a cluster's requests, and what its customers lose in a run."""

from typing import Literal, NamedTuple

from msgspec import Struct, field

Tier = Literal["customer", "platform", "background"]
# From the most certain to the least.
CallBasis = Literal["declared", "measured", "inferred"]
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


class LossRow(NamedTuple):
    """The share of an entry point's requests that fails, from this time until its next row."""

    time_ms: int
    entry_point: str
    error_rate: float


def declared_name(service: str) -> str:
    """Name the declared traffic to a Service apart from the entry point that the Service may be."""
    return service.replace("/", "/traffic/", 1)
