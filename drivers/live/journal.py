"""The journal records each change to a cluster on disk, before the change is made.

Each line is a JSON object: first the header, then entries. An entry replaces any earlier one with
the same number. The journal holds no value that could be a secret; `fields.py` decides which could.
"""

import os
import sys
import threading
from pathlib import Path
from typing import Any, Final, Literal, Self, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from twin.errors import InputError

FORMAT: Final = 1
FILE_NAME: Final = "journal.jsonl"


class _Version(Struct):
    format: int


class Header(Struct, frozen=True, rename="camel"):
    format: int
    # Identifies this game day in the lock and on the objects that it creates. Also salts digests.
    id: str
    kubeconfig: str
    context: str
    # The UID of the kube-system namespace. It identifies a cluster; a context's name does not.
    cluster_uid: str
    fault_command: tuple[str, ...] = ()
    working_directory: str = ""


class Field(Struct, frozen=True, omit_defaults=True):
    path: tuple[str, ...]
    # A digest of the value that we wrote.
    after: str
    # The earlier value; None if the field was absent.
    before: Any = None
    # For a pod template: the ReplicaSet or ControllerRevision in which the cluster keeps it.
    revision: str = ""


class _Change(Struct, frozen=True, tag_field="type", tag=str.lower):
    """`target` is an object's API path, or a node's name; `subject` names it for people."""

    target: str
    subject: str


class Changed(_Change, frozen=True):
    fields: tuple[Field, ...]


class Created(_Change, frozen=True):
    pass


class Deleted(_Change, frozen=True):
    body: dict[str, Any]


class Faulted(_Change, frozen=True):
    pass


class Locked(_Change, frozen=True):
    pass


Change: TypeAlias = Changed | Created | Deleted | Faulted | Locked
# An `intended` change may or may not have been made. A `settled` one needs no undoing.
State: TypeAlias = Literal["intended", "made", "settled"]


class Entry(Struct, frozen=True):
    number: int
    state: State
    change: Change


class Journal:
    """Open for appending, by one process at a time. Safe to share between threads."""

    def __init__(self, path: Path, descriptor: int) -> None:
        self.path = path
        self._descriptor = descriptor
        self._entries: dict[int, Entry] = {}
        self._lock = threading.RLock()
        self.header: Header

    @classmethod
    def create(cls, folder: Path, header: Header) -> Self:
        check_restored(folder)
        journal = cls._open(folder / FILE_NAME, os.O_CREAT)
        os.ftruncate(journal._descriptor, 0)
        journal.header = header
        journal._append(header)
        if sys.platform != "win32":
            # Sync the directory too, so that the new file survives a power cut.
            directory = os.open(folder, os.O_RDONLY)
            os.fsync(directory)
            os.close(directory)
        return journal

    @classmethod
    def reopen(cls, folder: Path) -> Self:
        if not (folder / FILE_NAME).is_file():
            raise InputError(f"{folder}: no {FILE_NAME} in it; name the --out of a game day")
        journal = cls._open(folder / FILE_NAME, 0)
        try:
            journal._load()
        except InputError:
            journal.close()
            raise
        return journal

    @classmethod
    def _open(cls, path: Path, flags: int) -> Self:
        try:
            descriptor = os.open(path, os.O_RDWR | os.O_APPEND | flags, 0o600)
        except OSError as error:
            raise InputError(f"{path}: {error.strerror}; the journal must be writable") from None
        if sys.platform != "win32":
            import fcntl

            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                os.close(descriptor)
                raise InputError(
                    f"{path.parent}: its game day is still running; stop that with Ctrl-C or "
                    "SIGTERM, and it restores the cluster itself"
                ) from None
        return cls(path, descriptor)

    def _load(self) -> None:
        data = self.path.read_bytes()
        # A last line without a newline was never synced, so its change was never made.
        whole = data[: data.rfind(b"\n") + 1]
        number = 1
        try:
            first, *lines = whole.splitlines() or [b""]
            if (version := msgspec.json.decode(first, type=_Version).format) > FORMAT:
                raise InputError(
                    f"{self.path}: this journal is in format {version}, and this release reads "
                    f"up to format {FORMAT}; upgrade k8s-twin to restore it"
                )
            self.header = msgspec.json.decode(first, type=Header)
            for line in lines:
                number += 1
                entry = msgspec.json.decode(line, type=Entry)
                self._entries[entry.number] = entry
        except msgspec.DecodeError as error:
            raise InputError(
                f"{self.path}:{number}: not a line of a journal ({error}); mend or remove it"
            ) from None
        if whole != data:
            os.ftruncate(self._descriptor, len(whole))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        os.close(self._descriptor)

    @property
    def pending(self) -> list[Entry]:
        """What may still need undoing, oldest first."""
        with self._lock:
            return [entry for entry in self._entries.values() if entry.state != "settled"]

    def intend(self, change: Change) -> Entry:
        """Return once the change is on disk; an OSError means that it must not be made."""
        with self._lock:
            entry = Entry(max(self._entries, default=0) + 1, "intended", change)
            self._append(entry)
            self._entries[entry.number] = entry
            return entry

    def mark(self, entry: Entry, state: State, change: Change | None = None) -> None:
        entry = replace(entry, state=state, change=change or entry.change)
        with self._lock:
            self._entries[entry.number] = entry
            try:
                self._append(entry)
            except OSError:
                # A full disk must not stop the undoing, which is safe to repeat.
                return

    def _append(self, record: Header | Entry) -> None:
        line = msgspec.json.encode(record) + b"\n"
        size = os.fstat(self._descriptor).st_size
        if os.write(self._descriptor, line) < len(line):
            os.ftruncate(self._descriptor, size)
            raise OSError(f"{self.path}: the disk is full")
        os.fsync(self._descriptor)


def check_restored(folder: Path) -> None:
    """Refuse to write over the only record of changes that are still in a cluster."""
    path = folder / FILE_NAME
    if path.is_file() and path.stat().st_size:
        with Journal.reopen(folder) as journal:
            if journal.pending:
                raise InputError(
                    f"{folder}: its game day left changes behind; run `twin restore {folder}` first"
                )
