"""Compares the first run with the others: whether they agree, and where they diverge."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from twin.errors import InputError
from twin.reports import DEFAULT_TOLERANCE_SECONDS
from twin.reports.compare.events import DISAGREEMENTS, MATCHED, match_events
from twin.reports.compare.sides import Side
from twin.reports.compare.unforeseen import match_failures
from twin.reports.downtime.split import Split, split_downtime
from twin.reports.downtime.tracing import as_watched
from twin.reports.timeline.bare import complete
from twin.reports.timeline.reader import knows_serving
from twin.reports.verdict.judgement import EXIT_CODES, Verdict, worst_verdict
from twin.reports.words import count, listing, span
from twin.run import Run

__all__ = ["Comparison", "Pair", "Side", "compare"]


@dataclass(frozen=True, eq=False)
class Pair:
    """The first side against one other."""

    first: Side
    other: Side
    # The tables that `match_events` and `match_failures` return.
    events: pd.DataFrame
    traffic: pd.DataFrame

    @cached_property
    def matched(self) -> pd.DataFrame:
        return self.events[self.events["status"].isin(MATCHED)]

    @cached_property
    def disagreements(self) -> pd.DataFrame:
        """They are in order of time, so the first one is where the sides diverge."""
        return self.events[self.events["status"].isin(DISAGREEMENTS)]

    @property
    def worst_error(self) -> float:
        return float(self.matched["error"].abs().max()) if len(self.matched) else 0.0

    @property
    def median_offset(self) -> float:
        """The typical distance in seconds between the sides' times for one event."""
        return float(self.matched["offset"].abs().median()) if len(self.matched) else 0.0

    @property
    def unrelated(self) -> bool:
        ours, theirs = (side.runs[0].initial.workloads for side in (self.first, self.other))
        return bool(ours and theirs) and ours.keys().isdisjoint(theirs)

    @property
    def unobserved(self) -> int:
        return int((self.events["status"] == "unobserved").sum())

    @cached_property
    def verdict(self) -> Verdict:
        services = set(self.traffic["status"])
        if self.unrelated or len(self.disagreements) or "differs" in services:
            return "FAIL"
        nothing = not len(self.matched) and "agrees" not in services
        return "UNKNOWN" if nothing or self.unobserved > len(self.matched) else "PASS"

    @property
    def notes(self) -> list[str]:
        """What was left out of the comparison, and why."""
        return list(self._notes())

    def _notes(self) -> Iterator[str]:
        for side, opposite in ((self.first, self.other), (self.other, self.first)):
            if opposite.has_steps and not side.has_steps:
                yield f"{side.label} has no Step rows, so steps are not compared."
            if side.gaps:
                yield f"{side.label} lost sight of the cluster {count(len(side.gaps), 'time')}."
            if side.runs[0].ended_because == "aborted":
                yield f"{side.label} was aborted after {span(side.ended)}."
            elif side.horizon < opposite.ended - 1 < math.inf:
                yield f"{side.label} ends first, after {span(side.ended)}."
        if self.unobserved:
            yield f"Not compared: {count(self.unobserved, 'event')} that one side could not see."
        if services := list(self.traffic.loc[self.traffic["status"] == "unobserved", "service"]):
            yield f"Only one side measured the requests to {listing(services)}."


@dataclass(frozen=True, eq=False)
class Comparison:
    first: Side
    pairs: tuple[Pair, ...]
    tolerance_seconds: float

    @property
    def sides(self) -> list[Side]:
        return [self.first, *(pair.other for pair in self.pairs)]

    @property
    def verdict(self) -> Verdict:
        """PASS if every pair agrees; UNKNOWN if one has too little in common to tell."""
        return worst_verdict(pair.verdict for pair in self.pairs)

    @property
    def agrees(self) -> bool:
        return self.verdict == "PASS"

    @property
    def exit_code(self) -> int:
        return EXIT_CODES[self.verdict]

    @property
    def events(self) -> pd.DataFrame:
        """Every pair's events, told apart by the column `other`."""
        return self._stacked([pair.events for pair in self.pairs])

    @property
    def traffic(self) -> pd.DataFrame:
        return self._stacked([pair.traffic for pair in self.pairs])

    @cached_property
    def completed(self) -> list[list[Run]]:
        """Each side's runs, made comparable.

        A bare timeline gets its time zero from a full run. Unless every side measured which pods
        serve, all of them infer it from readiness.
        """
        like = next((side.runs[0] for side in self.sides if not side.is_bare), None)
        sides = [[complete(run, like) for run in side.runs] for side in self.sides]
        if all(knows_serving(runs[0]) for runs in sides):
            return sides
        bare = any(side.is_bare for side in self.sides)
        return [[as_watched(run, bare=bare) for run in runs] for runs in sides]

    @cached_property
    def downtime(self) -> dict[str, list[Split | None]]:
        """Each workload's outage in each side's median run, until the first side ends."""
        longest_ms = max(run.ended_ms for runs in self.completed for run in runs)
        until_ms = round(min(longest_ms, *(side.horizon * 1000 for side in self.sides)))
        found = []
        for runs in self.completed:
            seeds = [split_downtime(run, None, until_ms) for run in runs]
            seeds.sort(key=lambda splits: sum(split.outage_ms for split in splits))
            found.append({split.workload: split for split in seeds[len(seeds) // 2]})
        refs = dict.fromkeys(ref for splits in found for ref in splits)
        return {ref: [splits.get(ref) for splits in found] for ref in refs}

    def _stacked(self, frames: list[pd.DataFrame]) -> pd.DataFrame:
        labels = [pair.other.label for pair in self.pairs]
        stacked = pd.concat(frames, keys=labels, names=["other"])
        return stacked.reset_index(level="other").reset_index(drop=True)


def compare(
    first: Side, others: Sequence[Side], tolerance_s: float = DEFAULT_TOLERANCE_SECONDS
) -> Comparison:
    if not others:
        raise InputError("one run cannot be compared; name at least two")
    if not 0 <= tolerance_s < math.inf:
        raise InputError(f"the tolerance is {tolerance_s}; give a duration such as 15s")
    pairs = (
        Pair(first, other, match_events(first, other, tolerance_s), match_failures(first, other))
        for other in others
    )
    return Comparison(first, tuple(pairs), tolerance_s)


def records(frame: pd.DataFrame) -> list[dict[Any, Any]]:
    """Return the rows as plain values, with None for what a side lacks."""
    return frame.astype(object).where(frame.notna(), None).to_dict("records")
