"""Reads from a live entry point where its requests must go.

They always go to the address in its status. Its host name alone may lead to another cluster.
"""

from typing import Final, NamedTuple

from twin.drivers.inputs.snapshot.fields import dig, mappings
from twin.drivers.live.client import Json, LiveCluster
from twin.drivers.live.resources import RESOURCES, discover
from twin.errors import RefusedError
from twin.model.routes import ROUTING_KINDS
from twin.refs import split_ref

PORTS: Final = {"http": 80, "https": 443}


class Way(NamedTuple):
    address: str | None
    scheme: str = "http"
    host: str | None = None
    port: int | None = None
    path: str | None = None

    @property
    def url(self) -> str:
        host = self.host or self.address or ""
        port = "" if self.port in (None, PORTS[self.scheme]) else f":{self.port}"
        return f"{self.scheme}://{f'[{host}]' if ':' in host else host}{port}{self.path or ''}"


def to_port(address: str | None, port: int) -> Way:
    return Way(address, "https" if port == PORTS["https"] else "http", port=port)


def way_to(cluster: LiveCluster, entry_point: str) -> Way:
    """Take its first rule, or raise RefusedError."""
    namespace, kind, name = split_ref(entry_point)
    found = _read(cluster, kind, namespace, name)
    match kind:
        case "Service":
            ports = mappings(dig(found, "spec", "ports"))
            tcp = [each["port"] for each in ports if each["protocol"] == "TCP"]
            if not tcp:
                raise RefusedError("it has no TCP port")
            way = to_port(_balancer(found), tcp[0])
        case "Ingress":
            way = _to_ingress(found)
        case "HTTPRoute":
            way = _through_gateway(cluster, found)
        case "Route":
            spec = found["spec"]
            address = _first(found, "status", "ingress").get("routerCanonicalHostname")
            scheme = "https" if spec.get("tls") else "http"
            way = Way(address, scheme, spec.get("host"), path=spec.get("path"))
        case _:
            raise RefusedError(f"a {kind} takes no plain GET, so it needs a locustfile too")
    if not way.address:
        raise RefusedError("no address is published for it")
    if any(sign in way.url for sign in "*()$|^ "):
        raise RefusedError("its host or path is a pattern")
    return way


def _to_ingress(ingress: Json) -> Way:
    rule = _first(ingress, "spec", "rules")
    scheme = "https" if dig(ingress, "spec", "tls") else "http"
    path = _first(rule, "http", "paths").get("path")
    return Way(_balancer(ingress), scheme, rule.get("host"), path=path)


def _through_gateway(cluster: LiveCluster, route: Json) -> Way:
    parents = mappings(dig(route, "spec", "parentRefs"))
    parent = next(each for each in parents if each.get("kind", "Gateway") == "Gateway")
    namespace = parent.get("namespace") or route["metadata"]["namespace"]
    gateway = _read(cluster, "Gateway", namespace, parent["name"])
    listeners = [
        each
        for each in mappings(dig(gateway, "spec", "listeners"))
        if each["protocol"].lower() in PORTS
        and parent.get("sectionName") in (None, each["name"])
        and parent.get("port") in (None, each["port"])
    ]
    if not listeners:
        raise RefusedError("its Gateway has no HTTP listener for it")
    # Where there are both, plain HTTP often only redirects.
    listener = max(listeners, key=lambda each: each["protocol"] == "HTTPS")
    hosts = dig(route, "spec", "hostnames") or [listener.get("hostname")]
    path = dig(_first(_first(route, "spec", "rules"), "matches"), "path", "value")
    address = _first(gateway, "status", "addresses").get("value")
    return Way(address, listener["protocol"].lower(), hosts[0], listener["port"], path)


def _balancer(found: Json) -> str | None:
    published = _first(found, "status", "loadBalancer", "ingress")
    return published.get("ip") or published.get("hostname")


def _first(found: Json, *path: str) -> Json:
    return next(iter(mappings(dig(found, *path))), {})


def _read(cluster: LiveCluster, kind: str, namespace: str, name: str) -> Json:
    """The role that reads a cluster may list, and may not get."""
    resource = RESOURCES.get(kind) or discover(cluster, ROUTING_KINDS[kind], kind)
    named = {"fieldSelector": f"metadata.name={name}"}
    if not (found := resource and _first(cluster.get(resource.path(namespace), named), "items")):
        raise RefusedError(f"the cluster has no {kind} {namespace}/{name}")
    return found
