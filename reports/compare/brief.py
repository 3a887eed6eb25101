"""The brief of a comparison, and the phrases that its HTML page uses too."""

from typing import Any, Final

from twin.reports.compare.comparison import Comparison, Pair, Side, records
from twin.reports.compare.events import DISAGREEMENTS
from twin.reports.downtime.parts import LABELS, PARTS
from twin.reports.downtime.split import Split
from twin.reports.render import brief as b
from twin.reports.words import count, listing, span

FORMAT: Final = 1
WORDS: Final = {"PASS": "AGREE", "FAIL": "DISAGREE", "UNKNOWN": "UNKNOWN"}
_MOST_PROBLEMS: Final = 8
_MOST_WORKLOADS: Final = 4


def comparison_brief(comparison: Comparison) -> b.Brief:
    pairs = comparison.pairs
    requests = [("", failures(p, row), row["status"]) for p in pairs for row in records(p.traffic)]
    outages = [_outage(ref, comparison.sides, each) for ref, each in comparison.downtime.items()]
    sections: list[b.Section] = [
        b.Items("", [*map(_item, pairs)], b.UNLIMITED),
        b.Table("Requests", ("", "Service", "Status"), requests, folded=True, only="markdown"),
        b.Items("Outages", outages, _MOST_WORKLOADS, folded=True),
        b.Notes("Left out", "note", notes(comparison)),
    ]
    return b.Brief(
        sections,
        lambda: _document(comparison),
        lambda: {f"{p.first.label} against {p.other.label}": _cases(p) for p in pairs},
        WORDS[comparison.verdict],
        headline(comparison),
        more_flag="-o json",
    )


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
    """Say where the sides differ, starting with the earliest difference."""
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
    ) + "; only the real ones still fail at the end" * bool(row["lasting"])


def difference(pair: Pair, row: dict[str, Any]) -> str:
    def when(side: Side, column: str) -> str:
        time = "never" if row[f"{column}_min"] is None else f"at {spread(row, column)} s"
        return f"{time} in {side.label}"

    times = f"{when(pair.first, 'first')}, {when(pair.other, 'other')}"
    error = f" ({span(abs(row['error']))} {row['status']})" if row["error"] else ""
    return f"{row['subject']} {event_name(row)}: {times}{error}"


def notes(comparison: Comparison) -> list[str]:
    return list(dict.fromkeys(note for pair in comparison.pairs for note in pair.notes))


def _item(pair: Pair) -> b.Item:
    lines = problems(pair, _MOST_PROBLEMS)
    if lines:
        lines[0] = f"they part first at {lines[0]}"
    agreeing = pair.traffic[pair.traffic["status"] == "agrees"]
    lines += [failures(pair, row) for row in records(agreeing.head(_MOST_WORKLOADS))]
    label = {"PASS": "ok", "FAIL": "error", "UNKNOWN": "unknown"}[pair.verdict]
    return b.Item(label, f"{pair.other.label}: {summary(pair)}", [("", line) for line in lines])


def _outage(ref: str, sides: list[Side], splits: list[Split | None]) -> b.Item:
    width = max(len(side.label) for side in sides) + 2
    labels = (f"{side.label}:".ljust(width) for side in sides)
    return b.Item(
        "outage",
        ref,
        [("", label + _parts(split)) for label, split in zip(labels, splits, strict=True)],
    )


def _cases(pair: Pair) -> list[b.JunitCase]:
    """Return a test case for each subject and Service, and one if the pair fails as a whole."""
    differences: dict[str, list[str]] = {}
    for row in records(pair.events):
        lines = differences.setdefault(row["subject"], [])
        if row["status"] in DISAGREEMENTS:
            lines.append(difference(pair, row))
    cases = [
        b.JunitCase(subject, "failure", lines[0], lines) if lines else b.JunitCase(subject)
        for subject, lines in differences.items()
    ]
    for row in records(pair.traffic):
        name, text = f"requests to {row['service']}", failures(pair, row)
        if row["status"] == "agrees":
            cases.append(b.JunitCase(name, lines=[text]))
        else:
            cases.append(
                b.JunitCase(name, "failure" if row["status"] == "differs" else "skipped", text)
            )
    lines = [summary(pair), *pair.notes]
    if pair.verdict == "UNKNOWN":
        return [*cases, b.JunitCase("overall", "error", "too little in common to tell", lines)]
    if pair.unrelated:
        return [*cases, b.JunitCase("overall", "failure", problems(pair, 0)[0], lines)]
    return cases


def _document(comparison: Comparison) -> dict[str, object]:
    return {
        "format": FORMAT,
        "verdict": comparison.verdict,
        "agree": comparison.agrees,
        "toleranceSeconds": comparison.tolerance_seconds,
        "first": _side(comparison.first),
        "others": [_pair(pair) for pair in comparison.pairs],
        "downtime": [
            {"workload": ref, "run": side.label, **split.document()}
            for ref, splits in comparison.downtime.items()
            for side, split in zip(comparison.sides, splits, strict=True)
            if split
        ],
    }


def _side(side: Side) -> dict[str, object]:
    seeds = [run.seed for run in side.runs if run.seed is not None]
    return {"run": side.label, "source": side.runs[0].source, "seeds": seeds}


def _pair(pair: Pair) -> dict[str, object]:
    def camel(name: str) -> str:
        head, _, tail = name.partition("_")
        return head + tail.title()

    parting, events, traffic = (
        records(frame.round(3).rename(columns=camel))
        for frame in (pair.disagreements.head(1), pair.events, pair.traffic)
    )
    return {
        **_side(pair.other),
        "verdict": pair.verdict,
        "matched": len(pair.matched),
        "worstErrorSeconds": pair.worst_error,
        "medianOffsetSeconds": round(pair.median_offset, 3),
        "firstDivergence": parting[0] if parting else None,
        "notes": pair.notes,
        "traffic": traffic,
        "events": events,
    }


def _parts(split: Split | None) -> str:
    if split is None:
        return "none"
    parts = [
        f"{LABELS[part].lower()} {span(split.short_ms[part] / 1000)}"
        for part in PARTS
        if split.short_ms[part] >= 1000
    ]
    total = span(split.outage_ms / 1000) + " so far" * split.open
    return f"{total} ({', '.join(parts)})" if parts else total
