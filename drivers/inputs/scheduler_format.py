"""The fields of a KubeSchedulerConfiguration, and the arguments of its plugins."""

from itertools import pairwise
from typing import Annotated, Any, Final, Literal

import msgspec
from pydantic import Field, StrictBool, StrictInt

from twin.drivers.inputs.snapshot import fields as model_fields
from twin.model import podspec
from twin.model.quantity import CPU, MEMORY
from twin.scenarios.fields import FieldError, Section
from twin.scheduler.config import PreemptionLimits
from twin.scheduler.plugins.balanced_allocation import BalancedAllocation
from twin.scheduler.plugins.inter_pod_affinity import InterPodAffinity
from twin.scheduler.plugins.node_affinity import NodeAffinity
from twin.scheduler.plugins.node_resources_fit import NodeResourcesFit
from twin.scheduler.plugins.pod_topology_spread import PodTopologySpread

Percent = Annotated[StrictInt, Field(ge=0, le=100)]
Count = Annotated[StrictInt, Field(ge=0, lt=2**31)]
Positive = Annotated[StrictInt, Field(ge=1, lt=2**31)]


class PluginRef(Section):
    name: str
    weight: Count = 0


class PluginSet(Section):
    enabled: tuple[PluginRef, ...] = ()
    disabled: tuple[PluginRef, ...] = ()


class Plugins(Section):
    multi_point: PluginSet = PluginSet()
    pre_enqueue: PluginSet = PluginSet()
    queue_sort: PluginSet = PluginSet()
    pre_filter: PluginSet = PluginSet()
    filter: PluginSet = PluginSet()
    post_filter: PluginSet = PluginSet()
    pre_score: PluginSet = PluginSet()
    score: PluginSet = PluginSet()
    reserve: PluginSet = PluginSet()
    permit: PluginSet = PluginSet()
    pre_bind: PluginSet = PluginSet()
    bind: PluginSet = PluginSet()
    post_bind: PluginSet = PluginSet()


class PluginConfig(Section):
    name: str
    args: dict[str, Any] = Field(default_factory=dict)


class ProfileEntry(Section):
    scheduler_name: str = ""
    percentage_of_nodes_to_score: Percent | None = None
    plugins: Plugins = Plugins()
    plugin_config: tuple[PluginConfig, ...] = ()


class Unread(Section):
    """A section that accepts and ignores the fields in `shorthands`, which affect no placement."""

    @classmethod
    def _rewrite(cls, data: dict[str, Any], context: Any) -> dict[str, Any]:
        return {key: value for key, value in data.items() if key not in cls.shorthands}


class ManagedResource(Section):
    name: str
    ignored_by_scheduler: StrictBool = False


class Extender(Unread):
    shorthands = (
        *("urlPrefix", "filterVerb", "preemptVerb", "prioritizeVerb", "bindVerb", "weight"),
        *("enableHTTPS", "tlsConfig", "httpTimeout", "nodeCacheCapable", "ignorable"),
    )

    managed_resources: tuple[ManagedResource, ...] = ()


class ClientConnection(Unread):
    shorthands = ("kubeconfig", "acceptContentTypes", "contentType")

    qps: Annotated[float, Field(allow_inf_nan=False)] = 0
    burst: Count = 0


class Configuration(Unread):
    shorthands = (
        *("apiVersion", "kind", "leaderElection", "parallelism", "delayCacheUntilActive"),
        *("enableProfiling", "enableContentionProfiling"),
    )

    profiles: tuple[ProfileEntry, ...] = ()
    percentage_of_nodes_to_score: Percent = 0
    pod_initial_backoff_seconds: Positive = 1
    pod_max_backoff_seconds: Positive = 10
    client_connection: ClientConnection = ClientConnection()
    extenders: tuple[Extender, ...] = ()


class Args(Unread):
    shorthands = ("apiVersion", "kind")

    def build(self) -> object:
        """Return the plugin that these arguments describe."""
        raise NotImplementedError


class ResourceWeight(Section):
    name: str
    weight: Percent = 1


class ShapePoint(Section):
    utilization: Percent
    score: Annotated[StrictInt, Field(ge=0, le=10)]


class Ratio(Section):
    shape: tuple[ShapePoint, ...] = ()


_CPU_AND_MEMORY: Final = (ResourceWeight(name=CPU), ResourceWeight(name=MEMORY))


class ScoringStrategy(Section):
    type: Literal["LeastAllocated", "MostAllocated", "RequestedToCapacityRatio"] = "LeastAllocated"
    resources: tuple[ResourceWeight, ...] = ()
    requested_to_capacity_ratio: Ratio = Ratio()


