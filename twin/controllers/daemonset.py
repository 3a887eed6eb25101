"""The DaemonSet controller: one pod on each eligible node.

Upstream: pkg/controller/daemon/daemon_controller.go, pkg/controller/daemon/update.go,
pkg/controller/daemon/util/daemonset_util.go.
"""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Final

from msgspec.structs import replace

from twin.controllers.podcontrol import PodControl, template_hash
from twin.controllers.rollouts import Rollouts
from twin.controllers.workqueue import WorkQueue
from twin.engine.indexes import Index
from twin.engine.spans import MINUTE_MS, SECOND_MS
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.podspec import PodSpec
from twin.model.quantity import scaled
from twin.model.selector import NodeSelector, NodeSelectorTerm, Requirement
from twin.model.workloads import REVISION_HASH, DaemonSet
from twin.refs import key_of
from twin.run import Doubt
from twin.start.base import Base
from twin.start.daemonset_nodes import belongs_on, daemon_template, target_node, wanted_nodes
from twin.world import World

# Upstream constant: failedPodsBackoff, which startDaemonSetController makes.
_FIRST_BACKOFF_MS: Final = SECOND_MS
_LONGEST_BACKOFF_MS: Final = 15 * MINUTE_MS


@dataclass
class _Rollout:
    """A DaemonSet's old and new pods by node, and the nodes on which each is available."""

    revision: str
    # The nodes whose entries are out of date. Only these are read again: there may be thousands.
    stale: dict[str, None]
    old: dict[str, Pod] = field(default_factory=dict)
    new: dict[str, Pod] = field(default_factory=dict)
    old_ok: set[str] = field(default_factory=set)
    new_ok: set[str] = field(default_factory=set)


