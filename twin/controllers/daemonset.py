"""The DaemonSet controller: one pod on each eligible node."""

from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from typing import Final

from msgspec.structs import replace

from twin.controllers.podcontrol import PodControl, owner_key, template_hash
from twin.controllers.rollouts import Rollouts
from twin.controllers.workqueue import WorkQueue
from twin.engine.config import MINUTE_MS, SECOND_MS
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.podspec import PodSpec, PodTemplateSpec
from twin.model.quantity import scaled
from twin.model.selector import NodeSelector, NodeSelectorTerm, Requirement
from twin.model.workloads import REVISION_HASH, DaemonSet
from twin.run import Doubt
from twin.start.base import Base
from twin.start.daemonset_nodes import belongs_on, daemon_template, target_node, wanted_nodes
from twin.world import World

_LONGEST_BACKOFF_MS: Final = 15 * MINUTE_MS


@dataclass
class _Survey:
    """A rolling set's old and new pods by node, and the nodes where each kind is available."""

    revision: str
    # The nodes to look at again: a set may span thousands.
    stale: dict[str, None]
    old: dict[str, Pod] = field(default_factory=dict)
    new: dict[str, Pod] = field(default_factory=dict)
    up_old: set[str] = field(default_factory=set)
    up_new: set[str] = field(default_factory=set)


