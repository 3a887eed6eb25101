"""Which pods a Service sends its requests to, and whether they listen on its target port.

Upstream: k8s.io/endpointslice/utils.go, pkg/proxy/topology.go.
"""

from collections.abc import Sequence

from twin.engine.store import Store
from twin.model.pod import Pod
from twin.model.policy import Service, ServicePort
from twin.model.template import Template
from twin.start.base import Base


def endpoints(store: Store, service: Service, port: ServicePort | None) -> Sequence[Pod]:
    """Return a port's ready endpoints, else the terminating ones that are still Ready."""
    # Upstream: podToEndpoint, CategorizeEndpoints.
    pods = [pod for pod in store.selected(service.namespace, service.selector) if pod.occupies]
    if port and isinstance(port.target, str):
        pods = [pod for pod in pods if _may_name(pod.template, port)]
    if service.spec.publish_not_ready_addresses:
        return pods
    ready = [pod for pod in pods if pod.ready]
    return [pod for pod in ready if not pod.terminating] or ready


def is_serving(base: Base, store: Store, service: Service) -> bool:
    """Whether a request to any port of the Service can succeed."""
    return any(
        pod.serving and listens(base, service, port, pod)
        for port in service.spec.ports or (None,)
        for pod in endpoints(store, service, port)
    )


def listens(base: Base, service: Service, port: ServicePort | None, pod: Pod) -> bool:
    """Whether the pod has the Service's target port.

    A container may listen on a number that it does not declare. So an undeclared number counts as
    closed only if the workload declared the Service's target at time zero.
    """
    if port is None or declares(pod.template, port):
        return True
    if isinstance(port.target, str):
        return _may_name(pod.template, port)
    old = old_port(base, service, port)
    if old is None or not any(container.ports for container in pod.template.long_running):
        return True
    return not any(declares(each.template, old) for each in base.observed_pods(pod.workload)[:1])


def old_port(base: Base, service: Service, port: ServicePort) -> ServicePort | None:
    """Return the same port of the Service as it was at time zero."""
    was = base.store.services.get(service.key)
    same = (
        (p for p in was.spec.ports if (p.port, p.protocol) == (port.port, port.protocol))
        if was
        else ()
    )
    return next(iter(same), None)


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
