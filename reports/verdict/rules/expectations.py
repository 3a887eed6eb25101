"""Checks a scenario's conditions on workloads."""

from collections.abc import Iterator
from typing import Any, Final

from twin.errors import suggest
from twin.model.quantity import scaled
from twin.reports.timeline.availability import Level, Period, levels
from twin.reports.timeline.tracks import Track
from twin.reports.verdict.context import Context
from twin.reports.verdict.event_causes import Cause
from twin.reports.verdict.judgement import Severity
from twin.reports.verdict.remedies import REMEDIES
from twin.reports.words import listing, span
from twin.scenarios.expectations import Expectation
from twin.scenarios.findings import Code

# Each condition on a count: its finding's code, and its field.
_COUNTS: Final[dict[Code, str]] = {
    "min-ready": "min_ready",
    "min-serving": "min_serving",
    "max-unavailable": "max_unavailable",
}


def subjects(context: Context, entry: Expectation) -> list[str]:
    """Return the workloads that an entry names. A selector without a namespace spans all."""
    known = context.run.initial.workloads, context.run.new_workloads, context.timeline.tracks
    if entry.selector is None:
        key = entry.workload_key(context.scenario.namespace)
        if key is None or any(key in refs for refs in known):
            return [key] if key else []
        # The user may have written an operator's kind in lower case.
        return sorted({ref for refs in known for ref in refs if ref.lower() == key.lower()})
    prefix = f"{entry.namespace}/" if entry.namespace else ""
    new = [
        ref
        for ref, label_sets in context.run.new_workloads.items()
        if any(map(entry.selector.matches, label_sets))
    ]
    matches = dict.fromkeys([*context.timeline.index.matching(entry.selector), *new])
    return [ref for ref in matches if ref.startswith(prefix)]


def overridden(entry: Expectation, desired: int) -> set[Code]:
    """Return the default findings that the entry replaces, for a workload that it names.

    An entry that demands at least one pod never permits going dark, whatever else it allows.
    """
    floors = [scaled(v, desired, round_up=True) for v in _given(entry.min_ready, entry.min_serving)]
    floors += [desired - scaled(v, desired, round_up=False) for v in _given(entry.max_unavailable)]
    codes: set[Code] = set()
    if floors or entry.recovers_within_ms is not None:
        codes.add("short")
    timed = entry.recovers_within_ms is not None
    if entry.max_downtime_ms is not None or (max(floors) <= 0 if floors else timed):
        codes.add("dark")
    return codes


def _given(*values: int | str | None) -> list[int | str]:
    return [value for value in values if value is not None]


def check_workloads(context: Context, entry: Expectation) -> dict[str, set[Code]]:
    """Check the entry, and return the default findings that it replaces, by workload."""
    tracks = [context.timeline.track(ref) for ref in subjects(context, entry)]
    if not tracks:
        _report_unmatched(context, entry)
        return {}
    together = False
    for code, field in _COUNTS.items():
        if (bound := getattr(entry, field)) is not None:
            groups = _groups(tracks, code, bound)
            together = together or len(groups[0]) > 1
            for group in groups:
                _check_count(context, entry, code, bound, group)
            _check_coverage(context, entry, tracks)
    for track in tracks:
        found = context.measured(track)
        if entry.max_downtime_ms is not None:
            _check_downtime(context, track, entry.max_downtime_ms)
        if entry.recovers_within_ms is not None:
            for period in found.shortages:
                _check_recovery(context, track, period, entry.recovers_within_ms)
    # Members of a quorum may go dark, as long as the quorum holds.
    return {
        track.ref: {"dark", "short"} if together else overridden(entry, _most_wanted(track))
        for track in tracks
    }


def _most_wanted(track: Track) -> int:
    return max(desired for _, desired, _ in track.levels)


def _groups(tracks: list[Track], code: Code, bound: int | str) -> list[list[Track]]:
    """Hold each workload to the bound; if none is large enough for that, count them together."""
    if isinstance(bound, int):
        least = bound + 1 if code == "max-unavailable" else bound
        if all(_most_wanted(track) < least for track in tracks):
            return [tracks]
    return [[track] for track in tracks if _most_wanted(track) or len(tracks) == 1] or [tracks]


def _summed(group: list[Track]) -> Iterator[Level]:
    if len(group) == 1:
        yield from levels(group[0])
        return
    series = [levels(track) for track in group]
    current = [each[0] for each in series]
    changes: dict[int, list[tuple[int, Level]]] = {-1: []}
    for index, each in enumerate(series):
        for level in each[1:]:
            changes.setdefault(level.time_ms, []).append((index, level))
    totals = [sum(column) for column in zip(*current, strict=True)]
    for time_ms in sorted(changes):
        for index, level in changes[time_ms]:
            moves = zip(totals, current[index], level, strict=True)
            totals = [total - old + new for total, old, new in moves]
            current[index] = level
        yield Level(max(time_ms, 0), *totals[1:])


