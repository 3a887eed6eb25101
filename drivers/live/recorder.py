"""Watches a cluster from time zero, and records what happens as a run."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from operator import attrgetter
from typing import Final, NamedTuple, Self, cast

import msgspec

from twin.drivers.inputs.snapshot.fields import dig
from twin.drivers.live.client import Json, LiveCluster
from twin.drivers.live.observing import observer
from twin.drivers.live.observing.settling import under_way
from twin.drivers.live.resources import RESOURCES
from twin.drivers.live.snapshot import Collection, Progress, collect
from twin.drivers.live.watching import Change, Gap, Message, Watches
from twin.engine.config import Config, Settings
from twin.engine.spans import SECOND_MS
from twin.engine.versions import effective_settings
from twin.events import RESTART, Event
from twin.model.ownership import Ownership
from twin.run import Doubt, DoubtCode, Ending, Run
from twin.start.base import Base

SERVING: Final = (
    "A real pod is taken to serve while it is Ready and its node runs, "
    "unless every request to its Service fails."
)
# The folder, among a run's inputs, of the manifests that were applied while it was recorded.
APPLIED: Final = "applied"
# A controller answers a change well within this time.
_QUIET_MS: Final = 2 * SECOND_MS


class Applied(NamedTuple):
    """A workload that someone created or changed. The body may hold secrets."""

    file: str
    body: Json


class Recorder:
    """Only one thread may call `pump`. The other methods are safe to call from any thread."""

    def __init__(
        self, cluster: LiveCluster, collection: Collection, base: Base, settings: Settings
    ) -> None:
        self.base = base
        listed = {
            e.resource.kind: e for e in collection.listings if e.resource in RESOURCES.values()
        }
        detection_ms = settings.node_monitor_grace_period_ms - settings.node_monitor_period_ms // 2
        self._observer = observer.Observer(Ownership(base.owners), detection_ms)
        listings = (*listed.values(), *collection.heartbeats)
        self._observer.begin({each.resource.kind: each.items for each in listings})
        self._unwatched = [kind for kind in observer.KINDS if kind not in listed]
        watched = [listed[kind] for kind in observer.KINDS if kind in listed]
        self.watches = Watches(cluster, [*watched, *collection.heartbeats])
        self._lock = threading.RLock()
        self._fresh: list[Event] = []
        self._applied: list[Applied] = []
        self._files = 0
        self._timeline: list[Event] = []
        # When something last happened that the cluster may yet react to.
        self.last_change_ms = 0
        self.zero = time.monotonic()

    def __enter__(self) -> Self:
        self.zero = time.monotonic()
        self.watches.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self.watches.__exit__()

    @property
    def now_ms(self) -> int:
        return self._ms(time.monotonic())

    @contextmanager
    def observing(self) -> Iterator[observer.Observer]:
        with self._lock:
            yield self._observer
            self._collect()

    def add(self, event: Event) -> None:
        """Record an event that no watch shows, such as a step's."""
        with self._lock:
            self._fresh.append(event)
            self.last_change_ms = self.now_ms

    def so_far(self) -> list[Event]:
        """Return all that `pump` has returned, in the order in which it became known."""
        with self._lock:
            return list(self._timeline)

    def pump(self, wait_s: float) -> list[Event]:
        """Process the watch messages that have arrived, and return the new timeline events."""
        began = time.monotonic()
        for message in self.watches.messages(wait_s):
            with self._lock:
                self._process(message)
        with self._lock:
            if not self.watches.blind_since:
                self._observer.listen(self._ms(began))
                self._collect()
            fresh, self._fresh = self._fresh, []
            self._timeline += fresh
        return fresh

    def take_applied(self) -> list[Applied]:
        """Return the manifests that `applied` events have named since the last call."""
        applied, self._applied = self._applied, []
        return applied

    def settled(self) -> bool:
        with self._lock:
            now_ms = self.now_ms
            quiet = now_ms - self.last_change_ms > _QUIET_MS and not self.watches.blind_since
            return quiet and not under_way(self._observer, now_ms)

    def finish(self, ended_because: Ending, until_ms: int | None = None) -> Run:
        """Return the run, up to now or to `until_ms`. It has no traffic yet."""
        ended_ms = self.now_ms if until_ms is None else until_ms
        with self.observing() as seen:
            if (since := self.watches.blind_since) and self._ms(since) < ended_ms:
                seen.gap(self._ms(since), ended_ms, self.watches.reason)
        self.pump(0)
        timeline = [event for event in self._timeline if event.time_ms <= ended_ms]
        timeline.sort(key=attrgetter("time_ms"))
        with self._lock:
            pending = under_way(self._observer, ended_ms)
            unseen = [fault.doubt() for fault in self._observer.faults]
        new = {e.workload for e in timeline if e.owner} - self.base.initial.workloads.keys()
        return Run(
            "live",
            None,
            self.base.initial,
            timeline,
            ended_ms,
            ended_because,
            unsettled=tuple(dict.fromkeys(each.what for each in pending)),
            unsettled_workloads=frozenset(ref for each in pending for ref in each.workloads),
            new_workloads={ref: [self._observer.labels_of(ref)] for ref in sorted(new)},
            assumptions=(SERVING, *self.base.snapshot.notes),
            doubts=(*map(_unwatched, self._unwatched), *filter(None, unseen)),
        )

    def _ms(self, moment: float) -> int:
        return max(0, round((moment - self.zero) * SECOND_MS))

    def _process(self, message: Message) -> None:
        time_ms = self._ms(message.at)
        if isinstance(message, Gap):
            self._observer.gap(self._ms(message.since), time_ms, message.reason)
            self._collect()
            return
        kind = message.resource.kind
        if isinstance(message, Change):
            self._observer.see(time_ms, kind, message.body, deleted=message.deleted)
        else:
            self._observer.see_all(time_ms, kind, message.items)
        if changed := {(e.namespace, e.name): e for e in self._collect() if _is_applied(e)}:
            for body in [message.body] if isinstance(message, Change) else message.items:
                self._keep_manifest(msgspec.json.decode(body), kind, changed)

    def _keep_manifest(self, body: Json, kind: str, changed: dict[tuple[str, str], Event]) -> None:
        event = changed.get((body["metadata"]["namespace"], body["metadata"]["name"]))
        if event and event.owner.startswith(f"{kind}/"):
            self._files += 1
            file = f"{APPLIED}/{self._files}.yaml"
            self._applied.append(Applied(file, _as_submitted(body, kind)))
            self._fresh.append(event._replace(event="applied", detail=file, cause=""))

    def _collect(self) -> list[Event]:
        events = self._observer.take()
        self._fresh += events
        # Container restarts and CronJob runs go on even in a cluster that has settled.
        if any(_is_foreground(event) for event in events):
            self.last_change_ms = self.now_ms
        return events


