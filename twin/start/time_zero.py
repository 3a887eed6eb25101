"""Finds a snapshot's time zero, and converts its timestamps to milliseconds from there."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Final

from twin.model.meta import find_condition
from twin.model.node import Node
from twin.model.ownership import Ownership
from twin.model.pod import PENDING
from twin.model.podspec import ContainerStatus, PodObject
from twin.model.snapshot import Snapshot
from twin.model.workloads import DaemonSet, ReplicaSet, StatefulSet

# Time zero for a snapshot that holds no timestamp at all.
_DEFAULT_TIME_ZERO: Final = datetime(2026, 1, 1, 0, 0, 30, tzinfo=UTC)
# Assumed: whatever has no timestamp happened a day before time zero.
LONG_AGO_MS: Final = -24 * 3600 * 1000


def time_zero_of(snapshot: Snapshot) -> datetime:
    """Return when the snapshot was taken, or else the newest timestamp in it."""
    if snapshot.taken_at:
        return snapshot.taken_at
    # Leases are renewed every few seconds, also in a cluster where nothing else happens.
    moments = {lease.spec.renew_time for lease in snapshot.leases}
    for node in snapshot.of(Node):
        for condition in node.status.conditions:
            moments.update((condition.last_heartbeat_time, condition.last_transition_time))
        moments.update(taint.time_added for taint in node.spec.taints)
    for pod in snapshot.of(PodObject):
        moments.update([condition.last_transition_time for condition in pod.status.conditions])
        # A crash loop changes no condition, so the containers' own timestamps may be newer.
        for status in pod.status.container_statuses:
            if status.restart_count:
                moments.update(_container_moments(status))
        # Nor does the step from one init container to the next, or a deletion.
        if pod.status.phase == PENDING:
            for status in pod.status.init_container_statuses:
                moments.update(_container_moments(status))
        meta = pod.metadata
        if meta.deletion_timestamp and meta.deletion_grace_period_seconds is not None:
            grace = timedelta(seconds=meta.deletion_grace_period_seconds)
            moments.add(meta.deletion_timestamp - grace)
    moments.update([item.metadata.creation_timestamp for item in snapshot])
    moments.update(_available_moments(snapshot))
    return max((_aware(moment) for moment in moments if moment), default=_DEFAULT_TIME_ZERO)


def _container_moments(status: ContainerStatus) -> Iterator[datetime | None]:
    for detail in (status.state.running, status.state.terminated, status.last_state.terminated):
        if detail:
            yield from (detail.started_at, detail.finished_at)


def _available_moments(snapshot: Snapshot) -> Iterator[datetime]:
    """A pod that its controller counts as available has been Ready for `minReadySeconds`."""
    sets: list[ReplicaSet | StatefulSet] = [*snapshot.of(ReplicaSet), *snapshot.of(StatefulSet)]
    counts = [(s.ref, s.spec.min_ready_seconds, s.status.available_replicas) for s in sets]
    for each in snapshot.of(DaemonSet):
        counts.append((each.ref, each.spec.min_ready_seconds, each.status.number_available))
    waits = {ref: (seconds, count) for ref, seconds, count in counts if seconds and count > 0}
    ready_since: dict[str, list[datetime]] = defaultdict(list)
    ownership = Ownership()
    for pod in snapshot.of(PodObject) if waits else ():
        if (ref := ownership.owner_of(pod.metadata)) in waits:
            ready = find_condition(pod.status.conditions, "Ready")
            if ready and ready.status == "True" and ready.last_transition_time:
                ready_since[ref].append(_aware(ready.last_transition_time))
    for ref, (seconds, count) in waits.items():
        for since in sorted(ready_since[ref])[:count]:
            yield since + timedelta(seconds=seconds)


def _aware(moment: datetime) -> datetime:
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class Offsets(dict[datetime | None, int]):
    """Maps a timestamp to its milliseconds from time zero, and caches the result."""

    def __init__(self, time_zero: datetime | None = None) -> None:
        super().__init__({None: LONG_AGO_MS})
        self.time_zero = time_zero or _DEFAULT_TIME_ZERO

    def __missing__(self, moment: datetime) -> int:
        offset = self[moment] = round((_aware(moment) - self.time_zero).total_seconds() * 1000)
        return offset
