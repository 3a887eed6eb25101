"""A comparison as text, Markdown, JUnit or JSON."""

from typing import Final

from twin.reports.compare import wording
from twin.reports.compare.comparison import Comparison, Pair, Side, records
from twin.reports.compare.events import DISAGREEMENTS
from twin.reports.downtime.parts import LABELS, PARTS
from twin.reports.downtime.split import Split
from twin.reports.render.document import json_document
from twin.reports.render.escaping import markdown
from twin.reports.render.junit import JunitCase, junit_document
from twin.reports.render.markdown import folded, table
from twin.reports.render.page import BOLD, Page
from twin.reports.words import span

FORMAT: Final = 1
_MOST_PROBLEMS: Final = 8
_MOST_WORKLOADS: Final = 4


def render(
    comparison: Comparison, output: str = "text", *, color: bool = False, width: int | None = None
) -> str:
    if output == "json":
        return json_document(_document(comparison))
    if output == "junit":
        return junit_document({_title(pair): _cases(pair) for pair in comparison.pairs})
    return _markdown(comparison) if output == "markdown" else _text(comparison, color, width)


def _text(comparison: Comparison, color: bool, width: int | None) -> str:
    page = Page(color, width, False)
    page.add(wording.WORDS[comparison.verdict], wording.headline(comparison), BOLD)
    for pair in comparison.pairs:
        page.gap()
        label = {"PASS": "ok", "FAIL": "error", "UNKNOWN": "unknown"}[pair.verdict]
        page.add(label, f"{pair.other.label}: {wording.summary(pair)}")
        for order, problem in enumerate(wording.problems(pair, _MOST_PROBLEMS)):
            page.add("", problem if order else f"they part first at {problem}", hang=2)
        for row in records(pair.traffic[pair.traffic["status"] == "agrees"])[:_MOST_WORKLOADS]:
            page.add("", wording.failures(pair, row), hang=2)
    outages = list(comparison.downtime.items())
    pad = max(len(side.label) for side in comparison.sides)
    for ref, splits in outages[:_MOST_WORKLOADS]:
        page.gap()
        page.add("outage", ref)
        for side, split in zip(comparison.sides, splits, strict=True):
            page.add("", f"{side.label:<{pad}}  {_parts(split)}", hang=pad + 2)
    page.add_rest(len(outages) - _MOST_WORKLOADS, "-o json")
    page.add_list("note", _notes(comparison))
    return page.text()


def _markdown(comparison: Comparison) -> str:
    blocks = [f"## {wording.WORDS[comparison.verdict]}: {markdown(wording.headline(comparison))}"]
    for pair in comparison.pairs:
        blocks.append(markdown(f"Against {pair.other.label}: {wording.summary(pair)}."))
        problems = [(problem,) for problem in wording.problems(pair, _MOST_PROBLEMS)]
        blocks.append(table(("Where they part",), problems))
        failures = [(wording.failures(pair, row), row["status"]) for row in records(pair.traffic)]
        blocks.append(table(("Failed requests", "Status"), failures))
    outages = [
        (ref, side.label, _parts(split))
        for ref, splits in comparison.downtime.items()
        for side, split in zip(comparison.sides, splits, strict=True)
    ]
    header = "Workload", "Run", "Outage"
    blocks.append(folded("Outages", len(comparison.downtime), table(header, outages, 40)))
    blocks.append(table(("Left out",), [(note,) for note in _notes(comparison)]))
    return "\n\n".join(filter(None, blocks)) + "\n"


def _cases(pair: Pair) -> list[JunitCase]:
    """A case for each subject and Service, and one for the whole."""
    differences: dict[str, list[str]] = {}
    for row in records(pair.events):
        lines = differences.setdefault(row["subject"], [])
        if row["status"] in DISAGREEMENTS:
            lines.append(wording.difference(pair, row))
    cases = [
        JunitCase(subject, "failure", lines[0], lines) if lines else JunitCase(subject)
        for subject, lines in differences.items()
    ]
    for row in records(pair.traffic):
        name, text = f"requests to {row['service']}", wording.failures(pair, row)
        if row["status"] == "agrees":
            cases.append(JunitCase(name, lines=[text]))
        else:
            cases.append(
                JunitCase(name, "failure" if row["status"] == "differs" else "skipped", text)
            )
    lines = [wording.summary(pair), *pair.notes]
    if pair.verdict == "UNKNOWN":
        return [*cases, JunitCase("overall", "error", "too little in common to tell", lines)]
    if pair.unrelated:
        return [*cases, JunitCase("overall", "failure", wording.problems(pair, 0)[0], lines)]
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
    parts = (
        f"{LABELS[part].lower()} {span(split.short_ms[part] / 1000)}"
        for part in PARTS
        if split.short_ms[part] >= 1000
    )
    total = span(split.outage_ms / 1000) + " so far" * split.open
    return ": ".join(filter(None, (total, ", ".join(parts))))


def _notes(comparison: Comparison) -> list[str]:
    return list(dict.fromkeys(note for pair in comparison.pairs for note in pair.notes))


def _title(pair: Pair) -> str:
    return f"{pair.first.label} against {pair.other.label}"
