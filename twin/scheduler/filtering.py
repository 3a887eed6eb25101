"""Runs a profile's filters for one pod, and says which of them each node failed first."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from twin.model.pod import Pod
from twin.scheduler.arrays import Mask
from twin.scheduler.cluster import Cluster
from twin.scheduler.config import SchedulerProfile
from twin.scheduler.plugin import Filter, Rejection
from twin.scheduler.pod_constraints import ATTACHMENT
from twin.scheduler.topology_counts import Group


class Blame(NamedTuple):
    """A rejection, and the nodes that report it: those that no earlier plugin rejected."""

    plugin: Filter
    rejection: Rejection
    nodes: Mask
    number: int


class Filtering:
    """One pod against every node, as the cluster stands now."""

    def __init__(self, pod: Pod, cluster: Cluster, profile: SchedulerProfile) -> None:
        self.pod, self.cluster, self.profile = pod, cluster, profile
        template = pod.template
        mounts = template.spec.volumes and ATTACHMENT in cluster.topology.constraints_of(template)
        self.plugins = profile.filters if mounts else profile.filters_without_storage
        # Why no node was looked at, if none was.
        self.veto = ""
        self.verdicts: list[tuple[Filter, Sequence[Rejection]]] = []
        for plugin in self.plugins:
            if early := plugin.pre_filter(pod, cluster):
                if isinstance(early, str):
                    self.veto = early
                    self.verdicts = [(plugin, [Rejection(early, cluster.nodes.filled(True), True)])]
                    break
                self.verdicts.append((plugin, [early]))
        else:
            self._filter()
        rejected = cluster.nodes.absent.copy()
        for _, rejections in self.verdicts:
            for rejection in rejections:
                rejected |= rejection.nodes
        self.feasible: Mask = ~rejected

    @cached_property
    def groups(self) -> dict[Group, list[Filter]]:
        """The groups of pods that the answer depends on, and the plugins that read each."""
        readers: dict[Group, list[Filter]] = {}
        for plugin in self.plugins:
            for group in plugin.groups(self.pod, self.cluster):
                readers.setdefault(group, []).append(plugin)
        return readers

    def minds(self, other: Pod) -> bool:
        """Whether another pod can change the answer by more than the room that it takes."""
        return self._minds_all or not self.groups.keys().isdisjoint(
            self.cluster.topology.groups_of(other.template)
        )

    @cached_property
    def blames(self) -> list[Blame]:
        left = ~self.cluster.nodes.absent
        blames = []
        for plugin, rejections in self.verdicts:
            own = [(rejection, rejection.nodes & left) for rejection in rejections]
            for rejection, nodes in own:
                if number := int(np.count_nonzero(nodes)):
                    refined = plugin.refine(self.pod, self.cluster, rejection)
                    blames.append(Blame(plugin, refined, nodes, number))
                    left = left > nodes
        return blames

    @cached_property
    def resolvable(self) -> Mask:
        """The rejected nodes on which removing pods might help."""
        resolvable = ~(self.feasible | self.cluster.nodes.absent)
        for blame in self.blames:
            resolvable = resolvable > (blame.nodes & blame.rejection.unresolvable)
        return resolvable

    def counts(self) -> Counter[str]:
        counts: Counter[str] = Counter()
        for blame in self.blames:
            counts[blame.rejection.reason] += blame.number
        return counts

    def reasons(self, row: int) -> list[str]:
        return [blame.rejection.reason for blame in self.blames if blame.nodes[row]]

    @cached_property
    def _minds_all(self) -> bool:
        return any(plugin.reads_all_pods for plugin in self.plugins)

    def _filter(self) -> None:
        """A node must pass both with and without the pods that are nominated to it."""
        pod, cluster = self.pod, self.cluster
        if cluster.nominations:
            for row, nominees in self._nominees().items():
                with cluster.hosting(nominees, row):
                    self.verdicts += self._on(row)
        for plugin in self.plugins:
            if rejections := plugin.filter(pod, cluster):
                self.verdicts.append((plugin, rejections))

    def _nominees(self) -> dict[int, list[Pod]]:
        """Only those that matter by more than their room: `free_for` sees to that."""
        by_row: dict[int, list[Pod]] = {}
        for other, row in self.cluster.nominations.values():
            outranks = other.template.priority >= self.pod.template.priority
            if outranks and other.key != self.pod.key and self.minds(other):
                by_row.setdefault(row, []).append(other)
        return by_row

    def _on(self, row: int) -> Iterator[tuple[Filter, list[Rejection]]]:
        only = self.cluster.nodes.only([row])
        for plugin in self.plugins:
            rejections = plugin.filter(self.pod, self.cluster)
            if own := [r._replace(nodes=only) for r in rejections if r.nodes[row]]:
                yield plugin, own
                return