class FitArgs(Args):
    scoring_strategy: ScoringStrategy = ScoringStrategy()
    ignored_resources: tuple[str, ...] = ()
    ignored_resource_groups: tuple[str, ...] = ()

    def build(self) -> NodeResourcesFit:
        strategy = self.scoring_strategy
        shape = tuple((p.utilization, p.score) for p in strategy.requested_to_capacity_ratio.shape)
        place = "scoringStrategy", "requestedToCapacityRatio", "shape"
        if strategy.type == "RequestedToCapacityRatio" and not shape:
            raise FieldError("is missing; add points like {utilization: 0, score: 0}", *place)
        if any(left[0] >= right[0] for left, right in pairwise(shape)):
            raise FieldError("is out of order; list the points by rising utilization", *place)
        weights = tuple((r.name, r.weight or 1) for r in strategy.resources or _CPU_AND_MEMORY)
        return NodeResourcesFit(
            strategy.type, weights, shape, self.ignored_resources, self.ignored_resource_groups
        )


class BalanceArgs(Args):
    resources: tuple[ResourceWeight, ...] = ()

    def build(self) -> BalancedAllocation:
        return BalancedAllocation(tuple(r.name for r in self.resources or _CPU_AND_MEMORY))


class PodAffinityArgs(Args):
    hard_pod_affinity_weight: Percent = 1
    ignore_preferred_terms_of_existing_pods: StrictBool = False

    def build(self) -> InterPodAffinity:
        return InterPodAffinity(
            self.hard_pod_affinity_weight, self.ignore_preferred_terms_of_existing_pods
        )


class NodeAffinityArgs(Args):
    added_affinity: dict[str, Any] = Field(default_factory=dict)

    def build(self) -> NodeAffinity:
        return NodeAffinity(_shaped(self.added_affinity, podspec.NodeAffinity, "addedAffinity"))


class SpreadArgs(Args):
    defaulting_type: Literal["System", "List"] = "System"
    default_constraints: tuple[dict[str, Any], ...] = ()

    def build(self) -> PodTopologySpread:
        if self.defaulting_type == "System":
            if self.default_constraints:
                raise FieldError("are not used; add defaultingType: List", "defaultConstraints")
            return PodTopologySpread()
        constraints = []
        for index, raw in enumerate(self.default_constraints):
            place = "defaultConstraints", index
            if "labelSelector" in raw:
                problem = "is deduced for each pod from its Services and controller; remove it"
                raise FieldError(problem, *place, "labelSelector")
            constraints.append(_shaped(raw, podspec.TopologySpreadConstraint, *place))
            if not 1 <= constraints[-1].max_skew < 2**31:
                raise FieldError("must be at least 1", *place, "maxSkew")
        return PodTopologySpread(tuple(constraints))


class PreemptionArgs(Args):
    min_candidate_nodes_percentage: Percent = 10
    min_candidate_nodes_absolute: Count = 100

    def build(self) -> PreemptionLimits:
        return PreemptionLimits(
            self.min_candidate_nodes_percentage, self.min_candidate_nodes_absolute
        )


ARGS: Final[dict[str, type[Args]]] = {
    NodeResourcesFit.name: FitArgs,
    BalancedAllocation.name: BalanceArgs,
    InterPodAffinity.name: PodAffinityArgs,
    NodeAffinity.name: NodeAffinityArgs,
    PodTopologySpread.name: SpreadArgs,
    "DefaultPreemption": PreemptionArgs,
}


def _shaped(raw: dict[str, Any], cls: type, *place: str | int) -> Any:
    """Convert part of a pod's spec. A field that the model would drop is a mistake here."""
    try:
        fitted = model_fields.fit(raw, cls)
    except model_fields.FieldError as error:
        raise FieldError(error.problem, *place, *error.path) from None
    _check_nothing_dropped(raw, fitted, *place)
    return msgspec.convert(fitted, cls)


def _check_nothing_dropped(raw: Any, fitted: Any, *place: str | int) -> None:
    if isinstance(raw, dict):
        for key, value in raw.items():
            if key not in fitted and value != "":
                raise FieldError("is not a field here; check its spelling", *place, key)
            _check_nothing_dropped(value, fitted.get(key), *place, key)
    elif isinstance(raw, list):
        for index, pair in enumerate(zip(raw, fitted, strict=True)):
            _check_nothing_dropped(*pair, *place, index)
