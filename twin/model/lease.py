"""A Lease, which a kubelet or a leader renews every few seconds to show that it is alive."""

from datetime import datetime
from typing import Final

from twin.model.meta import Object, Shape

NODE_LEASE_NAMESPACE: Final = "kube-node-lease"


class LeaseSpec(Shape, frozen=True):
    renew_time: datetime | None = None
    lease_duration_seconds: int = 40


class Lease(Object, frozen=True, kw_only=True):
    """It only dates a snapshot and its nodes' heartbeats. No run stores or renews one."""

    served_at = "coordination.k8s.io/v1"

    spec: LeaseSpec = LeaseSpec()
