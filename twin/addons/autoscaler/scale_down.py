"""Cluster Autoscaler removes the nodes that have been unneeded for long enough.

It removes a dead node in every run, and a Ready one only once a step asks for that: a real
autoscaler has already declined whatever the twin would find to remove in the snapshot.

Upstream: k8s.io/autoscaler/cluster-autoscaler/core/scaledown/eligibility/eligibility.go,
k8s.io/autoscaler/cluster-autoscaler/core/scaledown/planner/planner.go,
k8s.io/autoscaler/cluster-autoscaler/core/scaledown/actuation/actuator.go.
"""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from typing import Final

from twin.addons.autoscaler.blockers import why_blocked
from twin.addons.autoscaler.groups import Group
from twin.addons.autoscaler.options import NAME
from twin.addons.autoscaler.state import ClusterState
from twin.addons.demand import is_movable, requested
from twin.controllers.workqueue import WorkQueue
from twin.engine.clock import Process
from twin.engine.spans import SECOND_MS
from twin.errors import RefusedError
from twin.model.node import NO_SCHEDULE, Node, Taint
from twin.model.pod import Pod
from twin.model.quantity import CPU, MEMORY, amounts
from twin.operations.drain import Drain
from twin.scheduler.trial import Trial

_TAINT: Final = Taint("ToBeDeletedByClusterAutoscaler", NO_SCHEDULE)
_CAUSE: Final = "Cluster Autoscaler found it unneeded"
# Upstream constant: --node-delete-delay-after-taint.
_AFTER_TAINT_MS: Final = 5 * SECOND_MS
# Our own: a node whose drain has failed this often is left alone.
_MOST_FAILURES: Final = 3


