"""The Lease that keeps two game days off one cluster, and holds a copy of the journal.

The lock never expires. A game day that died has left changes behind, and the next one must not
mistake those for the cluster's normal state.
"""

import threading
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Final, Self

from twin.drivers.live import journal_copy
from twin.drivers.live.changes import NotUndoableError
from twin.drivers.live.client import MERGE, ApiError, Json, LiveCluster
from twin.drivers.live.journal import STILL_RUNNING, Journal, Locked
from twin.drivers.live.resources import LEASES
from twin.errors import ClusterUnreachableError, InputError

NAMESPACE: Final = "default"
NAME: Final = "k8s-twin-gameday"
PATH: Final = LEASES.path(NAMESPACE, NAME)
_SHOWN: Final = f"Lease {NAMESPACE}/{NAME}"
_RENEW_PERIOD_S: Final = 2
_DURATION_S: Final = 30
_RUN_FOLDER: Final = "k8s-twin/run"
_JOURNAL: Final = "k8s-twin/journal"
# An object's annotations may hold 256 KiB in all.
_MOST_BYTES: Final = 250 * 1024


class Lock:
    """Once acquired, it is renewed until the block ends. Only a restore releases it."""

    def __init__(self, cluster: LiveCluster, journal: Journal) -> None:
        self._cluster, self._journal = cluster, journal
        # Without it, an older copy of the journal could overtake a newer one.
        self._writing = threading.Lock()
        self._over = threading.Event()
        self.lost = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._over.set()

    def acquire(self, folder: Path) -> None:
        journal, now = self._journal, _now()
        entry = journal.intend(Locked(PATH, "the lock"))
        notes = {_RUN_FOLDER: str(folder.absolute()), _JOURNAL: journal_copy.encode(journal)}
        lease = {
            "apiVersion": LEASES.api_version,
            "kind": LEASES.kind,
            "metadata": {"name": NAME, "annotations": notes},
            "spec": {
                "holderIdentity": journal.header.id,
                "leaseDurationSeconds": _DURATION_S,
                "acquireTime": now,
                "renewTime": now,
            },
        }
        try:
            self._cluster.write("POST", LEASES.path(NAMESPACE), lease)
        except ApiError as error:
            if error.status == 409:
                journal.mark(entry, "settled")
                raise _held(self._cluster, self._cluster.find(PATH) or {}) from None
            raise
        journal.mark(entry, "made")
        journal.copy = self.renew
        threading.Thread(target=self._keep, daemon=True).start()

    def renew(self) -> None:
        """Write the time and the journal to the Lease."""
        with self._writing:
            if (lease := _own(self._cluster, self._journal.header.id)) is None:
                self.lost = True
                raise NotUndoableError("someone has removed the lock")
            if len(copy := journal_copy.encode(self._journal)) > _MOST_BYTES:
                raise NotUndoableError("the journal's copy is full; change fewer objects in a day")
            metadata = {"uid": lease["metadata"]["uid"], "annotations": {_JOURNAL: copy}}
            patch = {"metadata": metadata, "spec": {"renewTime": _now()}}
            self._cluster.write("PATCH", PATH, patch, content_type=MERGE)

    def try_to_renew(self) -> None:
        with suppress(ApiError, ClusterUnreachableError, NotUndoableError):
            self.renew()

    def _keep(self) -> None:
        # If the cluster does not answer, the watches fail too, and that stops the game day.
        while not self._over.wait(_RENEW_PERIOD_S):
            self.try_to_renew()


def check_free(cluster: LiveCluster) -> None:
    if lease := cluster.find(PATH):
        raise _held(cluster, lease)


def release(cluster: LiveCluster, holder: str) -> None:
    if lease := _own(cluster, holder):
        cluster.write("DELETE", PATH, {"preconditions": {"uid": lease["metadata"]["uid"]}})


def check_no_other_day(cluster: LiveCluster, holder: str) -> None:
    """Refuse a journal whose day has lost the lock to another: it could undo that one's changes."""
    if (lease := cluster.find(PATH)) and lease["spec"].get("holderIdentity") != holder:
        raise _held(cluster, lease)


def abandoned_journal(cluster: LiveCluster) -> Journal | None:
    """Return the journal of the game day that holds the lock, unless that is still running."""
    if (first := cluster.find(PATH)) is None:
        return None
    # Two machines' clocks may differ, so look for a renewal and not at its age.
    time.sleep(2.5 * _RENEW_PERIOD_S)
    if (lease := cluster.find(PATH)) is None:
        return None
    if lease["spec"] != first["spec"]:
        raise InputError(f"{_SHOWN}: {STILL_RUNNING}")
    if _JOURNAL not in _notes(lease):
        raise InputError(
            f"{_SHOWN}: an earlier release took it, and kept no copy of the journal; run "
            f"`twin restore {_notes(lease).get(_RUN_FOLDER, 'RUN')}`, or without that folder, "
            "undo its changes yourself and delete the Lease"
        )
    return journal_copy.decode(_notes(lease)[_JOURNAL], _SHOWN)


def _own(cluster: LiveCluster, holder: str) -> Json | None:
    lease = cluster.find(PATH)
    return lease if lease and lease["spec"].get("holderIdentity") == holder else None


def _notes(lease: Json) -> dict[str, str]:
    return dict(lease.get("metadata", {}).get("annotations", {}))


def _held(cluster: LiveCluster, lease: Json) -> InputError:
    renewed = lease.get("spec", {}).get("renewTime")
    now = datetime.now(UTC)
    silent_s = round((now - (datetime.fromisoformat(renewed) if renewed else now)).total_seconds())
    state = f"has been silent for {silent_s} s" if silent_s > _DURATION_S else "is running"
    return InputError(
        f"another game day holds the lock ({_SHOWN}) and {state}; wait for it, or if it died, run "
        f"`twin restore {_notes(lease).get(_RUN_FOLDER, 'RUN')}`, or without that folder, "
        f"`twin restore --context {cluster.context}`"
    )


def _now() -> str:
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
