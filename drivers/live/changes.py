"""Makes a game day's writes, and first records in the journal how to undo each of them."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Final, TypeAlias, TypeVar

from msgspec.structs import replace

from twin.drivers.inputs.snapshot.fields import dig
from twin.drivers.live import fields
from twin.drivers.live.client import MERGE, ApiError, Json, LiveCluster
from twin.drivers.live.faults import FaultCommand
from twin.drivers.live.journal import Change, Changed, Created, Deleted, Faulted, Field, Journal
from twin.drivers.live.resources import RESOURCES, REVISIONS, Address
from twin.model.meta import KEPT_ANNOTATIONS

T = TypeVar("T")
# Makes a patch for the object as it now is.
Edit: TypeAlias = Callable[[Json], Json]

CREATED_BY: Final = "k8s-twin/game-day"
_CONFLICT_TRIES: Final = 10
_SET_BY_THE_SERVER: Final = ("uid", "resourceVersion", "managedFields", "creationTimestamp")
_LAST_APPLIED: Final = "kubectl.kubernetes.io/last-applied-configuration"


class NotUndoableError(Exception):
    """The change was not made, because it could not have been taken back."""


class StoppedError(Exception):
    """The game day is over, and no more changes are made."""


class Changer:
    """Safe to share between threads."""

    def __init__(self, cluster: LiveCluster, journal: Journal, faults: FaultCommand | None) -> None:
        self._cluster = cluster
        self._journal = journal
        self._faults = faults
        self._idle = threading.Condition()
        self._under_way = 0
        self._closed = False

    def close(self) -> None:
        """Refuse new changes and wait for those under way, so that none lands after the restore."""
        with self._idle:
            self._closed = True
            self._idle.wait_for(lambda: not self._under_way)

    @contextmanager
    def changing(self) -> Iterator[None]:
        """Make `close` wait for a write. Writes that have no undo, such as evictions, use it."""
        with self._idle:
            if self._closed:
                raise StoppedError
            self._under_way += 1
        try:
            yield
        finally:
            with self._idle:
                self._under_way -= 1
                self._idle.notify_all()

    def patch(self, address: Address, edit: Edit, content_type: str = MERGE) -> bool:
        """Return whether the object changed."""
        return retry_on_conflict(lambda: self._patch(address, edit, content_type))

    def create(self, address: Address, body: Json) -> None:
        # A manifest may come from `kubectl get -o yaml`, and so carry another object's UID.
        metadata = {k: v for k, v in body["metadata"].items() if k not in _SET_BY_THE_SERVER}
        mark = {CREATED_BY: self._journal.header.id}
        metadata["annotations"] = (metadata.get("annotations") or {}) | mark
        with self.changing(), self._journaled(Created(address.path, str(address))):
            self._cluster.write("POST", address.collection, body | {"metadata": metadata})

    def delete(self, address: Address, *, force: bool = False) -> None:
        with self.changing():
            current = self._cluster.get(address.path)
            metadata = current["metadata"]
            options = {
                "preconditions": {"uid": metadata["uid"]},
                "propagationPolicy": "Background",
                "gracePeriodSeconds": 0 if force else None,
            }
            ours = metadata.get("annotations", {}).get(CREATED_BY) == self._journal.header.id
            if ours or address.resource.kind == "Pod":
                self._cluster.write("DELETE", address.path, options)
                return
            with self._journaled(Deleted(address.path, str(address), recreatable(current))):
                self._cluster.write("DELETE", address.path, options)

    def fault(self, action: str, node: str) -> None:
        """Crash, partition or recover a host. Even a failed crash or partition is undone later."""
        assert self._faults is not None
        with self.changing():
            if action != "recover":
                self._journal.intend(Faulted(node, f"Node/{node}"))
            self._faults.run(action, node)
            for entry in self._journal.pending if action == "recover" else ():
                if isinstance(entry.change, Faulted) and entry.change.target == node:
                    self._journal.mark(entry, "settled")

    def _patch(self, address: Address, edit: Edit, content_type: str) -> bool:
        cluster, path, salt = self._cluster, address.path, self._journal.header.id
        with self.changing():
            current = cluster.get(path)
            patch = fields.at_version(edit(current), current)
            notes = undo_notes(cluster, current, dry_run(cluster, path, patch, content_type), salt)
            with self._journaled(Changed(path, str(address), notes)) as amend:
                answer = cluster.write("PATCH", path, patch, content_type=content_type)
                result = fields.editable(answer)
                written = tuple(
                    replace(note, after=fields.digest(note.path, dig(result, *note.path), salt))
                    for note in notes
                )
                amend(Changed(path, str(address), written))
        return result != fields.editable(current)

    @contextmanager
    def _journaled(self, change: Change) -> Iterator[Callable[[Change], None]]:
        entry = self._journal.intend(change)
        versions = [change]
        try:
            yield versions.append
        except ApiError as error:
            # After a 5xx the write may still have happened.
            if error.status < 500:
                self._journal.mark(entry, "settled")
            raise
        self._journal.mark(entry, "made", versions[-1])


def retry_on_conflict(attempt: Callable[[], T]) -> T:
    """Repeat a read followed by a write, for as long as others write in between (HTTP 409)."""
    for _ in range(_CONFLICT_TRIES - 1):
        try:
            return attempt()
        except ApiError as error:
            if error.status != 409:
                raise
    return attempt()


def dry_run(cluster: LiveCluster, path: str, patch: Json, content_type: str) -> Json:
    """Return what the object would be after the patch, once defaults and webhooks have acted."""
    return cluster.write("PATCH", path, patch, content_type=content_type, query={"dryRun": "All"})


def undo_notes(cluster: LiveCluster, current: Json, result: Json, salt: str) -> tuple[Field, ...]:
    """Return what the journal needs to undo each changed field, or raise NotUndoableError."""
    kind = current["kind"]
    before, after = fields.editable(current), fields.editable(result)
    notes = []
    for path in fields.differences(before, after):
        if kind == "Pod" and path[0] == "spec":
            # The API does not let a pod's spec be changed back. The plan warns of such steps.
            continue
        value = dig(before, *path)
        written = fields.digest(path, dig(after, *path), salt)
        if path == fields.TEMPLATE and kind in fields.ROLLED_OUT:
            notes.append(Field(path, written, revision=_revision_of(cluster, current)))
        elif fields.can_store(kind, path, value):
            notes.append(Field(path, written, value))
        else:
            raise NotUndoableError(
                f"a change to {fields.describe(path)} of a {kind} cannot be undone without "
                "storing what may be a secret, or at all"
            )
    return tuple(notes)


def recreatable(current: Json) -> Json:
    """Return the body that brings a deleted object back, or raise NotUndoableError."""
    metadata = current["metadata"]
    annotations = {k: v for k, v in metadata.get("annotations", {}).items() if k != _LAST_APPLIED}
    if current["kind"] not in fields.PLAIN_SPECS or annotations.keys() - KEPT_ANNOTATIONS:
        raise NotUndoableError(
            f"this {current['kind']} could not be brought back without storing what may be a secret"
        )
    body = fields.editable(current)
    body["metadata"] |= {"name": metadata["name"], "annotations": annotations}
    return body


def template_in(revision: Json) -> Json:
    """Return the pod template that a ReplicaSet or a ControllerRevision holds."""
    template: Json = dig(revision.get("data", revision), *fields.TEMPLATE)
    return {key: value for key, value in template.items() if key != "$patch"}


def _revision_of(cluster: LiveCluster, workload: Json) -> str:
    metadata, spec = workload["metadata"], workload["spec"]
    resource = RESOURCES["ReplicaSet"] if workload["kind"] == "Deployment" else REVISIONS
    wanted = fields.comparable_template(spec["template"])
    labels = ",".join(f"{k}={v}" for k, v in spec["selector"].get("matchLabels", {}).items())
    revisions = cluster.get(resource.path(metadata["namespace"]), {"labelSelector": labels})[
        "items"
    ]
    for revision in revisions if spec.get("revisionHistoryLimit") != 0 else ():
        owners = {owner["uid"] for owner in revision["metadata"].get("ownerReferences", ())}
        if metadata["uid"] in owners and wanted == fields.comparable_template(
            template_in(revision)
        ):
            return resource.path(metadata["namespace"], revision["metadata"]["name"])
    raise NotUndoableError(
        "the cluster would keep no revision to roll this template back to; "
        "raise its revisionHistoryLimit, and let its rollout finish"
    )
