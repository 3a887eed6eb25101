"""`twin explain`: where pods would be scheduled, and why."""

from typing import Annotated

from typer import Argument

from twin.drivers.cli.inputs import ClusterFlags
from twin.drivers.cli.options import Changes, Output, OutputFormat
from twin.drivers.cli.output import emit, note


def explain(
    cluster: ClusterFlags,
    pods: Annotated[
        list[str] | None,
        Argument(
            metavar="[POD]...",
            help="[NAMESPACE/]NAME, or [NAMESPACE/]KIND/NAME for a workload's next pod. "
            "Default: those in -f, else the pending ones.",
            show_default=False,
        ),
    ] = None,
    changes: Changes = None,
    output: Output = OutputFormat.TEXT,
) -> int:
    """Say where each pod would be scheduled, and why.

    Each pod is judged alone against the cluster as it stands, and none is placed. One that is
    already on a node is judged as if lifted off it. Exit 0 if all of them fit, else 1.
    """
    from twin.drivers.explain.pods import explain_pods
    from twin.drivers.simulated.places import places_of
    from twin.reports.render.explain import explain_brief
    from twin.reports.render.formats import render
    from twin.reports.render.places import Place

    manifests = cluster.load_changes(changes)
    prepared = cluster.load_prepared()
    answers = explain_pods(prepared, pods or (), manifests, cluster.namespace)
    # A node that -f adds has no place in the snapshot.
    places = {name: Place() for answer in answers for name in answer.nodes} | places_of(prepared)
    # The tables are never wrapped, so that their columns stay aligned.
    if text := render(explain_brief(answers, places), output).strip():
        emit(text)
    if not answers:
        note("No pod is pending. Name one, or pass -f.")
    return int(any(answer.message for answer in answers))
