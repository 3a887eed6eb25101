"""The journal's copy in the cluster, which outlives the machine that played the game day."""

import base64
import gzip
import re
import zlib
from typing import Final

import msgspec

from twin.drivers.live import fields
from twin.drivers.live.journal import Change, Changed, Deleted, Faulted, Journal, Ran
from twin.drivers.live.resources import RESOURCES, REVISIONS, Resource
from twin.errors import InputError

_NAME: Final = r"[a-z0-9][\w.:-]*"


def encode(journal: Journal) -> str:
    """Return what is pending, without the commands and paths of this machine."""
    header = journal.header.without_commands()
    lines = msgspec.json.Encoder().encode_lines([header, *journal.pending])
    return base64.b64encode(gzip.compress(lines, mtime=0)).decode()


def decode(text: str, source: str) -> Journal:
    """Others may be able to write the copy, so only what a game day could have done is taken."""
    fix = "restore from the game day's folder"
    try:
        journal = Journal.decode(gzip.decompress(base64.b64decode(text)), source)
    except (ValueError, OSError, EOFError, zlib.error):
        raise InputError(f"{source}: its copy of the journal is damaged; {fix}") from None
    for entry in journal.pending:
        if not _is_plausible(entry.change):
            raise InputError(f"{source}: no game day made its entry {entry.number}; {fix}")
    journal.header = journal.header.without_commands()
    return journal


def _is_plausible(change: Change) -> bool:
    kind = next((k for k, each in RESOURCES.items() if _is_at(each, change.target)), "")
    match change:
        case Changed():
            revisions = (REVISIONS, RESOURCES["ReplicaSet"])
            return bool(kind) and all(
                any(_is_at(each, note.revision) for each in revisions)
                if note.revision
                else len(note.path) > 1 and fields.can_store(kind, note.path, note.before)
                for note in change.fields
            )
        case Deleted():
            return kind in fields.PLAIN_SPECS
        case Faulted():
            return bool(re.fullmatch(_NAME, change.target))
        case Ran():
            return all(
                re.fullmatch(_NAME, value) for value in (*change.values.values(), *change.nodes)
            )
    # An object is deleted only if it bears the game day's mark, and so is the lock.
    return True


def _is_at(resource: Resource, path: str) -> bool:
    return bool(re.fullmatch(resource.path("NAME", "NAME").replace("NAME", _NAME), path))
