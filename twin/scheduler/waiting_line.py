"""The line of unschedulable pods that some node had no room for, and whose turn it is for new room.

No upstream file: kube-scheduler retries all of these pods whenever there is new room, though few
can take it. That keeps them in the order of their priority and first failure, and so does the line.
"""

from bisect import bisect_left, bisect_right, insort
from collections.abc import Callable, Hashable, Iterable, Iterator
from heapq import merge
from itertools import count
from typing import Final, NamedTuple

from twin.model.pod import Pod
from twin.scheduler.cluster import Cluster
from twin.scheduler.config import SchedulerProfile
from twin.scheduler.filtering import node_rejections

# If more pods than this have the same need, pods are retried one by one until the room is taken.
_CROWD: Final = 10


class _Place(NamedTuple):
    """The lowest place is the first in line."""

    rank: int
    first_failure: int
    key: str


class _Need(NamedTuple):
    """The pods with one profile, priority, size and set of node rules. `pod` stands for all."""

    pod: Pod
    profile: SchedulerProfile
    places: list[_Place]


class _Waiting(NamedTuple):
    place: _Place
    need: Hashable
    last_failure: int


class _Offer(NamedTuple):
    made: int
    # The keys of the pods that are yet to be retried for it.
    turns: Iterator[str]


class WaitingLine:
    def __init__(self, cluster: Cluster, retry: Callable[[str], None]) -> None:
        self._cluster, self._retry = cluster, retry
        # Failures and offers are numbered in the order in which they happen.
        self._numbers = count()
        self._waiting: dict[str, _Waiting] = {}
        self._needs: dict[Hashable, _Need] = {}
        # By UID, so that a pod that is retried in vain gets its place back.
        self._places: dict[str, _Place] = {}
        # For each pod that is being retried in its turn, that offer.
        self._offers: dict[str, _Offer] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._waiting

    def add(self, pod: Pod, profile: SchedulerProfile) -> None:
        template, number = pod.template, next(self._numbers)
        rules = self._cluster.topology.node_rules(template)
        need = profile.name, template.priority, tuple(template.requests.items()), rules
        place = self._places.setdefault(pod.uid, _Place(-template.priority, number, pod.key))
        insort(self._needs.setdefault(need, _Need(pod, profile, [])).places, place)
        self._waiting[pod.key] = _Waiting(place, need, number)

    def remove(self, key: str) -> None:
        if waiting := self._waiting.pop(key, None):
            places = self._needs[waiting.need].places
            del places[bisect_left(places, waiting.place)]
            if not places:
                del self._needs[waiting.need]

    def needs_that_fit(self, row: int) -> list[Hashable]:
        return [need for need in self._needs if self._fits(need, row)]

    def having(self, needs: Iterable[Hashable]) -> list[str]:
        lines = [self._needs[need].places for need in needs if need in self._needs]
        return [place.key for places in lines for place in places]

    def crowded(self, needs: Iterable[Hashable]) -> bool:
        return any(len(self._needs[need].places) > _CROWD for need in needs)

    def unless_crowded(self) -> Iterable[str]:
        """Return all the pods, or none if there is a crowd."""
        return () if self.crowded(self._needs) else self._waiting

    def offer(self, row: int, needs: list[Hashable], helped: list[str]) -> list[str]:
        """Retry the pods with those needs in turn, for as long as the row has room for them.

        The `helped` pods are due a retry anyway. Unless they are a crowd too, those of them that
        are in line get it in their turn, and are returned.
        """
        due = [key for key in helped if key in self._waiting]
        if len(due) > _CROWD:
            due = []
        made = next(self._numbers)
        places = merge(
            sorted(self._waiting[key].place for key in due),
            *(self._while_fitting(need, row, made) for need in needs),
        )

        def turns() -> Iterator[str]:
            for _, _, key in places:
                # A pod that has failed since then has seen this room.
                waiting = self._waiting.get(key)
                if waiting and waiting.last_failure < made:
                    if key in due or self._fits(waiting.need, row):
                        yield key

        self._pass_on(_Offer(made, turns()))
        return due

    def tried(self, key: str) -> None:
        """Report that a pod was tried, or is gone. Room that it was offered goes to the next."""
        if offer := self._offers.pop(key, None):
            self._pass_on(offer)

    def owes_retry(self, key: str) -> bool:
        """Whether the pod is yet to be tried since room came that is still on offer."""
        waiting, offers = self._waiting.get(key), self._offers.values()
        return waiting is not None and any(waiting.last_failure < offer.made for offer in offers)

    def _pass_on(self, offer: _Offer) -> None:
        if key := next(offer.turns, None):
            # A preemptor is back in line before its turn has ended, and may be offered more.
            earlier = self._offers.get(key)
            self._offers[key] = offer
            self._retry(key)
            if earlier:
                self._pass_on(earlier)

    def _while_fitting(self, need: Hashable, row: int, made: int) -> Iterator[_Place]:
        """Yield the places of the pods with that need that have not failed since the offer."""
        waiting, place = self._waiting, self._needs[need].places[0]
        yield place
        while need in self._needs and self._fits(need, row):
            places = self._needs[need].places
            for index in range(bisect_right(places, place), len(places)):
                if waiting[places[index].key].last_failure < made:
                    yield (place := places[index])
                    break
            else:
                return

    def _fits(self, need: Hashable, row: int) -> bool:
        pod, profile, _ = self._needs[need]
        # Freed resources are of no use on a node that the pod may not use, such as a draining one.
        _, usable = node_rejections(pod, self._cluster, profile)
        return bool(usable[row]) and self._cluster.room.could_hold(pod.template, row)
