"""Groups the findings of a run's page, and picks those that are shown unfolded."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Final, NamedTuple, TypeAlias

from twin.reports.render.impact import Told, in_background, root_of, told_together
from twin.reports.verdict.judgement import Finding

_MOST_GROUPS: Final = 10
_MOST_ALIKE: Final = 3

# The findings on one card, worst first.
Group: TypeAlias = list[Told]


class Findings(NamedTuple):
    # Each group with a count: on the last one shown of a kind, how many more of it are folded.
    leading: list[tuple[Group, int]]
    remaining: list[Group]
    background: list[Group]


def arranged(findings: Sequence[Finding], by_impact: bool) -> Findings:
    """`by_impact` groups them by workload, and sets those of background workloads aside."""
    groups: dict[str, Group] = {}
    for told in told_together(findings):
        finding = told.finding
        together = by_impact and finding.severity != "info"
        groups.setdefault((together and finding.workload) or finding.id, []).append(told)
    kinds: defaultdict[tuple[str | None, ...], list[Group]] = defaultdict(list)
    background = []
    for group in groups.values():
        worst = group[0].finding
        if worst.severity == "info":
            continue
        if by_impact and all(in_background(told.finding) for told in group):
            background.append(group)
        else:
            kinds[worst.severity, worst.code, worst.category, root_of(worst)].append(group)
    leading = [
        (group, len(alike) - place if place == _MOST_ALIKE else 0)
        for alike in kinds.values()
        for place, group in enumerate(alike[:_MOST_ALIKE], 1)
    ][:_MOST_GROUPS]
    placed = {*map(id, background), *(id(group) for group, _ in leading)}
    return Findings(leading, [g for g in groups.values() if id(g) not in placed], background)
