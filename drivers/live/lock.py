"""The Lease that keeps two game days off one cluster.

The lock never expires. A game day that died has left changes behind, and the next one must not
mistake those for the cluster's normal state.
"""

from datetime import UTC, datetime
from pathlib import Path
from typing import Final

from twin.drivers.live.client import MERGE, ApiError, Json, LiveCluster
from twin.drivers.live.journal import Journal, Locked
from twin.drivers.live.resources import LEASES
from twin.errors import InputError

NAMESPACE: Final = "default"
NAME: Final = "k8s-twin-gameday"
PATH: Final = LEASES.path(NAMESPACE, NAME)
RENEW_PERIOD_S: Final = 5
_DURATION_S: Final = 30
_RUN_FOLDER: Final = "k8s-twin/run"


def check_free(cluster: LiveCluster) -> None:
    if lease := cluster.find(PATH):
        raise _held(lease)


def acquire(cluster: LiveCluster, journal: Journal, folder: Path) -> None:
    now = _now()
    lease = {
        "apiVersion": LEASES.api_version,
        "kind": LEASES.kind,
        "metadata": {
            "name": NAME,
            "annotations": {_RUN_FOLDER: str(folder.absolute())},
        },
        "spec": {
            "holderIdentity": journal.header.id,
            "leaseDurationSeconds": _DURATION_S,
            "acquireTime": now,
            "renewTime": now,
        },
    }
    entry = journal.intend(Locked(PATH, "the lock"))
    try:
        cluster.write("POST", LEASES.path(NAMESPACE), lease)
    except ApiError as error:
        if error.status == 409:
            journal.mark(entry, "settled")
            raise _held(cluster.find(PATH) or {}) from None
        raise
    journal.mark(entry, "made")


def renew(cluster: LiveCluster, holder: str) -> bool:
    """Update the Lease's `renewTime`. Return False if the holder has lost the lock."""
    if (lease := _own(cluster, holder)) is None:
        return False
    patch = {"metadata": {"uid": lease["metadata"]["uid"]}, "spec": {"renewTime": _now()}}
    cluster.write("PATCH", PATH, patch, content_type=MERGE)
    return True


def release(cluster: LiveCluster, holder: str) -> None:
    if lease := _own(cluster, holder):
        cluster.write("DELETE", PATH, {"preconditions": {"uid": lease["metadata"]["uid"]}})


def _own(cluster: LiveCluster, holder: str) -> Json | None:
    lease = cluster.find(PATH)
    return lease if lease and lease["spec"].get("holderIdentity") == holder else None


def _held(lease: Json) -> InputError:
    folder = lease.get("metadata", {}).get("annotations", {}).get(_RUN_FOLDER, "RUN")
    renewed = lease.get("spec", {}).get("renewTime")
    now = datetime.now(UTC)
    silent_s = round((now - (datetime.fromisoformat(renewed) if renewed else now)).total_seconds())
    state = f"has been silent for {silent_s} s" if silent_s > _DURATION_S else "is running"
    return InputError(
        f"another game day holds the lock (Lease {NAMESPACE}/{NAME}) and {state}; wait for it, or "
        f"if it died, run `twin restore {folder}` (without that folder, delete the Lease)"
    )


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
