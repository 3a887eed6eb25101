"""The result of `twin search`, which is what it found and what it tried, and its brief."""

from dataclasses import dataclass
from typing import Final

from msgspec import Struct

from twin.reports.render import brief as b
from twin.reports.render.impact import Told, told_together
from twin.reports.render.outline import sentence
from twin.reports.studies.brief import case_of, skipped, study_brief, told_item
from twin.reports.studies.sweep import Skipped
from twin.reports.verdict.judgement import Finding, Verdict
from twin.reports.words import count, listing

_NOUNS: Final = {
    "drain": "drains",
    "failure": "node failures",
    "taint": "taints",
    "rollout": "rollouts",
    "gate": "gate releases",
    "kill": "container kills",
}
_ENDINGS: Final = {
    "budget": "its budget ran out",
    "failures": "it had as many failures as --max-failures asks for",
    "exhausted": "nothing untried was left",
    "interrupted": "it was interrupted",
    "noFault": "the cluster fails with no fault at all: mend or ignore that first",
}


class Failure(Struct, frozen=True, rename="camel"):
    file: str
    steps: tuple[str, ...]
    # The errors of the run. Those that no earlier failure had come first.
    findings: tuple[Finding, ...]
    # The seeds on which it fails, and how many were tried.
    seeds: tuple[int, ...]
    of_seeds: int
    found_at_run: int
    # The text of the scenario file that reproduces it.
    scenario: str


class Coverage(Struct, frozen=True, rename="camel"):
    runs: int
    # By kind: how many faults were tried alone, and how many there are.
    alone: dict[str, tuple[int, int]]
    # How many sets of several faults were tried, and at how many timings in all.
    combinations: int
    sequences: int
    unknown_runs: int


@dataclass(frozen=True)
class Search:
    seed: int
    max_faults: int
    failures: tuple[Failure, ...]
    coverage: Coverage
    ended_because: str
    # The doubts of the runs that were UNKNOWN.
    doubts: tuple[Finding, ...]
    skipped: tuple[Skipped, ...]
    assumptions: tuple[str, ...]

    @property
    def verdict(self) -> Verdict:
        if self.failures:
            return "FAIL"
        return "UNKNOWN" if self.doubts or self.ended_because == "interrupted" else "PASS"


def search_brief(search: Search) -> b.Brief:
    coverage = search.coverage
    found = count(len(search.failures), "failure") if search.failures else "no failure"
    headline = f"search: {found} found in {count(coverage.runs, 'run')}"
    provenance = (
        f"Up to {count(search.max_faults, 'fault')} a run, on --seed {search.seed}; "
        f"it ended because {_ENDINGS[search.ended_because]}."
    )
    alone = [f"{n:,} of {total:,} {_NOUNS[kind]}" for kind, (n, total) in coverage.alone.items()]
    answers = [("covered", f"Alone: {listing(alone, len(_NOUNS))}.")]
    if search.max_faults > 1:
        faults = sum(total for _, total in coverage.alone.values())
        pairs = f"those {faults:,} faults make {count(faults * (faults - 1) // 2, 'pair')}"
        timings = f"at {count(coverage.sequences, 'timing')} in all"
        together = f"{count(coverage.combinations, 'combination')}, {timings}; {pairs}"
        answers.append(("covered", f"Together: {together}."))
    if coverage.unknown_runs:
        answers.append(
            ("unknown", f"The twin could not judge {coverage.unknown_runs:,} of the runs.")
        )
    if not search.failures:
        answers.append(("mind", "That is what was tried. It does not show that the rest is safe."))
    failures = sorted(search.failures, key=lambda each: _by_impact(each)[0].impact, reverse=True)
    sections: list[b.Section] = [
        b.Items("Failures", [_item(failure) for failure in failures]),
        b.Items("Doubts", [b.finding_item(doubt) for doubt in search.doubts]),
        skipped(search.skipped),
        b.assumed(search.assumptions),
    ]
    cases = [
        case_of(each.findings[0].id, "FAIL", sentence(each.findings[0]), each.scenario.split("\n"))
        for each in search.failures
    ]
    cases += [case_of(doubt.id, "UNKNOWN", sentence(doubt)) for doubt in search.doubts]
    if not cases:
        cases.append(case_of("search", search.verdict, headline, [text for _, text in answers]))
    fields: dict[str, object] = {
        "seed": search.seed,
        "maxFaults": search.max_faults,
        "endedBecause": search.ended_because,
        "failures": search.failures,
        "coverage": coverage,
        "doubts": search.doubts,
        "skipped": search.skipped,
        "assumptions": search.assumptions,
    }
    return study_brief(
        "search", search.verdict, headline, provenance, answers, sections, fields, cases
    )


def _by_impact(failure: Failure) -> list[Told]:
    return sorted(told_together(failure.findings), key=lambda told: told.impact, reverse=True)


def _item(failure: Failure) -> b.Item:
    first, *others = _by_impact(failure)
    seeds = f"{len(failure.seeds)} of {count(failure.of_seeds, 'seed')}"
    item = told_item(first, ("steps", "; ".join(failure.steps) or "none"))
    again = f"twin run {failure.file} --seed {failure.seeds[0]}; it fails on {seeds}"
    details = [
        *item.details,
        ("also", listing((each.sentence for each in others), 2)),
        ("see", again),
    ]
    return item._replace(details=details)
