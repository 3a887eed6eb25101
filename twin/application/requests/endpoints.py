"""The endpoints of a path, as the proxy that picks among them last heard.

Upstream: pkg/proxy/iptables/proxier.go, pkg/proxy/runner/bounded_frequency_runner.go.
"""

from collections.abc import Callable, Sequence, Set
from typing import Final

from twin.apiserver.endpoints import called_port, candidates, listens, usable
from twin.application.paths import Path
from twin.application.requests.topology import LOCAL, Routing
from twin.engine.spans import SECOND_MS
from twin.model.meta import ObjectMeta
from twin.model.pod import Pod
from twin.model.policy import Service
from twin.model.template import Template
from twin.start.revisions import ordinal_of
from twin.world import World

# Upstream constant: --iptables-min-sync-period. kube-proxy writes its rules at most this often.
_MIN_SYNC_MS: Final = SECOND_MS
_PLAIN: Final = Service(ObjectMeta())


def identity(pod: Pod) -> str:
    """A StatefulSet reuses a pod's name, but not its address."""
    return f"{pod.key} {pod.uid}"


class Endpoints:
    """The flows whose paths differ only in their client share one of these."""

    def __init__(self, world: World, path: Path) -> None:
        self._world, self._path = world, path
        self._draws = world.draws("endpoints")
        # Clients go on calling this port, whatever becomes of it. None if the Service is new.
        self.port = None if path.members else path.port or called_port(world.base, path.service)
        addon = world.addons.by_name.get(path.proxy)
        self.needs = addon.needs if addon else None
        # Only its controller tells a load balancer of the pods that are its targets.
        direct = (
            path.balancer and path.balancer.to_pods and world.addons.by_name[path.balancer.name]
        )
        self.registrar = world.leader(direct.needs) if direct and direct.needs else None
        # The Service and its pods as of the last sync, and those of the pods that take requests.
        self.service = _PLAIN
        self.pods: Sequence[Pod] = ()
        self.usable: Sequence[Pod] = ()
        # True if the last sync heard nothing, because whatever tells of the pods was down.
        self.stale = False
        # These are called when the routing has changed, with the nodes whose requests that
        # concerns, or None for all; and when a sync was missed.
        self.on_change: list[Callable[[Set[str] | None], None]] = []
        self.on_missed: list[Callable[[], None]] = []
        self._routing: Routing | None = None
        self._listening: dict[Template, bool] = {}
        self._synced_ms = -_MIN_SYNC_MS
        self._sync_due = False
        self._read()

    @property
    def local(self) -> bool:
        """Whether requests stay on the node at which they start."""
        if self._path.balancer:
            return self.service.spec.external_traffic_policy == LOCAL
        return self._path.local or self.service.spec.internal_traffic_policy == LOCAL

    @property
    def routing(self) -> Routing:
        if self._routing is None:
            self._routing = Routing(self._world.store, self.service, self.pods, local=self.local)
        return self._routing

    def answers(self, pod: Pod) -> bool:
        world = self._world
        now = world.store.pods.get(pod.key)
        if not (now and now.uid == pod.uid and now.serving):
            return False
        if pod.template not in self._listening:
            port = self.service.tcp_port(self.port)
            self._listening[pod.template] = listens(world.base, self.service, port, pod)
        return self._listening[pod.template]

    def node_changed(self, name: str) -> None:
        if self._routing and self._routing.is_outdated_by(name):
            self._routing = None
            self._world.clock.after(0, self._notify, None)

    def sync_soon(self) -> None:
        """Upstream: BoundedFrequencyRunner.Loop."""
        if not self._sync_due:
            self._sync_due = True
            world = self._world
            latency_ms = self._draws.span_ms(world.settings.endpoint_latency, self._path.service)
            throttled_ms = self._synced_ms + _MIN_SYNC_MS - world.clock.now_ms
            world.clock.after(max(latency_ms, throttled_ms), self._sync)

    def _sync(self) -> None:
        """Upstream: Proxier.syncProxyRules."""
        world, routing, before = self._world, self._routing, self.usable
        was = self.service, self.stale, bool(self.pods)
        self._sync_due = False
        self.stale = not (self.registrar.acts if self.registrar else world.is_up(self.needs))
        if self.stale or not world.control_plane_up:
            for listener in self.on_missed:
                listener()
            return
        self._read()
        if {*map(identity, self.usable)} != {*map(identity, before)}:
            self._synced_ms = world.clock.now_ms
        # An agent on every node may have thousands of clients, of which one pod concerns few.
        if routing and self.local and was == (self.service, self.stale, bool(self.pods)):
            self._notify(self.routing.nodes_unlike(routing))
        else:
            self._notify(None)

    def _read(self) -> None:
        world, path = self._world, self._path
        service = world.store.services.get(path.service)
        if path.members:
            pods = (pod for ref in path.members for pod in world.pods_of(ref))
            self.pods = [pod for pod in pods if pod.ready or (path.fails_over and pod.occupies)]
        elif service and ((port := service.tcp_port(self.port)) or not self.port):
            if (service := world.addons.with_selector(service)) is not self.service:
                self.service, self._listening = service, {}
            self.pods = candidates(world.store, self.service, port)
            if path.ordinals:
                self.pods = [pod for pod in self.pods if ordinal_of(pod) in path.ordinals]
        else:
            self.pods = ()
        self.usable, self._routing = usable(self.service, self.pods), None

    def _notify(self, nodes: Set[str] | None) -> None:
        for listener in self.on_change:
            listener(nodes)
