"""Tells in plain words why requests failed at their root cause, and what to do about it."""

from typing import Final

from twin.graph import Call, Failure, RootCause
from twin.refs import split_ref
from twin.reports.timeline.tracks import Track
from twin.reports.verdict.addon_waits import providing
from twin.reports.verdict.context import Context
from twin.reports.verdict.event_causes import Cause, aside, why_held
from twin.reports.verdict.fitting import fit_remedy
from twin.reports.verdict.judgement import Category

_MOST_CALLS: Final = 4
# `{}` stands for the load balancer or the proxy.
_FAILURES: Final[dict[Failure, tuple[str, Category]]] = {
    "balancer-lag": ("{} went on sending to a pod that had stopped", "load-balancer"),
    "lost-node": ("{} went on sending to a lost node until its checks failed", "load-balancer"),
    "none-local": ("clients reach only the pods on their own node", "traffic-policy"),
    "stale-proxy": ("{} learned of no new pod while its control plane was down", "mesh-down"),
    "no-primary": ("it took no writes until another pod was promoted", "failover"),
}


def explain_failure(context: Context, root: RootCause, chain: list[Call]) -> tuple[Cause, str]:
    """Return why requests failed at the end of the chain of calls, and what to do about it."""
    lookup = bool(chain) and chain[-1].service != root.service
    steps = [f"{_name(call.caller)} calls {call.service.partition('/')[2]}" for call in chain]
    if len(steps) > _MOST_CALLS:
        steps[1 : 1 - _MOST_CALLS] = ["..."]
    way = ", ".join(steps) + (", and needs DNS to find it" if lookup else "")
    cause = _at_the_service(context, root)
    text = cause.text
    if chain and root.workload:
        text = f"{way}; in {_name(root.workload)}, {text}"
    elif chain:
        text = f"{way}; {text}"
    fix = traffic_remedy(context, cause, root.workload)
    if guess := next((call for call in reversed(chain) if call.basis == "inferred"), None):
        fix += f". The call to {guess.service} is inferred: if {_name(guess.caller)} can do "
        fix += f"without it, add `{guess.dismissal}` under behaviors"
    if lookup:
        fix += ". A call whose connections stay open needs no DNS: declare it with `pooled: true`"
    return cause._replace(text=text), fix


def traffic_remedy(context: Context, cause: Cause, workload: str | None) -> str:
    fix = fit_remedy(context, cause, workload)
    fix = fix or fit_remedy(context, Cause("", "traffic"), workload)
    addons = (addon for addon in context.run.graph.addons if addon.name == cause.addon)
    if any("provides metrics" in addon.mechanisms for addon in addons):
        return f"raise the autoscaler's minReplicas to carry the load without metrics; {fix}"
    return fix


def why_overloaded(track: Track, story: str) -> Cause:
    """An autoscaler that was held is why the pods were too few."""
    held = track.all("scalingHeld")[:1]
    events = (track.all("overloaded")[-1], *held)
    text = "; ".join(filter(None, [*(event.cause for event in events), story]))
    return why_held(text, held[0]) if held else Cause(text, "overload")


def _at_the_service(context: Context, root: RootCause) -> Cause:
    track = context.timeline.tracks.get(root.workload or "")
    found = context.measured(track) if track else None
    story = context.story(track) if track and found and found.shortages else Cause("", "other")
    if root.failure == "overload" and track and track.all("overloaded"):
        return why_overloaded(track, story.text)
    if track and (closed := track.all("portClosed")):
        return Cause(closed[0].cause, "wrong-port")
    dark = bool(found and found.outages)
    if root.failure in _FAILURES and not (dark and root.failure != "stale-proxy"):
        text, category = _FAILURES[root.failure]
        text, addon = text.format(root.through), ""
        name = providing(context.run.graph, root.workload, "load-balancers")
        if root.failure == "stale-proxy" and name:
            text = f"{root.through} learned of no new pod while the add-on {name} was down"
            category, addon = "addon-down", name
        if root.failure == "stale-proxy" and track and track.all("addonStopped"):
            category, addon = "addon-stopped", ""
        if root.failure == "no-primary" and track and (promotions := track.all("promotionHeld")):
            text, category, addon = why_held(f"{text}; {promotions[0].cause}", promotions[0])
        if category == "load-balancer" and track and (stops := track.all("notServing")):
            text += aside(stops[0])
        return Cause("; ".join(filter(None, [text, story.text])), category, addon)
    if dark:
        return story
    if root.failure == "no-endpoints" and track and context.run.counts_previews(track.ref):
        text = f"Service {root.service} lost all of its pods, and selects none of the preview's"
        return Cause(text, "single-replica" if track.desired == 1 else "co-located")
    if root.failure == "no-endpoints":
        text = f"Service {root.service} had no pod to send them to"
        return Cause("; ".join(filter(None, [text, story.text])), "no-endpoints")
    nodes = context.timeline.nodes
    losses = [loss for period in found.shortages for loss in period.losses] if found else []
    if any(nodes.lost_at(loss.node, loss.time_ms) for loss in losses):
        return Cause(f"requests still went to a lost pod: {story.text}", "slow-detection")
    return Cause(story.text or "a pod stopped while it still got requests", "traffic")


def _name(ref: str) -> str:
    return split_ref(ref)[2]
