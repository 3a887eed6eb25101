"""Chooses the part of the graph that a map can show and stay readable."""

from collections.abc import Collection, Mapping
from graphlib import TopologicalSorter
from itertools import islice
from operator import itemgetter
from typing import Final

from twin.graph import Graph
from twin.reports.graph.links import Links, links_of, reached

# Stands between the two ends of a chain whose middle is left out.
GAP: Final = "…"
_MOST_ENTRY_POINTS: Final = 8
_MOST_WORKLOADS: Final = 30
_MOST_LINKS: Final = 60
_MOST_BACKENDS: Final = 2
_LONGEST_CHAIN: Final = 6


def chosen_links(graph: Graph, causes: Mapping[str, Collection[str]]) -> Links:
    """`causes` has the entry points, worst first, each with the workloads to lead to.

    Keep all that the first entry points reach or, if that is too much, the ways to those workloads.
    """
    links, names = links_of(graph), list(islice(causes, _MOST_ENTRY_POINTS))
    refs = reached(links, *names)
    whole = {ref: links.get(ref, {}) for ref in (*names, *refs)}
    small = len(refs) <= _MOST_WORKLOADS and sum(map(len, whole.values())) <= _MOST_LINKS
    if small and max(columns_of(whole, names).values()) <= _LONGEST_CHAIN:
        return whole
    kept: Links = {name: {} for name in names}
    befores = {name: reached(links, name) for name in names}
    ranked = [(rank, name, ref) for name in names for rank, ref in enumerate(causes[name])]
    # Each entry point's worst cause is always shown, and the others while there is room.
    for rank, name, cause in sorted(ranked, key=itemgetter(0)):
        if not rank or len(kept) < _MOST_WORKLOADS:
            for source, target, inferred in _chain(links, befores[name], cause):
                kept[source][target] = inferred
                kept.setdefault(target, {})
    for name in names:
        for ref in () if kept[name] else islice(links[name], _MOST_BACKENDS):
            kept[name][ref] = False
            kept.setdefault(ref, {})
    return kept


def _chain(links: Links, before: Mapping[str, str], end: str) -> list[tuple[str, str, bool]]:
    steps = []
    while end in before:
        steps.append((before[end], end, links[before[end]][end]))
        end = before[end]
    steps.reverse()
    if len(steps) >= _LONGEST_CHAIN:
        hidden = steps[2:-1]
        first, last, inferred = hidden[0][0], hidden[-1][1], any(step[2] for step in hidden)
        gap = f"{GAP}/{first} {last}/{len(hidden) - 1:,} more"
        steps[2:-1] = (first, gap, inferred), (gap, last, inferred)
    return steps


def columns_of(links: Links, names: list[str]) -> dict[str, int]:
    """Each box stands right of all its callers, but for the calls that close a cycle."""
    callers: dict[str, list[str]] = {name: [] for name in names}

    def follow(way: list[str]) -> None:
        for target in links[way[-1]]:
            if target not in way:
                is_new = target not in callers
                callers.setdefault(target, []).append(way[-1])
                if is_new:
                    follow([*way, target])

    for name in names:
        follow([name])
    columns: dict[str, int] = {}
    for ref in TopologicalSorter(callers).static_order():
        columns[ref] = max((columns[caller] + 1 for caller in callers[ref]), default=0)
    return columns
