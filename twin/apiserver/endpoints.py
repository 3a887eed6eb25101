"""Which pods a Service sends its requests to, and whether they listen on its target port.

Upstream: k8s.io/endpointslice/utils.go, pkg/proxy/topology.go.
"""

from collections.abc import Sequence

from twin.engine.store import Store, Table
from twin.model.pod import Pod
from twin.model.policy import Service, ServicePort
from twin.model.template import Template
from twin.start.base import Base


def endpoints(store: Store, service: Service, port: ServicePort | None) -> Sequence[Pod]:
    return usable(service, candidates(store, service, port))


def candidates(store: Store, service: Service, port: ServicePort | None) -> Sequence[Pod]:
    """Return a port's endpoints that are ready or serving. Upstream: podToEndpoint."""
    pods = [pod for pod in store.selected(service.namespace, service.selector) if pod.occupies]
    if port and isinstance(port.target, str):
        pods = [pod for pod in pods if _may_name(pod.template, port)]
    return pods if service.spec.publish_not_ready_addresses else [p for p in pods if p.ready]


def usable(service: Service, pods: Sequence[Pod]) -> Sequence[Pod]:
    """Terminating endpoints are the last resort. Upstream: CategorizeEndpoints."""
    if service.spec.publish_not_ready_addresses:
        return pods
    return [pod for pod in pods if not pod.terminating] or pods


def publishes_unready(store: Store, template: Template) -> bool:
    """Whether a Service sends requests to such a pod before it is Ready."""
    return template.namespace in store.services.derived(_publishing_namespaces) and any(
        service.spec.publish_not_ready_addresses for service in store.services_of(template)
    )


def _publishing_namespaces(services: Table[Service]) -> set[str]:
    return {each.namespace for each in services if each.spec.publish_not_ready_addresses}


def is_serving(base: Base, store: Store, service: Service, number: int | None = None) -> bool:
    """Whether a request to this TCP port of the Service, or else to any port, can succeed."""
    ports = [service.tcp_port(number)] if number else service.spec.ports or [None]
    return any(
        pod.serving and listens(base, service, port, pod)
        for port in ports
        if port or not number
        for pod in endpoints(store, service, port)
    )


def called_port(base: Base, key: str) -> int | None:
    """Return the port that a Service's clients call: its first for TCP that worked at time zero."""
    if (service := base.store.services.get(key)) is None:
        return None
    numbers = [p.port for p in service.spec.ports if p.protocol == "TCP"]
    working = (n for n in numbers if is_serving(base, base.store, service, n))
    return next(working, numbers[0] if numbers else None)


def listens(base: Base, service: Service, port: ServicePort | None, pod: Pod) -> bool:
    """Whether the pod has the Service's target port.

    A container may listen on a number that it does not declare. So an undeclared number counts as
    closed only if the pod's predecessor declared the Service's target at time zero.
    """
    if port is None or declares(pod.template, port):
        return True
    if isinstance(port.target, str):
        return _may_name(pod.template, port)
    old = old_port(base, service, port)
    if old is None or not any(container.ports for container in pod.template.long_running):
        return True
    before = predecessor(base, service, pod)
    return before is None or not declares(before.template, old)


def old_port(base: Base, service: Service, port: ServicePort) -> ServicePort | None:
    """Return the same port of the Service as it was at time zero, or the one that it replaces."""
    was = base.store.services.get(service.key)
    ports = was.spec.ports if was else ()
    if len(ports) == len(service.spec.ports) == 1:
        return ports[0]
    return next((old for old in ports if old.address == port.address), None)


def predecessor(base: Base, service: Service, pod: Pod) -> Pod | None:
    """Return a pod that the Service selected at time zero, of the same workload if there is one."""
    known = base.derived(_backends_cache)
    if service.key not in known:
        was = base.store.services.get(service.key)
        pods = base.store.selected(was.namespace, was.selector) if was else []
        known[service.key] = {each.workload: each for each in pods}
    backends = known[service.key]
    return backends.get(pod.workload) or next(iter(backends.values()), None)


def _backends_cache(base: Base) -> dict[str, dict[str, Pod]]:
    return {}


def declares(template: Template, port: ServicePort) -> bool:
    """Whether a container or a sidecar has the target's name or number. Upstream: FindPort."""
    wanted = port.target, port.protocol
    return any(
        wanted in [(p.name, p.protocol) for p in container.excerpt.ports]
        or wanted in [(p.container_port, p.protocol) for p in container.ports]
        for container in template.long_running
    )


def _may_name(template: Template, port: ServicePort) -> bool:
    """A snapshot without excerpts does not have the names of ports."""
    return template.spec.excerpt is None or declares(template, port)
