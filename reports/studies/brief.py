"""What a study has to say, in order and in words, for every format alike."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import ClassVar, Final, NamedTuple

from twin.reports.render.junit import JunitCase
from twin.reports.render.outline import sentence
from twin.reports.studies.sweep import Skipped
from twin.reports.verdict.judgement import Finding, Verdict

FORMAT: Final = 1


class Item(NamedTuple):
    # A severity, a verdict, or a word of up to eight letters.
    label: str
    text: str
    # Each as (key, text); those without text are left out.
    details: Sequence[tuple[str, str]] = ()


@dataclass(frozen=True)
class Items:
    """Things to act on."""

    shape: ClassVar[str] = "items"
    title: str
    rows: Sequence[Item]


@dataclass(frozen=True)
class Table:
    """The first column holds labels, as an item has."""

    shape: ClassVar[str] = "table"
    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]


@dataclass(frozen=True)
class Notes:
    shape: ClassVar[str] = "notes"
    title: str
    label: str
    rows: Sequence[str]


class Cell(NamedTuple):
    # A severity, or `ok` for a workload that was disturbed and has no finding.
    tone: str
    downtime_seconds: float
    text: str


@dataclass(frozen=True)
class HeatMap:
    """Workloads by targets, both worst first. A workload that a target leaves alone has None."""

    shape: ClassVar[str] = "heat"
    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Cell | None]]]


Part = Items | Table | Notes | HeatMap


@dataclass(frozen=True)
class Brief:
    # The command's name.
    study: str
    verdict: Verdict
    headline: str
    provenance: str
    # The answer, in a few lines, each with its label.
    answers: Sequence[tuple[str, str]]
    parts: Sequence[Part]
    # The fields of the JSON document, and the JUnit suite.
    fields: dict[str, object]
    cases: Sequence[JunitCase]

    @property
    def document(self) -> dict[str, object]:
        head = {"format": FORMAT, "study": self.study, "verdict": self.verdict}
        return {**head, "summary": self.headline, **self.fields}


def finding_item(finding: Finding, *details: tuple[str, str]) -> Item:
    reasons = ("why", finding.cause), ("fix", finding.fix)
    return Item(finding.severity, sentence(finding), (*details, *reasons))


def case_of(name: str, verdict: Verdict, message: str, lines: Sequence[str] = ()) -> JunitCase:
    if verdict == "PASS":
        return JunitCase(name, "passed", message, [message, *lines])
    return JunitCase(name, "failure" if verdict == "FAIL" else "error", message, lines)


def seeds_text(seeds: Sequence[int]) -> str:
    return f"seed {seeds[0]}" if len(seeds) == 1 else f"seeds {seeds[0]} to {seeds[-1]}"


def assumed(assumptions: Sequence[str]) -> Notes:
    return Notes("Assumptions", "assumed", assumptions)


def skipped(targets: Sequence[Skipped]) -> Notes:
    return Notes("Skipped", "skipped", [f"{each.name}: {each.reason}" for each in targets])
