"""Finds the workloads on which a proposed change bears."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from typing import TYPE_CHECKING, Final

from twin.drivers.simulated.prepared import PreparedCluster
from twin.engine.store import Store
from twin.graph import Graph
from twin.model.autoscaling import HorizontalPodAutoscaler
from twin.model.meta import Object
from twin.model.node import Node
from twin.model.policy import PodDisruptionBudget, Service
from twin.model.quantity import amounts
from twin.model.template import Template
from twin.refs import kind_of, namespace_of
from twin.start.base import Base

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest

# Our own: with fewer nodes to go to than this, a pod may find none when its own is lost.
_FEW_PLACES: Final = 4


def touched_by(
    manifests: "Sequence[Manifest]", before: PreparedCluster, after: PreparedCluster
) -> set[str]:
    """An object that the change leaves as it is touches nothing, so a whole chart may be given."""
    old, new = before.base, after.base
    # A DaemonSet gains and loses pods along with nodes, which is no change to it.
    movable = (ref for ref in new.initial.workloads if kind_of(ref) != "DaemonSet")
    touched = {ref for ref in movable if _nodes(old, ref) != _nodes(new, ref)}
    for manifest in manifests:
        ref = f"{manifest.namespace}/{manifest.kind}/{manifest.name}"
        was, now = old.store.find(ref), new.store.find(ref)
        # What the twin keeps no object for may still bear on its admission, or on routes.
        if was != now or manifest.answers:
            for base, item in ((old, was), (new, now)):
                touched.update(_reach(base, item) if item else ())
    graphs = [each.graph for each in (before, after)]
    return touched | {ref for _, ref in _served(graphs[1]) ^ _served(graphs[0])} | _rewired(*graphs)


def bears_on_others(touched: set[str], before: PreparedCluster, after: PreparedCluster) -> bool:
    """Whether it changes the platform, the ways of requests, or the room that pods take."""
    old, new = (each.graph for each in (before, after))
    return (
        any(new.tier_of(ref) == "platform" for ref in touched)
        or (old.routes, old.calls, old.addons) != (new.routes, new.calls, new.addons)
        or _requested(before.base, touched) != _requested(after.base, touched)
    )


def crowded_out(before: Store, after: Store) -> set[str]:
    """Return the nodes of the pods that had few other places to go, and now have fewer."""
    rooms = [_free(before), _free(after)]
    shrunk = [n for n in after.nodes if n.name in rooms[0] and rooms[0][n.name] - rooms[1][n.name]]
    found: set[str] = set()
    for template in before.templates if shrunk else ():
        pods = [pod for pod in before.pods.made_from(template) if pod.owner_kind != "DaemonSet"]
        had, has = (partial(_fits, template, room) for room in rooms)
        if pods and any(had(node) and not has(node) for node in shrunk):
            if len(list(islice(filter(has, after.nodes), _FEW_PLACES))) < _FEW_PLACES:
                found.update(pod.node for pod in pods)
    return found


def _free(store: Store) -> dict[str, Counter[str]]:
    free = {node.name: Counter(amounts(node.allocatable)) for node in store.nodes}
    for pod in (pod for pod in store.pods if pod.occupies and pod.node in free):
        free[pod.node].subtract(pod.template.requests)
    return free


def _fits(template: Template, free: dict[str, Counter[str]], node: Node) -> bool:
    room = all(free[node.name][name] >= amount for name, amount in template.requests.items())
    return room and template.selects(node) and template.tolerates_node(node)


def placement_of(base: Base, ref: str) -> object:
    """Return all that decides whether a workload's pods are together."""
    specs = [pod.template.spec for pod in base.pods_of(ref)]
    rules = [(s.affinity, s.topology_spread_constraints, s.node_selector) for s in specs[:1]]
    return len(specs), rules


def _requested(base: Base, refs: set[str]) -> Counter[str]:
    total: Counter[str] = Counter()
    for pod in (pod for ref in refs for pod in base.pods_of(ref)):
        total.update({**pod.template.requests, "pods": 1})
    return total


def _nodes(base: Base, ref: str) -> list[tuple[str, str]]:
    found = base.initial.workloads.get(ref)
    return sorted((pod.name, pod.node) for pod in found.pods) if found else []


def _reach(base: Base, item: Object) -> Iterator[str]:
    """An object of any other kind may bear on its whole namespace, or on the whole cluster."""
    workloads, store = base.initial.workloads, base.store
    if item.ref in workloads:
        yield item.ref
    elif isinstance(item, Service | PodDisruptionBudget):
        yield from (pod.workload for pod in store.selected(item.namespace, item.selector))
    elif isinstance(item, HorizontalPodAutoscaler):
        yield item.target_ref
    else:
        yield from (ref for ref in workloads if item.namespace in ("", namespace_of(ref)))


def _served(graph: Graph) -> set[tuple[str, str]]:
    """Return each entry point with each workload that its requests pass."""
    callees: dict[str, list[str]] = {}
    for call in graph.calls:
        callees.setdefault(call.caller, []).append(call.service)
    pairs: set[tuple[str, str]] = set()
    for name, route in graph.routes.items():
        keys = [*route.backends, *route.fronts]
        for key in keys:  # The list grows as calls are followed.
            for ref in graph.services.get(key, ()):
                if (name, ref) not in pairs:
                    pairs.add((name, ref))
                    keys += callees.get(ref, ())
                    keys += [graph.dns] if ref in callees else []
    return pairs


def _rewired(before: Graph, after: Graph) -> set[str]:
    """Return the workloads behind the calls that are new or different."""
    calls = set(after.calls) - set(before.calls)
    return {ref for call in calls for ref in after.services.get(call.service, ())}
