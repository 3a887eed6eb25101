"""Makes a game day's writes, and first records in the journal how to undo each of them."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import Final, Literal, TypeAlias, TypeVar

from msgspec.structs import replace

from twin.drivers.inputs.snapshot.fields import dig
from twin.drivers.live import fields
from twin.drivers.live.client import MERGE, ApiError, Json, LiveCluster
from twin.drivers.live.commands import StoppedError
from twin.drivers.live.journal import (
    Change,
    Changed,
    Created,
    Deleted,
    Entry,
    Field,
    Journal,
    State,
)
from twin.drivers.live.resources import RESOURCES, REVISIONS, Address
from twin.model.meta import KEPT_ANNOTATIONS

T = TypeVar("T")
# Makes a patch for the object as it now is.
Edit: TypeAlias = Callable[[Json], Json]
Work: TypeAlias = Literal["writes", "commands"]

CREATED_BY: Final = "k8s-twin/game-day"
_JSON: Final = "application/json"
_CONFLICT_TRIES: Final = 10
_SET_BY_THE_SERVER: Final = ("uid", "resourceVersion", "managedFields", "creationTimestamp")
_LAST_APPLIED: Final = "kubectl.kubernetes.io/last-applied-configuration"


class NotUndoableError(Exception):
    """The change was not made, because it could not have been taken back."""


class Changer:
    """Safe to share between threads."""

    def __init__(self, cluster: LiveCluster, journal: Journal) -> None:
        self._cluster = cluster
        self.journal = journal
        # Once it is set, no change begins, and the user's commands are ended.
        self.stopped = threading.Event()
        self._idle = threading.Condition()
        self._under_way: Counter[Work] = Counter()

    def close(self, work: Work) -> None:
        """Refuse new changes and wait for those under way, so that none lands after the restore."""
        with self._idle:
            self.stopped.set()
            self._idle.wait_for(lambda: not self._under_way[work])

    @contextmanager
    def changing(self, work: Work = "writes") -> Iterator[None]:
        """Make `close` wait for a change. Those without an undo, such as evictions, use it too."""
        with self._idle:
            if self.stopped.is_set():
                raise StoppedError
            self._under_way[work] += 1
        try:
            yield
        finally:
            with self._idle:
                self._under_way[work] -= 1
                self._idle.notify_all()

    def intend(self, change: Change) -> Entry:
        """Journal a change, unless the day has stopped."""
        with self.changing():
            entry = self.journal.intend(change)
            # A restore that began before the entry existed would not have waited for its write.
            if self.stopped.is_set():
                self.journal.mark(entry, "settled")
                raise StoppedError
            return entry

    def mark(self, entries: Iterable[Entry], state: State) -> None:
        with self.changing():
            for entry in entries:
                self.journal.mark(entry, state)

    def write(self, method: str, path: str, body: object, content_type: str = _JSON) -> Json:
        """Call it while `changing`. A throttled write is not tried again once the day stops."""
        return self._cluster.write(
            method, path, body, content_type=content_type, give_up=self.stopped
        )

    def patch(self, address: Address, edit: Edit, content_type: str = MERGE) -> bool:
        """Return whether the object changed."""
        return retry_on_conflict(lambda: self._patch(address, edit, content_type))

    def create(self, address: Address, body: Json) -> Entry:
        with self.changing(), self._journaled(Created(address.path, str(address))) as versions:
            self.write("POST", address.collection, for_creation(body, self.journal.header.id))
        return versions[0]

    def delete(self, address: Address, *, force: bool = False) -> None:
        with self.changing():
            current = self._cluster.get(address.path)
            metadata = current["metadata"]
            options = {
                "preconditions": {"uid": metadata["uid"]},
                "propagationPolicy": "Background",
                "gracePeriodSeconds": 0 if force else None,
            }
            ours = metadata.get("annotations", {}).get(CREATED_BY) == self.journal.header.id
            if ours or address.resource.kind == "Pod":
                self.write("DELETE", address.path, options)
                return
            with self._journaled(Deleted(address.path, str(address), recreatable(current))):
                self.write("DELETE", address.path, options)

    def _patch(self, address: Address, edit: Edit, content_type: str) -> bool:
        cluster, path, salt = self._cluster, address.path, self.journal.header.id
        with self.changing():
            current = cluster.get(path)
            patch = fields.at_version(edit(current), current)
            notes = undo_notes(cluster, current, dry_run(cluster, path, patch, content_type), salt)
            with self._journaled(Changed(path, str(address), notes)) as versions:
                answer = self.write("PATCH", path, patch, content_type=content_type)
                result = fields.editable(answer)
                written = tuple(
                    replace(note, after=fields.digest(note.path, dig(result, *note.path), salt))
                    for note in notes
                )
                versions.append(replace(versions[0], change=Changed(path, str(address), written)))
        return result != fields.editable(current)

    @contextmanager
    def _journaled(self, change: Change) -> Iterator[list[Entry]]:
        """Journal the write in the block. It may add a corrected entry to the yielded list."""
        entry = self.intend(change)
        versions = [entry]
        try:
            yield versions
        except ApiError as error:
            # After a 5xx the write may still have happened.
            if error.status < 500:
                self.journal.mark(entry, "settled")
            raise
        self.journal.mark(entry, "made", versions[-1].change)


def retry_on_conflict(attempt: Callable[[], T]) -> T:
    """Repeat a read followed by a write, for as long as others write in between (HTTP 409)."""
    for _ in range(_CONFLICT_TRIES - 1):
        try:
            return attempt()
        except ApiError as error:
            if error.status != 409:
                raise
    return attempt()


def for_creation(body: Json, game: str) -> Json:
    """Return a manifest with the game day's mark. One from `kubectl get` has a UID to drop."""
    metadata = {k: v for k, v in body["metadata"].items() if k not in _SET_BY_THE_SERVER}
    metadata["annotations"] = (metadata.get("annotations") or {}) | {CREATED_BY: game}
    return body | {"metadata": metadata}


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
