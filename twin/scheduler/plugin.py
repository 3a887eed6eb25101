"""What a scheduler plugin is, whether built in or a user's.

Upstream: pkg/scheduler/framework/interface.go,
pkg/scheduler/framework/plugins/helper/normalize_score.go.
"""

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, IntEnum
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Final, NamedTuple, Self, TypeAlias

from twin.model.node import Node
from twin.model.pod import Pod
from twin.run import Doubt
from twin.scheduler.arrays import Ints, Mask, Rows
from twin.scheduler.topology_counts import Group

if TYPE_CHECKING:
    from twin.scheduler.cluster import Cluster

MAX_NODE_SCORE: Final = 100
# From 0 to 100 for each of the given rows, or one number for them all.
Scores: TypeAlias = Ints | int
# What a pod requests, by resource: one amount for all of the given rows, or one for each.
Charge: TypeAlias = Mapping[str, Ints | int]


class Skip(int):
    """A score that all nodes get, whichever are rated and however many such pods are placed.

    The plugin is then skipped for the rest of a `Streak`, as after PreScore's status Skip.
    """


SKIP: Final = Skip(0)


class Rejection(NamedTuple):
    reason: str
    # True for each node that is rejected. Nothing writes to it, so a plugin may cache it.
    nodes: Mask
    # UnschedulableAndUnresolvable: preemption cannot help. One value for all nodes, or one each.
    unresolvable: bool | Mask = False
    # Anything that the plugin's `explain` needs.
    detail: Any = None


class Tie(NamedTuple):
    """A rejection's detail for a pod that must run where its claim's volume is, such as zone a."""

    claim: str
    label: str
    places: tuple[str, ...]


class Hint(IntEnum):
    """A queueing hint: what a change means for a pod that the plugin rejected."""

    USELESS = 0
    # It may help, but kube-scheduler does not see that: the pod waits for the periodic flush.
    UNNOTICED = 1
    HELPFUL = 2


class PodChange(Enum):
    PLACED = "placed"
    TERMINATING = "terminating"
    GONE = "gone"


class Some(NamedTuple):
    """The nodes that a clause of `explain` is about, as in `the 2 remaining nodes` or `1 node`."""

    text: str
    mask: Mask
    number: int
    # Whether they are all the nodes that were left to choose from.
    all_left: bool

    def __str__(self) -> str:
        return self.text

    def verb(self, singular: str, plural: str) -> str:
        return f"{self.text} {singular if self.number == 1 else plural}"


class Plugin:
    """Plugins are shared between runs and pickled for workers, so they keep no state."""

    name: ClassVar[str]

    @classmethod
    def configure(cls, args: dict[str, Any], folder: Path) -> Self:
        """Build a user's plugin from its `pluginConfig`; `folder` holds the configuration file."""
        return cls(**args)


class Filter(Plugin):
    """Rejects nodes. Only `filter` is required; the defaults of the rest are safe but slow."""

    # Whether any placed pod, and not only those of `groups`, can change its answer.
    reads_all_pods: ClassVar[bool] = True
    # If true, it is asked only about pods that have claims or disks.
    reads_storage: ClassVar[bool] = False
    # If true, it reads only the nodes' names, labels, taints and cordons, and the pod's
    # `nodeName` and `node_rules`. Its answer is then kept for pods with the same rules.
    reads_nodes_only: ClassVar[bool] = False

    def pre_filter(self, pod: Pod, cluster: "Cluster") -> str | Rejection | None:
        """Return a message that rejects all nodes, or a rejection that precedes every filter."""
        return None

    def filter(self, pod: Pod, cluster: "Cluster") -> Sequence[Rejection]:
        """Return a rejection for each reason. A node that is in several reports them all."""
        raise NotImplementedError

    def refine(self, pod: Pod, cluster: "Cluster", rejection: Rejection) -> Rejection:
        """Complete a rejection with what is needed only if no node is feasible."""
        return rejection

    def groups(self, pod: Pod, cluster: "Cluster") -> Iterable[Group]:
        """Return the groups of placed pods that `filter` reads."""
        return ()

    def node_hint(self, pod: Pod, old: Node | None, new: Node | None) -> Hint:
        """Judge a change of labels, taints, cordon or allocatable, or a deletion."""
        return Hint.HELPFUL

    def pod_hint(self, pod: Pod, other: Pod, change: PodChange, cluster: "Cluster") -> Hint:
        return Hint.HELPFUL

    def minds_new_taints(self, pod: Pod) -> bool:
        """Whether a node that only gains a taint or a cordon could help the pod."""
        return self.reads_all_pods

    def doubts(self, pod: Pod, cluster: "Cluster") -> Iterable[Doubt]:
        """Return what it could not check about a pod that has volumes."""
        return ()

    def explain(self, pod: Pod, cluster: "Cluster", rejection: Rejection, nodes: Some) -> str:
        """Return a clause, in plain words, on why those nodes will not do."""
        return f"{self.name} rejects {nodes}: {rejection.reason}"


class BuiltInFilter(Filter):
    """A filter that says what it reads. By default, new labels and removed pods can help."""

    reads_all_pods = False

    def node_hint(self, pod: Pod, old: Node | None, new: Node | None) -> Hint:
        return Hint.HELPFUL if old and new and old.labels != new.labels else Hint.USELESS

    def pod_hint(self, pod: Pod, other: Pod, change: PodChange, cluster: "Cluster") -> Hint:
        return helpful_if(change is PodChange.GONE)


class Score(Plugin):
    def score(self, pod: Pod, cluster: "Cluster", rows: Rows) -> Scores:
        """Rate the feasible nodes. A plugin with no opinion returns 0."""
        raise NotImplementedError


class ResourceScore(Score):
    """A score that depends only on a node's own resources and on the pod's requests."""

    def score(self, pod: Pod, cluster: "Cluster", rows: Rows) -> Scores:
        return self.rate(cluster.room.charge(pod.template), cluster, rows)

    def rate(self, charge: Charge, cluster: "Cluster", rows: Rows) -> Scores:
        raise NotImplementedError


def helpful_if(condition: object) -> Hint:
    return Hint.HELPFUL if condition else Hint.USELESS


def scaled_to_best(raw: Ints) -> Scores:
    """Upstream: DefaultNormalizeScore."""
    best = int(raw.item(raw.argmax()))
    return raw * MAX_NODE_SCORE // best if best else 0