class ScaleDown:
    def __init__(self, state: ClusterState) -> None:
        self._state, self._world, self._options = state, state.world, state.options
        self.leader = state.world.leader(NAME)
        self._queue = WorkQueue(state.world, "scale-down", self.reconcile, self.leader)
        # The groups whose Ready nodes are considered too.
        self._asked: set[Group] = set()
        self._dead: set[str] = set()
        self._unneeded_since_ms: dict[str, int] = {}
        # The nodes that are being removed, each with whether it has pods to drain.
        self._removing: dict[str, bool] = {}
        self._failures: Counter[str] = Counter()
        self._paused_until_ms = 0
        # Why each underused node stayed, in the last scan.
        self.blocked: dict[str, str] = {}
        self._watching = False
        if self._options.scale_down_enabled and any(g.max and not g.declared for g in state.groups):
            self._watch()

    @property
    def is_busy(self) -> bool:
        return bool(self._removing)

    def consolidate(self, groups: Iterable[Group]) -> None:
        if self._options.scale_down_enabled:
            self._asked.update(groups)
            self._watch()
            self._scan_soon()

    def _watch(self) -> None:
        if not self._watching:
            self._watching = True
            self._world.store.nodes.watch(self._node_changed)
            self._world.store.pods.watch(self._scan_soon)
            self._state.cloud.faults.on_zone_back.append(self._scan_soon)

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        """A declared group's `replaceAfter` says what becomes of its dead nodes."""
        was_active = bool(self._dead)
        if old and (new is None or new.ready):
            self._dead.discard(old.name)
        elif old and new and old.ready and (group := self._state.group_of(new)):
            self._dead.update([new.name] if group.max and not group.declared else [])
        if was_active or self._dead or self._asked:
            self._queue.add_at("", self._state.next_scan_ms())

    def _scan_soon(self, *_: object) -> None:
        if self._dead or self._asked:
            self._queue.add_at("", self._state.next_scan_ms())

    def reconcile(self, _: str) -> None:
        state, options, now_ms = self._state, self._options, self._world.clock.now_ms
        halted, before = state.why_unhealthy(self._world.store.nodes), self._unneeded_since_ms
        unneeded = [] if halted else self._unneeded()
        self._unneeded_since_ms = {node.name: before.get(node.name, now_ms) for node in unneeded}
        after_add_ms = state.last_scale_up_ms + options.scale_down_delay_after_add_ms
        for node in unneeded:
            wait_ms = options.scale_down_unneeded_time_ms
            wait_ms = wait_ms if node.ready else options.scale_down_unready_time_ms
            due_ms = self._unneeded_since_ms[node.name] + wait_ms
            due_ms = max(due_ms, after_add_ms, self._paused_until_ms)
            if due_ms > now_ms:
                self._queue.add_at("", due_ms)
            elif self._has_turn(drains := bool(self._to_move(node))):
                self._removing[node.name] = drains
                self._world.clock.env.process(self._remove(node.name))

    def _has_turn(self, drains: bool) -> bool:
        options, draining = self._options, sum(self._removing.values())
        room = len(self._removing) < options.max_scale_down_parallelism
        return room and not (drains and draining >= options.max_drain_parallelism)

    def _unneeded(self) -> list[Node]:
        """A node's pods must fit beside those of earlier ones. Upstream: categorizeNodes."""
        state, found = self._state, []
        self.blocked = {}
        going = {*self._removing, *state.cloud.terminated, *state.cloud.upcoming}
        spare = {group: -group.min for group in state.groups}
        candidates = []
        for group in (each for each in state.groups if each.autoscaler == NAME and each.max != 0):
            nodes = [node for node in state.members(group) if node.name not in going]
            spare[group] += len(nodes)
            asked = group in self._asked
            wanted = (node for node in nodes if node.name in self._dead or (asked and node.ready))
            candidates += [(group, node) for node in wanted if self._is_underused(node)]
        # Those that were unneeded before keep their place, and then empty ones come first.
        candidates.sort(
            key=lambda c: (c[1].name not in self._unneeded_since_ms, bool(self._to_move(c[1])))
        )
        with state.scheduler.trial() as trial:
            hosts: set[str] = set()
            for name in self._removing:
                self._moves(trial, self._to_move(self._world.store.nodes.get(name)), going, hosts)
            for group, node in candidates:
                if why := why_blocked(self._world, self._options, node):
                    self.blocked[node.name] = why
                elif spare[group] > 0 and node.name not in hosts:
                    if self._moves(trial, self._to_move(node), going | {node.name}, hosts):
                        going.add(node.name)
                        spare[group] -= 1
                        found.append(node)
        return found

    def _to_move(self, node: Node | None) -> list[Pod]:
        return [*filter(is_movable, self._world.store.pods.on(node.name))] if node else []

    def _moves(self, trial: Trial, pods: list[Pod], barred: set[str], hosts: set[str]) -> bool:
        """Move the pods in the trial if all of them fit, and note the nodes that take them."""
        cutoff, targets = self._options.expendable_pods_priority_cutoff, []
        pods = [pod for pod in pods if pod.template.priority >= cutoff]
        with trial.undone():
            for pod in pods:
                trial.lift(pod)
            for pod in pods:
                if not (free := [*trial.real_nodes(trial.feasible(pod), barred)]):
                    return False
                targets.append(next((each for each in free if each[0] in hosts), free[0]))
                trial.place(pod, targets[-1][1])
        for pod, (name, row) in zip(pods, targets, strict=True):
            trial.lift(pod)
            trial.place(pod, row)
            hosts.add(name)
        return True

    def _is_underused(self, node: Node) -> bool:
        """Upstream: isNodeBelowUtilizationThreshold."""
        if self._state.cloud.is_down(node.zone) or self._failures[node.name] >= _MOST_FAILURES:
            return False
        pods = [pod for pod in self._world.store.pods.on(node.name) if pod.active]
        has, share = amounts(node.allocatable), self._options.scale_down_utilization_threshold
        return all(requested(pods, name) < share * has.get(name, 0) for name in (CPU, MEMORY))

    def _remove(self, name: str) -> Process:
        """Upstream: StartDeletion, Evictor.DrainNode."""
        world, cloud, options = self._world, self._state.cloud, self._options
        try:
            self._set_taint(name, present=True)
            yield world.clock.pause(_AFTER_TAINT_MS, world.clock.after)
            if pods := self._to_move(world.store.nodes.get(name)):
                longest = max(pod.template.spec.termination_grace_period_seconds for pod in pods)
                grace_ms = min(longest, options.max_graceful_termination_sec) * SECOND_MS
                timeout_ms = options.max_pod_eviction_time_ms + grace_ms
                error = yield Drain(world, name, timeout_ms, force=True).done
                if error and error.reason != "StillTerminating":
                    raise error
            cloud.retire(name, _CAUSE)
        except RefusedError:
            self._failures[name] += 1
            self._paused_until_ms = world.clock.now_ms + options.scale_down_delay_after_failure_ms
            with suppress(RefusedError):
                self._set_taint(name, present=False)
        del self._removing[name]
        self._scan_soon()

    def _set_taint(self, name: str, *, present: bool) -> None:
        if (node := self._world.store.nodes.get(name)) is None:
            raise RefusedError(f'nodes "{name}" not found', 404)
        others = [taint for taint in node.spec.taints if taint.key != _TAINT.key]
        self._state.cloud.nodes.update(node.with_taints(others + [_TAINT] * present), _CAUSE)
