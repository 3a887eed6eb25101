"""Strategies that choose which faults to try next: guided by earlier runs, or at random."""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count
from random import Random
from typing import Final, Literal

from twin.drivers.studies.search.faults import (
    OUTAGE_MS,
    Attempt,
    Fault,
    Timed,
    is_redundant,
    normalized,
)
from twin.drivers.studies.search.margins import Headroom
from twin.engine.spans import SECOND_MS
from twin.reports.verdict.judgement import Judgement

# Cost grows exponentially with the margin: a margin of 1/3 gets 55 times fewer runs than one of 0.
_STEEPNESS: Final = 12.0
# Every tenth run is random, to find failures that margins do not predict.
_RANDOM_EVERY: Final = 10
_FOLLOW_UPS_PER_RUN: Final = 4
_DRAWS: Final = 30
_LATEST_SECOND: Final = OUTAGE_MS // SECOND_MS
# The odds of each kind as an added fault. Kinds that remove a pod at once and for long are favored.
_WEIGHTS: Final = {"drain": 3, "failure": 3, "taint": 2, "kill": 2, "rollout": 2, "gate": 1}


class RandomStrategy:
    """Draws faults and times uniformly. It is the baseline that guided search is measured by."""

    def __init__(self, faults: Sequence[Fault], max_faults: int, seed: int) -> None:
        self._faults, self._max_faults, self._random = faults, max_faults, Random(seed)

    def propose(self) -> Attempt | None:
        """Return what to run next, or None if everything has been tried."""
        timed: list[Timed] = []
        for fault in self._random.choices(self._faults, k=self._max_faults):
            if not is_redundant(timed, fault):
                timed.append(Timed(self._random.randint(0, _LATEST_SECOND) if timed else 0, fault))
        return normalized(timed)

    def learn(self, attempt: Attempt, judgement: Judgement) -> None:
        """Take note of a run that did not fail."""

    def retire(self, attempt: Attempt, workloads: Collection[str]) -> None:
        """Stop spending runs on an attempt that fails, and on the workloads that it breaks."""


@dataclass
class _Candidate:
    """A source of attempts. Each use adds `cost` to its total, and the lowest total goes next."""

    # `probe` tries one fault alone. `extend` adds a fault on the same workload, and `depend` on one
    # that may depend on it. `vary` changes the last fault or its time.
    move: Literal["probe", "extend", "depend", "vary"]
    attempt: Attempt
    workload: str
    cost: float
    # From when to when the workload was short or dark, in seconds.
    window: tuple[float, float] = (0, 0)
    # How often this candidate's added faults have hit each workload.
    disturbed: Counter[str] = field(default_factory=Counter)


