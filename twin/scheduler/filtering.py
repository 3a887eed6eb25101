"""Runs a profile's filters for one pod, and says which of them each node failed first.

Upstream: pkg/scheduler/schedule_one.go, pkg/scheduler/framework/runtime/framework.go.
"""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Final, NamedTuple, TypeAlias

import numpy as np

from twin.derived import cached
from twin.model.pod import Pod
from twin.scheduler.arrays import Mask
from twin.scheduler.cluster import Cluster
from twin.scheduler.config import SchedulerProfile
from twin.scheduler.plugin import Filter, Rejection
from twin.scheduler.pod_info import ATTACHMENT
from twin.scheduler.topology_counts import Group

# Stands for all pods in `Filtering.groups`.
ANY_POD: Final = Group()
_Rejections: TypeAlias = list[tuple[Filter, Sequence[Rejection]]]


class Status(NamedTuple):
    """A rejection, and the nodes that report it: those that no earlier plugin rejected."""

    plugin: Filter
    rejection: Rejection
    nodes: Mask
    number: int


class Filtering:
    """One pod against every node, as the cluster stands now.

    Every plugin judges every node, so a cordoned node that is also full is in two `rejections`.
    kube-scheduler stops at the first failure, so in `statuses` that node is only cordoned.
    Upstream: Scheduler.findNodesThatFitPod.
    """

    def __init__(self, pod: Pod, cluster: Cluster, profile: SchedulerProfile) -> None:
        self.pod, self.cluster, self.profile = pod, cluster, profile
        template = pod.template
        uses = cluster.topology.uses_of(template) if template.spec.volumes else ()
        self.has_attachments = ATTACHMENT in uses
        filters = profile.with_storage if self.has_attachments else profile.without_storage
        self.plugins = filters.all
        # Set if a PreFilter plugin rejected the pod outright, so that no filter ran.
        self.pre_filter_message = ""
        # The rejections that come before those of the filters, and the filters' own.
        self._early: _Rejections = []
        self._late: _Rejections = []
        # Pods with the same rules may share this array, so nothing writes to it.
        self.feasible: Mask
        for plugin in filters.early:
            if early := plugin.pre_filter(pod, cluster):
                if isinstance(early, str):
                    self.pre_filter_message, everywhere = early, cluster.nodes.filled(True)
                    self._early = [(plugin, [Rejection(early, everywhere, True)])]
                    self.feasible = ~everywhere
                    return
                self._early.append((plugin, [early]))
        if cluster.nominations and self.groups:
            self._filter_with_nominees()
        by_nodes, feasible = node_rejections(pod, cluster, profile)
        for plugin in filters.uncached:
            if rejections := plugin.filter(pod, cluster):
                self._late.append((plugin, rejections))
        self.feasible = _passing(feasible, self._early + self._late)
        self._late += by_nodes

    @cached
    def rejections(self) -> _Rejections:
        """Each plugin's rejections, in the order in which kube-scheduler would meet them."""
        names = [plugin.name for plugin in self.plugins]
        return self._early + sorted(self._late, key=lambda each: names.index(each[0].name))

    @cached
    def groups(self) -> dict[Group, list[Filter]]:
        """The groups of pods that the answer depends on, and the plugins that read each."""
        readers: dict[Group, list[Filter]] = {}
        for plugin in self.plugins:
            for group in plugin.groups(self.pod, self.cluster):
                readers.setdefault(group, []).append(plugin)
            if plugin.reads_all_pods:
                readers.setdefault(ANY_POD, []).append(plugin)
        return readers

    def depends_on(self, other: Pod) -> bool:
        """Whether another pod can change the result by more than its resource requests."""
        read, groups_of = self.groups.keys(), self.cluster.topology.groups_of
        return ANY_POD in read or not read.isdisjoint(groups_of(other.template))

    @cached
    def statuses(self) -> list[Status]:
        """Upstream: frameworkImpl.RunFilterPlugins."""
        left = ~self.cluster.nodes.absent
        statuses = []
        for plugin, rejections in self.rejections:
            own = [(rejection, rejection.nodes & left) for rejection in rejections]
            for rejection, nodes in own:
                if number := int(np.count_nonzero(nodes)):
                    refined = plugin.refine(self.pod, self.cluster, rejection)
                    statuses.append(Status(plugin, refined, nodes, number))
                    left = left > nodes
        return statuses

    @cached
    def resolvable(self) -> Mask:
        """The rejected nodes on which removing pods might help."""
        hopeless = self.feasible | self.cluster.nodes.absent
        for status in self.statuses:
            if (where := status.rejection.unresolvable) is not False:
                hopeless |= status.nodes if where is True else status.nodes & where
        return ~hopeless

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for status in self.statuses:
            counts[status.rejection.reason] += status.number
        return counts

    def reasons(self, row: int) -> list[str]:
        return [status.rejection.reason for status in self.statuses if status.nodes[row]]

    def _filter_with_nominees(self) -> None:
        """A node must pass both with and without the pods that are nominated to it."""
        pod, cluster = self.pod, self.cluster
        # Upstream: frameworkImpl.RunFilterPluginsWithNominatedPods.
        nominees: dict[int, list[Pod]] = {}
        for other, row in cluster.nominations.values():
            outranks = other.template.priority >= pod.template.priority
            # If only its requests matter, it need not be added: `free_for` subtracts them.
            if outranks and other.key != pod.key and self.depends_on(other):
                nominees.setdefault(row, []).append(other)
        for row, others in nominees.items():
            with cluster.hosting(others, row):
                self._early += self._failures_on(row)

    def _failures_on(self, row: int) -> Iterator[tuple[Filter, list[Rejection]]]:
        """Yield them all, since preemption may remove the first and must then see the next."""
        only = self.cluster.nodes.only([row])
        for plugin in self.plugins:
            rejections = plugin.filter(self.pod, self.cluster)
            if own := [r._replace(nodes=only) for r in rejections if r.nodes[row]]:
                yield plugin, own


def node_rejections(
    pod: Pod, cluster: Cluster, profile: SchedulerProfile
) -> tuple[_Rejections, Mask]:
    """Return the answers of the profile's `node_filters`, and the nodes that pass them all."""
    nodes = cluster.nodes
    key = profile.name, pod.node, cluster.topology.node_rules(pod.template)
    kept: tuple[SchedulerProfile, _Rejections, Mask] | None = nodes.by_taints.get(key)
    if kept is None or kept[0] is not profile:
        found = [(p, own) for p in profile.node_filters if (own := p.filter(pod, cluster))]
        kept = nodes.by_taints.keep(key, (profile, found, _passing(~nodes.absent, found)))
    return kept[1:]


def _passing(nodes: Mask, rejections: _Rejections) -> Mask:
    for _, own in rejections:
        for rejection in own:
            nodes = nodes > rejection.nodes
    return nodes
