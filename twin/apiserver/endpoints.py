"""Which pods a Service sends its requests to.

Upstream: k8s.io/endpointslice/utils.go, pkg/proxy/topology.go.
"""

from collections.abc import Sequence

from twin.engine.store import Store
from twin.model.pod import Pod
from twin.model.policy import Service


def endpoints(store: Store, service: Service) -> Sequence[Pod]:
    """Return the ready endpoints, else the terminating ones that are still Ready."""
    # Upstream: podToEndpoint, CategorizeEndpoints.
    pods = [pod for pod in store.selected(service.namespace, service.selector) if pod.occupies]
    if service.spec.publish_not_ready_addresses:
        return pods
    ready = [pod for pod in pods if pod.ready]
    return [pod for pod in ready if not pod.terminating] or ready


def is_serving(store: Store, service: Service) -> bool:
    """Whether a request to the Service can succeed."""
    return any(pod.serving for pod in endpoints(store, service))
