"""The default rule on a stateful system that is left without a primary."""

from typing import Final

from twin.reports.timeline.tracks import Track
from twin.reports.verdict.context import Context
from twin.reports.verdict.event_causes import Cause, why_held
from twin.reports.verdict.judgement import Severity
from twin.reports.words import span

# A planned switchover takes no longer than this.
_ROUTINE_MS: Final = 15_000
# A failover after a node's loss should take no longer than this.
_TOO_LONG_MS: Final = 120_000


def check_primary(context: Context, track: Track) -> None:
    """A system that goes dark is skipped, since the finding `dark` already reports it."""
    losses, choices = track.all("primaryLost"), track.all("primaryChosen")
    if not losses or context.measured(track).outages:
        return
    ends_ms = [*(event.time_ms for event in choices), context.run.ended_ms]
    waits = [(end - lost.time_ms, lost) for lost, end in zip(losses, ends_ms, strict=False)]
    longest_ms, lost = max(waits, key=lambda wait: wait[0])
    severity: Severity = "error" if longest_ms > _TOO_LONG_MS else "warning"
    summary = f"has no primary for {span(longest_ms / 1000)}"
    if len(choices) < len(losses):
        severity, summary = context.severity_at_end(track), "is left without a primary"
        lost = losses[-1]
    elif longest_ms <= _ROUTINE_MS:
        severity = "info"
    text = f"{lost.detail} ceased to be the primary, as {lost.cause}"
    held = [e for e in track.all("promotionHeld") if e.time_ms >= lost.time_ms][:1]
    text = "; ".join(filter(None, [text, *(e.cause for e in held), context.story(track).text]))
    cause = why_held(text, held[0]) if held else Cause(text, "failover")
    seconds = longest_ms / 1000
    context.report(
        "failover", severity, track, summary, cause, lost.time_ms, downtime_seconds=seconds
    )
