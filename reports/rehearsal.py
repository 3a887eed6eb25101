"""A scenario's runs over several seeds, taken together: what the renderers show."""

import statistics
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Final

from msgspec import Struct

from twin.reports.occasion import Occasion
from twin.reports.verdict.change import Change, compare_findings, worst_findings
from twin.reports.verdict.judgement import (
    EXIT_CODES,
    FailOn,
    Finding,
    Judged,
    Verdict,
    WorkloadResult,
    counts,
    verdict_of,
    worst_verdict,
)
from twin.run import merge_assumptions

# The id of a finding from a change's rollout ends with this.
ROLLOUT_SUFFIX: Final = "@rollout"


class Spread(Struct, frozen=True, rename="camel"):
    """One workload's figures over all seeds. A seed that does not affect it counts as zero."""

    workload: str
    median_downtime_seconds: float
    worst_downtime_seconds: float
    # None means that it never recovers.
    median_recovered_after_seconds: float | None
    worst_recovered_after_seconds: float | None
    worst_seed: int | None


@dataclass(frozen=True)
class Rehearsal:
    name: str
    # At least one run, worst first. If a change is proposed, these runs include it.
    runs: tuple[Judged, ...]
    description: str = ""
    fail_on: FailOn = "error"
    # With a proposed change: its rollout, the same seeds without it, and what differs.
    rollout: Judged | None = None
    without: "Rehearsal | None" = None
    change: Change | None = None
    occasion: Occasion = field(default_factory=Occasion)

    @property
    def worst(self) -> Judged:
        return self.runs[0]

    @property
    def judged(self) -> tuple[Judged, ...]:
        """Every run that counts towards the verdict."""
        return (*self.runs, self.rollout) if self.rollout else self.runs

    @property
    def costliest(self) -> Judged:
        """The worst seed, or a change's rollout if customers lose more in that."""

        def cost(judged: Judged) -> tuple[float, float]:
            lasting = (each.lasting_error_rate for each in judged.judgement.entry_points)
            return sum(lasting), judged.judgement.lost_seconds

        return max(filter(None, (self.worst, self.rollout)), key=cost)

    @cached_property
    def verdict(self) -> Verdict:
        if self.fail_on == "new" and self.change is not None:
            return verdict_of(self.deciding)
        return worst_verdict(each.judgement.verdict for each in self.judged)

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @cached_property
    def findings(self) -> tuple[Finding, ...]:
        """The findings of every seed and of the rollout, each at its worst."""
        return worst_findings(f for each in self.judged for f in each.judgement.findings)

    @cached_property
    def deciding(self) -> tuple[Finding, ...]:
        """The findings that the verdict rests on: with `--fail-on new`, not the old ones.

        An old doubt still counts if it could hide what the change does.
        """
        if self.fail_on != "new" or self.change is None:
            return tuple(each for each in self.findings if counts(each, self.fail_on))
        changed = {w.workload for w in self.rollout.judgement.workloads} if self.rollout else set()
        return tuple(
            each.after
            for each in self.change.differences
            if each.after is not None
            and (
                each.regressed
                or (each.after.severity == "unknown" and each.after.workload in {None, *changed})
            )
        )

    @cached_property
    def assumptions(self) -> tuple[str, ...]:
        return merge_assumptions(each.judgement.assumptions for each in self.judged)

    @cached_property
    def spreads(self) -> dict[str, Spread]:
        refs = {result.workload: None for each in self.runs for result in each.judgement.workloads}
        return {ref: spread for ref in refs if (spread := self.spread_of(ref))}

    def spread_of(self, ref: str) -> Spread | None:
        """Return None if no seed affects the workload."""
        seen = [
            (result, run.seed)
            for index, (run, _) in enumerate(self.runs)
            if (result := self._results.get((index, ref)))
        ]
        return _spread(ref, seen, len(self.runs)) if seen else None

    def against(self, without: "Rehearsal | None", rollout: Judged) -> "Rehearsal":
        """Return this rehearsal of a change, with its differences from the one without it."""
        changed = replace(self, rollout=rollout, without=without)
        change = compare_findings(without.findings if without else (), changed.findings)
        # What the rollout broke has nothing left to lose, which is no improvement.
        broken = {f.workload for f in rollout.judgement.of("error") if f.missing_replicas}
        failing = {e.entry_point for e in rollout.judgement.entry_points if e.lasting_error_rate}
        kept = (
            each
            for each in change.differences
            if each.status not in {"fixed", "better"}
            or (each.finding.workload not in broken and failing.isdisjoint(each.finding.objects))
        )
        return replace(changed, change=Change(tuple(kept)))

    def seed_of(self, finding: Finding) -> int | None:
        """Return the seed that reproduces one of `findings`."""
        return self.judged[self._origin(finding)].run.seed

    def result_of(self, finding: Finding) -> WorkloadResult | None:
        """Return how the finding's workload fared in the run that the finding comes from."""
        return self._results.get((self._origin(finding), finding.workload))

    def _origin(self, finding: Finding) -> int:
        return self._origins.get(finding, 0) if len(self.judged) > 1 else 0

    @cached_property
    def _origins(self) -> dict[Finding, int]:
        judged = reversed(list(enumerate(self.judged)))
        return {finding: index for index, each in judged for finding in each.judgement.findings}

    @cached_property
    def _results(self) -> dict[tuple[int, str | None], WorkloadResult]:
        judged = enumerate(self.judged)
        return {(i, w.workload): w for i, each in judged for w in each.judgement.workloads}


def worst_first(runs: list[Judged]) -> tuple[Judged, ...]:
    return tuple(sorted(runs, key=lambda each: each.judgement.badness, reverse=True))


def _spread(ref: str, seen: list[tuple[WorkloadResult, int | None]], runs: int) -> Spread:
    never = float("inf")
    untouched = [0.0] * (runs - len(seen))
    downtimes = [result.downtime_seconds for result, _ in seen]
    afters = [result.recovered_after_seconds for result, _ in seen]
    recoveries = [never if after is None else after for after in afters]
    worst = max(range(len(seen)), key=lambda index: (downtimes[index], recoveries[index]))
    median, longest = statistics.median(recoveries + untouched), max(recoveries)
    return Spread(
        ref,
        round(statistics.median(downtimes + untouched), 3),
        downtimes[worst],
        None if median == never else round(median, 3),
        None if longest == never else longest,
        seen[worst][1],
    )
