"""Reduces an Ingress, a route, a gateway or a class to what the twin reads of it."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any, Final, TypeAlias

from twin.drivers.inputs.snapshot.fields import Json, dig, mappings
from twin.drivers.inputs.snapshot.normalizing import kept_annotations
from twin.model.routes import ROUTING_KINDS, Backend, Route
from twin.refs import group_of

_CLASS: Final = "kubernetes.io/ingress.class"
_DEFAULT_CLASS: Final = "ingressclass.kubernetes.io/is-default-class"
# An Ingress names an action of its controller, and no Service, with this in place of a port.
_ACTION: Final = "use-annotation"
# The backends of one rule: the namespace if it is given, the name, the port and the weight.
_Rule: TypeAlias = list[tuple[Any, Any, Any, Any]]


def is_routing(kind: str, api_version: str) -> bool:
    served = ROUTING_KINDS.get(kind)
    return served is not None and group_of(api_version) in (group_of(served), "extensions")


def route_ref(kind: str, namespace: str, name: str) -> str:
    return f"{'' if kind.endswith('Class') else namespace}/{kind}/{name}"


def decode_route(raw: Json, kind: str, namespace: str) -> Route:
    """What cannot be read is left out, as a controller leaves out a rule that it cannot serve."""
    spec = raw.get("spec")
    labels, annotations = (_texts(dig(raw, "metadata", key)) for key in ("labels", "annotations"))
    rules: list[_Rule] = []
    parent, controller = "", dig(spec, "controller") or dig(spec, "controllerName") or ""
    if kind == "Ingress":
        rules = list(_ingress_rules(spec))
        name = annotations.get(_CLASS) or dig(spec, "ingressClassName")
        parent = f"/IngressClass/{name}" if name else ""
    elif kind == "Gateway":
        parent = f"/GatewayClass/{dig(spec, 'gatewayClassName')}"
    elif kind == "Route":
        # A number here is the pods' port, and only a name is the Service's.
        port = dig(spec, "port", "targetPort")
        port = None if str(port).isdecimal() else port
        targets = mappings([dig(spec, "to")]) + mappings(dig(spec, "alternateBackends"))
        rules = [[(None, to.get("name"), port, to.get("weight", 100)) for to in targets]]
        controller = group_of(ROUTING_KINDS[kind])
    # A route whose parent is a Service steers a mesh's own traffic, and lets no customer in.
    elif gateways := _of_kind(dig(spec, "parentRefs"), "Gateway"):
        parent = f"{gateways[0].get('namespace') or namespace}/Gateway/{gateways[0].get('name')}"
        rules = [
            [
                (to.get("namespace"), to.get("name"), to.get("port"), to.get("weight", 1))
                for to in _of_kind(rule.get("backendRefs"), "Service")
            ]
            for rule in mappings(dig(spec, "rules"))
        ]
    default = annotations.get(_DEFAULT_CLASS) == "true"
    kept = {key: value for key, value in annotations.items() if key in kept_annotations()}
    return Route(_backends(rules, namespace), parent, str(controller), default, labels, kept)


def _of_kind(references: Any, kind: str) -> list[Json]:
    return [each for each in mappings(references) if (each.get("kind") or kind) == kind]


def _texts(value: Any) -> dict[str, str]:
    return {str(k): str(v) for k, v in value.items()} if isinstance(value, dict) else {}


def _ingress_rules(spec: Any) -> Iterator[_Rule]:
    """The default backend counts as one more rule, unless a rule takes every path."""
    rules = mappings(dig(spec, "rules"))
    paths = [path for rule in rules for path in mappings(dig(rule, "http", "paths"))]
    backends = [path.get("backend") for path in paths]
    if all(path.get("path") not in (None, "", "/", "/*") for path in paths):
        backends.append(dig(spec, "defaultBackend") or dig(spec, "backend"))
    for backend in backends:
        given = dig(backend, "service", "port")
        port = dig(given, "number") or dig(given, "name") or dig(backend, "servicePort")
        if port != _ACTION:
            yield [(None, dig(backend, "service", "name") or dig(backend, "serviceName"), port, 1)]


def _backends(rules: list[_Rule], namespace: str) -> tuple[Backend, ...]:
    weighted = [
        [
            (f"{own or namespace}/{name}", port if type(port) in (int, str) else None, weight)
            for own, name, port, weight in rule
            if name and type(weight) is int and weight > 0
        ]
        for rule in rules
    ]
    weighted = [rule for rule in weighted if rule]
    shares: dict[tuple[str, int | str | None], float] = defaultdict(float)
    for rule in weighted:
        total = sum(weight for *_, weight in rule) * len(weighted)
        for service, port, weight in rule:
            shares[service, port] += weight / total
    return tuple(Backend(service, share, port) for (service, port), share in shares.items())
