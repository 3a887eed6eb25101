"""Queueing hints: finds the unschedulable pods that a change can help, and only those.

Upstream: pkg/scheduler/backend/queue/scheduling_queue.go, pkg/scheduler/eventhandlers.go.
"""

from collections.abc import Callable, Hashable, Iterable
from itertools import count
from typing import Final, NamedTuple

from twin.model.node import Node
from twin.model.pod import Pod
from twin.scheduler.cluster import Cluster
from twin.scheduler.filtering import ANY_POD
from twin.scheduler.fit_error import FitError
from twin.scheduler.plugin import Filter, Hint, PodChange
from twin.scheduler.plugins.node_resources_fit import NodeResourcesFit
from twin.scheduler.waiting_line import WaitingLine

_ANY_DELETION: Final = "any deletion"
_ANY_NODE: Final = "any node"
_NEW_TAINT: Final = "new taint"
_STORAGE: Final = "storage"
# A node that comes, goes or is relabelled can change the domains that these pods count.
_TOPOLOGY: Final = "topology"


class _UnschedulablePod(NamedTuple):
    pod: Pod
    plugins: list[Filter]
    topics: list[Hashable]
    # Grows with each pod that is added.
    number: int


class QueueingHints:
    """Indexes unschedulable pods by "topic", so that a change need not be shown to all of them.

    A topic is a constant above, a Group of pods, a claim's key or a nominated node's row. For
    example, a pod rejected for its anti-affinity to app=web is under the Group of those pods, so
    InterPodAffinity is asked for a hint only when one of them changes.
    Upstream: PriorityQueue.isPodWorthRequeuing.
    """

    def __init__(self, cluster: Cluster, hinted: Callable[[str, Hint], None]) -> None:
        self.cluster = cluster
        self._hinted = hinted
        self.pods: dict[str, _UnschedulablePod] = {}
        self._numbers = count()
        # For each topic, the keys of its pods and the plugins to ask; with none, it always helps.
        self._topics: dict[Hashable, dict[str, list[Filter]]] = {}
        self.line = WaitingLine(cluster, lambda key: hinted(key, Hint.HELPFUL))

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
        profile = failure.filtering.profile
        short = any(isinstance(plugin, NodeResourcesFit) for plugin in plugins)
        if placeable or profile.installed or not short:
            topics[_ANY_NODE] = []
        if short and placeable:
            topics[_ANY_DELETION] = []
        elif short:
            self.line.add(pod, profile)
        if nominated := self.cluster.nominations.get(pod.key):
            topics[nominated[1]] = []
        self.pods[pod.key] = _UnschedulablePod(pod, plugins, list(topics), next(self._numbers))
        for topic, asked in topics.items():
            self._topics.setdefault(topic, {})[pod.key] = asked

    def remove(self, key: str) -> None:
        if waiting := self.pods.pop(key, None):
            self.line.remove(key)
            for topic in waiting.topics:
                del self._topics[topic][key]
                if not self._topics[topic]:
                    del self._topics[topic]

    def hint_all(self, hint: Hint) -> None:
        self._hint(self.pods, hint)

    def on_node(self, old: Node | None, new: Node | None) -> None:
        """Upstream: Scheduler.addNodeToCache, Scheduler.updateNodeInCache."""
        if (node := new or old) is None:
            return
        row = self.cluster.nodes.row_of[node.name]
        if old is None:
            self._on_room(row, dict.fromkeys(self._minding_nodes(_TOPOLOGY), Hint.HELPFUL))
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
        hints = {}
        for key in keys:
            pod, plugins, *_ = self.pods[key]
            hints[key] = max((p.node_hint(pod, old, new) for p in plugins), default=Hint.USELESS)
        # Resources that were freed while the node was cordoned or tainted may now be usable.
        self._on_room(None if stricter else row, hints)
        # A pod that can no longer use its nominated node may preempt elsewhere.
        self._hint(self._topics.get(row, ()), Hint.UNNOTICED)

    def on_pod(self, other: Pod, change: PodChange, row: int | None) -> None:
        """Upstream: PriorityQueue.AssignedPodAdded, Scheduler.deletePodFromCache."""
        cluster, topics = self.cluster, self._topics
        freed = change is PodChange.GONE and row is not None
        hints: dict[str, Hint] = {}
        for group in (*cluster.topology.groups_of(other.template), ANY_POD):
            for key, plugins in topics.get(group, {}).items():
                if key != other.key:
                    pod = self.pods[key].pod
                    hint = max(p.pod_hint(pod, other, change, cluster) for p in plugins)
                    # NodeResourcesFit has its pods retried at any deletion, so they miss none.
                    if hint is Hint.UNNOTICED and freed and key in self.line:
                        hint = Hint.HELPFUL
                    hints[key] = max(hint, hints.get(key, hint))
        self._on_room(row if freed else None, hints)
        if change is PodChange.PLACED:
            # A pod that is nominated there may now need another victim.
            self._hint(topics.get(row, ()), Hint.UNNOTICED)
        elif freed:
            for topic in (row, _ANY_DELETION):
                self._hint(topics.get(topic, ()), Hint.HELPFUL)

    def on_storage(self, claim: str | None) -> None:
        """Report a change to one claim or its volume, or to storage that any claim could use."""
        self._hint(self._topics.get(claim or _STORAGE, ()), Hint.HELPFUL)

    def _minding_nodes(self, topic: str) -> list[str]:
        """Return the pods to show a node's change to, oldest first.

        A pod that needs resources, and is not under the topic, can be helped only by room on that
        node. If there is a crowd it is left out, since it will be offered the room in its turn.
        """
        keys = {*self._topics.get(topic, ()), *self._topics.get(_ANY_NODE, ())}
        keys.update(self.line.unless_crowded())
        return sorted(keys, key=lambda key: self.pods[key].number)

    def _on_room(self, row: int | None, hints: dict[str, Hint]) -> None:
        """Pass on the hints of a change that may have left room on that row."""
        needs = [] if row is None else self.line.needs_that_fit(row)
        helped = [key for key, hint in hints.items() if hint is Hint.HELPFUL]
        if row is not None and self.line.crowded(needs):
            for key in self.line.offer(row, needs, helped):
                del hints[key]
            needs = []
        for key, hint in hints.items():
            self._hinted(key, hint)
        self._hint(self.line.having(needs), Hint.HELPFUL)

    def _hint(self, keys: Iterable[str], hint: Hint) -> None:
        for key in list(keys):
            self._hinted(key, hint)
