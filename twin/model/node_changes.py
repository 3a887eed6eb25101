"""The events between two versions of a Node, for the twin and for a watch on a real cluster."""

from collections.abc import Iterator
from typing import Protocol

from twin.events import NodeEvent
from twin.model.meta import ObjectMeta
from twin.model.node import NodeSpec


class NodeVersion(Protocol):
    @property
    def metadata(self) -> ObjectMeta: ...
    @property
    def spec(self) -> NodeSpec: ...
    @property
    def ready(self) -> bool: ...


def node_changes(old: NodeVersion, new: NodeVersion) -> Iterator[tuple[NodeEvent, str]]:
    """Yield each event with its detail."""
    if old.ready != new.ready:
        yield "ready" if new.ready else "unready", ""
    if old.spec.unschedulable != new.spec.unschedulable:
        yield "cordoned" if new.spec.unschedulable else "uncordoned", ""
    before, after = ([*map(str, node.spec.taints)] for node in (old, new))
    yield from (("untainted", taint) for taint in before if taint not in after)
    yield from (("tainted", taint) for taint in after if taint not in before)
    had, has = old.metadata.labels, new.metadata.labels
    if had is not has:
        yield from (("labelled", f"{k}={v}") for k, v in has.items() if had.get(k) != v)
        yield from (("labelled", f"{key}-") for key in had if key not in has)