class DaemonSetController:
    def __init__(self, world: World) -> None:
        self._world = world
        self._store = world.store
        self._queue = WorkQueue(world, "daemonset", self.reconcile)
        self._pods = PodControl(world, self._queue)
        self._rollouts = Rollouts(world.history)
        # For each DaemonSet, the nodes to check at its next sync, and those that need a pod.
        self._dirty: dict[str, dict[str, None]] = {}
        self._wanted: dict[str, set[str]] = {}
        self._changed: set[str] = set()
        self._rolling: dict[str, _Rollout] = {}
        # The keys of each DaemonSet's pods that have no node yet, by its ref.
        self._unbound = Index(world.base.derived(_unbound))
        self._failures: Counter[tuple[str, str]] = Counter()
        self._retry_at_ms: dict[tuple[str, str], int] = {}
        world.store.daemon_sets.watch(self._set_changed)
        world.store.nodes.watch(self._node_changed)
        world.store.pods.watch(self._pod_changed, "DaemonSet")
        for key, nodes in world.base.derived(_unsettled).items():
            self._enqueue(key, *nodes)

    def _enqueue(self, key: str, *nodes: str) -> None:
        self._dirty.setdefault(key, {}).update(dict.fromkeys(nodes))
        if key in self._rolling:
            self._rolling[key].stale.update(dict.fromkeys(nodes))
        self._queue.add(key)

    def _set_changed(self, old: DaemonSet | None, new: DaemonSet | None) -> None:
        if old and new is None:
            self._wanted[old.key] = set()
            self._rollouts.finished(old.ref)
        elif new and (old is None or old.spec != new.spec):
            if old and old.spec.template != new.spec.template:
                self._changed.add(new.key)
                if new.spec.update_strategy.type != "OnDelete":
                    self._rollouts.started(new.ref)
            self._enqueue(new.key, *self._store.nodes.keys())

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        node = new or old
        if node and not (old and new and (old.labels, old.spec) == (new.labels, new.spec)):
            for key in self._store.daemon_sets.keys():
                self._enqueue(key, node.name)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if new and not new.node:
            self._unbound.add(new.owner, new.key)
        elif old and not old.node:
            self._unbound.remove(old.owner, old.key)
        if self._rolling and (pod := new or old):
            if state := self._rolling.get(key_of(pod.owner)):
                state.stale[target_node(pod)] = None
        if old:
            if new is None or old.ready != new.ready or old.terminal != new.terminal:
                self._enqueue(key_of(old.owner), target_node(old))

    def reconcile(self, key: str) -> None:
        """Upstream: syncDaemonSet."""
        daemon_set = self._store.daemon_sets.get(key)
        if daemon_set is None or daemon_set.metadata.deletion_timestamp or self._pods.busy(key):
            return
        if key in self._changed:
            self._changed.remove(key)
            revision = template_hash(daemon_set.spec.template)
            status = replace(daemon_set.status, update_revision=revision)
            daemon_set = replace(daemon_set, status=status)
            self._store.daemon_sets.put(daemon_set)
        self._manage(daemon_set, self._dirty.pop(key, {}))
        rolls = daemon_set.spec.update_strategy.type != "OnDelete"
        if rolls and daemon_set.status.update_revision and not self._pods.busy(key):
            self._roll(daemon_set)

    def _manage(self, daemon_set: DaemonSet, nodes: dict[str, None]) -> None:
        """Upstream: manage, podsShouldBeOnNode."""
        key, ref, template = daemon_set.key, daemon_set.ref, daemon_template(daemon_set)
        if key not in self._wanted:
            self._wanted[key] = set(self._world.base.derived(_wanted).get(key, ()))
        wanted, makers = self._wanted[key], []
        before, lost = len(wanted), []
        for name, pods in self._pods_on(nodes, ref):
            node = self._store.nodes.get(name)
            if node is None or not belongs_on(template, node, running=bool(pods)):
                if name in wanted:
                    wanted.remove(name)
                    lost.append(name)
                # Pods that are bound to a deleted node are left to the pod garbage collector.
                unwanted = [pod for pod in pods if not pod.terminating and (node or not pod.node)]
                self._pods.delete(key, unwanted, f"DaemonSet {daemon_set.name} left the node")
                if unwanted:
                    self._check_again(key, name)
                continue
            wanted.add(name)
            self._delete_ended(key, name, [pod for pod in pods if pod.terminal])
            if not pods:
                makers.append(partial(self._make, daemon_set, name))
                self._check_again(key, name)
        if len(wanted) != before:
            self._world.want(ref, len(wanted))
            # One whose last node is merely down, or on its way out, may well suit it or the next.
            present = filter(None, map(self._store.nodes.get, lost))
            healthy = (node.with_taints(node.lasting_taints) for node in present)
            if not (wanted or all(belongs_on(template, node, running=False) for node in healthy)):
                summary = "no longer suits any node, so all its pods go"
                remedy = "check its selector and tolerations; if that is meant, add it to `ignore`"
                self._world.history.doubt(Doubt("daemonset-emptied", ref, summary, remedy))
        self._pods.create(key, ref, makers)

    def _check_again(self, key: str, node: str) -> None:
        """Look at the node at the next sync too, in case a write is refused or has to wait."""
        self._dirty.setdefault(key, {})[node] = None

    def _pods_on(self, nodes: Iterable[str], ref: str) -> Iterator[tuple[str, list[Pod]]]:
        """Yield each node with the set's pods that are bound or pinned to it."""
        # Upstream: getNodesToDaemonPods.
        unbound: dict[str, list[Pod]] = {}
        for pod in map(self._store.pods.__getitem__, self._unbound[ref]):
            unbound.setdefault(target_node(pod), []).append(pod)
        for name in nodes:
            bound = [pod for pod in self._store.pods.on(name) if pod.owner == ref]
            yield name, bound + unbound.get(name, [])

    def _delete_ended(self, key: str, node: str, ended: list[Pod]) -> None:
        """Delete Failed and Succeeded pods, with a back-off for each node."""
        # Upstream: podsShouldBeOnNode.
        if all(pod.terminating for pod in ended):
            return
        now_ms = self._world.clock.now_ms
        due_ms = self._retry_at_ms.get((key, node), now_ms)
        self._check_again(key, node)
        if due_ms > now_ms:
            self._queue.add_at(key, due_ms)
            return
        doublings = min(self._failures[key, node], 20)
        backoff_ms = min(_FIRST_BACKOFF_MS << doublings, _LONGEST_BACKOFF_MS)
        self._failures[key, node] += 1
        self._retry_at_ms[key, node] = now_ms + backoff_ms
        self._pods.delete(key, ended, "it had ended")

    def _rollout_state(self, daemon_set: DaemonSet) -> _Rollout:
        key, revision = daemon_set.key, daemon_set.status.update_revision
        state = self._rolling.get(key)
        if state is None or state.revision != revision:
            # The real controller goes through its nodes in no fixed order.
            draws = self._world.draws(f"daemonset {key}")
            owned = self._store.pods.owned_by(daemon_set.ref)
            nodes = sorted(map(target_node, owned), key=draws.bits)
            state = self._rolling[key] = _Rollout(revision, dict.fromkeys(nodes))
        stale, state.stale = state.stale, {}
        sides = ((False, state.old, state.old_ok), (True, state.new, state.new_ok))
        for node, pods in self._pods_on(stale, daemon_set.ref):
            counted = (pod for pod in pods if pod.active and node in self._wanted[key])
            by_side = {pod.labels.get(REVISION_HASH) == revision: pod for pod in counted}
            for current, by_node, available in sides:
                available.discard(node)
                if (pod := by_side.get(current)) is None:
                    by_node.pop(node, None)
                    continue
                by_node[node] = pod
                if self._pods.available(key, pod, daemon_set.spec.min_ready_seconds):
                    available.add(node)
                elif pod.ready:
                    state.stale[node] = None
        return state

    def _roll(self, daemon_set: DaemonSet) -> None:
        """Upstream: rollingUpdate."""
        key, spec, wanted = daemon_set.key, daemon_set.spec, self._wanted[daemon_set.key]
        state = self._rollout_state(daemon_set)
        old, new, old_ok, new_ok = state.old, state.new, state.old_ok, state.new_ok
        if not old and len(new_ok) == len(wanted):
            self._rollouts.finished(daemon_set.ref)
            return
        limits = spec.update_strategy.rolling_update
        surge = scaled(limits.max_surge or 0, len(wanted), round_up=True)
        if surge:
            allowed = max(0, surge - sum(node in new and node not in new_ok for node in old))
            waiting = [node for node in old if node not in new]
            start = [node for node in waiting if node not in old_ok]
            start += [node for node in waiting if node in old_ok][:allowed]
            makers = [partial(self._make, daemon_set, node) for node in start]
            self._pods.create(key, daemon_set.ref, makers)
            outdated = [pod for node, pod in old.items() if node in new_ok]
        else:
            most = max(1, scaled(limits.max_unavailable or 1, len(wanted), round_up=True))
            allowed = max(0, most - len(wanted - old_ok - new_ok))
            outdated = [pod for node, pod in old.items() if node not in old_ok]
            outdated += [pod for node, pod in old.items() if node in old_ok][:allowed]
        self._pods.delete(key, outdated, f"DaemonSet {daemon_set.name} rolled out")

    def _make(self, daemon_set: DaemonSet, node: str) -> Pod:
        source = replace(daemon_set.spec.template, spec=daemon_template(daemon_set).spec)
        term = NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),))

        def finish(labels: dict[str, str], spec: PodSpec) -> tuple[dict[str, str], PodSpec]:
            """Upstream: ReplaceDaemonSetPodNodeNameNodeAffinity."""
            pinned = replace(spec.affinity.node_affinity, required=NodeSelector((term,)))
            affinity = replace(spec.affinity, node_affinity=pinned)
            return labels | self._revision_label(daemon_set), replace(spec, affinity=affinity)

        return self._pods.make(daemon_set.ref, daemon_set.ref, source, None, finish)

    def _revision_label(self, daemon_set: DaemonSet) -> dict[str, str]:
        """With no rollout under way, a new pod is of the same revision as those at time zero."""
        revision, pods = daemon_set.status.update_revision, self._world.base.store.pods
        if not revision and (key := next(iter(pods.by_owner[daemon_set.ref]), None)):
            revision = pods[key].labels.get(REVISION_HASH, "")
        return {REVISION_HASH: revision} if revision else {}


def _wanted(base: Base) -> dict[str, list[str]]:
    return {ds.key: wanted_nodes(ds, base.store) for ds in base.store.daemon_sets}


def _unbound(base: Base) -> dict[str, dict[str, None]]:
    found: dict[str, dict[str, None]] = {}
    for pod in base.store.pods.on(""):
        found.setdefault(pod.owner, {})[pod.key] = None
    return found


def _unsettled(base: Base) -> dict[str, list[str]]:
    found = {}
    for daemon_set in base.store.daemon_sets:
        pods = base.store.pods.owned_by(daemon_set.ref)
        having = {target_node(pod) for pod in pods if not pod.terminal}
        wrong = having ^ set(base.derived(_wanted)[daemon_set.key])
        wrong.update(target_node(pod) for pod in pods if pod.terminal)
        if wrong or daemon_set.status.update_revision:
            found[daemon_set.key] = sorted(wrong)
    return found
