"""Tells in plain words how a workload lost its pods, and what it took to get them back."""

from typing import Final, NamedTuple

from msgspec.structs import replace

from twin.events import Event, Missing
from twin.model.pod import BY_EVICTION, BY_KUBELET, BY_POD_GC, BY_PREEMPTION, BY_TAINT_MANAGER
from twin.reports.timeline.availability import Period
from twin.reports.timeline.measured import is_unanswered
from twin.reports.timeline.nodes import TAINT_LAG_MS, NodeLog, Outage
from twin.reports.timeline.tracks import Track
from twin.reports.verdict.addon_waits import longest_ended_wait, stop_behind
from twin.reports.verdict.event_causes import (
    Cause,
    aside,
    why_blocked,
    why_exited,
    why_failed,
    why_pending,
    why_stopped,
)
from twin.reports.verdict.judgement import Category
from twin.reports.verdict.why_not_ready import why_not_ready
from twin.reports.words import listing, span

# By the DisruptionTarget reason; each completes "the pod was ...".
_REMOVALS: Final[dict[str, tuple[str, Category]]] = {
    BY_EVICTION: ("evicted from {}", "no-budget"),
    BY_TAINT_MANAGER: ("evicted from {} by a taint", "co-located"),
    BY_PREEMPTION: ("preempted on {}", "preempted"),
    BY_KUBELET: ("ended by the kubelet of {}", "co-located"),
    BY_POD_GC: ("removed along with {}", "co-located"),
}
# The API may report a pod's loss up to this long after its container's exit.
_STATUS_LAG_MS: Final = 3000
# A pod that takes no longer than this to go is not worth a mention.
_NOTABLE_MS: Final = 10_000


class _Astray(NamedTuple):
    """New pods that lost nodes kept from starting: where the first went, and the time they took."""

    placed: Event
    cost_ms: int


def explain(track: Track, period: Period, nodes: NodeLog) -> Cause:
    """The category names what still keeps the pods down, or else why losing them mattered."""
    if stop := stop_behind(track, period):
        return why_stopped(stop)
    # The members that stopped for want of a majority are not what was lost.
    for quorum in track.all("quorumLost"):
        if period.since_ms <= quorum.time_ms <= period.until_ms:
            return _without_quorum(track, period, quorum, nodes)
    if period.since_ms == 0 and track.initial:
        # Pods that were already terminating at time zero are not the run's doing.
        if leaving := {pod.name for pod in track.initial.pods if pod.terminating}:
            period = replace(period, losses=[e for e in period.losses if e.name not in leaving])
    if unanswered := _why_unanswered(track, period, nodes):
        return unanswered
    loss = _every_loss(track, period.losses, period.desired, nodes) if period.losses else None
    if period.ended_by is None:
        astray, recovery = None, why_not_ready(track, nodes)
    else:
        astray = _astray(track, period, nodes)
        recovery = _return(track, period, period.ended_by, astray, nodes)
    texts = {part.text: None for part in (loss, recovery) if part and part.text}
    if loss and recovery and loss.category == recovery.category != "other":
        # Both sentences would describe the same exit or probe.
        texts = {loss.text: None}
    category: Category = loss.category if loss else "other"
    addon = ""
    if period.desired == 1 and category in {"co-located", "no-budget"}:
        category = "bare-pod" if track.bare else "single-replica"
    if (
        recovery
        and recovery.category != "other"
        and (period.ended_by is None or category == "other")
    ):
        category, addon = recovery.category, recovery.addon
    if astray and 2 * astray.cost_ms > period.length_ms:
        # Most of the time went on replacements that were placed on a lost node. No budget
        # prevents that.
        if category == "no-budget" or (category == "other" and loss):
            category = "pinned-to-dead-node"
    if wait := longest_ended_wait(track, period):
        texts[wait.words] = None
        # An add-on is to blame for an outage that was mostly spent waiting for it.
        if period.ended_by and 2 * wait.within_ms(period) > period.length_ms:
            category, addon = "addon-down", wait.event.detail
    return Cause("; ".join(texts) or "it has too few pods, and none is on its way", category, addon)


def _why_unanswered(track: Track, period: Period, nodes: NodeLog) -> Cause | None:
    """Explain a period in which a real run's traffic showed that Ready pods did not serve."""
    for event in track.all("notServing"):
        if is_unanswered(event) and period.since_ms <= event.time_ms <= period.until_ms:
            text = f"its pods were Ready, but answered no request to Service {event.detail}"
            if losses := [loss for loss in period.losses if not is_unanswered(loss)]:
                text = f"{_every_loss(track, losses, period.desired, nodes).text}; then {text}"
            return Cause(text, "unanswered")
    return None


def _without_quorum(track: Track, period: Period, quorum: Event, nodes: NodeLog) -> Cause:
    losses = [event for event in period.losses if event.cause != quorum.cause]
    # A member that was only reported unready afterwards had stopped for want of the majority.
    losses = [event for event in losses if event.time_ms <= quorum.time_ms]
    texts = [_every_loss(track, losses, period.desired, nodes).text] if losses else []
    return Cause("; ".join([quorum.cause, *texts]), "quorum")


