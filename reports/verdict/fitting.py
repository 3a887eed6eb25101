"""Chooses the remedy for a cause, from what the run shows of the workload or add-on at fault."""

from twin.graph import InstalledAddon
from twin.reports.timeline.tracks import Track
from twin.reports.verdict.advice import Plight, advise
from twin.reports.verdict.event_causes import Cause
from twin.reports.verdict.judgement import Category
from twin.reports.verdict.measurements import Measurements
from twin.reports.verdict.remedies import REMEDIES, addon_remedy, control_plane_remedy


def fit_remedy(seen: Measurements, cause: Cause, workload: str | None = None) -> str:
    """Fit the remedy to the workload, if the run knows how that is set up."""
    category, graph = cause.category, seen.run.graph
    if category == "control-plane":
        return control_plane_remedy(graph.control_plane_zones)
    if category == "addon-down":
        addons = [addon for addon in graph.addons if addon.name == cause.addon]
        refs = [ref for addon in addons for ref in addon.workloads]
        return addon_remedy(cause.addon, refs, seen.timeline) or _keep_up(seen, addons, category)
    if category == "mesh-down":
        meshes = [addon for addon in graph.addons if "provides mesh" in addon.mechanisms]
        return _keep_up(seen, meshes, category)
    track = seen.timeline.tracks.get(workload or "")
    if track is None or track.ref not in graph.setups:
        return REMEDIES.get(category, "")
    return advise(category, _plight(seen, track))


def _keep_up(seen: Measurements, addons: list[InstalledAddon], category: Category) -> str:
    """Advise on an add-on that lost its pods, as on any other workload."""
    refs = (ref for addon in addons for ref in addon.workloads)
    for track in filter(None, map(seen.timeline.tracks.get, refs)):
        lead = f"for {track.ref}, "
        if track.ref in seen.run.graph.setups and (found := seen.measured(track)).shortages:
            # If it kept a pod, the wait was for another to take over its lease.
            if not found.outages:
                return f"{lead}shorten the lease after which another of its pods takes over"
            if remedy := advise(seen.story(track).category, _plight(seen, track)):
                return lead + remedy
    return REMEDIES[category]


def _plight(seen: Measurements, track: Track) -> Plight:
    found, nodes, initial = seen.measured(track), seen.timeline.nodes, seen.run.initial.nodes
    worst = max(found.outages or found.shortages, key=lambda p: p.length_ms, default=None)
    losses = list({e.name: e for e in reversed(worst.losses if worst else [])}.values())
    # The members that stop for want of a majority are not what the fault took.
    removed = {event.name for event in track.all("terminating")}
    taken = [e for e in losses if e.name in removed or nodes.lost_at(e.node, e.time_ms)]
    losses = taken or losses
    pods = track.initial.pods if track.initial else ()
    zones = {e.node: initial[e.node].zone if e.node in initial else "" for e in losses}
    return Plight(
        track.kind,
        track.desired,
        seen.run.graph.setups[track.ref],
        tuple((event.node, zones[event.node]) for event in losses),
        any(nodes.lost_at(event.node, event.time_ms) for event in losses),
        bool(track.all("rolloutStarted")),
        len({pod.node for pod in pods if pod.ready}) > 1,
    )
