"""The rules on an add-on's own outage: whether the twin can tell what depends on it."""

from typing import Final

from msgspec.structs import replace

from twin.engine.addon import Provided
from twin.graph import Graph
from twin.refs import namespace_of
from twin.reports.timeline.availability import Period
from twin.reports.timeline.reader import MANAGED_DRAINS
from twin.reports.timeline.tracks import Track
from twin.reports.verdict.addon_waits import providing, stop_behind
from twin.reports.verdict.context import Context
from twin.reports.verdict.event_causes import why_stopped
from twin.reports.verdict.judgement import Finding
from twin.reports.words import span

_ADD_ON_NAMESPACE: Final = "kube-system"
_UNKNOWN: Final = "the twin does not know what depends on this add-on"
# What waits or fails without these is simulated, whether or not any call is known.
_SIMULATED: Final[tuple[Provided, ...]] = (
    "network", "volumes", "new-volumes", "load-balancers", "mesh", "nodes", "metrics", "operator",
)  # fmt: skip
_WAITS: Final = ("addonWaiting", "scalingHeld", "promotionHeld")


def dark_add_ons(context: Context, dropped: list[Finding]) -> list[Finding]:
    """Turn an add-on's outage that `defaults: false` has dropped into a doubt.

    What the scenario expects may depend on the add-on, in a way that the twin does not simulate.
    """
    return [
        replace(
            finding,
            id=finding.id.replace("dark", "blind-spot", 1),
            severity="unknown",
            summary=f"{finding.summary}, and {_UNKNOWN}",
            fix=f"if nothing that you expect does, {_ignoring(finding.workload or '')}",
        )
        for finding in dropped
        if (finding.code, finding.severity) == ("dark", "error")
        and namespace_of(finding.workload or "") == _ADD_ON_NAMESPACE
        and not _is_followed(context.run.graph, finding.workload or "")
    ]


def doubt_stopped(context: Context) -> None:
    """A step that stops an add-on shows nothing, unless its dependants are known."""
    graph, reached = context.run.graph, set[str]()
    for track in context.timeline.tracks.values():
        for stop in track.all("addonStopped")[:1] if track.desired else ():
            reached = reached or _reached(context)
            if not (_is_followed(graph, track.ref) or track.ref in reached):
                cause = why_stopped(stop)._replace(category="unobserved")
                fix = f"declare the `calls` to it; or if nothing does, {_ignoring(track.ref)}"
                summary = f"is stopped, and {_UNKNOWN}"
                context.report("blind-spot", "unknown", track, summary, cause, fix=fix)


def without_stops(context: Context, track: Track, outages: list[Period]) -> list[Period]:
    """Note the outages that a step asked for, and return the others."""
    asked = [period for period in outages if stop_behind(track, period)]
    if asked:
        summary = f"is dark for {span(sum(period.length_ms for period in asked) / 1000)}"
        if asked[-1].ended_by is None:
            summary = f"is dark from {span(asked[-1].since_ms / 1000)} on"
        cause = context.explain(track, asked[0])
        if _is_unneeded(context, track):
            metrics = providing(context.run.graph, track.ref, "metrics")
            what = "a change in load" if metrics else "a drain, a rollout or a failure"
            text = f"nothing needed it in this run, but {what} during the outage would"
            cause = cause._replace(text=f"{cause.text}; {text}")
        context.report("addon-stopped", "info", track, summary, cause, asked[0].since_ms)
    return [period for period in outages if period not in asked]


def _is_unneeded(context: Context, track: Track) -> bool:
    """Whether the add-on is needed only when something changes, and nothing waited for it."""
    run, graph = context.run, context.run.graph
    roots = [*run.root_causes.values(), *(e.root_causes for e in context.entry_points.values())]
    if any(root.workload == track.ref for each in roots for root in each):
        return False
    # Nothing is recorded as waiting for an autoscaler.
    if providing(graph, track.ref, "nodes") and (
        any(step.action in MANAGED_DRAINS for step in context.timeline.steps.values())
        or any(each.all("unschedulable") for each in context.timeline.tracks.values())
    ):
        return False
    names = {addon.name for addon in graph.addons if track.ref in addon.workloads}
    return any(providing(graph, track.ref, each) for each in _SIMULATED) and not any(
        event.event == "createRefused" or (event.event in _WAITS and event.detail in names)
        for event in run.timeline
    )


def _is_followed(graph: Graph, workload: str) -> bool:
    """Whether the twin simulates what fails without it. For DNS, that takes known calls."""
    known: tuple[Provided, ...] = (*_SIMULATED, "dns") if graph.calls and graph.dns else _SIMULATED
    return any(providing(graph, workload, each) for each in known)


def _reached(context: Context) -> set[str]:
    """Return the workloads that measured requests pass, or that no caller needs."""
    graph, routes = context.run.graph, context.run.graph.routes.values()
    keys = [*context.loaded_services, *(key for route in routes for key in route.backends)]
    found: set[str] = set()
    for key in keys:  # The list grows as calls are followed.
        behind = set(graph.services.get(key, ())) - found
        found |= behind
        keys += (call.service for call in graph.calls if call.caller in behind) if behind else ()
    through = {name for route in routes for name in route.through}
    for addon in graph.addons:
        if addon.name in through or "optional" in addon.mechanisms:
            found.update(addon.workloads)
    return found


def _ignoring(workload: str) -> str:
    return f"add `ignore: [{{workload: {workload}}}]` to the profile"