def _every_loss(track: Track, losses: list[Event], desired: int, nodes: NodeLog) -> Cause:
    """Tell of the last loss. If only some pods went down with their nodes, tell of both kinds."""
    firsts = {event.name: event for event in reversed(losses)}
    outages = {name: nodes.outage_at(e.node, e.time_ms) for name, e in firsts.items()}
    last = _loss(track, firsts, losses[-1], outages, desired)
    last_crashed = outages[losses[-1].name] is not None
    if others := [e for e in losses if (outages[e.name] is not None) != last_crashed]:
        earlier = _every_loss(track, others, desired, nodes)
        return last._replace(text=f"{earlier.text}; {last.text}")
    return last


def _loss(
    track: Track,
    firsts: dict[str, Event],
    last: Event,
    outages: dict[str, Outage | None],
    desired: int,
) -> Cause:
    """Describe how the last pod was lost, and count the other pods that were lost the same way.

    By pod, `firsts` has its first loss, and `outages` that of its node at the time.
    """
    latest, outage = firsts[last.name], outages[last.name]
    if outage and (failure := _failure(track, latest)) and failure.detail == "Terminated":
        alike = [e for e in firsts.values() if e.node == latest.node]
        text = f"{_subject(len(alike), desired)} on {latest.node}, which shut down"
        return Cause(text, "co-located")
    if outage:
        places = [e.node for e in firsts.values() if outages[e.name]]
        how = outage.how if len(set(places)) == 1 else outage.how.replace("was", "were")
        text = f"{_subject(len(places), desired)} on {listing(sorted(places))}, which {how}"
        return Cause(text + _reaction(track, latest, outage), "co-located")
    if removal := track.current("terminating", latest.name, latest.time_ms):
        reasons = {event.name: event.detail for event in track.all("terminating")}
        alike = [e for e in firsts.values() if reasons.get(e.name) == removal.detail] or [removal]
        subject = _subject(len(alike), desired)
        if removal.detail in _REMOVALS:
            how, category = _REMOVALS[removal.detail]
            how = how.format(listing(sorted(event.node for event in alike)))
        elif any(event.time_ms <= removal.time_ms for event in track.all("rolloutStarted")):
            how, category = "deleted in a rollout", "rollout"
        else:
            how, category = "deleted", "no-budget" if desired == 1 else "other"
        if removal.reason == "Drained":
            return Cause(f"{subject} {how} by the drain", category)
        if removal.detail == BY_PREEMPTION and removal.cause:
            return Cause(f"{subject} {removal.cause.replace('preempted', how, 1)}", category)
        return Cause(f"{subject} {how}{aside(removal)}", category)
    latest = last
    soon_ms = latest.time_ms + _STATUS_LAG_MS
    if (failure := _failure(track, latest)) and failure.detail:
        return why_failed(track, failure)
    exited = track.current("exited", latest.name, soon_ms)
    if exited and exited.time_ms >= latest.time_ms - _STATUS_LAG_MS:
        text, category, _ = why_exited(exited)
        return Cause(text, "no-budget" if exited.exit.reason == "Killed" else category)
    how = "was deleted from" if latest.event == "deleted" else "stopped answering on"
    return Cause(f"{latest.name} {how} {latest.node}{aside(latest)}", "not-ready")


def _failure(track: Track, loss: Event) -> Event | None:
    """Return the pod's failure, even if a StatefulSet has reused its name by the time it shows."""
    failure = track.last("failed", loss.name, loss.time_ms + _STATUS_LAG_MS)
    if failure is None or failure.time_ms >= loss.time_ms:
        return failure
    return track.current("failed", loss.name, loss.time_ms)


def _subject(lost: int, desired: int) -> str:
    if desired == 1:
        return "its only pod was"
    if lost >= desired:
        return "both of its pods were" if desired == 2 else f"all {desired} of its pods were"
    return f"{lost} of its {desired} pods {'was' if lost == 1 else 'were'}"


def _reaction(track: Track, loss: Event, outage: Outage) -> str:
    """Tell what Kubernetes did about a pod on a dead node, up to its removal."""
    removal = track.first("terminating", loss.name, outage.since_ms)
    detected_ms, tainted_ms = outage.detected_ms, outage.tainted_ms
    if removal and removal.detail != BY_TAINT_MANAGER:
        how = "evicted" if removal.detail == BY_EVICTION else "deleted"
        return f"; the pod was {how} {_between(outage.since_ms, removal.time_ms)} later"
    parts = []
    if detected_ms is not None and detected_ms > outage.since_ms:
        parts.append(f"detection took {_between(outage.since_ms, detected_ms)}")
    if detected_ms is not None and tainted_ms is not None:
        if tainted_ms - detected_ms > TAINT_LAG_MS:
            waited = _between(detected_ms, tainted_ms)
            parts.append(f"the node waited {waited} for its NoExecute taint")
        if removal and removal.time_ms >= tainted_ms:
            parts.append(f"the pod tolerated the taint for {_between(tainted_ms, removal.time_ms)}")
    return "; " + ", then ".join(parts) if parts else ""


