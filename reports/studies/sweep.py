"""The result of `twin sweep`: a scenario's outcome on each target, and over all of them."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from msgspec import Struct

from twin.reports.rehearsal import Rehearsal
from twin.reports.render.impact import Told, root_of, told_together
from twin.reports.verdict.change import Difference, weight, worst_findings
from twin.reports.verdict.judgement import VERDICT_RANK, FailOn, Finding, Verdict, worst_verdict
from twin.run import merge_assumptions


class Target(Struct, frozen=True, rename="camel"):
    """A node, the nodes with one value of a label, or a pair of either."""

    name: str
    nodes: tuple[str, ...]
    # The `--set` values with which `twin run` repeats this target.
    params: dict[str, str]
    # A remark such as `control plane` or `cordoned`.
    note: str = ""
    # Both are set only in a sweep over nodes.
    zone: str = ""
    pool: str = ""


class Skipped(Struct, frozen=True, rename="camel"):
    name: str
    reason: str


class Slack(Struct, frozen=True, rename="camel"):
    """How many worker nodes can go, the largest first, before a pod stays Pending."""

    nodes: int
    of: int
    # The first node whose loss left pods Pending, and their workloads. Empty if none did.
    next_node: str = ""
    workloads: tuple[str, ...] = ()
    message: str = ""
    # A doubt that came up while counting. The true number could be lower.
    doubt: str = ""
    # If counting stopped early: an upper bound from the sum of CPU and memory requests.
    at_most: int | None = None


class TargetResult(NamedTuple):
    target: Target
    # All seeds of this target. The runs have no timeline.
    rehearsal: Rehearsal

    @property
    def verdict(self) -> Verdict:
        return self.rehearsal.verdict

    @property
    def findings(self) -> tuple[Finding, ...]:
        """The findings of all seeds, except those of severity `info`."""
        return self.rehearsal.findings


class Cause(NamedTuple):
    """A finding at its worst, and every target that shows it, worst first."""

    finding: Finding
    targets: tuple[str, ...]
    seed: int | None
    # If a change is proposed: whether it makes the finding new, worse, better or fixed.
    difference: Difference | None = None


@dataclass(frozen=True)
class Sweep:
    scenario: str
    # `node`, `zone` or a label.
    each: str
    pairs: bool
    seeds: tuple[int, ...]
    # Worst first.
    results: tuple[TargetResult, ...]
    skipped: tuple[Skipped, ...] = ()
    # The targets that were not run because the sweep was interrupted.
    unfinished: tuple[str, ...] = ()
    slack: Slack | None = None
    fail_on: FailOn = "error"
    # The selector that narrowed the targets.
    among: str = ""

    @cached_property
    def verdict(self) -> Verdict:
        verdicts: list[Verdict] = [result.verdict for result in self.results]
        verdicts.append("UNKNOWN" if self.unfinished else "PASS")
        return worst_verdict(verdicts)

    @cached_property
    def tally(self) -> Counter[Verdict]:
        return Counter(result.verdict for result in self.results)

    @property
    def changed(self) -> bool:
        return any(result.rehearsal.change is not None for result in self.results)

    @cached_property
    def has_entry_points(self) -> bool:
        return any(result.rehearsal.worst.judgement.entry_points for result in self.results)

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """Each finding once, at its worst over all targets."""
        return worst_findings(finding for result in self.results for finding in result.findings)

    @cached_property
    def causes(self) -> tuple[Cause, ...]:
        """With a change, a finding that is new on one target and fixed on another comes twice.

        An entry point's loss comes once for each root cause.
        """
        groups: dict[object, list[tuple[Finding, TargetResult, Difference | None]]] = {}
        for result in self.results:
            change = result.rehearsal.change
            if change is None:
                for finding in result.findings:
                    key: object = finding.id, root_of(finding)
                    groups.setdefault(key, []).append((finding, result, None))
            for each in change.differences if change else ():
                key = each.finding.id, root_of(each.finding), each.status
                groups.setdefault(key, []).append((each.finding, result, each))
        causes = []
        for group in groups.values():
            group.sort(key=lambda entry: weight(entry[0]), reverse=True)
            finding, result, difference = group[0]
            targets = tuple(entry[1].target.name for entry in group)
            causes.append(Cause(finding, targets, result.rehearsal.seed_of(finding), difference))
        causes.sort(key=lambda cause: (weight(cause.finding), len(cause.targets)), reverse=True)
        return tuple(causes)

    @cached_property
    def assumptions(self) -> tuple[str, ...]:
        """Each assumption once, worded as on the worst target that makes it."""
        return merge_assumptions(result.rehearsal.assumptions for result in self.results)


def told_causes(causes: Sequence[Cause]) -> list[tuple[Told, Cause]]:
    """Join the losses of each root cause, with all their targets. The background comes last."""
    by_finding = {id(cause.finding): cause for cause in causes}
    joined = []
    for told in told_together(cause.finding for cause in causes):
        alike = [by_finding[id(each)] for each in (told.finding, *told.alike)]
        targets = dict.fromkeys(name for cause in alike for name in cause.targets)
        joined.append((told, alike[0]._replace(targets=tuple(targets))))
    return sorted(joined, key=lambda each: each[0].impact, reverse=True)


def worst_first(results: list[TargetResult]) -> tuple[TargetResult, ...]:
    """Targets that tie stay in the order of their names."""

    def badness(result: TargetResult) -> tuple[int, object]:
        return VERDICT_RANK[result.verdict], result.rehearsal.worst.judgement.badness

    return tuple(sorted(results, key=badness, reverse=True))