class DaemonSetController:
    def __init__(self, world: World) -> None:
        self._world = world
        self._store = world.store
        self._queue = WorkQueue(world, "daemonset", self.reconcile)
        self._pods = PodControl(world, self._queue)
        self._rollouts = Rollouts(world.history)
        # For each set, the nodes to look at again, and those that it wants a pod on.
        self._dirty: dict[str, dict[str, None]] = {}
        self._wanted: dict[str, set[str]] = {}
        self._changed: set[str] = set()
        self._surveys: dict[str, _Survey] = {}
        self._failures: Counter[tuple[str, str]] = Counter()
        self._retry_at_ms: dict[tuple[str, str], int] = {}
        world.store.daemon_sets.watch(self._set_changed)
        world.store.nodes.watch(self._node_changed)
        world.store.pods.watch(self._pod_changed)
        for key, nodes in world.base.derived(_unsettled).items():
            self._mark(key, *nodes)

    def _mark(self, key: str, *nodes: str) -> None:
        self._dirty.setdefault(key, {}).update(dict.fromkeys(nodes))
        if key in self._surveys:
            self._surveys[key].stale.update(dict.fromkeys(nodes))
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
            self._mark(new.key, *self._store.nodes.keys())

    def _node_changed(self, old: Node | None, new: Node | None) -> None:
        node = new or old
        if node and not (old and new and (old.labels, old.spec) == (new.labels, new.spec)):
            for key in self._store.daemon_sets.keys():
                self._mark(key, node.name)

    def _pod_changed(self, old: Pod | None, new: Pod | None) -> None:
        if self._surveys and (pod := new or old):
            if survey := self._surveys.get(owner_key(pod, "DaemonSet") or ""):
                survey.stale[target_node(pod)] = None
        if old and old.owner_kind == "DaemonSet":
            if new is None or old.ready != new.ready or old.terminal != new.terminal:
                self._mark(owner_key(old, "DaemonSet") or "", target_node(old))

    def reconcile(self, key: str) -> None:
        daemon_set = self._store.daemon_sets.get(key)
        if daemon_set is None or self._pods.busy(key):
            return
        if key in self._changed:
            self._changed.remove(key)
            revision = template_hash(daemon_set.spec.template)
            status = replace(daemon_set.status, update_revision=revision)
            daemon_set = replace(daemon_set, status=status)
            self._store.daemon_sets.put(daemon_set)
        self._place(daemon_set, self._dirty.pop(key, {}))
        rolls = daemon_set.spec.update_strategy.type != "OnDelete"
        if rolls and daemon_set.status.update_revision and not self._pods.busy(key):
            self._roll(daemon_set)

    def _place(self, daemon_set: DaemonSet, nodes: dict[str, None]) -> None:
        key, ref, template = daemon_set.key, daemon_set.ref, daemon_template(daemon_set)
        if key not in self._wanted:
            self._wanted[key] = set(self._world.base.derived(_wanted).get(key, ()))
        wanted, makers = self._wanted[key], []
        before = len(wanted)
        for name, pods in self._pods_on(nodes, ref):
            node = self._store.nodes.get(name)
            if node is None or not belongs_on(template, node, running=bool(pods)):
                wanted.discard(name)
                # Pods bound to a node that is gone are the pod garbage collector's.
                unwanted = [pod for pod in pods if not pod.terminating and (node or not pod.node)]
                self._pods.delete(key, unwanted, f"DaemonSet {daemon_set.name} left the node")
                continue
            wanted.add(name)
            self._clear_ended(key, name, [pod for pod in pods if pod.terminal])
            if not pods:
                makers.append(partial(self._make, daemon_set, name))
                # Looked at again next time, in case the pod is refused.
                self._dirty.setdefault(key, {})[name] = None
        if len(wanted) != before:
            self._world.history.workload(ref, "desired", str(len(wanted)))
            if not wanted:
                summary = "no longer suits any node, so all its pods go"
                remedy = "check its selector and tolerations; if that is meant, add it to `ignore`"
                self._world.history.doubt(Doubt("daemonset-emptied", ref, summary, remedy))
        self._pods.create(key, ref, makers)

    def _pods_on(self, nodes: Iterable[str], ref: str) -> Iterator[tuple[str, list[Pod]]]:
        """Yield each node with the set's pods that are bound or pinned to it."""
        unbound: dict[str, list[Pod]] = {}
        for pod in self._store.pods.on(""):
            if pod.owner == ref:
                unbound.setdefault(target_node(pod), []).append(pod)
        for name in nodes:
            bound = [pod for pod in self._store.pods.on(name) if pod.owner == ref]
            yield name, bound + unbound.get(name, [])

    def _clear_ended(self, key: str, node: str, ended: list[Pod]) -> None:
        """Delete ended pods, ever more slowly on a node where they keep failing."""
        if not any(not pod.terminating for pod in ended):
            return
        now_ms = self._world.clock.now_ms
        due_ms = self._retry_at_ms.get((key, node), now_ms)
        if due_ms > now_ms:
            self._dirty.setdefault(key, {})[node] = None
            self._queue.add_at(key, due_ms)
            return
        backoff_ms = min(SECOND_MS << min(self._failures[key, node], 20), _LONGEST_BACKOFF_MS)
        self._failures[key, node] += 1
        self._retry_at_ms[key, node] = now_ms + backoff_ms
        self._pods.delete(key, ended, "it had ended")

    def _survey(self, daemon_set: DaemonSet) -> _Survey:
        key, revision = daemon_set.key, daemon_set.status.update_revision
        survey = self._surveys.get(key)
        if survey is None or survey.revision != revision:
            # The real controller goes through its nodes in no fixed order.
            draws = self._world.draws(f"daemonset {key}")
            nodes = sorted(
                map(target_node, self._store.pods.owned_by(daemon_set.ref)), key=draws.bits
            )
            survey = self._surveys[key] = _Survey(revision, dict.fromkeys(nodes))
        stale, survey.stale = survey.stale, {}
        sides = ((False, survey.old, survey.up_old), (True, survey.new, survey.up_new))
        for node, pods in self._pods_on(stale, daemon_set.ref):
            counted = (pod for pod in pods if pod.active and node in self._wanted[key])
            by_side = {pod.labels.get(REVISION_HASH) == revision: pod for pod in counted}
            for current, by_node, up in sides:
                up.discard(node)
                if (pod := by_side.get(current)) is None:
                    by_node.pop(node, None)
                    continue
                by_node[node] = pod
                if self._pods.available(key, pod, daemon_set.spec.min_ready_seconds):
                    up.add(node)
                elif pod.ready:
                    survey.stale[node] = None
        return survey

    def _roll(self, daemon_set: DaemonSet) -> None:
        key, spec, wanted = daemon_set.key, daemon_set.spec, self._wanted[daemon_set.key]
        survey = self._survey(daemon_set)
        old, new, up_old, up_new = survey.old, survey.new, survey.up_old, survey.up_new
        if not old and len(up_new) == len(wanted):
            self._rollouts.finished(daemon_set.ref)
            return
        limits = spec.update_strategy.rolling_update
        surge = scaled(limits.max_surge or 0, len(wanted), round_up=True)
        if surge:
            room = max(0, surge - sum(node in new and node not in up_new for node in old))
            waiting = [node for node in old if node not in new]
            start = [n for n in waiting if n not in up_old] + [n for n in waiting if n in up_old][
                :room
            ]
            self._pods.create(
                key, daemon_set.ref, [partial(self._make, daemon_set, n) for n in start]
            )
            doomed = [pod for node, pod in old.items() if node in up_new]
        else:
            most = max(1, scaled(limits.max_unavailable or 1, len(wanted), round_up=True))
            room = max(0, most - len(wanted - up_old - up_new))
            doomed = [pod for node, pod in old.items() if node not in up_old]
            doomed += [pod for node, pod in old.items() if node in up_old][:room]
        self._pods.delete(key, doomed, f"DaemonSet {daemon_set.name} rolled out")

    def _make(self, daemon_set: DaemonSet, node: str) -> Pod:
        source = PodTemplateSpec(
            daemon_set.spec.template.metadata, daemon_template(daemon_set).spec
        )
        term = NodeSelectorTerm(match_fields=(Requirement("metadata.name", "In", (node,)),))

        def finish(labels: dict[str, str], spec: PodSpec) -> tuple[dict[str, str], PodSpec]:
            pinned = replace(spec.affinity.node_affinity, required=NodeSelector((term,)))
            affinity = replace(spec.affinity, node_affinity=pinned)
            revision = {REVISION_HASH: daemon_set.status.update_revision}
            return labels | revision, replace(spec, affinity=affinity)

        return self._pods.make(daemon_set.ref, daemon_set.ref, source, None, finish)


def _wanted(base: Base) -> dict[str, list[str]]:
    return {ds.key: wanted_nodes(ds, base.store) for ds in base.store.daemon_sets}


def _unsettled(base: Base) -> dict[str, list[str]]:
    found = {}
    for daemon_set in base.store.daemon_sets:
        pods = base.store.pods.owned_by(daemon_set.ref)
        having = {target_node(pod) for pod in pods if not pod.terminal}
        odd = having ^ set(base.derived(_wanted)[daemon_set.key])
        odd.update(target_node(pod) for pod in pods if pod.terminal)
        if odd or daemon_set.status.update_revision:
            found[daemon_set.key] = sorted(odd)
    return found