def _return(
    track: Track, period: Period, end: Event, astray: _Astray | None, nodes: NodeLog
) -> Cause:
    """Tell what the pod that ended the period had to wait for."""
    if end.kind != "Pod" or end.event not in {"ready", "serving"}:
        return Cause("", "other")
    created = track.last("created", end.name, end.time_ms)
    lost_ms = [loss.time_ms for loss in period.losses if loss.name == end.name]
    if created is None or (lost_ms and max(lost_ms) > created.time_ms):
        outage = nodes.outage_at(end.node, period.since_ms)
        if outage and outage.back_ms is not None:
            back = _between(outage.since_ms, outage.back_ms)
            return Cause(f"{end.node} came back after {back}", "other")
        if not lost_ms:
            return Cause(f"{end.name} came up on {end.node} at {_between(0, end.time_ms)}", "other")
        return Cause(f"it answered again after {span(period.length_ms / 1000)}", "other")
    category: Category = "other"
    parts = []
    for refusal in track.all("createRefused"):
        if period.since_ms - _STATUS_LAG_MS <= refusal.time_ms <= created.time_ms:
            wait = _between(refusal.time_ms, created.time_ms)
            parts, category = [f"was refused for {wait} ({refusal.detail})"], "create-refused"
            break
    if not (parts or astray) and (wait := _wait_for_old_pod(track, period, created)):
        parts.append(wait)
    placed = track.current("scheduled", end.name, end.time_ms) or created
    start_ms = placed.time_ms
    if pending := track.current("unschedulable", end.name, end.time_ms):
        reason, category, _ = why_pending(pending)
        parts.append(f"was Pending for {_between(created.time_ms, start_ms)} ({reason})")
    elif gate := track.current("ungated", end.name, end.time_ms):
        parts.append(f"was gated for {_between(created.time_ms, gate.time_ms)}")
    waited = track.current("volumeWaiting", end.name, end.time_ms)
    if waited and (attached := track.current("volumeAttached", end.name, end.time_ms)):
        wait = _between(start_ms, attached.time_ms)
        parts.append(f"waited {wait} for volume {waited.detail}{aside(waited)}")
        start_ms = attached.time_ms
    if blocked := track.current("startBlocked", end.name, end.time_ms):
        missing = Missing.parse(blocked.detail)
        parts.append(f"waited for {missing.words}" if missing else f"was in {blocked.detail}")
        category = why_blocked(blocked).category
    parts.append(f"took {_between(start_ms, end.time_ms)} to start on {end.node}")
    subject = "the replacement" if period.losses else "the new pod"
    if astray:
        first, lost = astray.placed, span(astray.cost_ms / 1000)
        outage = nodes.outage_at(first.node, first.time_ms)
        how = "was down but not yet marked" if outage else "then went down"
        subject = f"{subject} went to {first.node}, which {how}, and that cost {lost}; the next"
    return Cause(f"{subject} {', then '.join(parts)}", category)


def _astray(track: Track, period: Period, nodes: NodeLog) -> _Astray | None:
    placings, removed_ms = [], 0
    new = {event.name for event in track.all("scheduled")}
    for removal in track.all("terminating"):
        if removal.name in new and period.since_ms < removal.time_ms <= period.until_ms:
            placed = track.current("scheduled", removal.name, removal.time_ms)
            if (
                placed
                and placed.time_ms >= period.since_ms - _STATUS_LAG_MS
                and nodes.lost_at(placed.node, removal.time_ms)
                and not track.current("serving", removal.name, removal.time_ms)
                and not track.current("ready", removal.name, removal.time_ms)
            ):
                placings.append(placed)
                removed_ms = removal.time_ms
    if not placings:
        return None
    return _Astray(placings[0], removed_ms - min(placed.time_ms for placed in placings))


def _wait_for_old_pod(track: Track, period: Period, created: Event) -> str:
    """A StatefulSet, or a Deployment that recreates, makes a pod only once the old one has gone."""
    if not (deletions := track.all("deleted")):
        return ""
    names = {event.name for event in period.losses}
    for gone in reversed(deletions):
        if gone.name in names and 0 <= created.time_ms - gone.time_ms <= _STATUS_LAG_MS:
            removal = track.last("terminating", gone.name, gone.time_ms)
            since_ms = max(removal.time_ms, period.since_ms) if removal else gone.time_ms
            if gone.time_ms - since_ms > _NOTABLE_MS:
                return f"waited {_between(since_ms, gone.time_ms)} for the old pod to go"
    return ""


def _between(since_ms: int, until_ms: int) -> str:
    return span((until_ms - since_ms) / 1000)
