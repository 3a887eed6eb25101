"""Gathers what the twin believes of a cluster, for `twin graph` and `Cluster.graph`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from twin.drivers.simulated.prepared import PreparedCluster, roll_out
from twin.ending.assumptions import FORMAT_1
from twin.reports.graph.brief import Beliefs
from twin.scenarios.format import Scenario

if TYPE_CHECKING:
    from twin.drivers.inputs.manifests.manifest import Manifest


def beliefs_of(prepared: PreparedCluster, changes: "Sequence[Manifest]" = ()) -> Beliefs:
    """With `changes`, describe the cluster once they have rolled out."""
    snapshot = prepared.base.snapshot
    notes = [*snapshot.notes, *[FORMAT_1] * snapshot.format_1]
    if changes:
        prepared, run = roll_out(prepared, changes, Scenario(), seed=1)
        refusals = (e.cause for e in run.timeline if (e.kind, e.event) == ("Step", "failed"))
        notes += (f"The change was not applied in full: {cause}" for cause in refusals)
    return Beliefs(prepared.graph, sorted(prepared.base.initial.workloads), notes)