def start_recording(
    cluster: LiveCluster, config: Config, progress: Progress = lambda count: None
) -> Recorder:
    """List the cluster. Entering the recorder sets time zero, and watches from that listing."""
    collection = collect(cluster, progress)
    base = Base(collection.snapshot(), config.all_owners)
    settings = effective_settings(base.version, base.snapshot.flags, config.settings)
    return Recorder(cluster, collection, base, settings)


def _is_applied(event: Event) -> bool:
    return event.reason == "Created" or (
        event.event == "rolloutStarted" and event.detail != RESTART
    )


def _is_foreground(event: Event) -> bool:
    return event.event not in ("exited", "restarted") and event.owner_kind != "CronJob"


def _as_submitted(body: Json, kind: str) -> Json:
    metadata = {k: body["metadata"].get(k) for k in ("name", "namespace", "labels")}
    spec = body["spec"]
    # A pod first seen after a gap may have been scheduled since, so leave its node out.
    conditions = dig(body, "status", "conditions") or ()
    if kind == "Pod" and any(each["type"] == "PodScheduled" for each in conditions):
        spec = {key: value for key, value in spec.items() if key != "nodeName"}
    version = RESOURCES[kind].api_version
    return {"apiVersion": version, "kind": kind, "metadata": metadata, "spec": spec}


def _unwatched(kind: str) -> Doubt:
    plural = RESOURCES[kind].plural
    return Doubt(
        cast("DoubtCode", f"unwatched-{plural}"),
        None,
        f"The cluster would not list {plural}, so their scaling and rollouts were not seen",
        "bind the role in examples/rbac/read.yaml",
    )
