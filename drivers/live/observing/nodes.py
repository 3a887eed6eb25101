"""What happened to a node between two sightings of it."""

from collections.abc import Iterator

from twin.drivers.live.observing.watched import SeenNode
from twin.scenarios.labels import format_taint


def node_events(old: SeenNode | None, new: SeenNode) -> Iterator[tuple[str, str, str]]:
    """Yield each event with its detail and its cause."""
    if old is None:
        yield "created", "", ""
        old = SeenNode(new.metadata)
    if old.ready != new.ready:
        yield "ready" if new.ready else "unready", "", ""
    if old.spec.unschedulable != new.spec.unschedulable:
        yield "cordoned" if new.spec.unschedulable else "uncordoned", "", ""
    before, after = ({str(taint): taint for taint in node.spec.taints} for node in (old, new))
    yield from (("untainted", name, "") for name in before if name not in after)
    for name, taint in after.items():
        if name not in before:
            # The detail leaves the value out, and a replay needs it.
            yield "tainted", name, f"set as {format_taint(taint)}" if taint.value else ""
    had, has = old.metadata.labels, new.metadata.labels
    yield from (("labelled", f"{k}={v}", "") for k, v in has.items() if had.get(k) != v)
    yield from (("labelled", f"{key}-", "") for key in had if key not in has)
