"""A track is one workload's history in a run: its pods' states, and its counts over time."""

from collections import defaultdict
from typing import Final

from twin.events import COMING_UP, Event, EventName
from twin.refs import BATCH_KINDS, kind_of
from twin.run import InitialWorkload

# A pod's state is a set of these bits.
READY: Final = 1
SERVING: Final = 2
TERMINATING: Final = 4
GATED: Final = 8
ENDED: Final = 16

# The bits that each event sets, and those that it clears.
TRANSITIONS: Final[dict[EventName, tuple[int, int]]] = {
    "ready": (READY, 0),
    "unready": (0, READY),
    "serving": (SERVING, 0),
    "notServing": (0, SERVING),
    "terminating": (TERMINATING, GATED),
    "ungated": (0, GATED),
    "scheduled": (0, GATED),
    "succeeded": (ENDED, READY | SERVING | GATED),
    "failed": (ENDED, READY | SERVING | GATED),
    "deleted": (ENDED, READY | SERVING | GATED),
}

# The counts of pods that are up, serving, Ready and gated are packed into one integer, 20 bits
# each. An event then updates all four with one addition.
BITS: Final = 20
MASK: Final = (1 << BITS) - 1


def is_up(state: int) -> bool:
    """A pod is up, and counts as a replica, if it is Ready, serving and not terminating."""
    return state & (READY | SERVING | TERMINATING | ENDED) == READY | SERVING


def _weight(state: int) -> int:
    if state & ENDED:
        return 0
    ready = state & (READY | TERMINATING) == READY
    serving, gated = bool(state & SERVING), bool(state & GATED)
    return is_up(state) | serving << BITS | ready << 2 * BITS | gated << 3 * BITS


WEIGHTS: Final = [_weight(state) for state in range(2 * ENDED)]
_NOT_UP: Final = frozenset(state for state in range(ENDED) if not is_up(state))


def unpack(counts: int) -> tuple[int, int, int, int]:
    """Return the pods that are up, serving, Ready and gated."""
    return counts & MASK, counts >> BITS & MASK, counts >> 2 * BITS & MASK, counts >> 3 * BITS


# So few events are quicker to search than to index.
_FEW: Final = 16
_ZERO: Final = Event(0, "Workload", "", "", "", "", "desired")


class Track:
    __slots__ = (
        "_named",
        "counts",
        "desired",
        "events",
        "initial",
        "kind",
        "levels",
        "pods",
        "ref",
    )

    def __init__(self, ref: str, initial: InitialWorkload | None) -> None:
        self.ref = ref
        self.kind = kind_of(ref)
        self.initial = initial
        self.desired = initial.desired if initial else 0
        # The state of each pod, by name. One that has ended stays, with that bit set.
        self.pods: dict[str, int] = {}
        self.counts = 0
        for name, _, _, ready, serving, leaving, gated, _ in initial.pods if initial else ():
            state = ready * READY | serving * SERVING | leaving * TERMINATING | gated * GATED
            self.pods[name] = state
            self.counts += WEIGHTS[state]
        # Each event that changed a count, with the desired replicas and the packed counts after it.
        self.levels: list[tuple[Event, int, int]] = [(_ZERO, self.desired, self.counts)]
        self.events: defaultdict[EventName, list[Event]] = defaultdict(list)
        # The index behind `last`: for each event name, how many are indexed, and those by pod.
        self._named: dict[str, tuple[int, dict[str, list[Event]]]] = {}

    @property
    def static(self) -> bool:
        return self.initial is not None and self.initial.static

    @property
    def bare(self) -> bool:
        return self.kind == "Pod" and not self.static

    @property
    def per_node(self) -> bool:
        return self.kind == "DaemonSet" or self.static

    @property
    def batch(self) -> bool:
        return self.kind in BATCH_KINDS

    @property
    def touched(self) -> bool:
        """Whether anything happened to it, other than the scheduler failing to place a pod."""
        return any(event != "unschedulable" for event in self.events)

    @property
    def only_came_up(self) -> bool:
        """Whether pods that were starting at time zero made it whole, and nothing else happened."""
        started = "serving" in self.events and self.events.keys() <= COMING_UP
        return started and self.counts & MASK >= self.desired and not self.batch

    def put(self, name: str, state: int, event: Event) -> None:
        change = WEIGHTS[state] - WEIGHTS[self.pods.get(name, ENDED)]
        self.pods[name] = state
        if change:
            self.counts += change
            self.levels.append((event, self.desired, self.counts))

    def want(self, desired: int, event: Event) -> None:
        if desired != self.desired:
            self.desired = desired
            self.levels.append((event, desired, self.counts))

    def all(self, event: EventName) -> list[Event]:
        return self.events.get(event, [])

    def first(self, event: EventName, pod: str, since_ms: int) -> Event | None:
        """Return the pod's first such event from that time on."""
        for each in self.events.get(event, ()):
            if each.name == pod and each.time_ms >= since_ms:
                return each
        return None

    def last(self, event: EventName, pod: str, until_ms: int | None = None) -> Event | None:
        """Return the pod's latest such event. A StatefulSet's pods share names over time."""
        if not (every := self.events.get(event)):
            return None
        if len(every) > _FEW:
            indexed, by_pod = self._named.get(event) or (0, {})
            for each in every[indexed:]:
                by_pod.setdefault(each.name, []).append(each)
            self._named[event] = len(every), by_pod
            every = by_pod.get(pod, [])
        for each in reversed(every):
            if each.name == pod and (until_ms is None or each.time_ms <= until_ms):
                return each
        return None

    def current(self, event: EventName, pod: str, until_ms: int | None = None) -> Event | None:
        """Like `last`, but ignore the events of an earlier pod that had the same name."""
        if event not in self.events or not (found := self.last(event, pod, until_ms)):
            return None
        born = self.last("created", pod, until_ms)
        return None if born and born.time_ms > found.time_ms else found

    def nodes(self) -> dict[str, str]:
        """Return where each pod is now; empty for one that is not scheduled."""
        nodes = {pod.name: pod.node for pod in self.initial.pods} if self.initial else {}
        placed = sorted([*self.all("created"), *self.all("scheduled")], key=lambda e: e.time_ms)
        nodes.update((event.name, event.node) for event in placed)
        return nodes

    def not_up(self) -> dict[str, int]:
        """Return the state of each pod that exists and is not up."""
        return {name: state for name, state in self.pods.items() if state in _NOT_UP}

    def refusal(self) -> Event | None:
        """Return the API's refusal of a new pod, unless one has been created since."""
        refused, created = self.all("createRefused"), self.all("created")
        if refused and not (created and created[-1].time_ms > refused[-1].time_ms):
            return refused[-1]
        return None
