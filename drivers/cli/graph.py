"""`twin graph`: what the twin believes of a cluster's requests."""

from enum import StrEnum
from typing import Annotated

from typer import Option

from twin.drivers.cli import options
from twin.drivers.cli.inputs import ClusterFlags
from twin.drivers.cli.output import emit, note, show


class GraphFormat(StrEnum):
    TEXT = "text"
    JSON = "json"
    DOT = "dot"
    MERMAID = "mermaid"


Output = Annotated[GraphFormat, Option("-o", "--output", help="What standard output gets.")]


def graph(
    cluster: ClusterFlags,
    changes: options.Changes = None,
    output: Output = GraphFormat.TEXT,
    everything: options.Everything = False,
) -> None:
    """Show what the twin believes: entry points, calls, add-ons and tiers.

    Manifests alone will do as --snapshot, with no nodes. With -f, show the cluster after the
    change. In dot and Mermaid, an inferred call is dashed.
    """
    from twin.drivers.simulated.beliefs import beliefs_of
    from twin.reports.graph.brief import graph_brief
    from twin.reports.graph.diagrams import render_dot, render_mermaid

    manifests = cluster.load_changes(changes)
    prepared = cluster.load_prepared(cluster.load_snapshot(needs_nodes=False))
    beliefs = beliefs_of(prepared, manifests)
    if output in {GraphFormat.TEXT, GraphFormat.JSON}:
        show(graph_brief(beliefs, everything), output, everything)
        return
    emit((render_dot if output == GraphFormat.DOT else render_mermaid)(beliefs.graph))
    for text in beliefs.notes:
        note(f"note: {text}")
