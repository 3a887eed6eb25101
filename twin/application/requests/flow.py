"""The requests on one path: the endpoints that they are sent to, and the share that is answered.

Upstream: pkg/proxy/iptables/proxier.go, pkg/proxy/runner/bounded_frequency_runner.go.
"""

from collections import Counter
from collections.abc import Callable, Collection, Sequence, Set
from math import prod
from typing import Final, NamedTuple

from twin.apiserver.endpoints import called_port, candidates, listens, usable
from twin.application.paths import Path
from twin.application.requests.targets import Targets
from twin.application.requests.topology import LOCAL, is_topology_aware, share_out
from twin.engine.clock import Timer
from twin.engine.spans import SECOND_MS
from twin.engine.store import Table
from twin.graph import Failure
from twin.model.meta import ObjectMeta
from twin.model.node import NO_LOAD_BALANCER, Node
from twin.model.pod import Pod
from twin.model.policy import Service
from twin.model.template import Template
from twin.start.missing_owners import ordinal_of
from twin.world import World

# Upstream constant: --iptables-min-sync-period. kube-proxy writes its rules at most this often.
_MIN_SYNC_MS: Final = SECOND_MS
_PLAIN: Final = Service(ObjectMeta())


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


def identity(pod: Pod) -> str:
    """A StatefulSet reuses a pod's name, but not its address."""
    return f"{pod.key} {pod.uid}"


