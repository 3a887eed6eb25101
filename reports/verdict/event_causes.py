"""Puts one event of a timeline into words, as a cause with its category."""

from typing import Final, NamedTuple

from twin.events import CONFIG_ERROR, Event, Missing, Reason
from twin.reports.timeline.tracks import Track
from twin.reports.verdict.judgement import Category


class Cause(NamedTuple):
    text: str
    category: Category
    # The add-on that was down, if the category is `addon-down`.
    addon: str = ""


CATEGORIES: Final[dict[Reason, Category]] = {
    "VolumeZone": "volume-zone",
    "AntiAffinity": "anti-affinity",
    "TopologySpread": "topology-spread",
    "NoCapacity": "no-capacity",
    "NodeAffinity": "node-affinity",
    "NoController": "bare-pod",
    "WebhookFailed": "create-refused",
}


def why_pending(event: Event) -> Cause:
    """Put an `unschedulable` event into words."""
    message = event.detail.partition(" preemption:")[0].rstrip(".")
    category = CATEGORIES.get(event.reason, "no-node")
    if event.cause:
        return Cause(event.cause, category)
    if category == "volume-zone":
        return Cause(f"it cannot leave its volume's zone ({message})", category)
    return Cause(message, category)


def why_stopped(event: Event) -> Cause:
    return Cause(f"a step stopped the add-on {event.detail}", "addon-stopped")


def why_held(text: str, event: Event) -> Cause:
    """Blame the add-on that the event names."""
    return Cause(text, "addon-down", event.detail)


def why_exited(event: Event) -> Cause:
    container, reason, code = event.exit
    how = {
        "OOMKilled": "ran out of memory and was killed",
        "Unhealthy": "failed its probe and was killed",
        "Killed": "was killed by a step",
    }.get(reason, f"exited with code {code}")
    category: Category = "out-of-memory" if reason == "OOMKilled" else "crash-loop"
    return Cause(f"container {container} of {event.name} {how}{aside(event)}", category)


def why_failed(track: Track, event: Event) -> Cause:
    if not event.detail and (exited := track.last("exited", event.name, event.time_ms)):
        return why_exited(exited)
    reason = f": {event.detail}" if event.detail else ""
    category: Category = "out-of-memory" if event.detail == "Evicted" else "other"
    if not_for_memory(track, event):
        category = "node-pressure"
    return Cause(f"{event.name} failed on {event.node}{reason}{aside(event)}", category)


def not_for_memory(track: Track, failure: Event) -> bool:
    """Whether the pod is `Evicted` for a shortage of something other than memory."""
    refusal = track.current("pressureRefused", failure.name, failure.time_ms)
    return refusal is not None and refusal.detail != "MemoryPressure"


def why_blocked(event: Event) -> Cause:
    """Put a `pullFailed` or `startBlocked` event into words, which follow the pod's name."""
    if event.event == "pullFailed":
        return Cause(f"cannot pull {event.detail}{aside(event)}", "image-pull")
    if missing := Missing.parse(event.detail):
        text = f"needs {missing.words}, which does not exist{aside(event)}"
        return Cause(text, "missing-config")
    category: Category = "missing-config" if event.detail == CONFIG_ERROR else "not-ready"
    return Cause(f"is stuck in {event.detail}", category)


def aside(event: Event) -> str:
    return f" ({event.cause})" if event.cause else ""
