"""A brief: what a command has to say, in order and in words, before a format is chosen.

All of its text is plain. Each format escapes it.
"""

import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import ClassVar, Final, Generic, Literal, NamedTuple, TypeVar, overload

from twin.reports.render.outline import sentence
from twin.reports.verdict.judgement import Finding

UNLIMITED: Final = sys.maxsize

S = TypeVar("S")
R = TypeVar("R")


@dataclass(frozen=True)
class Worded(Sequence[R], Generic[S, R]):
    """A row for each subject, put into words only if it is shown: most of a large run's are not."""

    word: Callable[[S], R]
    subjects: Sequence[S]

    def __len__(self) -> int:
        return len(self.subjects)

    def __iter__(self) -> Iterator[R]:
        return map(self.word, self.subjects)

    @overload
    def __getitem__(self, index: int) -> R: ...
    @overload
    def __getitem__(self, index: slice) -> list[R]: ...
    def __getitem__(self, index: int | slice) -> R | list[R]:
        if isinstance(index, slice):
            return [*map(self.word, self.subjects[index])]
        return self.word(self.subjects[index])


class JunitCase(NamedTuple):
    name: str
    # A doubt is an `error`, so that CI does not show it as green.
    outcome: Literal["passed", "failure", "error", "skipped"] = "passed"
    message: str = ""
    lines: Sequence[str] = ()


class Item(NamedTuple):
    # A severity, a verdict, or another word of up to eight letters.
    label: str
    text: str
    # Pairs such as ("fix", "add a replica"). The key may be empty; a pair without text is skipped.
    details: Sequence[tuple[str, str]] = ()
    # Figures that a terminal shows under the text.
    figures: str = ""
    # Further items on the same subject, which are shown or left out with this one.
    related: Sequence["Item"] = ()
    # A terminal counts the items that it leaves out by their kind.
    kind: str = ""


@dataclass(frozen=True)
class _Section:
    """A terminal shows at most `most` of a section's rows, unless --all is given."""

    title: str
    _: KW_ONLY
    # Whether Markdown collapses it under its title.
    folded: bool = False
    # The one format that shows it, where a terminal and a pull request need different forms.
    only: Literal["text", "markdown"] | None = None


@dataclass(frozen=True)
class Items(_Section):
    """Things to act on, each with its details."""

    shape: ClassVar[str] = "items"
    rows: Sequence[Item]
    most: int = 8
    # If set, Markdown shows a table with a column for each of these details, instead of a list.
    columns: Sequence[str] = ()


@dataclass(frozen=True)
class Table(_Section):
    """A terminal shows the first column in the margin, so it holds a label or nothing."""

    shape: ClassVar[str] = "table"
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    most: int = 12
    # Whether the columns after the label and the name hold numbers, which are aligned right.
    numeric: bool = False


@dataclass(frozen=True)
class Notes(_Section):
    """Sentences that share one label."""

    shape: ClassVar[str] = "notes"
    label: str
    rows: Sequence[str]
    most: int = 6


@dataclass(frozen=True)
class Topic(_Section):
    """A heading with sentences under it, in a brief that has no verdict."""

    rows: Sequence[str]
    most: int = UNLIMITED


class Cell(NamedTuple):
    # A severity, or `ok` for a workload that was disturbed and has no finding.
    tone: str
    downtime_seconds: float
    text: str


@dataclass(frozen=True)
class HeatMap(_Section):
    """Workloads by targets, both worst first. A cell is None where the target has no effect."""

    shape: ClassVar[str] = "heat"
    legend: ClassVar[str] = "X error, ? unknown, ! warning, o disturbed without harm, . untouched"
    note: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[Cell | None]]]
    most: int = 12

    def glyphs(self) -> list[tuple[str, list[str]]]:
        """Return the rows with a character for each of their first 16 cells."""
        glyph = {"error": "X", "unknown": "?", "warning": "!", "ok": "o"}
        return [(name, [glyph[c.tone] if c else "." for c in row[:16]]) for name, row in self.rows]


Section = Items | Table | Notes | Topic | HeatMap


@dataclass(frozen=True)
class Brief:
    sections: Sequence[Section]
    # The JSON document and the JUnit suites are built only when they are asked for.
    document: Callable[[], object]
    suites: Callable[[], Mapping[str, Sequence[JunitCase]]] = dict
    # The first word of the output, such as PASS or AGREE. `twin explain` has none.
    verdict: str = ""
    headline: str = ""
    # What the answer rests on, such as the seeds.
    provenance: str = ""
    # The answer in a few sentences, each with its label.
    answers: Sequence[tuple[str, str]] = ()
    # The flag that shows the rows which a terminal leaves out.
    more_flag: str = "--all"

    def sections_for(self, output: str) -> list[Section]:
        shown = (each for each in self.sections if each.only in (None, output))
        return [each for each in shown if each.rows or isinstance(each, Topic)]


def finding_item(finding: Finding, *details: tuple[str, str]) -> Item:
    reasons = ("why", finding.cause), ("fix", finding.fix)
    return Item(finding.severity, sentence(finding), (*details, *reasons))


def assumed(assumptions: Sequence[str], most: int = 6) -> Notes:
    return Notes("Assumptions", "assumed", assumptions, most, folded=True)
