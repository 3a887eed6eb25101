"""Picks out the Leases that date a snapshot."""

from typing import Final

from twin.drivers.inputs.snapshot.decoding import convert
from twin.drivers.inputs.snapshot.fields import FieldError, Json, dig
from twin.model.lease import NODE_LEASE_NAMESPACE, Lease, LeaseSpec
from twin.model.meta import ObjectMeta
from twin.refs import group_of

# Any program may write a Lease elsewhere, and with any time.
_NAMESPACES: Final = (NODE_LEASE_NAMESPACE, "kube-system")


def decode_lease(raw: Json, api_version: str) -> Lease | None:
    """Return the name and the times of a node's or the control plane's Lease, else None."""
    name, namespace = (dig(raw, "metadata", key) for key in ("name", "namespace"))
    ours = group_of(api_version) in ("", group_of(Lease.served_at))
    if not (ours and isinstance(name, str) and namespace in _NAMESPACES):
        return None
    try:
        spec = convert(raw.get("spec"), LeaseSpec)
    except FieldError:
        return None
    lease = Lease(ObjectMeta(name, namespace), Lease.served_at, spec=spec)
    return lease if spec.renew_time else None