class Flow:
    def __init__(
        self,
        world: World,
        path: Path,
        unreachable: Set[str],
        on_regroup: Callable[["Flow"], None],
    ) -> None:
        """`unreachable` holds the nodes that no request gets to."""
        self._world, self.path = world, path
        self._unreachable, self._on_regroup = unreachable, on_regroup
        self._draws = world.draws("endpoints")
        # Clients go on calling this port, whatever becomes of it. None if the Service is new.
        self._port = None if path.members else path.port or called_port(world.base, path.service)
        addon = world.addons.by_name.get(path.proxy)
        self.needs = addon.needs if addon else None
        # Only its controller tells a load balancer of the pods that are its targets.
        direct = (
            path.balancer and path.balancer.to_pods and world.addons.by_name[path.balancer.name]
        )
        self.registrar = world.leader(direct.needs) if direct and direct.needs else None
        self._retries = addon.proxy.retries if addon and addon.proxy else 0
        service = world.store.services.get(path.service)
        port = service.tcp_port(self._port) if service else None
        if addon and addon.proxy and addon.proxy.sidecar and port and port.is_opaque:
            self._retries = 0  # A mesh retries only HTTP.
        self._targets = path.balancer and Targets(
            world.clock, self._draws, path.service, path.balancer, self.regroup_soon
        )
        # The Service and its endpoints as of the last sync, and each pod that has ever been one.
        self.service = _PLAIN
        self._rules: Sequence[Pod] = ()
        self._seen: dict[str, Pod] = {}
        self._listening: dict[Template, bool] = {}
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
        self._synced_ms = -_MIN_SYNC_MS
        self._sync_due = self._regroup_due = self._stale = False
        self._cache: Timer | None = None

    @property
    def is_located(self) -> bool:
        """Whether it matters which nodes are up, or on which the client runs."""
        path = self.path
        if path.balancer:
            return not path.balancer.to_pods
        return path.client is not None and (path.local or is_topology_aware(self.service))

    def sync_soon(self) -> None:
        """Upstream: BoundedFrequencyRunner.Loop."""
        if not self._sync_due:
            self._sync_due = True
            world = self._world
            latency_ms = self._draws.span_ms(world.settings.endpoint_latency, self.path.service)
            throttled_ms = self._synced_ms + _MIN_SYNC_MS - world.clock.now_ms
            world.clock.after(max(latency_ms, throttled_ms), self.sync)

    def sync(self) -> None:
        """Read the endpoints, unless whatever tells of them is down."""
        # Upstream: Proxier.syncProxyRules.
        world, path, first = self._world, self.path, not self.steps
        self._sync_due = False
        told = self.registrar.acts if self.registrar else world.is_up(self.needs)
        self._stale = not (first or told)
        if self._stale or not (first or world.control_plane_up):
            self.measure()
            return
        before = [*map(identity, usable(self.service, self._rules))]
        service = world.store.services.get(path.service)
        if path.members:
            pods = (pod for ref in path.members for pod in world.pods_of(ref))
            self._rules = [pod for pod in pods if pod.ready or (path.fails_over and pod.occupies)]
        elif service and ((port := service.tcp_port(self._port)) or not self._port):
            if (service := world.addons.with_selector(service)) is not self.service:
                self.service, self._listening = service, {}
            self._rules = candidates(world.store, self.service, port)
            if path.ordinals:
                self._rules = [pod for pod in self._rules if ordinal_of(pod) in path.ordinals]
        else:
            self._rules = ()
        if not first and {*map(identity, usable(self.service, self._rules))} != {*before}:
            self._synced_ms = world.clock.now_ms
        self._regroup()

    def regroup_soon(self) -> None:
        if not self._regroup_due:
            self._regroup_due = True
            self._world.clock.after(0, self._regroup)

    def _regroup(self) -> None:
        self._regroup_due = False
        self._pools = [
            _Pool(share, {identity(pod): pod for pod in pods}, Counter(p.workload for p in pods))
            for share, pods in self._shared_out()
        ]
        self.routed = {key: pod for pool in self._pools for key, pod in pool.pods.items()}
        self._silent = {key: None for key, pod in self.routed.items() if not self._answers(pod)}
        self.workloads |= dict.fromkeys(ref for pool in self._pools for ref in pool.sizes)
        self._on_regroup(self)

    def _shared_out(self) -> list[tuple[float, Sequence[Pod]]]:
        world, path, service, pods = self._world, self.path, self.service, self._rules
        if self._targets and not self.is_located:
            return [(1, self._target_pods(self._targets))]
        local = path.local or service.spec.internal_traffic_policy == LOCAL
        nodes: Collection[str] = ()
        if self._targets:
            local = service.spec.external_traffic_policy == LOCAL
            nodes = self._target_nodes(self._targets, local=local)
            if nodes and not (local or is_topology_aware(service)):
                # All nodes send alike, so only their number matters.
                live = len(nodes) - len(nodes & self._unreachable)
                self._lost_nodes = live < len(nodes)
                return [(live / len(nodes), usable(service, pods))] if live else []
            nodes = sorted(nodes)
        elif self.is_located and path.client:
            nodes = [pod.node for pod in world.pods_of(path.client) if pod.serving]
        elif self.is_located:
            nodes = [name for name in world.store.nodes.keys() if name not in self._unreachable]
        if not nodes:
            return [(1, usable(service, pods))]
        counts = Counter(name for name in nodes if name not in self._unreachable)
        self._lost_nodes = counts.total() < len(nodes)
        origins = {name: count / len(nodes) for name, count in counts.items()}
        return share_out(world.store, service, pods, origins, local=local)

    def _target_pods(self, targets: Targets) -> list[Pod]:
        """A pod that has stopped has lost its address, so every check that fails times out."""
        wanted, seen = {identity(pod): pod for pod in usable(self.service, self._rules)}, self._seen
        seen |= wanted
        keys = targets.in_rotation(
            wanted.keys(), lambda keys: {key for key in keys if self._answers(seen[key])}, None
        )
        return [seen[key] for key in sorted(keys)]

    def _target_nodes(self, targets: Targets, *, local: bool) -> Set[str]:
        """Under the Local policy, only a node with a ready endpoint passes the health check."""
        hosts = {pod.node for pod in self._rules if not pod.terminating}
        return targets.in_rotation(
            self._world.store.nodes.derived(_balanced),
            lambda names: (hosts if local else names) - self._unreachable,
            self._unreachable,
        )

    def _answers(self, pod: Pod) -> bool:
        world = self._world
        now = world.store.pods.get(pod.key)
        if not (now and now.uid == pod.uid and now.serving):
            return False
        if pod.template not in self._listening:
            port = self.service.tcp_port(self._port)
            self._listening[pod.template] = listens(world.base, self.service, port, pod)
        return self._listening[pod.template]

    def note_serving(self, pod: Pod) -> bool:
        """The pod has begun or ceased to serve. Return whether it is one of the endpoints."""
        key = identity(pod)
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
        lost = next((self.routed[key] for key in (*self._silent, *self.dropping)), None)
        culprit = lost.workload if lost else next(reversed(self.workloads), None)
        if not self.has_primary:
            return "no-primary", culprit
        if self._stale and self.registrar is None:
            return "stale-proxy", culprit
        if self._stale and self.registrar and len(self._silent) == len(self.routed):
            # While a target answers, the health checks make up for the controller.
            return "stale-proxy", next(iter(self.registrar.workloads))
        if not self._rules:
            return "no-endpoints", culprit
        if lost and not self._silent:
            return "overload", culprit
        if self._lost_nodes:
            return "lost-node", culprit
        current = map(identity, usable(self.service, self._rules))
        if self._targets and not (lost and identity(lost) in current):
            return "balancer-lag", culprit
        return "not-answering" if lost else "none-local", culprit


def _balanced(nodes: Table[Node]) -> set[str]:
    """Return the nodes that load balancers may send to."""
    return {name for name in nodes.keys() if NO_LOAD_BALANCER not in nodes[name].metadata.labels}
