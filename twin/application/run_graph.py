"""Adds to a cluster's graph how the workloads that one run touched are set up.

No upstream file: this is for the verdict's advice.
"""

from functools import cache
from operator import attrgetter
from typing import Final

from msgspec.structs import replace

from twin.application.graph import graph_of
from twin.application.setups import Setups, setups_of
from twin.events import COMING_UP
from twin.graph import Graph
from twin.start.base import Base
from twin.world import World

# After these steps, a workload may no longer be set up as it was at time zero.
_EDITS: Final = ("apply", "patch", "delete")


def graph_of_run(world: World) -> Graph:
    base, catalog, timeline = world.base, world.config.addons, world.history.timeline
    graph = graph_of(base, world.config)
    steps = (event.detail.partition(" ")[0] for event in timeline if event.kind == "Step")
    edited = any(verb in _EDITS for verb in steps)
    setups = Setups(base, catalog, world.store) if edited else setups_of(base, catalog)
    found = ((ref, setups.of(ref, graph.tier_of(ref))) for ref in _touched(world))
    return replace(graph, setups={ref: setup for ref, setup in found if setup})


def _touched(world: World) -> list[str]:
    """A lone pod that merely came up is left out, since no advice depends on its setup."""
    timeline, lone = world.history.timeline, world.base.derived(_lone_starters)
    started = lone and lone.intersection([e.uid for e in timeline if e.event == "ready"])
    rest = (e for e in timeline if e.event not in COMING_UP or e.uid not in started)
    owners = set(map(attrgetter("namespace", "owner"), rest if started else timeline))
    return sorted(f"{namespace}/{owner}" for namespace, owner in owners if owner)


def _lone_starters(base: Base) -> set[str]:
    """Return the UIDs of the bare pods that are not yet Ready, and that no Service selects."""
    bare, services_of = base.store.pods.owned_by(""), cache(base.store.services_of)
    return {pod.uid for pod in bare if not (pod.ready or services_of(pod.template))}
