"""Renders the scheduler's explanations in each form that `-o` names."""

import json
from collections.abc import Iterator, Sequence
from typing import Final

from twin.scheduler.explain import Explanation
from twin.words import listed, plain

# Short headings, so that the table fits a terminal.
_HEADINGS: Final = {
    "TaintToleration": "Taints",
    "NodeResourcesFit": "Resources",
    "PodTopologySpread": "Spread",
    "InterPodAffinity": "PodAffinity",
    "NodeResourcesBalancedAllocation": "Balance",
    "ImageLocality": "Images",
}


def render(answers: Sequence[Explanation], output: str) -> str:
    forms = {"text": _as_text, "json": _as_json, "markdown": _as_markdown, "junit": _as_junit}
    return forms[output](answers)


def _as_json(answers: Sequence[Explanation]) -> str:
    return json.dumps(
        [
            {
                "pod": answer.pod,
                "message": answer.message,
                "cause": answer.cause or None,
                "best": answer.best,
                "preemption": (
                    {"node": answer.nominated_node, "victims": answer.victims}
                    if answer.victims
                    else None
                ),
                "doubts": [{"summary": d.summary, "fix": d.remedy} for d in answer.doubts],
                "nodes": {name: node._asdict() for name, node in answer.nodes.items()},
            }
            for answer in answers
        ],
        indent=2,
    )


def _as_text(answers: Sequence[Explanation]) -> str:
    return "\n\n".join("\n".join(map(plain, _lines(answer))) for answer in answers)


def _as_markdown(answers: Sequence[Explanation]) -> str:
    from twin.reports.render.escaping import markdown
    from twin.reports.render.markdown import table

    blocks = []
    for answer in answers:
        headline, *details = map(markdown, _sentences(answer))
        tables = (table(list(map(markdown, rows[0])), rows[1:]) for rows, _ in _tables(answer))
        blocks += [f"## {headline}", *details, *tables]
    return "\n\n".join(blocks)


def _as_junit(answers: Sequence[Explanation]) -> str:
    from twin.reports.render.junit import JunitCase, junit_document

    cases = [
        JunitCase(
            answer.pod,
            "passed" if answer.message is None else "failure" if answer.nodes else "error",
            answer.message or "",
            list(_lines(answer)),
        )
        for answer in answers
    ]
    return junit_document({"explain": cases})


def _lines(answer: Explanation) -> Iterator[str]:
    headline, *details = _sentences(answer)
    yield headline
    yield from (f"  {detail}" for detail in details)
    for rows, numbers in _tables(answer):
        yield ""
        yield from _table(rows, numbers)


def _sentences(answer: Explanation) -> Iterator[str]:
    if answer.message is None:
        fitting = sum(not node.reasons for node in answer.nodes.values())
        where = f"one of {listed(answer.best, 3)}" if answer.best[1:] else answer.best[0]
        yield f"{answer.pod} fits on {fitting:,} of {len(answer.nodes):,} nodes"
        yield f"It would go to {where}."
    elif answer.nodes:
        yield f"{answer.pod} cannot be placed now: {answer.cause}"
        yield answer.message
    else:
        yield f"{answer.pod} cannot be judged"
    for doubt in answer.doubts:
        yield f"Not checked: {doubt.summary}. {doubt.remedy}."


def _tables(answer: Explanation) -> Iterator[tuple[list[list[str]], bool]]:
    """Yield each table's rows, header first, and whether its cells are numbers."""
    fitting = [name for name, node in answer.nodes.items() if not node.reasons]
    if len(fitting) > 1:
        yield _scores(answer, fitting), True
    rejected = [[name, "; ".join(n.reasons)] for name, n in answer.nodes.items() if n.reasons]
    if rejected:
        yield [["Node", "Rejected because"], *sorted(rejected, key=lambda row: row[1])], False


def _scores(answer: Explanation, fitting: list[str]) -> list[list[str]]:
    """Best first, without the plugins that give every node nothing."""
    scores = {name: answer.nodes[name].scores for name in fitting}
    plugins = [p for p in scores[fitting[0]] if any(own[p] for own in scores.values())]
    ranked = sorted(scores.items(), key=lambda item: -sum(item[1].values()))
    return [
        ["Node", "Total", *(_HEADINGS.get(plugin, plugin) for plugin in plugins)],
        *([name, str(sum(own.values())), *(str(own[p]) for p in plugins)] for name, own in ranked),
    ]


def _table(rows: list[list[str]], numbers: bool) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for name, *rest in rows:
        cells = [cell.rjust(width * numbers) for cell, width in zip(rest, widths[1:], strict=True)]
        yield "  ".join(["", name.ljust(widths[0]), *cells])
