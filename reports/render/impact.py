"""Ranks findings by their impact on customers, and groups the losses of one root cause."""

from collections.abc import Iterable
from typing import NamedTuple

from twin.reports.render.outline import sentence
from twin.reports.verdict.judgement import SEVERITY_RANK, Finding, counts
from twin.reports.words import count, listing, lost


class Told(NamedTuple):
    """A finding as it is shown: with what its root cause costs other entry points."""

    finding: Finding
    alike: list[Finding]

    @property
    def more(self) -> str:
        names = {each.objects for each in self.alike} - {self.finding.objects}
        return f", and hurts {count(len(names), 'more entry point')}" if names else ""

    @property
    def impact(self) -> tuple[bool, int, float]:
        """A sort key: the greater, the more that customers feel it."""
        first = self.finding
        seconds = sum(f.downtime_seconds for f in (first, *self.alike)) if root_of(first) else 0
        return not in_background(first), SEVERITY_RANK[first.severity], seconds

    @property
    def losses(self) -> str:
        return listing((f"{f.entry_point} loses {lost(f.downtime_seconds)}" for f in self.alike), 4)

    @property
    def sentence(self) -> str:
        return sentence(self.finding) + self.more


def root_of(finding: Finding) -> str | None:
    """Return the root cause of an entry point's loss, and None for any other finding."""
    return finding.workload if finding.entry_point else None


def in_background(finding: Finding) -> bool:
    return not counts(finding, "customer")


def told_together(findings: Iterable[Finding]) -> list[Told]:
    """Keep their order. A loss joins the first one of the same root cause and severity."""
    told: dict[object, Told] = {}
    for place, finding in enumerate(findings):
        key = (root, finding.severity) if (root := root_of(finding)) else place
        if key in told:
            told[key].alike.append(finding)
        else:
            told[key] = Told(finding, [])
    return list(told.values())
