"""What the briefs of sweep, search, fix and plan have in common."""

from collections.abc import Mapping, Sequence
from typing import Final

from twin.reports.render.brief import Brief, Item, JunitCase, Notes, Section, finding_item
from twin.reports.render.impact import Told, in_background
from twin.reports.studies.sweep import Skipped
from twin.reports.verdict.judgement import Verdict

FORMAT: Final = 1


def study_brief(
    study: str,
    verdict: Verdict,
    headline: str,
    provenance: str,
    answers: Sequence[tuple[str, str]],
    sections: Sequence[Section],
    fields: Mapping[str, object],
    cases: Sequence[JunitCase],
) -> Brief:
    """`study` is the command's name, and `fields` are the study's own in the JSON document."""
    document = {"format": FORMAT, "study": study, "verdict": verdict, "summary": headline, **fields}
    head = verdict, headline, provenance, answers
    return Brief(sections, lambda: document, lambda: {study: cases}, *head)


def case_of(name: str, verdict: Verdict, message: str, lines: Sequence[str] = ()) -> JunitCase:
    if verdict == "PASS":
        return JunitCase(name, "passed", message, [message, *lines])
    return JunitCase(name, "failure" if verdict == "FAIL" else "error", message, lines)


def told_text(told: Told) -> str:
    return told.sentence + " (background)" * in_background(told.finding)


def told_item(told: Told, *details: tuple[str, str]) -> Item:
    return finding_item(told.finding, *details)._replace(text=told_text(told))


def seeds_text(seeds: Sequence[int]) -> str:
    return f"seed {seeds[0]}" if len(seeds) == 1 else f"seeds {seeds[0]} to {seeds[-1]}"


def skipped(targets: Sequence[Skipped]) -> Notes:
    rows = [f"{each.name}: {each.reason}" for each in targets]
    return Notes("Skipped", "skipped", rows, folded=True)
