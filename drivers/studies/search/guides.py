"""What to try next: led by how close earlier runs came, or blindly, to measure that against."""

import heapq
import math
from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from itertools import count
from random import Random
from typing import Final, Literal, Protocol

from twin.drivers.studies.search.closeness import Limits
from twin.drivers.studies.search.faults import (
    Attempt,
    Fault,
    Timed,
    arranged,
    clashes,
    random_attempt,
)
from twin.reports.verdict.judgement import Judgement

# A lead with a third of its replicas to spare gets one run for 55 of one with none.
_STEEPNESS: Final = 12.0
# Every so many runs is a blind one, for what the leads cannot see.
_BLIND_EVERY: Final = 10
_LEADS_PER_RUN: Final = 4
_DRAWS: Final = 30
# How much more often a second fault is of a kind that takes a pod away at once and for long.
_WEIGHTS: Final = {"drain": 3, "failure": 3, "taint": 2, "kill": 2, "rollout": 2, "gate": 1}


class Guide(Protocol):
    def propose(self) -> Attempt | None:
        """Return None if nothing untried is left."""

    def learn(self, attempt: Attempt, judgement: Judgement) -> None:
        """Take note of a run that did not fail."""

    def retire(self, attempt: Attempt, workloads: Collection[str]) -> None:
        """Look no further into a failure that has been found."""


class Uniform:
    def __init__(self, faults: Sequence[Fault], max_faults: int, random: Random) -> None:
        self._faults, self._max_faults, self._random = faults, max_faults, random

    def propose(self) -> Attempt | None:
        return random_attempt(self._faults, self._max_faults, self._random)

    def learn(self, attempt: Attempt, judgement: Judgement) -> None:
        pass

    def retire(self, attempt: Attempt, workloads: Collection[str]) -> None:
        pass


@dataclass
class _Lead:
    """A reason to run: each use costs `price` more, and the cheapest lead goes next."""

    # Try the fault alone; add one on the same workload, or on any other; or vary the last.
    move: Literal["probe", "extend", "depend", "vary"]
    attempt: Attempt
    workload: str
    price: float
    # When the workload was not whole, in seconds.
    window: tuple[float, float] = (0, 0)
    # The workloads that a `depend` lead has disturbed so far.
    asked: Counter[str] = field(default_factory=Counter)


class Guided:
    def __init__(
        self, faults: Sequence[Fault], limits: dict[str, Limits], max_faults: int, random: Random
    ) -> None:
        self._faults, self._limits = faults, limits
        self._max_faults, self._random = max_faults, random
        self._reaching: dict[str, list[Fault]] = {}
        for fault in faults:
            for ref in fault.reach:
                self._reaching.setdefault(ref, []).append(fault)
        self._leads: list[tuple[float, int, _Lead]] = []
        self._order = count()
        self._tried: set[Attempt] = set()
        self._failing: set[Fault] = set()
        self._broken: set[str] = set()
        for fault in random.sample(faults, len(faults)):
            self._probe(fault)

    def propose(self) -> Attempt | None:
        blind = self._max_faults > 1 and len(self._tried) % _BLIND_EVERY == _BLIND_EVERY - 1
        attempt = (self._blind() if blind else None) or self._led() or self._blind()
        if attempt:
            self._tried.add(attempt)
        return attempt

    def learn(self, attempt: Attempt, judgement: Judgement) -> None:
        left = self._max_faults - len(attempt)
        results = [each for each in judgement.workloads if each.workload in self._limits]
        scored = [(self._limits[each.workload].observed(each, left), each) for each in results]
        scored.sort(key=lambda pair: pair[0])
        for rank, (closeness, result) in enumerate(scored[:_LEADS_PER_RUN]):
            # The verdict's own margin also knows of error rates and time limits.
            closeness = closeness if rank else min(closeness, judgement.margin)
            began = result.disrupted_at_seconds or 0
            window = began, began + (result.recovered_after_seconds or 60)
            # Dark and not failed: the rules allow it, so that is less of a near miss than it looks.
            price = _price(closeness) * (4 if result.outages else 1)
            if left:
                self._push(_Lead("extend", attempt, result.workload, 2 * price, window))
            elif len(attempt) > 1 and not result.outages:
                self._push(_Lead("vary", attempt, result.workload, 8 * price, window))
            if left and result.outages:
                # It may go dark, but others may need it: an admission webhook, a database.
                dark = result.outages[0]
                brief = dark[1] - dark[0] < 30
                self._push(_Lead("depend", attempt, result.workload, 8 if brief else 0.5, dark))

    def retire(self, attempt: Attempt, workloads: Collection[str]) -> None:
        self._broken.update(workloads)
        if len(attempt) == 1:
            self._failing.add(attempt[0].fault)

    def _probe(self, fault: Fault) -> None:
        left = self._max_faults - 1
        guesses = [
            (self._limits[ref].foreseen(fault, ref, left), ref)
            for ref in fault.reach
            if ref not in self._broken
        ]
        closeness, ref = min(guesses, default=(1.0, ""))
        # Every fault is tried alone before the pairs that nothing speaks for.
        self._push(_Lead("probe", (Timed(0, fault),), ref, _price(min(closeness, 0.3))))

    def _push(self, lead: _Lead, spent: float = 0) -> None:
        heapq.heappush(self._leads, (spent + lead.price, next(self._order), lead))

    def _led(self) -> Attempt | None:
        while self._leads:
            spent, _, lead = heapq.heappop(self._leads)
            if lead.move == "probe":
                if lead.workload in self._broken:
                    self._probe(lead.attempt[0].fault)
                elif lead.attempt not in self._tried:
                    return lead.attempt
            elif lead.workload not in self._broken:
                for _ in range(_DRAWS):
                    if self._is_new(attempt := self._follow(lead)):
                        self._push(lead, spent)
                        return attempt
        return None

    def _blind(self) -> Attempt | None:
        draws = (
            random_attempt(self._faults, self._max_faults, self._random) for _ in range(_DRAWS)
        )
        return next(filter(self._is_new, draws), None)

    def _is_new(self, attempt: Attempt) -> bool:
        known = attempt in self._tried or any(fault in self._failing for _, fault in attempt)
        return bool(attempt) and not known

    def _follow(self, lead: _Lead) -> Attempt:
        random, kept = self._random, lead.attempt
        choices = self._reaching[lead.workload]
        if lead.move == "vary":
            kept, choices = kept[:-1], [kept[-1].fault] if random.random() < 0.5 else choices
        elif lead.move == "depend":

            def urgency(ref: str) -> tuple[int, float]:
                return lead.asked[ref], self._limits[ref].recovery_seconds

            # Each workload in turn has a pod made anew, those that must recover soonest first.
            other = min(random.sample(list(self._limits), len(self._limits)), key=urgency)
            choices = [f for f in self._reaching[other] if f.kind != "kill"] or self._reaching[
                other
            ]
        (fault,) = random.choices(choices, [_WEIGHTS[fault.kind] for fault in choices])
        lead.asked.update(fault.reach.keys())
        if clashes(kept, fault):
            return ()
        # Early moments are drawn more often: windows begin with the loss, and differ in length.
        since, until = lead.window
        at = math.ceil(since + math.expm1(random.random() * math.log1p(until - since)))
        return arranged([*kept, Timed(at, fault)])


def _price(closeness: float) -> float:
    return math.exp(_STEEPNESS * closeness)
