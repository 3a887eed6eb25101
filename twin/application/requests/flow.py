"""The requests on one path: the endpoints that they are sent to, and the share that is answered.

No upstream file: requests are shares here, and are never sent one by one.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence, Set
from math import prod
from typing import NamedTuple

from twin.application.paths import Path
from twin.application.requests.endpoints import Endpoints, identity
from twin.application.requests.targets import Targets
from twin.application.requests.topology import is_topology_aware
from twin.engine.clock import Timer
from twin.engine.store import Table
from twin.graph import Failure
from twin.model.node import NO_LOAD_BALANCER, Node
from twin.model.pod import Pod
from twin.world import World


class Step(NamedTuple):
    """From this time on, the pods of each workload answer this share of the requests."""

    time_ms: int
    answered: dict[str, float]
    # The rest fail: in what way, and for want of which workload's pods.
    failing: float = 0.0
    failure: Failure = "not-answering"
    culprit: str | None = None


class _Pool(NamedTuple):
    """Endpoints that get a share of the requests evenly."""

    share: float
    pods: dict[str, Pod]
    sizes: Counter[str]


class Flow:
    def __init__(
        self,
        world: World,
        path: Path,
        endpoints: Endpoints,
        unreachable: Set[str],
        on_regroup: Callable[["Flow"], None],
    ) -> None:
        """`unreachable` holds the nodes that no request gets to."""
        self._world, self.path, self.endpoints = world, path, endpoints
        self._answers = endpoints.answers
        self._unreachable, self._on_regroup = unreachable, on_regroup
        self._draws = world.draws("endpoints")
        addon = world.addons.by_name.get(path.proxy)
        self._retries = addon.proxy.retries if addon and addon.proxy else 0
        service = world.store.services.get(path.service)
        port = service.tcp_port(endpoints.port) if service else None
        if addon and addon.proxy and addon.proxy.sidecar and port and port.is_opaque:
            self._retries = 0  # A mesh retries only HTTP.
        self._targets = path.balancer and Targets(
            world.clock, self._draws, path.service, path.balancer, self.regroup_soon
        )
        # Each pod that has ever been a load balancer's target, and the nodes of the client's pods.
        self._seen: dict[str, Pod] = {}
        self._origins: Sequence[str] = ()
        self._pools: list[_Pool] = []
        # The pods in the pools; those of them that do not answer; and the part of its requests
        # that each overloaded one drops.
        self.routed: dict[str, Pod] = {}
        self._silent: dict[str, None] = {}
        self.dropping: dict[str, float] = {}
        self._lost_nodes = False
        self.has_primary = True
        # The workloads that it has ever sent to, and whether a proxy has had to retry.
        self.workloads: dict[str, None] = {}
        self.retried = False
        self.steps: list[Step] = []
        # The share that failed before the run did anything.
        self.usual = 0.0
        self._cache: Timer | None = None
        endpoints.on_change.append(self._routing_changed)
        endpoints.on_missed.append(self.measure)

    @property
    def is_located(self) -> bool:
        """Whether it matters which nodes are up, or on which the client runs."""
        path = self.path
        if path.balancer:
            return not path.balancer.to_pods
        return path.client is not None and (path.local or is_topology_aware(self.endpoints.service))

    def _routing_changed(self, nodes: Set[str] | None) -> None:
        if nodes is None or not self._origins or not nodes.isdisjoint(self._origins):
            self.regroup()

    def regroup_soon(self) -> None:
        self._world.clock.soon(self.regroup)

    def regroup(self) -> None:
        self._pools = [
            _Pool(share, {identity(pod): pod for pod in pods}, Counter(p.workload for p in pods))
            for share, pods in self._shared_out()
        ]
        self.routed = {key: pod for pool in self._pools for key, pod in pool.pods.items()}
        self._silent = {key: None for key, pod in self.routed.items() if not self._answers(pod)}
        self.workloads |= dict.fromkeys(ref for pool in self._pools for ref in pool.sizes)
        self._on_regroup(self)

    def _shared_out(self) -> list[tuple[float, Sequence[Pod]]]:
        world, path, endpoints = self._world, self.path, self.endpoints
        nodes: Collection[str] = ()
        self._origins = ()
        if self._targets and not self.is_located:
            return [(1, self._target_pods(self._targets))]
        if self._targets:
            nodes = self._target_nodes(self._targets)
            if nodes and not (endpoints.local or is_topology_aware(endpoints.service)):
                # All nodes send alike, so only their number matters.
                live = len(nodes) - len(nodes & self._unreachable)
                self._lost_nodes = live < len(nodes)
                return [(live / len(nodes), endpoints.usable)] if live else []
            nodes = sorted(nodes)
        elif self.is_located and path.client:
            nodes = self._origins = [pod.node for pod in world.pods_of(path.client) if pod.serving]
        elif self.is_located:
            nodes = [name for name in world.store.nodes.keys() if name not in self._unreachable]
        if not nodes:
            return [(1, endpoints.usable)]
        counts = Counter(name for name in nodes if name not in self._unreachable)
        self._lost_nodes = counts.total() < len(nodes)
        return endpoints.routing.share_out({name: n / len(nodes) for name, n in counts.items()})

    def _target_pods(self, targets: Targets) -> list[Pod]:
        """A pod that has stopped has lost its address, so every check that fails times out."""
        wanted, seen = {identity(pod): pod for pod in self.endpoints.usable}, self._seen
        seen |= wanted
        keys = targets.in_rotation(
            wanted.keys(), lambda keys: {key for key in keys if self._answers(seen[key])}, None
        )
        return [seen[key] for key in sorted(keys)]

    def _target_nodes(self, targets: Targets) -> Set[str]:
        """Under the Local policy, only a node with a ready endpoint passes the health check."""
        hosts = {pod.node for pod in self.endpoints.pods if not pod.terminating}
        return targets.in_rotation(
            self._world.store.nodes.derived(_balanced),
            lambda names: (hosts if self.endpoints.local else names) - self._unreachable,
            self._unreachable,
        )

    def note_serving(self, pod: Pod, key: str) -> bool:
        """The pod of this identity has begun or ceased to serve. Return whether it is routed to."""
        if self._targets and key in self._seen:
            self.regroup_soon()
        if key not in self.routed:
            return False
        if self._answers(pod):
            self._silent.pop(key, None)
        else:
            self._silent[key] = None
        return True

    def _reaching(self, pool: _Pool) -> tuple[float, list[str]]:
        """Return the share of the requests that each live pod gets, and the pods that are not."""
        size, silent = len(pool.pods), [key for key in self._silent if key in pool.pods]
        if len(silent) == size:
            return 0, silent
        # Each try goes to a pod that has not been tried.
        tries = min(len(silent) + 1, size if self.path.fails_over else self._retries + 1)
        missed = prod((len(silent) - i) / (size - i) for i in range(tries))
        return pool.share * (1 - missed) / (size - len(silent)), silent

    def shares(self) -> dict[str, float]:
        """Return the share of the requests that reaches each pod."""
        shares: dict[str, float] = dict.fromkeys(self.routed, 0)
        for pool in self._pools:
            share = self._reaching(pool)[0]
            for key in pool.pods.keys() - self._silent.keys():
                shares[key] += share
        return shares

    def measure(self) -> None:
        """Work out what is answered now, and note it if that has changed."""
        answered: dict[str, float] = {}
        for pool in self._pools if self.has_primary else ():
            share, silent = self._reaching(pool)
            self.retried = self.retried or bool(self._retries and silent and share)
            left: dict[str, float] = dict(pool.sizes)
            for key, part in (self.dropping | dict.fromkeys(silent, 1)).items():
                if key in pool.pods:
                    left[pool.pods[key].workload] -= part
            for ref, count in left.items():
                answered[ref] = answered.get(ref, 0) + share * count
        answered = {ref: round(share, 12) for ref, share in answered.items()}
        failing = max(0, round(1 - sum(answered.values()), 9))
        step = Step(self._world.clock.now_ms, answered, failing, *(self._why() if failing else ()))
        if not (self._is_cached(step) or (self.steps and self.steps[-1][1:] == step[1:])):
            self.steps.append(step)

    def _is_cached(self, step: Step) -> bool:
        """Whether a cache still hides the failure."""
        if not (self.path.cache_time.high_ms and self.steps):
            return False
        if not step.failing and self._cache:
            self._cache.cancel()
            self._cache = None
        elif step.failing and not self._cache:
            kept_ms = self._draws.span_ms(self.path.cache_time, self.path.service, 3)
            self._cache = self._world.clock.after(kept_ms, self.measure)
        return bool(self._cache and self._cache.armed)

    def _why(self) -> tuple[Failure, str | None]:
        endpoints, registrar = self.endpoints, self.endpoints.registrar
        lost = next((self.routed[key] for key in (*self._silent, *self.dropping)), None)
        culprit = lost.workload if lost else next(reversed(self.workloads), None)
        if not self.has_primary:
            return "no-primary", culprit
        if endpoints.stale and registrar is None:
            return "stale-proxy", culprit
        if endpoints.stale and registrar and len(self._silent) == len(self.routed):
            # While a target answers, the health checks make up for the controller.
            return "stale-proxy", next(iter(registrar.workloads))
        if not endpoints.pods:
            return "no-endpoints", culprit
        if lost and not self._silent:
            return "overload", culprit
        if self._lost_nodes:
            return "lost-node", culprit
        if self._targets and not (lost and identity(lost) in map(identity, endpoints.usable)):
            return "balancer-lag", culprit
        return "not-answering" if lost else "none-local", culprit


def _balanced(nodes: Table[Node]) -> set[str]:
    """Return the nodes that load balancers may send to."""
    return {name for name in nodes.keys() if NO_LOAD_BALANCER not in nodes[name].metadata.labels}
