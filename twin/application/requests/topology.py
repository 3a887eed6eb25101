"""Which of a Service's endpoints the requests that start on a node may go to.

Upstream: pkg/proxy/topology.go, k8s.io/endpointslice/topologycache/topologycache.go,
k8s.io/endpointslice/topologycache/utils.go, k8s.io/endpointslice/trafficdist/trafficdist.go.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Final

from twin.apiserver.endpoints import usable
from twin.engine.store import Store
from twin.model.meta import TOPOLOGY_MODES
from twin.model.pod import Pod
from twin.model.policy import Service
from twin.model.quantity import CPU, amount

LOCAL: Final = "Local"
_SAME_NODE: Final = "PreferSameNode"
# Upstream constant: overloadThreshold.
_OVERLOAD: Final = 0.2


def is_topology_aware(service: Service) -> bool:
    spec = service.spec
    return bool(
        spec.internal_traffic_policy == LOCAL or spec.traffic_distribution or _auto(service)
    )


def _auto(service: Service) -> bool:
    modes = [service.metadata.annotations.get(key) for key in TOPOLOGY_MODES]
    return next(filter(None, modes), "") in ("Auto", "auto")


def share_out(
    store: Store, service: Service, pods: Sequence[Pod], origins: dict[str, float], *, local: bool
) -> list[tuple[float, Sequence[Pod]]]:
    """Return each set of endpoints, with the share of the requests that it gets.

    `origins` has the share that starts on each node. Upstream: CategorizeEndpoints.
    """
    everywhere = usable(service, pods)
    on_node: defaultdict[str, list[Pod]] = defaultdict(list)
    in_zone: dict[str, list[Pod]] = {}
    if local or (service.spec.traffic_distribution == _SAME_NODE and not _auto(service)):
        for pod in pods if local else everywhere:
            on_node[pod.node].append(pod)
    # Terminating endpoints, which are the last resort, have no hints.
    if not local and not any(pod.terminating for pod in everywhere):
        in_zone = _zone_hints(store, service, everywhere)
    shares: dict[tuple[str, str], float] = defaultdict(float)
    for name, share in origins.items():
        zone = _zone_of(store, name) if in_zone else ""
        shares[(name, "") if name in on_node else ("", zone if zone in in_zone else "")] += share
    rest = [] if local else everywhere
    return [
        (share, usable(service, on_node[name]) if name else in_zone.get(zone, rest))
        for (name, zone), share in shares.items()
    ]


def _zone_of(store: Store, name: str) -> str:
    node = store.nodes.get(name)
    return node.zone if node else ""


def _zone_hints(store: Store, service: Service, pods: Sequence[Pod]) -> dict[str, list[Pod]]:
    """Return the endpoints that are meant for each zone. Hints count only if all have one."""
    if not (_auto(service) or service.spec.traffic_distribution):
        return {}
    zones: defaultdict[str, list[Pod]] = defaultdict(list)
    for pod in pods:
        zones[_zone_of(store, pod.node)].append(pod)
    if "" in zones:
        return {}
    return _allocated(store, zones, len(pods)) if _auto(service) else dict(zones)


def _allocated(
    store: Store, zones: defaultdict[str, list[Pod]], count: int
) -> dict[str, list[Pod]]:
    """Lend endpoints to zones by their share of CPU. Upstream: getAllocations."""
    cpu: Counter[str] = Counter()
    for node in store.nodes:
        if node.ready and not node.is_control_plane:
            cpu[node.zone] += amount(CPU, node.allocatable.get(CPU, 0))
    if "" in cpu or len(cpu) < 2 or not all(cpu.values()):
        return {}
    desired = {zone: count * share / cpu.total() for zone, share in cpu.items()}
    least = {zone: math.ceil(each / (1 + _OVERLOAD)) for zone, each in desired.items()}
    if sum(least.values()) > count:
        return {}
    for zone in least:
        while len(zones[zone]) < least[zone]:
            richest = max(zones, key=lambda each: len(zones[each]) - least.get(each, 0))
            zones[zone].append(zones[richest].pop())
    return {zone: pods for zone, pods in zones.items() if pods}
