"""Queueing hints: finds the unschedulable pods that a change can help, and only those.

Upstream: pkg/scheduler/backend/queue/scheduling_queue.go, pkg/scheduler/eventhandlers.go.
"""

from collections.abc import Callable, Hashable, Iterable, Iterator
from itertools import count
from typing import Final, NamedTuple

from twin.model.node import Node
from twin.model.pod import Pod
from twin.scheduler.cluster import Cluster
from twin.scheduler.config import SchedulerProfile
from twin.scheduler.filtering import ANY_POD, node_rejections
from twin.scheduler.fit_error import FitError
from twin.scheduler.plugin import Filter, Hint, PodChange
from twin.scheduler.plugins.node_resources_fit import NodeResourcesFit

_ANY_DELETION: Final = "any deletion"
_ANY_NODE: Final = "any node"
_NEW_TAINT: Final = "new taint"
_STORAGE: Final = "storage"
# A node that comes, goes or is relabelled can change the domains that these pods count.
_TOPOLOGY: Final = "topology"
# Our own: kube-scheduler retries every waiting pod when there is new room, though few can take it.
# If more pods than this have the same need, they are retried one by one until the room is taken.
_CROWD: Final = 10


class _UnschedulablePod(NamedTuple):
    pod: Pod
    plugins: list[Filter]
    topics: list[Hashable]
    # Grows with each pod that is added.
    number: int


class _Offer(NamedTuple):
    """Room on a node, and the pods with one need that are yet to be offered it, oldest first."""

    need: Hashable
    row: int
    keys: Iterator[str]


