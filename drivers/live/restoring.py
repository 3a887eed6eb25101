"""Undoes the changes in a journal, except where someone else has changed the same field since."""

import time
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Final

from twin.drivers.inputs.snapshot.fields import dig
from twin.drivers.live import fields, lock
from twin.drivers.live.changes import CREATED_BY, NotUndoableError, retry_on_conflict, template_in
from twin.drivers.live.client import FIELD_MANAGER, MERGE, ApiError, Json, LiveCluster
from twin.drivers.live.faults import FaultCommand, FaultError
from twin.drivers.live.journal import (
    Changed,
    Created,
    Deleted,
    Entry,
    Faulted,
    Field,
    Journal,
    Locked,
)
from twin.drivers.live.resources import RESOURCES
from twin.errors import ClusterUnreachableError, InputError
from twin.model.workloads import TEMPLATE_HASH

_RETRY_PERIOD_S: Final = 1.0


@dataclass
class Restoration:
    undone: list[str] = field(default_factory=list)
    # The fields that were left alone, because someone else has changed them since.
    left: list[str] = field(default_factory=list)
    # The changes that could not be undone. They stay pending in the journal.
    failed: list[str] = field(default_factory=list)


def cluster_uid(cluster: LiveCluster) -> str:
    return str(cluster.get(RESOURCES["Namespace"].path(name="kube-system"))["metadata"]["uid"])


def restore(
    journal: Journal,
    connect: Callable[[], LiveCluster],
    faults: FaultCommand | None,
    patience_s: float,
) -> Restoration:
    """Undo the pending changes. If the cluster does not answer, retry for up to `patience_s`."""
    result = Restoration()
    # Hosts are recovered first, without the API server, which may run on one of them.
    _recover_hosts(journal, faults, result)
    deadline = time.monotonic() + patience_s
    while any(not isinstance(entry.change, Faulted) for entry in journal.pending):
        try:
            failed, transient = _undo_objects(journal, connect(), result)
        except (ClusterUnreachableError, ApiError) as error:
            failed, transient = [str(error)], _is_transient(error)
        if not transient or time.monotonic() > deadline:
            result.failed += failed
            break
        time.sleep(_RETRY_PERIOD_S)
    return result


def _recover_hosts(journal: Journal, faults: FaultCommand | None, result: Restoration) -> None:
    for node, entries in _by_target(journal, (Faulted,)).items():
        try:
            if faults is None:
                raise FaultError("give --fault-command")
            faults.run("recover", node)
        except FaultError as error:
            result.failed.append(f"Node/{node} is still down: {error} {error.output}".strip())
            continue
        result.undone.append(f"Node/{node}: recovered")
        _settle(journal, entries)


def _undo_objects(
    journal: Journal, cluster: LiveCluster, result: Restoration
) -> tuple[list[str], bool]:
    """Return what failed, and whether any of those failures may be transient."""
    header = journal.header
    if cluster_uid(cluster) != header.cluster_uid:
        raise InputError(
            f'context "{cluster.context}" is not the cluster of this game day; '
            f'give the --kubeconfig and --context of the one then called "{header.context}"'
        )
    failed, transient = [], False
    for entries in reversed(_by_target(journal, (Changed, Created, Deleted)).values()):
        try:
            _undo_object(cluster, entries, header.id, result)
        except (ApiError, NotUndoableError) as error:
            failed.append(f"{entries[0].change.subject}: {error}")
            transient |= _is_transient(error)
        else:
            _settle(journal, entries)
    # The lock is released only when every change has been undone.
    if all(isinstance(entry.change, Locked) for entry in journal.pending):
        lock.release(cluster, header.id)
        _settle(journal, journal.pending)
    return failed, transient


def _undo_object(
    cluster: LiveCluster, entries: list[Entry], game: str, result: Restoration
) -> None:
    path, subject = entries[0].change.target, entries[0].change.subject
    # After we created or deleted the object, later patches were to our own copy, and need no undo.
    count = next((i for i, e in enumerate(entries) if not isinstance(e.change, Changed)), None)
    if count is not None:
        current = cluster.find(path)
        if current and current["metadata"].get("annotations", {}).get(CREATED_BY) == game:
            options = {"preconditions": {"uid": current["metadata"]["uid"]}}
            cluster.write("DELETE", path, options | {"propagationPolicy": "Background"})
            result.undone.append(f"{subject}: deleted")
            current = None
        if isinstance(deleted := entries[count].change, Deleted) and current is None:
            cluster.write("POST", path.rpartition("/")[0], deleted.body)
            result.undone.append(f"{subject}: created again")
    if entries[:count]:
        retry_on_conflict(lambda: _undo_fields(cluster, entries[:count], game, result))


def _undo_fields(
    cluster: LiveCluster, entries: list[Entry], salt: str, result: Restoration
) -> None:
    """Undo in memory and write once, so that a taint that we added and removed never returns."""
    target, subject = entries[0].change.target, entries[0].change.subject
    if (current := cluster.find(target)) is None:
        return
    view = fields.editable(current)
    history: dict[fields.FieldPath, list[Field]] = defaultdict(list)
    theirs: set[fields.FieldPath] = set()
    for entry in reversed(entries):
        assert isinstance(entry.change, Changed)
        for note in entry.change.fields:
            history[note.path].append(note)
            as_we_left_it = fields.digest(note.path, dig(view, *note.path), salt)
            if note.path in theirs or _written_by_another(current, note.path):
                theirs.add(note.path)
            elif as_we_left_it == note.after:
                fields.set_value(view, note.path, _earlier(cluster, note))
            elif entry.state == "made":
                theirs.add(note.path)
    if patch := fields.merge_patch(current, view):
        cluster.write("PATCH", target, fields.at_version(patch, current), content_type=MERGE)
        changed = map(fields.describe, fields.differences(fields.editable(current), view))
        result.undone.append(f"{subject}: {', '.join(changed)} as before")
    result.left += [
        f"{subject}: {fields.describe(path)} was changed by someone else since"
        for path in sorted(theirs)
        if dig(view, *path) != history[path][-1].before
    ]


def _earlier(cluster: LiveCluster, note: Field) -> object:
    if not note.revision:
        return note.before
    if (revision := cluster.find(note.revision)) is None:
        raise NotUndoableError("its earlier revision is gone; apply its manifest again")
    template = template_in(revision)
    template.get("metadata", {}).get("labels", {}).pop(TEMPLATE_HASH, None)
    return template


def _written_by_another(current: Json, path: fields.FieldPath) -> bool:
    """Whether `managedFields` shows that someone else set the field, even to the same value."""
    if path == fields.TEMPLATE:
        return False
    managed = tuple(f"f:{key}" for key in path)
    managers = {
        entry.get("manager")
        for entry in current["metadata"].get("managedFields", ())
        if dig(entry.get("fieldsV1"), *managed) == {}
    }
    return bool(managers) and FIELD_MANAGER not in managers


def _by_target(journal: Journal, types: tuple[type, ...]) -> dict[str, list[Entry]]:
    groups: dict[str, list[Entry]] = defaultdict(list)
    for entry in journal.pending:
        if isinstance(entry.change, types):
            groups[entry.change.target].append(entry)
    return groups


def _settle(journal: Journal, entries: list[Entry]) -> None:
    for entry in entries:
        journal.mark(entry, "settled")


def _is_transient(error: Exception) -> bool:
    # An API server that has just started answers 403 until it has read its roles.
    if isinstance(error, ApiError):
        return error.status >= 500 or error.status in (403, 409, 429)
    return isinstance(error, ClusterUnreachableError)
