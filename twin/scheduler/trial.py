"""Tries pods on nodes that do not exist yet, as an autoscaler does before it adds or removes one.

No upstream file: each autoscaler has a scheduling simulation of its own.
"""

from collections.abc import Container, Iterator
from contextlib import ExitStack, contextmanager

from msgspec.structs import replace

from twin.model.meta import HOSTNAME
from twin.model.node import Node, NodeStatus
from twin.model.pod import Pod
from twin.model.quantity import format_amount
from twin.scheduler.arrays import Mask
from twin.scheduler.cluster import Cluster
from twin.scheduler.config import SchedulerConfig
from twin.scheduler.filtering import Filtering


class Trial:
    """It changes the scheduler's own cache, so all of it must happen inside `undone`."""

    def __init__(self, cluster: Cluster, config: SchedulerConfig) -> None:
        self._cluster, self._config = cluster, config
        self._undo = ExitStack()
        self._added = 0

    @contextmanager
    def undone(self) -> Iterator["Trial"]:
        """Take back at the end of the block what was done in it. Blocks may be nested."""
        outer = self._undo, self._added
        with ExitStack() as self._undo:
            yield self
        self._undo, self._added = outer

    def add(self, like: Node, room: dict[str, int]) -> int:
        """Add an empty node with these labels and taints, and return its row."""
        self._added += 1
        # No real name has a space.
        name = f" trial {self._added}"
        allocatable = {key: format_amount(key, max(0, value)) for key, value in room.items()}
        node = like.with_metadata(name=name, labels=like.labels | {HOSTNAME: name})
        node = replace(node, status=NodeStatus(allocatable=dict(allocatable)))
        return self._undo.enter_context(self._cluster.trying(node))

    def lift(self, pod: Pod) -> None:
        self._undo.enter_context(self._cluster.without(pod))

    def place(self, pod: Pod, row: int) -> None:
        """A pod that is on a node must have been lifted."""
        self._undo.enter_context(self._cluster.placing(pod, row))

    def feasible(self, pod: Pod) -> Mask:
        """Return the rows of the nodes on which the pod passes every filter."""
        profile = self._config.profile(pod.template.spec.scheduler_name)
        if profile is None:
            return self._cluster.nodes.filled(False)
        return Filtering(replace(pod, node=""), self._cluster, profile).feasible

    def is_placed(self, pod: Pod) -> bool:
        """Whether the pod has a node, though its binding may still be on its way."""
        return self._cluster.locate(pod) is not None

    def real_nodes(self, feasible: Mask, barred: Container[str]) -> Iterator[tuple[str, int]]:
        """Yield the name and row of each of those nodes that the trial did not add."""
        names = self._cluster.nodes.names
        for row in feasible.nonzero()[0].tolist():
            if not (names[row].startswith(" ") or names[row] in barred):
                yield names[row], row
