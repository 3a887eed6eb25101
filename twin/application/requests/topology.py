"""Which of a Service's endpoints the requests that start on a node may go to.

Upstream: pkg/proxy/topology.go, k8s.io/endpointslice/topologycache/topologycache.go,
k8s.io/endpointslice/topologycache/utils.go, k8s.io/endpointslice/trafficdist/trafficdist.go.
"""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from functools import cache
from typing import Final, TypeAlias

from twin.apiserver.endpoints import usable
from twin.engine.store import Store, Table
from twin.model.meta import TOPOLOGY_MODES
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.policy import Service
from twin.model.quantity import CPU, amount

LOCAL: Final = "Local"
_SAME_NODE: Final = "PreferSameNode"
# Upstream constant: overloadThreshold.
_OVERLOAD: Final = 0.2

# Each zone with the fewest endpoints that it must have, or be lent. Empty if there are too few.
_Least: TypeAlias = tuple[tuple[str, int], ...]


def is_topology_aware(service: Service) -> bool:
    spec = service.spec
    return bool(
        spec.internal_traffic_policy == LOCAL or spec.traffic_distribution or _auto(service)
    )


def _auto(service: Service) -> bool:
    modes = [service.metadata.annotations.get(key) for key in TOPOLOGY_MODES]
    return next(filter(None, modes), "") in ("Auto", "auto")


class Routing:
    """Where a Service's requests go, by the node on which they start."""

    def __init__(self, store: Store, service: Service, pods: Sequence[Pod], *, local: bool) -> None:
        """Upstream: CategorizeEndpoints."""
        self._store, self._service = store, service
        self._rest = [] if local else usable(service, pods)
        self._auto, self._hosts = _auto(service), {pod.node for pod in self._rest}
        self._on_node: dict[str, list[Pod]] = {}
        if local or (service.spec.traffic_distribution == _SAME_NODE and not self._auto):
            for pod in pods if local else self._rest:
                self._on_node.setdefault(pod.node, []).append(pod)
        self._least = self._least_now()
        self._in_zone = self._zone_hints()

    def share_out(self, origins: dict[str, float]) -> list[tuple[float, Sequence[Pod]]]:
        """Return each set of endpoints with its share, given the share that starts on each node."""
        on_node, in_zone = self._on_node, self._in_zone
        shares: dict[tuple[str, str], float] = defaultdict(float)
        for name, share in origins.items():
            zone = _zone_of(self._store, name) if in_zone else ""
            place = (name, "") if name in on_node else ("", zone if zone in in_zone else "")
            shares[place] += share
        return [
            (share, usable(self._service, on_node[name]) if name else in_zone.get(zone, self._rest))
            for (name, zone), share in shares.items()
        ]

    def nodes_unlike(self, other: "Routing") -> set[str]:
        """Return the nodes that have other endpoints of their own there."""
        own, others = self._on_node, other._on_node
        return {name for name in own.keys() | others if own.get(name) != others.get(name)}

    def is_outdated_by(self, node: str) -> bool:
        """Whether a change of that node may have changed the hints."""
        return node in self._hosts or self._least != self._least_now()

    def _least_now(self) -> _Least:
        return self._store.nodes.derived(_least_by_zone)(len(self._rest)) if self._auto else ()

    def _zone_hints(self) -> dict[str, list[Pod]]:
        """Return the endpoints that are meant for each zone. Hints count only if all have one."""
        hinted = self._least if self._auto else self._service.spec.traffic_distribution
        # Terminating endpoints, which are the last resort, have no hints.
        if not hinted or any(pod.terminating for pod in self._rest):
            return {}
        zones: defaultdict[str, list[Pod]] = defaultdict(list)
        for pod in self._rest:
            zones[_zone_of(self._store, pod.node)].append(pod)
        if "" in zones:
            return {}
        least = dict(self._least)
        for zone in least:
            while len(zones[zone]) < least[zone]:
                richest = max(zones, key=lambda each: len(zones[each]) - least.get(each, 0))
                zones[zone].append(zones[richest].pop())
        return {zone: pods for zone, pods in zones.items() if pods}


def _zone_of(store: Store, name: str) -> str:
    node = store.nodes.get(name)
    return node.zone if node else ""


def _least_by_zone(nodes: Table[Node]) -> Callable[[int], _Least]:
    """Return how to divide so many endpoints by the zones' CPU. Upstream: getAllocations."""
    cpu: Counter[str] = Counter()
    for node in nodes:
        if node.ready and not node.is_control_plane:
            cpu[node.zone] += amount(CPU, node.allocatable.get(CPU, 0))

    @cache
    def divided(count: int) -> _Least:
        if "" in cpu or len(cpu) < 2 or not all(cpu.values()):
            return ()
        desired = {zone: count * share / cpu.total() for zone, share in cpu.items()}
        least = {zone: math.ceil(each / (1 + _OVERLOAD)) for zone, each in desired.items()}
        return tuple(least.items()) if sum(least.values()) <= count else ()

    return divided
