"""Takes the control plane down when it loses its own nodes, and elects a new leader.

Upstream: k8s.io/client-go/tools/leaderelection/leaderelection.go.
"""

from collections.abc import Callable
from typing import Final, NamedTuple

from twin.engine.clock import Timer
from twin.engine.config import SECOND_MS, Span
from twin.kubelet.kubelets import Kubelets
from twin.model.node import Node
from twin.operations.node_faults import NodeFaults
from twin.refs import kind_of
from twin.start.base import Base
from twin.world import World

# Assumed: a standby takes over once the default lease of 15 s has run out, at its next 2 s retry.
_ELECTION: Final = Span(13 * SECOND_MS, 19 * SECOND_MS)
# Assumed: etcd and the API server answer this long after enough of their nodes are back.
_START_MS: Final = 10 * SECOND_MS


class Members(NamedTuple):
    etcd: list[str]
    api_servers: list[str]
    guessed: bool


class ControlPlane:
    def __init__(self, world: World, kubelets: Kubelets, faults: NodeFaults) -> None:
        self._world, self._machines, self._faults = world, kubelets.machines, faults
        members = world.base.derived(_members)
        self._etcd, self._api_servers = list(members.etcd), list(members.api_servers)
        self._quorum = len(members.etcd) // 2 + 1 if members.etcd else 0
        self._guessed = members.guessed
        self._draws = world.draws("control-plane")
        self._leader = ""
        self._down_since_ms = 0
        self._timer: Timer | None = None
        if members.api_servers:
            self._elect()
            faults.on_change.append(self._node_changed)
            world.store.nodes.watch(self._node_added)

    def _node_added(self, old: Node | None, new: Node | None) -> None:
        if old is None and new and new.is_control_plane:
            self._api_servers.append(new.name)
            self._etcd += [new.name] if self._quorum else []

    def _alive(self, names: list[str]) -> list[str]:
        machines = (self._machines[name] for name in names)
        return [m.name for m in machines if m.reachable and not m.needs_reboot]

    def _elect(self) -> None:
        alive = self._alive(self._api_servers) or self._api_servers
        self._leader = alive[self._draws.below(len(alive), "leader", self._world.clock.now_ms)]

    def _node_changed(self, name: str) -> None:
        if name not in self._etcd and name not in self._api_servers:
            return
        world = self._world
        if self._guessed:
            world.history.assume("Each control-plane node runs an API server and an etcd member")
        etcd, api_servers = self._alive(self._etcd), self._alive(self._api_servers)
        if len(etcd) < self._quorum:
            self._go_down(f"etcd lost its quorum: {len(etcd)} of {len(self._etcd)} members are up")
        elif not api_servers:
            self._go_down("no control-plane node is left")
        elif not world.api.up:
            self._later(_START_MS, self._come_up)
        elif self._leader not in api_servers and world.control_plane_up:
            world.history.assume("The seed picks the node of the controllers' leader")
            world.control_plane_up = False
            # Upstream: LeaderElector.acquire.
            self._later(self._draws.span_ms(_ELECTION, name), self._resume)

    def _go_down(self, cause: str) -> None:
        world = self._world
        if self._timer:
            self._timer.cancel()
        if world.api.up:
            world.api.up = world.control_plane_up = False
            self._down_since_ms = world.clock.now_ms
            world.history.cluster("controlPlaneDown", cause)
            for name in world.store.nodes.keys():
                self._machines[name].connected = False

    def _come_up(self) -> None:
        world = self._world
        world.api.up = True
        world.history.cluster("controlPlaneUp")
        for machine in list(self._machines.values()):
            if machine.reachable and not machine.needs_reboot:
                self._faults.reconnect(machine, world.clock.now_ms - self._down_since_ms)
        self._resume()

    def _resume(self) -> None:
        self._elect()
        self._world.control_plane_up = True
        for restart in self._world.on_resume:
            restart()

    def _later(self, delay_ms: int, call: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._timer = self._world.clock.after(delay_ms, call)


def _members(base: Base) -> Members:
    """Find the nodes of etcd and the API server by their static pods, or else by node role."""
    store = base.store
    owners = [owner for owner in store.pods.by_owner.keys() if kind_of(owner) == "Node"]
    static = [pod for owner in owners for pod in store.pods.owned_by(owner)]

    def running(program: str) -> list[str]:
        hosts = {pod.node for pod in static if pod.name == f"{program}-{pod.node}"}
        return sorted(name for name in hosts if name in store.nodes)

    etcd, api_servers = running("etcd"), running("kube-apiserver")
    roles = [node.name for node in store.nodes if node.is_control_plane]
    if etcd or api_servers:
        return Members(etcd, api_servers or roles or etcd, guessed=False)
    return Members(roles, roles, guessed=True)
