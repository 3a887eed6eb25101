"""Undoes the changes to one object, except where someone else has changed the same field since."""

from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field

from twin.drivers.inputs.snapshot.fields import dig
from twin.drivers.live import fields
from twin.drivers.live.changes import CREATED_BY, NotUndoableError, retry_on_conflict, template_in
from twin.drivers.live.client import FIELD_MANAGER, MERGE, ApiError, Json, LiveCluster
from twin.drivers.live.journal import Changed, Created, Deleted, Entry, Field
from twin.model.workloads import TEMPLATE_HASH


class StillTerminatingError(Exception):
    """An object that the game day created has yet to go."""


@dataclass
class Restoration:
    # Tells the user of each thing as it happens.
    say: Callable[[str], None] = lambda line: None
    undone: list[str] = field(default_factory=list)
    # What was left alone, because someone else has changed it since.
    left: list[str] = field(default_factory=list)
    # The changes that could not be undone. They stay pending in the journal.
    failed: list[str] = field(default_factory=list)

    def did(self, line: str) -> None:
        self.undone.append(line)
        self.say(f"restored  {line}")


def undo_object(cluster: LiveCluster, entries: list[Entry], game: str, result: Restoration) -> None:
    path, subject = entries[0].change.target, entries[0].change.subject
    # `count` is the number of patches before we first created or deleted the object. Later
    # patches were to our own copy, and need no undo.
    count = next((i for i, e in enumerate(entries) if not isinstance(e.change, Changed)), None)
    if count is not None:
        current = cluster.find(path)
        if current and current["metadata"].get("annotations", {}).get(CREATED_BY) == game:
            options = {"preconditions": {"uid": current["metadata"]["uid"]}}
            try:
                cluster.write("DELETE", path, options | {"propagationPolicy": "Background"})
            except ApiError as error:
                if error.status != 404:
                    raise
            # A chaos tool ends its fault while a finalizer holds its resource.
            if (cluster.find(path) or {}).get("metadata", {}).get("finalizers"):
                raise StillTerminatingError("it is being deleted, and a finalizer still holds it")
            result.did(f"{subject}: deleted")
            current = None
        elif isinstance(entries[count].change, Created) and entries[count].state == "made":
            if current:
                result.left.append(f"{subject} was replaced by someone else since")
            else:
                result.did(f"{subject}: gone")
        if isinstance(deleted := entries[count].change, Deleted) and current is None:
            cluster.write("POST", path.rpartition("/")[0], deleted.body)
            result.did(f"{subject}: created again")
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
        result.did(f"{subject}: {', '.join(changed)} as before")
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
