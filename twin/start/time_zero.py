"""Finds a snapshot's time zero, and converts its timestamps to milliseconds from there."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import Final

from twin.engine.config import LEASE_JITTER_PERCENT, RENEWALS_PER_LEASE
from twin.engine.spans import SECOND_MS
from twin.model.lease import NODE_LEASE_NAMESPACE, Lease
from twin.model.meta import find_condition
from twin.model.node import Node
from twin.model.ownership import Ownership
from twin.model.pod import PENDING
from twin.model.podspec import ContainerStatus, PodObject, PodStatus
from twin.model.snapshot import Snapshot
from twin.model.workloads import DaemonSet, ReplicaSet, StatefulSet

# Time zero for a snapshot that holds no timestamp at all.
_DEFAULT_TIME_ZERO: Final = datetime(2026, 1, 1, 0, 0, 30, tzinfo=UTC)
# Assumed: whatever has no timestamp happened a day before time zero.
LONG_AGO_MS: Final = -24 * 3600 * 1000
# Upstream constant: a leader renews a Lease of 15 s every 2 s, and an API server its own every 10.
_LEADER_RENEWAL_SHARE: Final = 2 / 15
_API_SERVER_RENEWAL_MS: Final = 10 * SECOND_MS


def time_zero_of(snapshot: Snapshot) -> datetime:
    """Return when the snapshot was taken, or else the newest timestamp in it."""
    if snapshot.taken_at:
        return snapshot.taken_at
    # Leases are renewed every few seconds, also in a cluster where nothing else happens.
    moments = [lease.spec.renew_time for lease in snapshot.leases]
    for node in snapshot.of(Node):
        for condition in node.status.conditions:
            moments += condition.last_heartbeat_time, condition.last_transition_time
        moments += [taint.time_added for taint in node.spec.taints]
    status = None
    for pod in snapshot.of(PodObject):
        # Replicas that are listed together share a status if theirs are equal.
        if pod.status is not status:
            status = pod.status
            moments += _status_moments(status)
        # A deletion changes no condition, so it may be the newest thing that happened.
        meta = pod.metadata
        if meta.deletion_timestamp and meta.deletion_grace_period_seconds is not None:
            grace = timedelta(seconds=meta.deletion_grace_period_seconds)
            moments.append(meta.deletion_timestamp - grace)
    for items in snapshot.objects.values():
        moments += [item.metadata.creation_timestamp for item in items]
    moments += _available_moments(snapshot)
    return max(map(aware, filter(None, moments)), default=_DEFAULT_TIME_ZERO)


def leeway_ms(snapshot: Snapshot, newest: datetime) -> int:
    """Return how long after its `newest` timestamp an undated snapshot can have been taken.

    It was taken before the next renewal of any Lease whose holder was alive.
    """
    offsets = Offsets(newest)
    due = (offsets[lease.spec.renew_time] + _renewal_ms(lease) for lease in snapshot.leases)
    return 0 if snapshot.taken_at else min((due_ms for due_ms in due if due_ms >= 0), default=0)


def _renewal_ms(lease: Lease) -> int:
    duration_ms = lease.spec.lease_duration_seconds * SECOND_MS
    if lease.namespace == NODE_LEASE_NAMESPACE:
        period_ms = duration_ms // RENEWALS_PER_LEASE
    else:
        period_ms = min(round(duration_ms * _LEADER_RENEWAL_SHARE), _API_SERVER_RENEWAL_MS)
    return period_ms + period_ms * LEASE_JITTER_PERCENT // 100


def _status_moments(status: PodStatus) -> Iterator[datetime | None]:
    for condition in status.conditions:
        yield condition.last_transition_time
    # A crash loop changes no condition, so the containers' own timestamps may be newer.
    for container in status.container_statuses:
        if container.restart_count:
            yield from _container_moments(container)
    # Nor does the step from one init container to the next.
    if status.phase == PENDING:
        for container in status.init_container_statuses:
            yield from _container_moments(container)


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
                ready_since[ref].append(aware(ready.last_transition_time))
    for ref, (seconds, count) in waits.items():
        for since in sorted(ready_since[ref])[:count]:
            yield since + timedelta(seconds=seconds)


def aware(moment: datetime) -> datetime:
    """A timestamp without a zone is in UTC."""
    return moment if moment.tzinfo else moment.replace(tzinfo=UTC)


class Offsets(dict[datetime | None, int]):
    """Maps a timestamp to its milliseconds from time zero, and caches the result."""

    def __init__(self, time_zero: datetime | None = None) -> None:
        super().__init__({None: LONG_AGO_MS})
        self.time_zero = time_zero or _DEFAULT_TIME_ZERO

    def __missing__(self, moment: datetime) -> int:
        offset = self[moment] = round((aware(moment) - self.time_zero).total_seconds() * 1000)
        return offset
