"""Queueing hints: finds the unschedulable pods that a change can help, and only those."""

from collections.abc import Callable, Hashable, Iterable
from typing import Final, NamedTuple

from twin.model.node import Node
from twin.model.pod import Pod
from twin.scheduler.cluster import Cluster
from twin.scheduler.fit_error import FitError
from twin.scheduler.plugin import Filter, Hint, PodChange
from twin.scheduler.plugins.node_affinity import NodeAffinity
from twin.scheduler.plugins.node_resources_fit import NodeResourcesFit
from twin.scheduler.plugins.node_unschedulable import NodeUnschedulable
from twin.scheduler.plugins.taint_toleration import TaintToleration

# What a pod can wait for, beside groups of pods, claims, nominated nodes and amounts of room.
_ANY_POD: Final = "any pod"
_ANY_DELETION: Final = "any deletion"
_NEW_TAINT: Final = "new taint"
_STORAGE: Final = "storage"
# Room is of no use on a node that one of these rejects, such as one that is being drained.
_GATEKEEPERS: Final = (NodeUnschedulable, TaintToleration, NodeAffinity)


class _Waiter(NamedTuple):
    pod: Pod
    plugins: list[Filter]
    topics: list[Hashable]


class QueueingHints:
    """Unschedulable pods, filed under what they wait for."""

    def __init__(self, cluster: Cluster, hinted: Callable[[str, Hint], None]) -> None:
        self._cluster = cluster
        self._hinted = hinted
        self.pods: dict[str, _Waiter] = {}
        # For each topic, the keys of its pods and the plugins to ask; with none, it always helps.
        self._topics: dict[Hashable, dict[str, list[Filter]]] = {}
        # The topics that stand for an amount of room, each with a pod and its gatekeepers.
        self._needs: dict[Hashable, tuple[Pod, list[Filter]]] = {}

    def add(self, pod: Pod, failure: FitError, overdue: bool = False) -> None:
        """File a pod. One that is `overdue` could be placed, and awaits any excuse for a retry."""
        earlier = self.pods[pod.key].plugins if overdue else []
        self.remove(pod.key)
        plugins = failure.plugins + [p for p in earlier if p not in failure.plugins]
        topics: dict[Hashable, list[Filter]] = {}
        for group, readers in failure.filtering.groups.items():
            if asked := [plugin for plugin in readers if plugin in plugins]:
                topics[group] = asked
        if asked := [plugin for plugin in plugins if plugin.reads_all_pods]:
            topics[_ANY_POD] = asked
        if any(plugin.minds_new_taints(pod) for plugin in plugins):
            topics[_NEW_TAINT] = []
        if any(plugin.reads_storage for plugin in plugins):
            topics |= {topic: [] for topic in (_STORAGE, *pod.template.claims(pod.name))}
        if any(isinstance(plugin, NodeResourcesFit) for plugin in plugins):
            template, profile = pod.template, failure.filtering.profile
            spec = template.spec
            need = (
                *(profile.name, template.priority, tuple(template.requests.items())),
                *(spec.tolerations, tuple(spec.node_selector.items())),
                spec.affinity.node_affinity.required,
            )
            if not overdue:
                self._needs.setdefault(
                    need, (pod, [p for p in profile.filters if isinstance(p, _GATEKEEPERS)])
                )
            topics[_ANY_DELETION if overdue else need] = []
        if nominated := self._cluster.nominations.get(pod.key):
            topics[nominated[1]] = []
        self.pods[pod.key] = _Waiter(pod, plugins, list(topics))
        for topic, asked in topics.items():
            self._topics.setdefault(topic, {})[pod.key] = asked

    def remove(self, key: str) -> None:
        if waiter := self.pods.pop(key, None):
            for topic in waiter.topics:
                del self._topics[topic][key]
                if not self._topics[topic]:
                    del self._topics[topic]
                    self._needs.pop(topic, None)

    def hint_all(self, hint: Hint) -> None:
        self._hint(self.pods, hint)

    def on_node(self, old: Node | None, new: Node | None) -> None:
        if old is None:
            self.hint_all(Hint.HELPFUL)
            return
        keys: Iterable[str] = self.pods
        if new is not None and (old.labels, old.allocatable) == (new.labels, new.allocatable):
            if old.spec == new.spec:
                return
            uncordoned = old.spec.unschedulable > new.spec.unschedulable
            if not uncordoned and set(old.spec.taints) <= set(new.spec.taints):
                keys = self._topics.get(_NEW_TAINT, ())
        for key in list(keys):
            pod, plugins, _ = self.pods[key]
            hints = (plugin.node_hint(pod, old, new) for plugin in plugins)
            self._hinted(key, max(hints, default=Hint.USELESS))
        row = self._cluster.nodes.row_of[old.name]
        if keys is self.pods:
            # Room that came free while the node was closed has not been offered yet.
            self._offer_room(row)
        # A pod whose nominated node has closed may preempt elsewhere.
        self._hint(self._topics.get(row, ()), Hint.UNNOTICED)

    def on_pod(self, other: Pod, change: PodChange, row: int | None) -> None:
        cluster, topics = self._cluster, self._topics
        for topic in (*cluster.topology.groups_of(other.template), _ANY_POD):
            for key, plugins in list(topics.get(topic, {}).items()):
                pod = self.pods[key].pod
                if key != other.key:
                    self._hinted(key, max(p.pod_hint(pod, other, change, cluster) for p in plugins))
        if change is PodChange.PLACED:
            # A pod that is nominated there may now need another victim.
            self._hint(topics.get(row, ()), Hint.UNNOTICED)
        elif change is PodChange.GONE and row is not None:
            self._offer_room(row)
            for topic in (row, _ANY_DELETION):
                self._hint(topics.get(topic, ()), Hint.HELPFUL)

    def on_storage(self, claim: str | None) -> None:
        """Report a change to one claim or its volume, or to storage that any claim could use."""
        self._hint(self._topics.get(claim or _STORAGE, ()), Hint.HELPFUL)

    def _offer_room(self, row: int) -> None:
        cluster = self._cluster
        if cluster.nodes.absent[row]:
            return
        for need, (pod, gatekeepers) in list(self._needs.items()):
            rejections = (r for plugin in gatekeepers for r in plugin.filter(pod, cluster))
            if cluster.room.could_hold(pod.template, row) and not any(
                r.nodes[row] for r in rejections
            ):
                self._hint(self._topics.get(need, ()), Hint.HELPFUL)

    def _hint(self, keys: Iterable[str], hint: Hint) -> None:
        for key in list(keys):
            self._hinted(key, hint)
