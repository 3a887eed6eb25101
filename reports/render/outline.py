"""The phrases that describe a rehearsal and its findings, which every format shares."""

from collections import Counter
from collections.abc import Sequence
from typing import Final

from twin.reports.rehearsal import Rehearsal
from twin.reports.render import review
from twin.reports.verdict.change import STATUSES, Difference
from twin.reports.verdict.judgement import EntryPointResult, Finding, Severity, WorkloadResult
from twin.reports.words import count, listing, lost, percent, span
from twin.words import listed

_TO_THE_END: Final = "to the end"


def headline(rehearsal: Rehearsal) -> str:
    """Return what follows the verdict on the first line."""
    if rehearsal.change is not None:
        moves = Counter(difference.status for difference in rehearsal.change.differences)
        tally = ", ".join(f"{moves[status]} {status}" for status in STATUSES if moves[status])
        return f"{rehearsal.name}, with the change: {tally or 'no findings before or after'}"
    parts = _counts(rehearsal.findings)
    affected = len(rehearsal.worst.judgement.workloads)
    parts.append(f"{count(affected, 'workload')} affected" if affected else "no workload affected")
    return f"{rehearsal.name}: {', '.join(parts)}"


def provenance(rehearsal: Rehearsal) -> str:
    """Say how long the run took; and which seeds were run, or where and when a real run was."""
    (run, judgement), runs = rehearsal.worst, len(rehearsal.runs)
    how = "settled after" if run.ended_because == "settled" else "ran for"
    text = f"{'The twin' if run.source == 'twin' else 'It'} {how} {span(run.ended_ms / 1000)}"
    if where := review.cluster(rehearsal.occasion):
        text += f" on {where}"
    if when := review.period(rehearsal.occasion, run.ended_ms / 1000):
        text += f", from {when}"
    if runs == 1:
        return text + ("." if run.seed is None else f", on seed {run.seed}.")
    verdicts = Counter(each.judgement.verdict for each in rehearsal.runs)
    split = ", ".join(f"{number} {verdict}" for verdict, number in verdicts.items())
    split = f" ({split})" if len(verdicts) > 1 else ""
    text += f" on the worst of {runs} seeds{split}; --seed {run.seed} repeats it."
    if rehearsal.change is None and _counts(rehearsal.findings) != _counts(judgement.findings):
        text += " Findings are from all seeds; the count of workloads is from that seed."
    return text


def _counts(findings: Sequence[Finding]) -> list[str]:
    severities = Counter(finding.severity for finding in findings)
    nouns: dict[Severity, str] = {"error": "error", "unknown": "doubt", "warning": "warning"}
    return [count(severities[key], noun) for key, noun in nouns.items() if severities[key]]


def loss(result: EntryPointResult) -> tuple[str, str]:
    """Return an entry point's lost seconds, and its error rate at worst."""
    lasting = result.lasting_error_rate
    still = f", and {percent(lasting)} still fail" if lasting else ""
    return lost(result.lost_seconds) + still, percent(result.peak_error_rate)


def blame(result: EntryPointResult) -> str:
    causes = (each.workload or f"Service {each.service}" for each in result.root_causes)
    return listed(causes, 1)


def lowest(result: WorkloadResult) -> str:
    return f"{min(result.min_serving, result.desired)} of {result.desired}"


def darkness(rehearsal: Rehearsal, result: WorkloadResult) -> str:
    """Return the time dark, with the median and the worst if seeds differ, or nothing."""
    if not result.downtime_seconds:
        return ""
    if result.recovered_after_seconds is None and not result.ready_at_end:
        return _TO_THE_END
    if (spread := rehearsal.spread_of(result.workload)) is None:
        return span(result.downtime_seconds)
    median, worst = spread.median_downtime_seconds, spread.worst_downtime_seconds
    return _ranged(result.downtime_seconds, median, worst)


def recovery(rehearsal: Rehearsal, result: WorkloadResult) -> str:
    """Return how long it took until all replicas served again, or nothing if none was lost."""
    if result.recovered_after_seconds is None:
        return "never"
    if not result.recovered_after_seconds:
        return ""
    if (spread := rehearsal.spread_of(result.workload)) is None:
        return span(result.recovered_after_seconds)
    median, worst = spread.median_recovered_after_seconds, spread.worst_recovered_after_seconds
    return _ranged(result.recovered_after_seconds, median, worst)


def figures(rehearsal: Rehearsal, result: WorkloadResult) -> str:
    """Return `1 of 2 serving at worst, whole again after 12 s`."""
    if not result.desired:
        return "has ended, or is wanted no longer"
    dark = darkness(rehearsal, result)
    parts = [f"dark {dark}" if dark else f"{lowest(result)} serving at worst"]
    never_lost = result.disrupted_at_seconds is None and result.recovered_after_seconds is None
    inflated = not dark and any(run.counts_previews(result.workload) for run, _ in rehearsal.runs)
    if dark == _TO_THE_END or never_lost or inflated:
        parts = []
    if result.recovered_after_seconds is None:
        states = {"Pending": result.pending_at_end, "gated": result.gated_at_end}
        waiting = [f"{number} {state}" for state, number in states.items() if number]
        ready = f"{result.ready_at_end} of {result.desired} Ready"
        parts.append(f"ends with {listing([ready, *waiting])}")
    elif took := recovery(rehearsal, result):
        if result.disrupted_at_seconds is None:
            return f"{count(result.desired, 'replica')} up after {took}"
        if not dark or result.desired > 1:
            parts.append(f"whole again after {took}")
    return ", ".join(parts)


def sentence(finding: Finding) -> str:
    return f"{finding.workload} {finding.summary}" if finding.workload else finding.summary


def other_seed(rehearsal: Rehearsal, finding: Finding) -> str:
    """Return ` (seed 2)` if the finding comes from another seed than the worst one."""
    seed = rehearsal.seed_of(finding)
    return "" if seed == rehearsal.worst.run.seed else f" (seed {seed})"


def moved(difference: Difference) -> str:
    """Return a finding as a sentence, with how the change affects it."""
    finding = difference.finding
    if difference.status == "fixed":
        return f"without the change, {sentence(finding)}"
    return sentence(finding) + (f" ({difference.reason})" if difference.reason else "")


def _ranged(seconds: float, median: float | None, worst: float | None) -> str:
    others = {"median": median, "worst": worst}
    said = {name: "never" if value is None else span(value) for name, value in others.items()}
    differing = [f"{name} {text}" for name, text in said.items() if text != span(seconds)]
    return span(seconds) + (f" ({', '.join(differing)})" if differing else "")
