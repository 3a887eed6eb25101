"""A scheduler's profiles: which plugins run, in what order and with what weights.

Upstream: pkg/scheduler/apis/config/v1/default_plugins.go, pkg/scheduler/apis/config/v1/defaults.go.
"""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Final, NamedTuple

from twin.scheduler.plugin import Filter, Plugin, ResourceScore, Score
from twin.scheduler.plugins.balanced_allocation import BalancedAllocation
from twin.scheduler.plugins.image_locality import ImageLocality
from twin.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from twin.scheduler.plugins.node_affinity import NodeAffinity
from twin.scheduler.plugins.node_name import NodeName
from twin.scheduler.plugins.node_ports import NodePorts
from twin.scheduler.plugins.node_resources_fit import NodeResourcesFit
from twin.scheduler.plugins.node_unschedulable import NodeUnschedulable
from twin.scheduler.plugins.node_volume_limits import NodeVolumeLimits
from twin.scheduler.plugins.pod_topology_spread import PodTopologySpread
from twin.scheduler.plugins.taint_toleration import TaintToleration
from twin.scheduler.plugins.volume_binding import VolumeBinding
from twin.scheduler.plugins.volume_restrictions import VolumeRestrictions
from twin.scheduler.plugins.volume_zone import VolumeZone

DEFAULT_SCHEDULER: Final = "default-scheduler"
# In their default order, each with the weight of its score. Upstream: getDefaultPlugins.
DEFAULT_PLUGINS: Final[tuple[tuple[Plugin, int], ...]] = (
    (NodeUnschedulable(), 1),
    (NodeName(), 1),
    (TaintToleration(), 3),
    (NodeAffinity(), 2),
    (NodePorts(), 1),
    (NodeResourcesFit(), 1),
    (VolumeRestrictions(), 1),
    (NodeVolumeLimits(), 1),
    (VolumeBinding(), 1),
    (VolumeZone(), 1),
    (PodTopologySpread(), 2),
    (InterPodAffinity(), 2),
    (BalancedAllocation(), 1),
    (ImageLocality(), 1),
)


@dataclass(frozen=True)
class PreemptionLimits:
    """How many candidate nodes to find. Upstream: SetDefaults_DefaultPreemptionArgs."""

    percentage: int = 10
    absolute: int = 100


class Unmodelled(NamedTuple):
    """A plugin or extender that the real scheduler runs, and the twin does not have."""

    name: str
    # If any are named, it is asked only about pods that request one of them.
    resources: tuple[str, ...] = ()


class Filters(NamedTuple):
    """The filters for one pod: all, those with a PreFilter, and all but `node_filters`."""

    all: tuple[Filter, ...]
    early: tuple[Filter, ...]
    uncached: tuple[Filter, ...]


@dataclass(frozen=True)
class SchedulerProfile:
    name: str = DEFAULT_SCHEDULER
    filters: tuple[Filter, ...] = tuple(p for p, _ in DEFAULT_PLUGINS if isinstance(p, Filter))
    scores: tuple[tuple[Score, int], ...] = tuple(
        (plugin, weight) for plugin, weight in DEFAULT_PLUGINS if isinstance(plugin, Score)
    )
    # None if DefaultPreemption is disabled.
    preemption: PreemptionLimits | None = field(default_factory=PreemptionLimits)
    # Whether DynamicResources runs; it adds a clause to every failure message.
    dynamic_resources: bool = True
    # 0 adapts to the cluster's size.
    percentage_of_nodes_to_score: int = 0
    unmodelled: tuple[Unmodelled, ...] = ()
    # The names of users' plugins, whose answers are checked.
    installed: frozenset[str] = frozenset()

    @cached_property
    def node_filters(self) -> tuple[Filter, ...]:
        """The filters whose answers are kept. Those of a user's plugin never are."""
        return tuple(p for p in self.filters if p.reads_nodes_only and p.name not in self.installed)

    @cached_property
    def resource_scores(self) -> tuple[tuple[ResourceScore, int], ...]:
        return tuple(
            (plugin, weight)
            for plugin, weight in self.scores
            if isinstance(plugin, ResourceScore) and plugin.name not in self.installed
        )

    @cached_property
    def other_scores(self) -> tuple[tuple[Score, int], ...]:
        by_resources = {plugin.name for plugin, _ in self.resource_scores}
        return tuple(each for each in self.scores if each[0].name not in by_resources)

    @cached_property
    def with_storage(self) -> Filters:
        return self._split(self.filters)

    @cached_property
    def without_storage(self) -> Filters:
        return self._split(tuple(plugin for plugin in self.filters if not plugin.reads_storage))

    def _split(self, filters: tuple[Filter, ...]) -> Filters:
        early = tuple(p for p in filters if type(p).pre_filter is not Filter.pre_filter)
        return Filters(filters, early, tuple(p for p in filters if p not in self.node_filters))


@dataclass(frozen=True)
class SchedulerConfig:
    profiles: tuple[SchedulerProfile, ...] = (SchedulerProfile(),)
    # Upstream constant: podInitialBackoffSeconds, podMaxBackoffSeconds.
    initial_backoff_ms: int = 1000
    max_backoff_ms: int = 10_000
    # The rate limit of bindings. Upstream constant: clientConnection.qps, clientConnection.burst.
    qps: float = 50
    burst: int = 100

    def profile(self, scheduler_name: str) -> SchedulerProfile | None:
        for profile in self.profiles:
            if profile.name == (scheduler_name or DEFAULT_SCHEDULER):
                return profile
        return None
