"""Says what keeps a workload's pods from coming up."""

from twin.events import AUTOSCALER_AT_FAULT, Event
from twin.reports.timeline.nodes import NodeLog
from twin.reports.timeline.tracks import GATED, TERMINATING, Track
from twin.reports.verdict.addon_waits import Wait, lasting_wait, stop_in_force
from twin.reports.verdict.event_causes import (
    Cause,
    aside,
    why_blocked,
    why_exited,
    why_failed,
    why_held,
    why_pending,
    why_stopped,
)
from twin.reports.words import count


def waiting_pods(track: Track) -> list[str]:
    """Return the pods that are not up at the end, other than those that are terminating."""
    return [pod for pod, state in track.not_up().items() if not state & TERMINATING]


def newly_blocked(track: Track) -> list[str]:
    """Return the pods that cannot start at the end, except those that could not at time zero."""
    before = {pod.uid for pod in track.initial.pods if not pod.ready} if track.initial else ()
    waiting = waiting_pods(track)
    return [pod for pod in waiting if (event := _block(track, pod)) and event.uid not in before]


def _block(track: Track, pod: str) -> Event | None:
    """Return what last kept the pod from starting, unless it has been Ready since."""
    events = (track.current(what, pod) for what in ("pullFailed", "startBlocked", "ready"))
    last = max(filter(None, events), key=lambda event: event.time_ms, default=None)
    return last if last and last.event != "ready" else None


def why_not_ready(track: Track, nodes: NodeLog) -> Cause | None:
    """Explain why pods are not up at the end, taking the most telling pod as the example."""
    not_up, places = track.not_up(), track.nodes()
    # A replacement that is stuck says more than the pod it replaces.
    waiting = waiting_pods(track)
    blocked = set(newly_blocked(track))
    waiting.sort(key=lambda pod: (bool(not_up[pod] & GATED), pod not in blocked))
    if refusal := track.refusal():
        return Cause(f"the API refuses its new pods: {refusal.detail}", "create-refused")
    if stop := stop_in_force(track):
        return why_stopped(stop)
    if wait := lasting_wait(track, nodes):
        return why_held(wait.words, wait.event)
    if (refusals := track.all("pressureRefused")) and not blocked:
        last = refusals[-1]
        if (created := track.all("created")[-2:]) and any(e.name == last.name for e in created):
            text = f"the kubelet of {last.node} refuses its pods, as the node has {last.detail}"
            return Cause(
                text, "out-of-memory" if last.detail == "MemoryPressure" else "node-pressure"
            )
    if waiting:
        pod = waiting[0]
        cause = _why_waiting(track, pod, places.get(pod, ""), nodes)
        more = f" (and {count(len(waiting) - 1, 'more pod')} not up)" if waiting[1:] else ""
        return cause._replace(text=cause.text + more)
    if track.bare:
        text = "nothing replaces a pod that has no controller"
        if not track.all("ready") and track.initial is None and (failures := track.all("failed")):
            text = f"{why_failed(track, failures[-1]).text}; {text}"
        return Cause(text, "bare-pod")
    for pod in not_up:
        if nodes.dead(places.get(pod, "")):
            text = f"{pod} stays Terminating, as no kubelet confirms its end, and is not replaced"
            return Cause(text, "stuck-terminating")
    return None


def _why_waiting(track: Track, pod: str, node: str, nodes: NodeLog) -> Cause:
    if track.pods[pod] & GATED:
        return Cause(f"{pod} waits at a scheduling gate", "gated")
    if not node:
        if event := track.current("unschedulable", pod):
            text, category, addon = why_pending(event)
            refusal = track.current("notTriggerScaleUp", pod)
            no_node = f"; {refusal.cause}" if refusal and refusal.cause else ""
            if refusal and refusal.detail == AUTOSCALER_AT_FAULT and category != "volume-zone":
                category = "no-scale-up"
            if joining := next(iter(nodes.joining.values()), None):
                no_node += f"; the new node {Wait(joining, None).words}"
                if category != "volume-zone":
                    category, addon = "addon-down", joining.detail
            if text.startswith("it "):
                return Cause(f"{pod} {text[3:]}, so it stays Pending{no_node}", category, addon)
            return Cause(f"{pod} stays Pending: {text}{no_node}", category, addon)
        return Cause(f"{pod} stays Pending", "no-node")
    if nodes.dead(node):
        return _why_on_dead_node(track, pod, node, nodes)
    waited, attached = track.current("volumeWaiting", pod), track.current("volumeAttached", pod)
    if waited and (attached is None or attached.time_ms < waited.time_ms):
        return Cause(f"{pod} waits for volume {waited.detail}{aside(waited)}", "volume-attach")
    if event := _block(track, pod):
        cause = why_blocked(event)
        return cause._replace(text=f"{pod} {cause.text}")
    if event := track.current("exited", pod):
        return why_exited(event)
    event = track.current("notServing", pod) or track.current("unready", pod)
    if event:
        return Cause(f"{pod} does not answer on {node}{aside(event)}", "not-ready")
    return Cause(f"{pod} has not come up on {node}", "not-ready")


def _why_on_dead_node(track: Track, pod: str, node: str, nodes: NodeLog) -> Cause:
    outage = nodes.down(node)
    if track.per_node:
        return Cause(f"{pod} belongs to {node}, and comes back with it", "other")
    if outage and outage.detected_ms is None:
        return Cause("the control plane has not marked the node", "slow-detection")
    if outage and nodes.evicting_since(node) is None:
        text = f"{pod} is not evicted, as {node} has no NoExecute taint"
        return Cause(f"{text}: the node controller is holding back", "eviction-paused")
    return Cause(f"{pod} still tolerates the taint of {node}", "pinned-to-dead-node")
