"""Ingresses, routes, gateways and their classes, all in one shape, and the hosts that pods name."""

from typing import Final, TypeAlias

from msgspec import field

from twin.model.meta import Shape
from twin.refs import ref_of

# The kinds, with the API versions at which a live cluster is asked for them.
ROUTING_KINDS: Final = {
    "Ingress": "networking.k8s.io/v1",
    "IngressClass": "networking.k8s.io/v1",
    "HTTPRoute": "gateway.networking.k8s.io/v1",
    "GRPCRoute": "gateway.networking.k8s.io/v1",
    "Gateway": "gateway.networking.k8s.io/v1",
    "GatewayClass": "gateway.networking.k8s.io/v1",
    "Route": "route.openshift.io/v1",
}


class Host(Shape, frozen=True):
    """A Service that some text names, perhaps with one of its ports, or one of its pods."""

    # `NAMESPACE/NAME`
    service: str
    port: int | None = None
    ordinal: int | None = None


# The hosts that one object names, by where it does: the key of a ConfigMap, or a container's
# variable or arguments. The text itself is never kept.
Mentions: TypeAlias = dict[str, tuple[Host, ...]]
# The place in which a Service names the one that it stands for.
ALIAS: Final = "externalName"


def resolved(key: str, mentions: dict[str, Mentions]) -> str:
    """Return the Service that an ExternalName stands for, or else the Service itself."""
    hosts = mentions.get(ref_of(key, "Service"), {}).get(ALIAS)
    return hosts[0].service if hosts else key


class Backend(Shape, frozen=True):
    # `NAMESPACE/NAME`
    service: str
    # Its share of the route's requests, taking each rule to get the same.
    share: float
    port: int | str | None = None


class Route(Shape, frozen=True):
    """One with backends is an entry point. The others say who handles it."""

    backends: tuple[Backend, ...] = ()
    # The ref of its Gateway or its class.
    parent: str = ""
    controller: str = ""
    # Whether it is the class of Ingresses that name none.
    default: bool = False
    labels: dict[str, str] = field(default_factory=dict)
    annotations: dict[str, str] = field(default_factory=dict)
