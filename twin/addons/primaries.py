"""Moves a stateful system's primary, with its role label, after a failure or a cordon.

No upstream file: this is what an operator or the members do, as the catalog's entry declares.
"""

from functools import partial

from twin.application.traffic import TrafficModel
from twin.engine.clock import Timer
from twin.engine.spans import Span
from twin.model.node import Node
from twin.model.pod import Pod
from twin.start.installed import System
from twin.world import World

_UNLABELLED = "Where no label shows the primary, a member that is lost is taken to have been it"


class Primaries:
    def __init__(self, world: World, traffic: TrafficModel) -> None:
        self._world = world
        # By the workloads whose pods it reacts to: its members', and its operator's.
        self._roles: dict[str, list[_Role]] = {}
        for system in () if world.config.installing else world.addons.all_systems:
            # A lone member has nobody to hand over to, and its loss shows by itself.
            size = sum(world.base.initial.workloads[ref].desired for ref in system.workloads)
            if (rules := system.addon.primary) and (size > 1 or rules.needs_api):
                role = _Role(world, traffic, system)
                world.on_api_change.append(role.reconcile_soon)
                operators = world.addons.workloads.get(system.addon.needs or "", ())
                for ref in (*system.workloads, *operators):
                    self._roles.setdefault(ref, []).append(role)
                if any(map(role.is_cordoned, role.members())):
                    role.reconcile_soon()
        if self._roles:
            world.store.pods.watch(self._pod_changed)
            world.store.nodes.watch(self._node_changed)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        pod = new or old
        for role in self._roles.get(pod.workload if pod else "", ()):
            if old and old.serving and not (new and new.serving):
                role.note_loss(old)
            role.reconcile_soon()

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        if old and new and old.spec.unschedulable != new.spec.unschedulable:
            for pod in self._world.store.pods.on(new.name):
                for role in self._roles.get(pod.workload, ()):
                    role.reconcile_soon()


class _Role:
    def __init__(self, world: World, traffic: TrafficModel, system: System) -> None:
        self._world, self._traffic, self._system = world, traffic, system
        assert system.addon.primary is not None
        self._rules = system.addon.primary
        self._draws = world.draws("primaries")
        members = self.members()
        self._holder = next((pod for pod in members if system.is_primary(pod.labels)), None)
        self._labelled = self._holder is not None
        replica = next((pod for pod in members if not system.is_primary(pod.labels)), None)
        # The role labels of the primary and of a replica, as the snapshot spells them.
        self._labels = {True: self._role_of(self._holder), False: self._role_of(replica)}
        # True from when the primary stops taking writes until one takes them again.
        self._vacant = self._graceful = self._switching = False
        # True once the vacancy has had to wait for whoever promotes.
        self._held = False
        self._timer: Timer | None = None
        self._stepping_down: Timer | None = None

    def members(self) -> list[Pod]:
        return [pod for ref in self._system.workloads for pod in self._world.pods_of(ref)]

    def is_cordoned(self, pod: Pod) -> bool:
        node = self._world.store.nodes.get(pod.node)
        return bool(node and node.spec.unschedulable)

    def note_loss(self, pod: Pod) -> None:
        system = self._system
        if self._holder is None and pod.workload in system.workloads and system.votes(pod):
            # A member that hands over at once when it is stopped costs nothing.
            if self._rules.switchover_time.high_ms or not pod.terminating:
                self._holder = pod
                self._world.history.assume(_UNLABELLED, pod.workload)

    def reconcile_soon(self) -> None:
        self._world.clock.soon(self._reconcile)

    def _reconcile(self) -> None:
        if self._holder is None:
            return
        rules, pod = self._rules, self._world.store.pods.get(self._holder.key)
        if rules.needs_api and not self._world.api.up:
            self._step_down_soon()
            return
        if self._stepping_down:
            self._stepping_down.cancel()
            self._stepping_down = None
        if self._switching and pod and (pod.serving or pod.terminating):
            return
        if pod and pod.serving:
            self._fill(pod)
            successor = self._successor() if rules.switches_on_cordon else None
            if successor and self.is_cordoned(pod) and not self.is_cordoned(successor):
                self._switching = True
                self._vacate(f"{pod.node} was cordoned", graceful=True)
                self._promote_after(rules.switchover_time)
        else:
            if self._switching and self._timer:
                self._timer.cancel()
            stopped = pod is None or pod.terminating
            self._vacate("it was stopped" if stopped else "it failed", graceful=stopped)
            self._switching = False
            noticed = stopped or not (rules.waits_for_unready and pod and pod.ready)
            if noticed and not self._world.is_up(self._system.addon.needs):
                self._note_held(self._holder)
            elif noticed and not (self._timer and self._timer.armed) and self._successor():
                self._promote_after(
                    rules.switchover_time if self._graceful else rules.failover_time
                )
        self._world.api.keep_trying(self._relabel)

    def _note_held(self, lost: Pod) -> None:
        if not self._held:
            self._held, needs = True, self._system.addon.needs or ""
            cause = f"no other was promoted while the add-on {needs} was down"
            self._world.history.workload(lost.workload, "promotionHeld", needs, cause)

    def _step_down_soon(self) -> None:
        """It gives up the lock about as soon as the others would take it."""
        if self._stepping_down is None:
            demote = partial(self._vacate, "it could not renew its lock in the API", graceful=False)
            self._stepping_down = self._world.clock.after(self._rules.failover_time.low_ms, demote)

    def _successor(self) -> Pod | None:
        """Return the member to promote, if there is one and whoever promotes it is up."""
        world, needs = self._world, self._system.addon.needs
        cut_off = (needs or self._rules.needs_api) and not world.api.up
        if cut_off or not world.is_up(needs) or self._holder is None:
            return None
        others = (pod for pod in self.members() if pod.key != self._holder.key)
        fit = [pod for pod in others if pod.serving and pod.active and self._system.votes(pod)]
        return min(fit, key=lambda pod: (self.is_cordoned(pod), pod.name), default=None)

    def _promote_after(self, span: Span) -> None:
        delay_ms = self._draws.span_ms(span, self._system.name)
        self._timer = self._world.clock.after(delay_ms, self._promote)

    def _promote(self) -> None:
        self._switching = False
        if successor := self._successor():
            self._fill(successor)
        self._reconcile()

    def _vacate(self, why: str, *, graceful: bool) -> None:
        if not self._vacant and self._holder:
            self._vacant, self._graceful = True, graceful
            self._world.history.workload(
                self._holder.workload, "primaryLost", self._holder.name, why
            )
            self._traffic.set_primary(self._system, present=False)

    def _fill(self, pod: Pod) -> None:
        if self._timer:
            self._timer.cancel()
        if self._vacant and self._holder:
            self._vacant = self._held = False
            self._world.history.workload(self._holder.workload, "primaryChosen", pod.name)
            self._traffic.set_primary(self._system, present=True)
        self._holder = pod if self._labelled else None

    def _relabel(self) -> None:
        """Give each member the labels of its role, also one that has just been made again."""
        api, holder = self._world.api, self._holder
        for pod in self.members() if self._labelled and holder and api.up else ():
            wanted = self._labels[holder is not None and pod.key == holder.key]
            if self._role_of(pod) != wanted and not pod.terminal:
                keys = self._system.role_keys
                labels = {key: value for key, value in pod.labels.items() if key not in keys}
                api.update_pod(pod, labels | wanted, api.spec_of(pod))

    def _role_of(self, pod: Pod | None) -> dict[str, str]:
        labels = pod.labels if pod else {}
        return {key: value for key, value in labels.items() if key in self._system.role_keys}
