"""Takes the control plane down when it loses its own nodes or containers, and elects a new leader.

Upstream: k8s.io/client-go/tools/leaderelection/leaderelection.go.
"""

from collections.abc import Callable
from typing import Final

from twin.engine.clock import Timer
from twin.engine.spans import SECOND_MS, Span
from twin.engine.versions import REMOTE_ETCD
from twin.kubelet.kubelets import Kubelets
from twin.model.node import Node
from twin.model.pod import Pod
from twin.operations.node_faults import NodeFaults
from twin.run import Doubt
from twin.start.control_plane import (
    API_SERVER,
    CONTROLLER_MANAGER,
    ETCD,
    SCHEDULER,
    Member,
    find_layout,
    member_of,
    needed,
)
from twin.world import World

# Assumed: a standby takes over once the default lease of 15 s has run out, at its next 2 s retry.
# A leader that restarts waits as long, because it comes back under a new identity.
_ELECTION: Final = Span(13 * SECOND_MS, 19 * SECOND_MS)
# Assumed: etcd and the API server answer this long after enough of them are back.
_START_MS: Final = 10 * SECOND_MS


class ControlPlane:
    def __init__(self, world: World, kubelets: Kubelets, faults: NodeFaults) -> None:
        self._world, self._kubelets, self._faults = world, kubelets, faults
        self._layout = layout = world.base.derived(find_layout)
        if not layout.members:
            return
        self._members = {program: list(members) for program, members in layout.members.items()}
        self._pods = {member.pod for members in self._members.values() for member in members}
        self._quorum = needed(ETCD, len(self._members[ETCD]))
        self._draws = world.draws("control-plane")
        self._leader = self._elect()
        self._down_since_ms = 0
        self._reported_down = False
        # The next step of a recovery that is under way, or the next look at whether one can begin.
        self._timer: Timer | None = None
        self._recovering = False
        faults.on_change.append(self._node_changed)
        world.store.nodes.watch(self._node_added)
        world.store.pods.watch(self._pod_changed)

    def _node_added(self, old: Node | None, new: Node | None) -> None:
        if old is None and new and new.is_control_plane:
            for program in self._members.keys() - self._layout.self_hosted:
                self._members[program].append(Member(new.name))

    def _node_changed(self, name: str) -> None:
        if any(member.node == name for members in self._members.values() for member in members):
            if guessed := sorted(self._layout.guessed & {ETCD, API_SERVER}):
                self._world.history.assume(f"Each control-plane node runs {' and '.join(guessed)}")
            self._review()

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if old is None or old.serving == bool(new and new.serving):
            return
        if (
            self._layout.self_hosted
            and old.namespace == "kube-system"
            and old.key not in self._pods
        ):
            if (found := member_of(old)) and found[0] in self._layout.self_hosted:
                self._members[found[0]].append(found[1])
                self._pods.add(old.key)
        if old.key in self._pods:
            self._world.clock.after(0, self._review)

    def _up(self, program: str) -> list[Member]:
        return [member for member in self._members[program] if self._runs(member)]

    def _runs(self, member: Member) -> bool:
        machine, pod = self._kubelets.machines[member.node], self._world.store.pods.get(member.pod)
        if not machine.reachable or machine.needs_reboot:
            return False
        if pod is None:
            # A static pod runs on without its mirror in the API.
            known = self._world.base.store.pods.get(member.pod)
            return not member.pod or bool(known and known.mirror)
        if worker := self._kubelets.workers.get(pod.key):
            return any(c.answering for c in worker.containers if c.spec.name == member.container)
        return pod.serving

    def _elect(self) -> Member | None:
        standing = self._up(CONTROLLER_MANAGER)
        if not standing:
            return None
        return standing[self._draws.below(len(standing), "leader", self._world.clock.now_ms)]

    def _outage(self) -> str:
        """Return why the API cannot be served, if so."""
        up, members = len(self._up(ETCD)), len(self._members[ETCD])
        if up < self._quorum:
            if (
                ETCD not in self._layout.guessed
                or REMOTE_ETCD not in self._world.base.snapshot.flags
            ):
                return f"etcd lost its quorum: {up} of {members} members are up"
            summary = (
                "most control-plane nodes are lost, and no pod shows whether etcd runs on them"
            )
            remedy = "label the nodes that run it node-role.kubernetes.io/etcd"
            if self._up(API_SERVER):
                self._world.history.doubt(Doubt("blind-spot", None, summary, remedy))
        return "" if self._up(API_SERVER) else "no API server is left"

    def _review(self) -> None:
        world = self._world
        if cause := self._outage():
            self._go_down(cause)
        elif not world.api.up:
            if not self._recovering:
                self._later(_START_MS, self._come_up)
        elif not (self._recovering or (self._leader and self._runs(self._leader))):
            if len(self._members[CONTROLLER_MANAGER]) > 1:
                world.history.assume("The seed picks the node of the controllers' leader")
            world.control_plane_up, self._leader = False, None
            # Upstream: LeaderElector.acquire.
            self._later(self._draws.span_ms(_ELECTION, "lease", world.clock.now_ms), self._resume)
        if world.api.up and not self._up(SCHEDULER):
            world.clock.after(_START_MS + _ELECTION.high_ms, self._doubt_scheduler)

    def _go_down(self, cause: str) -> None:
        world = self._world
        self._await_containers()
        if world.api.up:
            world.api.up = world.control_plane_up = False
            self._notify()
            self._down_since_ms = world.clock.now_ms
            self._report(cause)
            for name in world.store.nodes.keys():
                self._kubelets.machines[name].connected = False

    def _come_up(self) -> None:
        world = self._world
        world.api.up = True
        self._notify()
        for machine in list(self._kubelets.machines.values()):
            if machine.reachable and not machine.needs_reboot:
                self._faults.reconnect(machine, world.clock.now_ms - self._down_since_ms)
        self._resume()

    def _notify(self) -> None:
        for react in self._world.on_api_change:
            react()

    def _resume(self) -> None:
        """The controllers start, with nothing in their memory."""
        self._recovering, self._leader = False, self._elect()
        if self._leader is None:
            self._report("no controller manager is left")
            return
        self._report("")
        self._world.control_plane_up = True
        for restart in self._world.on_resume:
            restart()

    def _report(self, cause: str) -> None:
        """Record the start of an outage or, without a cause, its end."""
        if self._reported_down != bool(cause):
            self._reported_down = bool(cause)
            self._world.history.cluster("controlPlaneDown" if cause else "controlPlaneUp", cause)

    def _doubt_scheduler(self) -> None:
        history = self._world.history
        if self._up(SCHEDULER):
            history.assume("Pods are scheduled while the scheduler restarts; real ones wait 15 s")
        elif self._world.control_plane_up:
            summary = "no scheduler is left, and the twin schedules pods all the same"
            history.doubt(Doubt("blind-spot", None, summary, "keep one kube-scheduler running"))

    def _await_containers(self) -> None:
        """A kubelet without an API server reports no restart, so clients can only try again."""
        if self._timer:
            self._timer.cancel()
        self._recovering = False
        machines = self._kubelets.machines
        members = (*self._members[ETCD], *self._members[API_SERVER])
        if any(machines[m.node].reachable and not self._runs(m) for m in members if m.pod):
            self._timer = self._world.clock.retry(
                _START_MS, lambda: not self._outage(), self._review
            )

    def _later(self, delay_ms: int, call: Callable[[], None]) -> None:
        if self._timer:
            self._timer.cancel()
        self._recovering = True
        self._timer = self._world.clock.after(delay_ms, call)