class GuidedStrategy(RandomStrategy):
    """Tries single faults, then adds faults to the workloads that came closest to failing."""

    def __init__(
        self, faults: Sequence[Fault], max_faults: int, seed: int, headroom: dict[str, Headroom]
    ) -> None:
        super().__init__(faults, max_faults, seed)
        self._headroom = headroom
        self._faults_on: dict[str, list[Fault]] = {}
        for fault in faults:
            for ref in fault.pods_hit:
                self._faults_on.setdefault(ref, []).append(fault)
        self._queue: list[tuple[float, int, _Candidate]] = []
        self._order = count()
        self._tried: set[Attempt] = set()
        self._failing: set[Fault] = set()
        self._broken: set[str] = set()
        for fault in self._random.sample(faults, len(faults)):
            self._queue_alone(fault)

    def propose(self) -> Attempt | None:
        at_random = self._max_faults > 1 and len(self._tried) % _RANDOM_EVERY == _RANDOM_EVERY - 1
        attempt = (self._drawn() if at_random else None) or self._queued() or self._drawn()
        if attempt:
            self._tried.add(attempt)
        return attempt

    def learn(self, attempt: Attempt, judgement: Judgement) -> None:
        left = self._max_faults - len(attempt)
        results = [each for each in judgement.workloads if each.workload in self._headroom]
        scored = [(self._headroom[r.workload].observed_margin(r, left), r) for r in results]
        scored.sort(key=lambda pair: pair[0])
        for rank, (margin, result) in enumerate(scored[:_FOLLOW_UPS_PER_RUN]):
            # The closest workload also gets the verdict's margin, which covers errors and timeouts.
            margin = margin if rank else min(margin, judgement.margin)
            began = result.disrupted_at_seconds or 0
            window = began, began + (result.recovered_after_seconds or 60)
            # A workload that went dark and still passed is allowed to, so that is no near miss.
            cost = _cost(margin) * (4 if result.outages else 1)
            if left:
                self._push(_Candidate("extend", attempt, result.workload, 2 * cost, window))
            elif len(attempt) > 1 and not result.outages:
                self._push(_Candidate("vary", attempt, result.workload, 8 * cost, window))
            if left and result.outages:
                # Other workloads may need it while it is dark, as with a webhook or a database.
                dark = result.outages[0]
                cost = 8 if dark[1] - dark[0] < 30 else 0.5
                self._push(_Candidate("depend", attempt, result.workload, cost, dark))

    def retire(self, attempt: Attempt, workloads: Collection[str]) -> None:
        self._broken.update(workloads)
        if len(attempt) == 1:
            self._failing.add(attempt[0].fault)

    def _queue_alone(self, fault: Fault) -> None:
        left = self._max_faults - 1
        guesses = [
            (self._headroom[ref].estimated_margin(fault, ref, left), ref)
            for ref in fault.pods_hit
            if ref not in self._broken
        ]
        margin, ref = min(guesses, default=(1.0, ""))
        # The margin is capped, so that every single fault is tried before unpromising pairs.
        self._push(_Candidate("probe", (Timed(0, fault),), ref, _cost(min(margin, 0.3))))

    def _push(self, candidate: _Candidate, spent: float = 0) -> None:
        heapq.heappush(self._queue, (spent + candidate.cost, next(self._order), candidate))

    def _queued(self) -> Attempt | None:
        while self._queue:
            spent, _, candidate = heapq.heappop(self._queue)
            if candidate.move == "probe":
                if candidate.workload in self._broken:
                    self._queue_alone(candidate.attempt[0].fault)
                elif candidate.attempt not in self._tried:
                    return candidate.attempt
            elif candidate.workload not in self._broken:
                for _ in range(_DRAWS):
                    if self._is_new(attempt := self._attempt_for(candidate)):
                        self._push(candidate, spent)
                        return attempt
        return None

    def _drawn(self) -> Attempt | None:
        for _ in range(_DRAWS):
            if (attempt := super().propose()) and self._is_new(attempt):
                return attempt
        return None

    def _is_new(self, attempt: Attempt) -> bool:
        known = attempt in self._tried or any(fault in self._failing for _, fault in attempt)
        return bool(attempt) and not known

    def _attempt_for(self, candidate: _Candidate) -> Attempt:
        random, kept = self._random, candidate.attempt
        choices = self._faults_on[candidate.workload]
        if candidate.move == "vary":
            kept, choices = kept[:-1], [kept[-1].fault] if random.random() < 0.5 else choices
        elif candidate.move == "depend":

            def urgency(ref: str) -> tuple[int, float]:
                return candidate.disturbed[ref], self._headroom[ref].recovery_seconds

            # Take the workloads in turn, starting with those that must recover soonest.
            other = min(random.sample(list(self._headroom), len(self._headroom)), key=urgency)
            choices = self._faults_on[other]
            choices = [fault for fault in choices if fault.kind != "kill"] or choices
        (fault,) = random.choices(choices, [_WEIGHTS[fault.kind] for fault in choices])
        candidate.disturbed.update(fault.pods_hit.keys())
        if is_redundant(kept, fault):
            return ()
        # Early times are drawn more often, because the loss of pods is at the window's start.
        since, until = candidate.window
        at = math.ceil(since + math.expm1(random.random() * math.log1p(until - since)))
        return normalized([*kept, Timed(at, fault)])


def _cost(margin: float) -> float:
    return math.exp(_STEEPNESS * margin)
