"""The graph for Graphviz and for Mermaid. An inferred call is dashed."""

import re
from collections.abc import Iterator

from twin.graph import Graph
from twin.reports.graph.links import behind, links_of
from twin.words import plain


def render_dot(graph: Graph) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r'["\\]', r"\\\g<0>", plain(text)).replace("&", "&amp;") + '"'

    labels, edges = _diagram(graph)
    lines = ["digraph twin {", "  rankdir=LR", "  node [shape=box]"]
    for number, (label, is_entry) in enumerate(labels):
        lines.append(f"  n{number} [label={quoted(label)}{', shape=oval' * is_entry}]")
    for start, end, label, inferred in edges:
        style = "dashed" if inferred else "solid"
        lines.append(f"  n{start} -> n{end} [style={style}{label and f', label={quoted(label)}'}]")
    return "\n".join([*lines, "}"])


def render_mermaid(graph: Graph) -> str:
    def quoted(text: str) -> str:
        return '"' + re.sub(r"[^a-zA-Z0-9 /.,-]", lambda m: f"#{ord(m[0])};", plain(text)) + '"'

    labels, edges = _diagram(graph)
    lines = ["flowchart LR"]
    for number, (label, is_entry) in enumerate(labels):
        lines.append(f"  n{number}" + ("([{}])" if is_entry else "[{}]").format(quoted(label)))
    for start, end, label, inferred in edges:
        arrow = "-.->" if inferred else "-->"
        lines.append(f"  n{start} {arrow}{label and f'|{quoted(label)}|'} n{end}")
    return "\n".join(lines)


def _diagram(graph: Graph) -> tuple[list[tuple[str, bool]], Iterator[tuple[int, int, str, bool]]]:
    """Nodes go by number, so that a name is only ever a label. DNS gets no edges."""
    links = links_of(graph)
    names = {ref: ref for source, targets in links.items() for ref in (source, *targets)}
    if graph.dns:
        names |= {ref: f"{ref}, cluster DNS" for ref in behind(graph, graph.dns)}
    numbers = {ref: number for number, ref in enumerate(names)}
    ways = {name: ", ".join(route.through) for name, route in graph.routes.items()}
    edges = (
        (numbers[source], numbers[target], ways.get(source, ""), inferred)
        for source, targets in links.items()
        for target, inferred in targets.items()
    )
    return [(label, ref in graph.routes) for ref, label in names.items()], edges
