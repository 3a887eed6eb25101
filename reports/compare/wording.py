"""What a comparison found, in the words that every format uses."""

from typing import Any, Final

from twin.reports.compare.comparison import Comparison, Pair, Side, records
from twin.reports.verdict.judgement import Verdict
from twin.reports.words import count, listing, span

WORDS: Final[dict[Verdict, str]] = {"PASS": "AGREE", "FAIL": "DISAGREE", "UNKNOWN": "UNKNOWN"}


def headline(comparison: Comparison) -> str:
    verdict, first = comparison.verdict, comparison.first
    others = listing(pair.other.label for pair in comparison.pairs if pair.verdict == verdict)
    if verdict == "UNKNOWN":
        return f"{first.label} and {others} saw too little in common to tell"
    name = first.label + (f" ({count(len(first.runs), 'seed')})" if len(first.runs) > 1 else "")
    if verdict == "PASS":
        return f"{name} agrees with {others}, within {span(comparison.tolerance_seconds)}"
    return f"{name} parts from {others}"


def summary(pair: Pair) -> str:
    if not len(pair.matched):
        return "no events in common"
    lacking = int(pair.events["status"].isin(["missing", "extra"]).sum())
    return (
        f"{count(len(pair.matched), 'event')} matched, typically {span(pair.median_offset)} apart "
        f"and at most {span(pair.worst_error)} out of range"
        + (f"; {lacking:,} on one side only" if lacking else "")
    )


def problems(pair: Pair, most: int) -> list[str]:
    """Say where the sides differ; the first is where they part."""
    found = ["the two clusters have no workload in common"] if pair.unrelated else []
    found += [difference(pair, row) for row in records(pair.disagreements.head(most))]
    if (rest := len(pair.disagreements) - most) > 0:
        found.append(f"and {count(rest, 'more event')}")
    differing = pair.traffic[pair.traffic["status"] == "differs"]
    return found + [failures(pair, row) for row in records(differing)]


def event_name(row: dict[str, Any]) -> str:
    return f"{row['event']} #{row['order']}".removesuffix(" #1")


def spread(row: dict[str, Any], side: str, form: str = ",.1f") -> str:
    """Return a side's value, or its range over the seeds."""
    if row[f"{side}_min"] is None:
        return "–"
    return "–".join(dict.fromkeys(format(row[f"{side}_{end}"], form) for end in ("min", "max")))


def failures(pair: Pair, row: dict[str, Any]) -> str:
    ours, theirs = (spread(row, side, ",.0f") for side in ("first", "other"))
    return (
        f"{row['service']}: {ours} requests failed in {pair.first.label}, "
        f"{theirs} in {pair.other.label}"
    )


def difference(pair: Pair, row: dict[str, Any]) -> str:
    def when(side: Side, column: str) -> str:
        time = "never" if row[f"{column}_min"] is None else f"at {spread(row, column)} s"
        return f"{time} in {side.label}"

    times = f"{when(pair.first, 'first')}, {when(pair.other, 'other')}"
    error = f" ({span(abs(row['error']))} {row['status']})" if row["error"] else ""
    return f"{row['subject']} {event_name(row)}: {times}{error}"