def _check_count(
    context: Context, entry: Expectation, code: Code, bound: int | str, group: list[Track]
) -> None:
    # A new workload is held to the bound from when it first meets it, or else at the end.
    starting = any(track.initial is None for track in group)
    slacks: list[tuple[int, int, Level]] = []
    for level in _summed(group):
        have = {"min-ready": level.ready, "min-serving": level.serving}.get(code, level.up)
        if code == "max-unavailable":
            need = level.desired - scaled(bound, level.desired, round_up=False)
        else:
            need = scaled(bound, level.desired, round_up=True)
        if group[0].batch:
            # A Job is meant to end.
            need = min(need, level.desired)
        if starting:
            slacks.clear()
            starting = have < need or not level.desired
        slacks.append((have - need, have, level))
    slack, have, level = min(slacks, key=lambda each: each[0])
    if slack >= 0:
        context.note_margin((slack + 1) / (max(level.desired - have, 0) + slack + 1))
        return
    track = min(group, key=lambda each: context.measured(each).min_share)
    first_ms = next(each.time_ms for spare, _, each in slacks if spare < 0)
    severity = context.severity_at_end(track) if starting else context.severity_at(track, first_ms)
    if code == "max-unavailable":
        summary = f"has {level.desired - have} unavailable; expected at most {bound}"
    else:
        state = "Ready" if code == "min-ready" else "serving"
        summary = f"falls to {have} {state}; expected at least {bound}"
    cause = _cause_at(context, track, level.time_ms)
    if level is slacks[0][2] and not starting:
        cause = Cause("it was so before the run began", "pre-existing")
    subject: Track | str = track
    if len(group) > 1:
        subject, summary = _selector_key(entry), f"with the rest of {entry.selector}, {summary}"
    details = {"workload": track.ref, "missing_replicas": -slack}
    context.report(code, severity, subject, summary, cause, first_ms, **details)


def _cause_at(context: Context, track: Track, time_ms: int) -> Cause:
    for period in context.measured(track).shortages:
        if period.since_ms <= time_ms <= period.until_ms:
            return context.explain(track, period)
    return Cause("it does not want that many replicas", "other")


def _check_downtime(context: Context, track: Track, limit_ms: int) -> None:
    found = context.measured(track)
    # A workload that never served has no dark period, so its time short counts instead.
    never = [] if found.ever_served or found.whole else found.shortages[-1:]
    spent_ms = 0
    for period in found.outages or never:
        if spent_ms + period.length_ms > limit_ms or period.ended_by is None:
            total_ms = found.downtime_ms or period.length_ms
            lasting = _lasting(context, period, total_ms)
            summary = f"is dark for {lasting}; expected at most {_span(limit_ms)}"
            due_ms = period.since_ms + limit_ms - spent_ms
            details = {"downtime_seconds": total_ms / 1000}
            _report_late(context, "max-downtime", track, period, due_ms, summary, details)
            return
        spent_ms += period.length_ms
    context.note_margin(1 - spent_ms / limit_ms if limit_ms else 1)


def _check_recovery(context: Context, track: Track, period: Period, limit_ms: int) -> None:
    if period.ended_by is not None and period.length_ms <= limit_ms:
        context.note_margin(1 - period.length_ms / limit_ms if limit_ms else 1)
        return
    lasting = _lasting(context, period, period.length_ms)
    summary = f"is short for {lasting}; expected to recover within {_span(limit_ms)}"
    # The length of a period that never ends says only when the run ended.
    details = {"downtime_seconds": period.length_ms / 1000} if period.ended_by else {}
    _report_late(
        context, "recovers-within", track, period, period.since_ms + limit_ms, summary, details
    )


def _report_late(
    context: Context,
    code: Code,
    track: Track,
    period: Period,
    due_ms: int,
    summary: str,
    details: dict[str, Any],
) -> None:
    severity: Severity = context.severity_at(track, due_ms)
    if period.until_ms <= due_ms and context.run.ended_because != "settled":
        severity, details["fix"] = "unknown", REMEDIES["unsettled"]
    elif severity == "unknown":
        details["fix"] = context.excuses[track.ref].remedy
    if period.ended_by is None:
        details["missing_replicas"] = track.desired - context.measured(track).last.up
    cause = context.explain(track, period)
    context.report(code, severity, track, summary, cause, period.since_ms, **details)


def _lasting(context: Context, period: Period, length_ms: int) -> str:
    if period.ended_by is None and context.run.ended_because == "settled":
        return "good"
    return _span(length_ms) + ("" if period.ended_by else ", up to the end of the run")


def _span(length_ms: int) -> str:
    return span(length_ms / 1000)


def _selector_key(entry: Expectation) -> str:
    return f"{entry.namespace or '*'}/{entry.selector}"


def _check_coverage(context: Context, entry: Expectation, tracks: list[Track]) -> None:
    """A run records labels by workload, so it cannot count just some of a workload's pods."""
    selector = entry.selector
    if selector is None:
        return
    partial = [
        t.ref for t in tracks if t.touched and not all(map(selector.matches, context.labels(t.ref)))
    ]
    if partial:
        _report_unchecked(
            context,
            _selector_key(entry),
            f"the selector {selector} matches only some pods of {listing(partial)}",
            "name the workload, or select by a label that all its pods have",
        )


def _report_unmatched(context: Context, entry: Expectation) -> None:
    if key := entry.workload_key(context.scenario.namespace):
        fix = "check its name" + suggest(key, context.run.initial.workloads)
        _report_unchecked(context, key, f"the run has no workload {key}", fix)
    else:
        cause = f"the selector {entry.selector} matches no workload"
        _report_unchecked(context, _selector_key(entry), cause, "check its labels and namespace")


def _report_unchecked(context: Context, subject: str, cause: str, fix: str) -> None:
    context.report_unobserved(
        "unchecked", "an expectation could not be checked", cause, fix, subject
    )
