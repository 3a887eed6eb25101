"""The default rules on what single pods went through: crashes, OOM kills, lost data, dead nodes."""

from collections import Counter
from typing import Final

from twin.events import Event
from twin.reports.timeline.availability import Availability, was_crash_looping
from twin.reports.timeline.tracks import ENDED, TERMINATING, Track, is_up
from twin.reports.verdict.context import Context
from twin.reports.verdict.event_causes import Cause, aside, not_for_memory, why_exited
from twin.reports.verdict.judgement import Severity
from twin.reports.verdict.why_not_ready import newly_blocked, waiting_pods
from twin.reports.words import count, listing

# In a timeline without `crashLooping` events, this many restarts count as a crash loop.
_LOOP_RESTARTS: Final = 3
# The default toleration of 300 s, and a margin.
_TOLERATION_MS: Final = 310_000


def check_pods(context: Context, track: Track, found: Availability) -> bool:
    """Return whether the workload was reported for ending in a crash loop."""
    events = track.events
    if "emptyDirLost" in events:
        _check_lost_data(context, track)
    if "misplaced" in events:
        _check_misplaced(context, track)
    if "exited" in events or "failed" in events:
        _check_memory(context, track, found)
    if "pullFailed" in events and context.run.source == "live":
        _check_pulls(context, track, found)
    restarts = "crashLooping" in events or "restarted" in events
    return restarts and _check_loop(context, track, found)


def _check_lost_data(context: Context, track: Track) -> None:
    # Scratch space counts only for a scenario that expects its loss.
    asked = any(
        (entry.finding or "").startswith("emptydir-lost") for entry in context.scenario.expect
    )
    if lost := [event for event in track.all("emptyDirLost") if asked or not event.reason]:
        summary = f"loses the emptyDir data of {count(len(lost), 'pod')}"
        volumes = listing(lost[0].detail.split())
        text = f"the drain of {lost[0].node} destroys {volumes} of {lost[0].name}"
        cause = Cause(text, "data-loss")
        context.report("emptydir-lost", "warning", track, summary, cause, lost[0].time_ms)


def _check_misplaced(context: Context, track: Track) -> None:
    # A misplaced pod that has since been deleted no longer counts.
    misplaced = [
        event
        for event in track.all("misplaced")
        if not any(
            end.name == event.detail and end.time_ms >= event.time_ms
            for end in track.all("terminating")
        )
    ]
    if misplaced:
        pods = listing(event.detail or event.name for event in misplaced)
        text = f"relabelling a node moves no pod: {pods} did not move"
        summary = "runs on a node that no longer meets its node affinity"
        cause = Cause(text, "misplaced")
        context.report("misplaced", "warning", track, summary, cause, misplaced[0].time_ms)


def _check_pulls(context: Context, track: Track, found: Availability) -> None:
    """The twin knows what comes of a failed pull. A real run may end, or be mended, before that."""
    failures, blocked = track.all("pullFailed"), newly_blocked(track)
    lasting = [event for event in failures if event.name in blocked]
    first = (lasting or failures)[0]
    severity: Severity = "error" if lasting else "warning"
    if found.short_at_zero and not found.lost and not track.all("rolloutStarted"):
        severity = "info"
    summary = f"{'cannot' if lasting else 'for a while cannot'} pull the image {first.detail}"
    cause = Cause(f"the kubelet of {first.node} failed to pull it for {first.name}", "image-pull")
    context.report("pull-failed", severity, track, summary, cause, first.time_ms)


def _check_memory(context: Context, track: Track, found: Availability) -> None:
    kills = [event for event in track.all("exited") if event.exit.reason == "OOMKilled"]
    evictions = [
        e for e in track.all("failed") if e.detail == "Evicted" and not not_for_memory(track, e)
    ]
    if kills:
        first, cause = kills[0], why_exited(kills[0])
    elif evictions:
        first = evictions[0]
        text = f"the kubelet of {first.node} evicted {first.name}{aside(first)}"
        cause = Cause(text, "out-of-memory")
    else:
        return
    times = len(kills) + len(evictions)
    summary = "runs out of memory" + (f" {times} times" if times > 1 else "")
    known = was_crash_looping(track, found) and not found.lost
    context.report("oom", "info" if known else "warning", track, summary, cause, first.time_ms)


def check_pinned(context: Context, track: Track) -> int:
    """Return how many pods are never going to leave a dead node."""
    staying = waiting_pods(track)
    if not staying or context.still_changing(track.ref):
        return 0
    # The twin knows that no eviction is due; a watch only sees that none has come yet.
    patience_ms = _TOLERATION_MS if context.run.source == "live" else 0
    places, pinned = track.nodes(), []
    for pod in staying:
        since_ms = context.timeline.nodes.evicting_since(places.get(pod, ""))
        if since_ms is not None and context.run.ended_ms - since_ms >= patience_ms:
            pinned.append(pod)
    if pinned:
        text = (
            f"{pinned[0]} tolerates the NoExecute taint of {places[pinned[0]]} without a time "
            "limit, so it is never evicted or replaced"
        )
        summary = f"has {count(len(pinned), 'pod')} pinned to a dead node"
        cause = Cause(text, "pinned-to-dead-node")
        context.report("pinned", "warning", track, summary, cause, missing_replicas=len(pinned))
    return len(pinned)


def _check_loop(context: Context, track: Track, found: Availability) -> bool:
    loops = {event.name: event for event in track.all("crashLooping")}
    if context.timeline.inferring and not loops:
        restarts = Counter(event.name for event in track.all("restarted"))
        loops = {e.name: e for e in track.all("restarted") if restarts[e.name] >= _LOOP_RESTARTS}
    if not loops:
        return False
    looping = [event for event in loops.values() if _still_loops(context, track, event)]
    first = (looping or list(loops.values()))[0]
    exited = track.current("exited", first.name)
    text, category, _ = (
        why_exited(exited) if exited else Cause(f"{first.name} restarts", "crash-loop")
    )
    text += f" again and again; the kubelet restarts it on {first.node}, and nothing moves it"
    severity: Severity
    if was_crash_looping(track, found) and len(looping) <= found.short_at_zero:
        severity, summary, category = "info", "was crash-looping before the run", "pre-existing"
    elif looping:
        severity, summary = "error", f"has {count(len(looping), 'pod')} in a crash loop"
    elif track.batch:
        return False
    else:
        severity, summary = "warning", "crash-loops for a while"
    cause = Cause(text, category)
    context.report(
        "crash-loop", severity, track, summary, cause, first.time_ms, missing_replicas=len(looping)
    )
    return severity == "error"


def _still_loops(context: Context, track: Track, event: Event) -> bool:
    """A pod has left its crash loop once it has run twice as long as between its last restarts."""
    state = track.pods.get(event.name, ENDED)
    if state & (ENDED | TERMINATING) or not track.current(event.event, event.name):
        return False
    started = track.current("restarted", event.name)
    if not is_up(state) or started is None:
        return True
    before = track.current("restarted", event.name, started.time_ms - 1)
    return context.run.ended_ms - started.time_ms <= 2 * (
        started.time_ms - (before.time_ms if before else 0)
    )
