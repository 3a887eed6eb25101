"""Follows resources by list and watch, through dropped connections, 410 Gone and restarts."""

import math
import queue
import threading
import time
from collections.abc import Iterable, Iterator
from typing import Final, NamedTuple, Self, TypeAlias

import msgspec

from twin.drivers.live.client import ApiError, LiveCluster, Query
from twin.drivers.live.resources import Listing, Resource, list_objects
from twin.errors import ClusterUnreachableError

# The server ends each watch after this long, so a longer silence means a dead connection.
_WATCH_S: Final = 30
_WATCH: Final[Query] = {"watch": 1, "allowWatchBookmarks": "true", "timeoutSeconds": _WATCH_S}
# A watch from an expired version opens and then reports 410, so trust it only after this long.
_PROBATION_S: Final = 0.5
_PULSE_PERIOD_S: Final = 1.0
_PULSE_TIMEOUT_S: Final = 6.0
_RETRY_S: Final = (0.1, 0.25, 0.5, 1.0)
_FAILURES: Final = (ClusterUnreachableError, ApiError, msgspec.DecodeError)


class Change(NamedTuple):
    # All times here are `time.monotonic()`.
    at: float
    resource: Resource
    deleted: bool
    body: bytes


class Relisted(NamedTuple):
    """The watch could not resume and missed changes, so `items` is a fresh list of all objects."""

    at: float
    resource: Resource
    items: list[bytes]


class Gap(NamedTuple):
    """The watches were disconnected from `since` until `at`."""

    at: float
    since: float
    reason: str


Message: TypeAlias = Change | Relisted | Gap


class _Event(msgspec.Struct):
    type: str
    object: msgspec.Raw


class _Version(msgspec.Struct, rename="camel"):
    resource_version: str = ""


class _Envelope(msgspec.Struct):
    """An object's version, or the code of the Status that an ERROR event carries."""

    metadata: _Version = msgspec.field(default_factory=_Version)
    code: int = 0


class Watches:
    """Watches each resource in a thread, from its listing's version. Read it with `messages`."""

    def __init__(self, cluster: LiveCluster, listings: Iterable[Listing]) -> None:
        self._cluster = cluster
        self._starts = [(listing.resource, listing.resource_version) for listing in listings]
        self._queue: queue.SimpleQueue[Message] = queue.SimpleQueue()
        self._stopped = threading.Event()
        self._lock = threading.Lock()
        # Each watch or pulse that has failed, and when it recovered; infinite until it does.
        self._blind: dict[object, float] = {}
        self._blind_since: float | None = None
        self.reason = ""

    def __enter__(self) -> Self:
        for start in self._starts:
            threading.Thread(target=self._follow, args=start, daemon=True).start()
        threading.Thread(target=self._take_pulse, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._stopped.set()

    @property
    def blind_since(self) -> float | None:
        """When the watches were disconnected, or None if they work. `reason` says why."""
        return self._blind_since

    def messages(self, wait_s: float) -> Iterator[Message]:
        """Yield the messages that have arrived, waiting up to `wait_s` for the first."""
        try:
            yield self._queue.get(timeout=wait_s)
            for _ in range(self._queue.qsize()):
                yield self._queue.get_nowait()
        except queue.Empty:
            return

    def _follow(self, resource: Resource, version: str) -> None:
        failures = 0
        while not self._stopped.is_set():
            began = time.monotonic()
            heard, opened = began, False
            try:
                if not version:
                    listing = list_objects(self._cluster, resource)
                    self._queue.put(Relisted(time.monotonic(), resource, listing.items))
                    version = listing.resource_version
                query = {**_WATCH, **resource.visible, "resourceVersion": version}
                with self._cluster.stream(resource.path(), query, _WATCH_S + 5) as lines:
                    opened = True
                    self._answers(resource)
                    for line in lines:
                        heard = time.monotonic()
                        version = self._deliver(resource, line, heard)
                        if self._stopped.is_set():
                            return
            except _FAILURES as error:
                now = time.monotonic()
                # 504: a restored etcd is behind the version that we know.
                if isinstance(error, ApiError) and error.status in (410, 504):
                    version = ""
                # A watch that broke with an error, and resumes at its version, misses nothing.
                silent = now - heard > _WATCH_S
                if silent or not (opened and version):
                    self._lose(resource, heard if silent or not opened else now, str(error))
            failures = failures + 1 if time.monotonic() - began < _RETRY_S[-1] else 0
            if failures:
                self._stopped.wait(_RETRY_S[min(failures, len(_RETRY_S)) - 1])

    def _deliver(self, resource: Resource, line: bytes, at: float) -> str:
        event = msgspec.json.decode(line, type=_Event)
        envelope = msgspec.json.decode(event.object, type=_Envelope)
        if event.type == "ERROR":
            raise ApiError(envelope.code, f"the watch on {resource.plural} expired")
        if event.type != "BOOKMARK":
            self._queue.put(Change(at, resource, event.type == "DELETED", bytes(event.object)))
        return envelope.metadata.resource_version

    def _take_pulse(self) -> None:
        """Poll /version, to notice a dead connection sooner than a watch's timeout would."""
        answered = time.monotonic()
        while not self._stopped.wait(_PULSE_PERIOD_S):
            try:
                self._cluster.read("/version", timeout_s=_PULSE_TIMEOUT_S)
            except _FAILURES as error:
                self._lose("pulse", answered, str(error))
                continue
            now = time.monotonic()
            if now - answered > _PULSE_PERIOD_S + _PULSE_TIMEOUT_S:
                self._lose("pulse", answered, "this process was suspended")
            answered = now
            self._answers("pulse")
            self._end_gap(now)

    def _lose(self, who: object, since: float, reason: str) -> None:
        with self._lock:
            if self._blind_since is None:
                self._blind_since, self.reason = since, reason
            self._blind[who] = math.inf

    def _answers(self, who: object) -> None:
        with self._lock:
            if who in self._blind:
                self._blind[who] = min(self._blind[who], time.monotonic())

    def _end_gap(self, now: float) -> None:
        with self._lock:
            if self._blind_since is not None and max(self._blind.values()) < now - _PROBATION_S:
                self._queue.put(Gap(max(self._blind.values()), self._blind_since, self.reason))
                self._blind, self._blind_since = {}, None
