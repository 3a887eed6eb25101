"""Adds to a cluster's graph how the workloads that one run disturbed are set up.

No upstream file: this is for the verdict's advice.
"""

from typing import Final

from msgspec.structs import replace

from twin.application.graph import graph_of
from twin.application.setups import Setups, setups_of
from twin.events import COMING_UP, Event
from twin.graph import Graph
from twin.world import World

# After these steps, a workload may no longer be set up as it was at time zero.
_EDITS: Final = ("apply", "patch", "delete")


def graph_of_run(world: World) -> Graph:
    base, catalog, timeline = world.base, world.config.addons, world.history.timeline
    graph = graph_of(base, world.config)
    steps = (event.detail.partition(" ")[0] for event in timeline if event.kind == "Step")
    edited = any(verb in _EDITS for verb in steps)
    setups = Setups(base, catalog, world.store) if edited else setups_of(base, catalog)
    found = ((ref, setups.of(ref, graph.tier_of(ref))) for ref in _disturbed(timeline))
    return replace(graph, setups={ref: setup for ref, setup in found if setup})


def _disturbed(timeline: list[Event]) -> list[str]:
    """A workload needs no advice if all that happened is that pods which were starting came up."""
    ready = {event.uid for event in timeline if event.event == "ready"}
    owners = {
        (event.namespace, event.owner)
        for event in timeline
        if event.event not in COMING_UP or event.uid not in ready
    }
    return sorted(f"{namespace}/{owner}" for namespace, owner in owners if owner)
