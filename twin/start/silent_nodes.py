"""Finds the nodes whose kubelets had stopped their heartbeats by time zero, and since when."""

from statistics import median_high
from typing import Final

from twin.engine.config import RENEWALS_PER_LEASE, Settings
from twin.engine.spans import SECOND_MS
from twin.model.lease import NODE_LEASE_NAMESPACE
from twin.model.meta import find_condition
from twin.model.node import Node
from twin.model.snapshot import Snapshot
from twin.start.time_zero import Offsets

# Assumed: a healthy kubelet's renewal is at most this late, the error of its clock included.
_LATE_MS: Final = 5 * SECOND_MS


def silent_nodes(snapshot: Snapshot, offsets: Offsets, settings: Settings) -> dict[str, int]:
    """Return the time of each silent node's last heartbeat, whether or not it is Unknown yet."""
    leases = {
        lease.name: lease.spec
        for lease in snapshot.leases
        if lease.namespace == NODE_LEASE_NAMESPACE
    }
    silent: dict[str, int] = {}
    heard: dict[str, int] = {}
    for node in snapshot.of(Node):
        ready, lease = find_condition(node.status.conditions, "Ready"), leases.get(node.name)
        if ready is None:
            continue
        if lease:
            last_ms = max(offsets[lease.renew_time], offsets[ready.last_heartbeat_time])
            (silent if ready.status == "Unknown" else heard)[node.name] = last_ms
        elif ready.status == "Unknown":
            noticed_ms = offsets[ready.last_transition_time]
            silent[node.name] = noticed_ms - settings.node_monitor_grace_period_ms
    # Leases are held against each other, since they may have been listed before time zero. The
    # control plane's tell the time even if most nodes have stopped.
    others = [
        offsets[lease.spec.renew_time]
        for lease in snapshot.leases
        if lease.namespace != NODE_LEASE_NAMESPACE
    ]
    usual_ms = max((median_high(each) for each in (heard.values(), others) if each), default=0)
    noticed_after_ms = settings.node_monitor_grace_period_ms + 2 * settings.node_monitor_period_ms
    for name, last_ms in heard.items():
        period_ms = leases[name].lease_duration_seconds * SECOND_MS // RENEWALS_PER_LEASE
        # If the controller should have noticed by now, it does hear the node, whose clock is wrong.
        if period_ms + _LATE_MS < usual_ms - last_ms <= noticed_after_ms:
            silent[name] = last_ms
    return silent
