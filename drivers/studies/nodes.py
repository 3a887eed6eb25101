"""Which nodes a study takes, and which it leaves alone."""

import re
from collections.abc import Iterable, Sequence
from typing import Final

from twin.addons.demand import is_movable
from twin.drivers.simulated.targets import selector_hint
from twin.engine.store import Store
from twin.errors import InputError
from twin.model.meta import HOSTNAME
from twin.model.node import Node
from twin.model.pod import Pod
from twin.model.selector import LabelSelector, Requirement
from twin.reports.studies.sweep import Skipped

FEW_NODES: Final = 20


def seeds_for(node_count: int, seeds: Sequence[int]) -> Sequence[int]:
    """Return the seeds for work that grows with the nodes: in a large cluster, only the first."""
    return seeds if node_count <= FEW_NODES else seeds[:1]


def natural(name: str) -> list[str | int]:
    """A sort key that puts node-2 before node-10."""
    return [int(part) if i % 2 else part for i, part in enumerate(re.split(r"(\d+)", name))]


def chosen_nodes(store: Store, selector: LabelSelector | None = None) -> list[Node]:
    nodes = [node for node in store.nodes if selector is None or selector.matches(node.labels)]
    if selector and not nodes:
        hint = selector_hint(selector, (node.labels for node in store.nodes))
        raise InputError(f'-l: no node matches "{selector}"{hint}')
    return sorted(nodes, key=lambda node: natural(node.name))


def movable(store: Store, node: str) -> list[Pod]:
    """Return the node's pods that a drain would evict."""
    return [*filter(is_movable, store.pods.on(node))]


def out_of_service(node: Node) -> str:
    """Say why a node takes no pods; empty if it does."""
    if not node.ready:
        return "already down"
    return "already cordoned" if node.spec.unschedulable else ""


def nothing_to_lose(node: Node, store: Store) -> str:
    """Say why disrupting a node could change nothing; empty if it could.

    A cordoned node that still serves can fail like any other.
    """
    reason = out_of_service(node)
    if not reason or (node.is_control_plane and node.ready):
        return ""
    if any(pod.serving or node.ready for pod in movable(store, node.name)):
        return ""
    return f"{reason}, and empty" if node.ready else reason


def selector_of(label: str, values: Iterable[str]) -> LabelSelector:
    first, *others = values
    if not others:
        return LabelSelector({label: first})
    return LabelSelector(match_expressions=(Requirement(label, "In", (first, *others)),))


def hostnames(store: Store) -> dict[str, str]:
    """Return each node's hostname label, or nothing if any label is missing or shared."""
    labels = {node.name: node.labels.get(HOSTNAME, "") for node in store.nodes}
    return labels if len(set(labels.values()) - {""}) == len(labels) else {}


def workers(nodes: Sequence[Node], *, control_plane: bool = False) -> list[Node]:
    """Return the nodes in service. Control plane nodes are left out, unless there are no others."""
    serving = [node for node in nodes if not out_of_service(node)]
    return [node for node in serving if control_plane or not node.is_control_plane] or serving


def left_alone(nodes: Sequence[Node], taken: Sequence[Node]) -> tuple[Skipped, ...]:
    names = {node.name for node in taken}
    return tuple(
        Skipped(node.name, out_of_service(node) or "in the control plane; -l can name it")
        for node in nodes
        if node.name not in names
    )
