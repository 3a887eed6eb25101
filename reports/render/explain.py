"""The brief of `twin explain`: where each pod would be scheduled, and why."""

from collections.abc import Mapping, Sequence
from typing import Final

from msgspec.structs import asdict

from twin.reports.render import brief as b
from twin.reports.render.formats import render
from twin.reports.render.places import Place, PlaceColumns
from twin.scheduler.explain import Explanation
from twin.words import listed

# Short headings, so that the table fits a terminal.
_HEADINGS: Final = {
    "TaintToleration": "Taints",
    "NodeResourcesFit": "Resources",
    "PodTopologySpread": "Spread",
    "InterPodAffinity": "PodAffinity",
    "NodeResourcesBalancedAllocation": "Balance",
    "ImageLocality": "Images",
}


def explain_brief(answers: Sequence[Explanation], places: Mapping[str, Place]) -> b.Brief:
    return b.Brief(
        [section for answer in answers for section in _sections(answer, PlaceColumns(places))],
        lambda: [_document(answer, places) for answer in answers],
        lambda: {"explain": [_case(answer, places) for answer in answers]},
    )


def _document(answer: Explanation, places: Mapping[str, Place]) -> dict[str, object]:
    preemption = {"node": answer.nominated_node, "victims": answer.victims}
    return {
        "pod": answer.pod,
        "message": answer.message,
        "cause": answer.cause or None,
        "best": answer.best,
        "preemption": preemption if answer.victims else None,
        "doubts": [{"summary": d.summary, "fix": d.remedy} for d in answer.doubts],
        "nodes": {
            name: node._asdict() | asdict(places[name]) for name, node in answer.nodes.items()
        },
    }


def _case(answer: Explanation, places: Mapping[str, Place]) -> b.JunitCase:
    lines = render(explain_brief([answer], places)).splitlines()
    if answer.message is None:
        return b.JunitCase(answer.pod, lines=lines)
    return b.JunitCase(answer.pod, "failure" if answer.nodes else "error", answer.message, lines)


def _sections(answer: Explanation, places: PlaceColumns) -> list[b.Section]:
    scores = {name: node.scores for name, node in answer.nodes.items() if not node.reasons}
    if answer.message is None:
        where = f"one of {listed(answer.best, 3)}" if answer.best[1:] else answer.best[0]
        fits = f"fits on {len(scores):,} of {len(answer.nodes):,} nodes"
        outcome, lines = fits, [f"It would go to {where}."]
    elif answer.nodes:
        outcome, lines = f"cannot be placed now: {answer.cause}", [answer.message]
    else:
        outcome, lines = "cannot be judged", []
    lines += [f"Not checked: {doubt.summary}. {doubt.remedy}." for doubt in answer.doubts]
    rejected = [
        ["", name, *places.cells(name), "; ".join(n.reasons)]
        for name, n in answer.nodes.items()
        if n.reasons
    ]
    rejected.sort(key=lambda row: row[-1])
    return [
        b.Topic(f"{answer.pod} {outcome}", lines),
        *([_score_table(scores, places)] if len(scores) > 1 else []),
        b.Table("", ["", "Node", *places.header, "Rejected because"], rejected, b.UNLIMITED),
    ]


def _score_table(scores: dict[str, dict[str, int]], places: PlaceColumns) -> b.Table:
    """The best node comes first. A plugin that gives every node 0 is left out."""
    plugins = [p for p in next(iter(scores.values())) if any(own[p] for own in scores.values())]
    ranked = sorted(scores.items(), key=lambda item: -sum(item[1].values()))
    header = [
        "",
        "Node",
        *places.header,
        "Total",
        *(_HEADINGS.get(plugin, plugin) for plugin in plugins),
    ]
    rows = [
        ["", n, *places.cells(n), str(sum(own.values())), *(str(own[p]) for p in plugins)]
        for n, own in ranked
    ]
    return b.Table("", header, rows, b.UNLIMITED, numeric=True)
