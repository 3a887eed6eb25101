"""The graph as a picture shows it: entry points and workloads, without the Services between."""

from collections.abc import Iterable, Mapping
from typing import TypeAlias

from twin.graph import Graph
from twin.refs import ref_of

# Where each entry point or workload sends requests, and whether that is only inferred.
Links: TypeAlias = dict[str, dict[str, bool]]


def behind(graph: Graph, service: str) -> tuple[str, ...]:
    """A Service with no workload behind it stands for itself."""
    return graph.services.get(service) or (ref_of(service, "Service"),)


def links_of(graph: Graph) -> Links:
    links = {
        name: {ref: False for key in route.backends for ref in behind(graph, key) if ref != name}
        for name, route in graph.routes.items()
    }
    for call in graph.calls:
        targets = links.setdefault(call.caller, {})
        for ref in behind(graph, call.service):
            if ref != call.caller:
                targets[ref] = targets.get(ref, True) and call.basis == "inferred"
    return links


def reached(links: Mapping[str, Iterable[str]], *starts: str) -> dict[str, str]:
    """Return all that the starts lead to, nearest first, each with the one before it on the way."""
    before: dict[str, str] = {}
    waiting = list(starts)
    for ref in waiting:
        for target in links.get(ref, ()):
            if target not in before and target not in starts:
                before[target] = ref
                waiting.append(target)
    return before