class QueueingHints:
    """Indexes unschedulable pods by "topic", so that a change need not be shown to all of them.

    A topic is a constant above, a Group of pods, a claim's key, a nominated node's row, or a need
    for resources. For example, a pod rejected for its anti-affinity to app=web is under the Group
    of those pods, so InterPodAffinity is asked for a hint only when one of them changes.
    Upstream: PriorityQueue.isPodWorthRequeuing.
    """

    def __init__(self, cluster: Cluster, hinted: Callable[[str, Hint], None]) -> None:
        self.cluster = cluster
        self._hinted = hinted
        self.pods: dict[str, _UnschedulablePod] = {}
        self._numbers = count()
        # For each topic, the keys of its pods and the plugins to ask; with none, it always helps.
        self._topics: dict[Hashable, dict[str, list[Filter]]] = {}
        # The topics that are needs for resources, each with one of its pods and its profile.
        self._needs: dict[Hashable, tuple[Pod, SchedulerProfile]] = {}
        # For each pod that is to be retried because room was freed, that offer.
        self._offers: dict[str, _Offer] = {}

    def add(self, pod: Pod, failure: FitError, placeable: bool = False) -> None:
        """Index a pod. One that is `placeable` fits by now, but kube-scheduler has not noticed."""
        earlier = self.pods[pod.key].plugins if placeable else []
        self.remove(pod.key)
        plugins = failure.plugins + [p for p in earlier if p not in failure.plugins]
        topics: dict[Hashable, list[Filter]] = {}
        for group, readers in failure.filtering.groups.items():
            if asked := [plugin for plugin in readers if plugin in plugins]:
                topics[group], topics[_TOPOLOGY] = asked, []
        if any(plugin.minds_new_taints(pod) for plugin in plugins):
            topics[_NEW_TAINT] = []
        if any(plugin.reads_storage for plugin in plugins):
            topics |= {topic: [] for topic in (_STORAGE, *pod.template.claims(pod.name))}
        template, profile = pod.template, failure.filtering.profile
        short = any(isinstance(plugin, NodeResourcesFit) for plugin in plugins)
        if placeable or profile.installed or not short:
            topics[_ANY_NODE] = []
        if short:
            rules = self.cluster.topology.node_rules(template)
            need = profile.name, template.priority, tuple(template.requests.items()), rules
            if not placeable:
                self._needs.setdefault(need, (pod, profile))
            topics[_ANY_DELETION if placeable else need] = []
        if nominated := self.cluster.nominations.get(pod.key):
            topics[nominated[1]] = []
        self.pods[pod.key] = _UnschedulablePod(pod, plugins, list(topics), next(self._numbers))
        for topic, asked in topics.items():
            self._topics.setdefault(topic, {})[pod.key] = asked

    def remove(self, key: str) -> None:
        if waiting := self.pods.pop(key, None):
            for topic in waiting.topics:
                del self._topics[topic][key]
                if not self._topics[topic]:
                    del self._topics[topic]
                    self._needs.pop(topic, None)

    def hint_all(self, hint: Hint) -> None:
        self._hint(self.pods, hint)

    def on_node(self, old: Node | None, new: Node | None) -> None:
        """Upstream: Scheduler.addNodeToCache, Scheduler.updateNodeInCache."""
        if old is None:
            self._hint(self._minding_nodes(_TOPOLOGY), Hint.HELPFUL)
            if new is not None:
                self._on_resources_freed(self.cluster.nodes.row_of[new.name])
            return
        stricter = False
        if new is None or (old.labels, old.allocatable) != (new.labels, new.allocatable):
            keys = self._minding_nodes(_TOPOLOGY)
        elif old.spec == new.spec:
            return
        else:
            uncordoned = old.spec.unschedulable > new.spec.unschedulable
            stricter = not uncordoned and set(old.spec.taints) <= set(new.spec.taints)
            keys = (
                [*self._topics.get(_NEW_TAINT, ())] if stricter else self._minding_nodes(_NEW_TAINT)
            )
        for key in keys:
            waiting = self.pods[key]
            hints = (plugin.node_hint(waiting.pod, old, new) for plugin in waiting.plugins)
            self._hinted(key, max(hints, default=Hint.USELESS))
        row = self.cluster.nodes.row_of[old.name]
        if not stricter:
            # Resources that were freed while the node was cordoned or tainted may now be usable.
            self._on_resources_freed(row)
        # A pod that can no longer use its nominated node may preempt elsewhere.
        self._hint(self._topics.get(row, ()), Hint.UNNOTICED)

    def on_pod(self, other: Pod, change: PodChange, row: int | None) -> None:
        """Upstream: PriorityQueue.AssignedPodAdded, Scheduler.deletePodFromCache."""
        cluster, topics = self.cluster, self._topics
        for group in (*cluster.topology.groups_of(other.template), ANY_POD):
            for key, plugins in list(topics.get(group, {}).items()):
                pod = self.pods[key].pod
                if key != other.key:
                    self._hinted(key, max(p.pod_hint(pod, other, change, cluster) for p in plugins))
        if change is PodChange.PLACED:
            # A pod that is nominated there may now need another victim.
            self._hint(topics.get(row, ()), Hint.UNNOTICED)
        elif change is PodChange.GONE and row is not None:
            self._on_resources_freed(row)
            for topic in (row, _ANY_DELETION):
                self._hint(topics.get(topic, ()), Hint.HELPFUL)

    def on_storage(self, claim: str | None) -> None:
        """Report a change to one claim or its volume, or to storage that any claim could use."""
        self._hint(self._topics.get(claim or _STORAGE, ()), Hint.HELPFUL)

    def tried(self, key: str) -> None:
        """Report that a pod was tried, or is gone. Room that it was offered goes to the next."""
        offer = self._offers.pop(key, None)
        if offer and self._has_room(offer.need, offer.row):
            self._offer_to_next(offer)

    def _minding_nodes(self, topic: str) -> list[str]:
        """Return the pods to show a node's change to, oldest first.

        A pod that needs resources, and is not under the topic, can be helped only by room on that
        node. If it is in a crowd it is left out, since it will be offered the room in its turn.
        """
        topics = self._topics
        keys = {*topics.get(topic, ()), *topics.get(_ANY_NODE, ())}
        keys.update(*(topics[need] for need in self._needs if len(topics[need]) <= _CROWD))
        return sorted(keys, key=lambda key: self.pods[key].number)

    def _on_resources_freed(self, row: int) -> None:
        for need in list(self._needs):
            if self._has_room(need, row):
                keys = list(self._topics[need])
                if len(keys) <= _CROWD:
                    self._hint(keys, Hint.HELPFUL)
                else:
                    self._offer_to_next(_Offer(need, row, iter(keys)))

    def _offer_to_next(self, offer: _Offer) -> None:
        waiting = self._topics[offer.need]
        if key := next((key for key in offer.keys if key in waiting), None):
            self._offers[key] = offer
            self._hinted(key, Hint.HELPFUL)

    def _has_room(self, need: Hashable, row: int) -> bool:
        cluster = self.cluster
        if need not in self._needs:
            return False
        pod, profile = self._needs[need]
        # Freed resources are of no use on a node that the pod may not use, such as a draining one.
        _, usable = node_rejections(pod, cluster, profile)
        return bool(usable[row]) and cluster.room.could_hold(pod.template, row)

    def _hint(self, keys: Iterable[str], hint: Hint) -> None:
        for key in list(keys):
            self._hinted(key, hint)
