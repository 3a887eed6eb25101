"""The journal records each change to a cluster, before the change is made.

Each line is a JSON object: first the header, then entries. An entry replaces any earlier one with
the same number. Only the header's commands could hold a secret; `fields.py` keeps others out.
"""

import os
import sys
import threading
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any, Final, Literal, Self, TypeAlias

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from twin.drivers.live.commands import Command
from twin.drivers.live.fields import digest
from twin.errors import InputError
from twin.reports import unrestored
from twin.reports.unrestored import JOURNAL

FORMAT: Final = 2
STILL_RUNNING: Final = (
    "its game day is still running; stop that with Ctrl-C or SIGTERM, "
    "and it restores the cluster itself"
)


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
    # The longest of --fault-timeout and the steps' own timeouts.
    fault_timeout_seconds: float = 60
    # The steps' undo commands, by `undo_key`.
    undo_commands: dict[str, Command] = {}

    def without_commands(self) -> Self:
        """Return it without anything that could run a program, or that names a local path."""
        return replace(
            self, kubeconfig="", fault_command=(), working_directory="", undo_commands={}
        )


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


class Faulted(_Change, frozen=True, omit_defaults=True, rename="camel"):
    """A host that may be down. It is `made` once it was seen to be."""

    # Until this Unix time, a fault that is only `intended` may still land.
    until: float = 0
    # A step's own command or resource took it down, and the fault command is not to recover it.
    by_tool: bool = False


class Ran(_Change, frozen=True):
    """A command. `target` is the key of its undo, and empty if it has none."""

    # They fill the placeholders.
    values: dict[str, str]
    # The cordon and the taints that each of its nodes had at time zero.
    nodes: dict[str, list[str]] = {}


class Locked(_Change, frozen=True):
    pass


Change: TypeAlias = Changed | Created | Deleted | Faulted | Ran | Locked
# An `intended` change may or may not have been made. A `settled` one needs no undoing.
State: TypeAlias = Literal["intended", "made", "settled"]


class Entry(Struct, frozen=True):
    number: int
    state: State
    change: Change


class Journal:
    """Safe to share between threads. Only one process at a time can have its file open."""

    def __init__(self, header: Header, entries: Iterable[Entry] = ()) -> None:
        self.header = header
        self._entries = {entry.number: entry for entry in entries}
        self._descriptor: int | None = None
        self._lock = threading.RLock()
        # Copies the journal to the cluster, or raises.
        self.copy: Callable[[], None] = lambda: None

    def keep_in(self, folder: Path) -> None:
        """Write the journal to a file, to which every later entry is added."""
        check_restored(folder)
        self._descriptor = _open(folder / JOURNAL, os.O_CREAT)
        os.ftruncate(self._descriptor, 0)
        self._append(self.header)
        for entry in self.pending:
            self._append(entry)
        if sys.platform != "win32":
            # Sync the directory too, so that the new file survives a power cut.
            directory = os.open(folder, os.O_RDONLY)
            os.fsync(directory)
            os.close(directory)

    @classmethod
    def reopen(cls, folder: Path) -> Self:
        path = folder / JOURNAL
        if not path.is_file():
            raise InputError(
                f"{folder}: no {JOURNAL} in it; name the --out of a game day, "
                "or give --context alone to use the copy in the cluster"
            )
        descriptor = _open(path, 0)
        data = path.read_bytes()
        # A last line without a newline was never synced, so its change was never made.
        whole = data[: data.rfind(b"\n") + 1]
        try:
            journal = cls.decode(whole, str(path))
        except InputError:
            os.close(descriptor)
            raise
        os.ftruncate(descriptor, len(whole))
        journal._descriptor = descriptor
        return journal

    @classmethod
    def decode(cls, data: bytes, source: str) -> Self:
        number, entries = 1, []
        try:
            first, *lines = data.splitlines() or [b""]
            if (version := msgspec.json.decode(first, type=_Version).format) > FORMAT:
                raise InputError(
                    f"{source}: this journal is in format {version}, and this release reads "
                    f"up to format {FORMAT}; upgrade k8s-twin to restore it"
                )
            header = msgspec.json.decode(first, type=Header)
            for line in lines:
                number += 1
                entries.append(msgspec.json.decode(line, type=Entry))
        except msgspec.DecodeError as error:
            raise InputError(
                f"{source}:{number}: not a line of a journal ({error}); mend or remove it"
            ) from None
        return cls(header, entries)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._descriptor is not None:
            os.close(self._descriptor)

    @property
    def pending(self) -> list[Entry]:
        """What may still need undoing, oldest first."""
        with self._lock:
            return [entry for entry in self._entries.values() if entry.state != "settled"]

    @property
    def on_disk(self) -> bool:
        return self._descriptor is not None

    def of(self, *types: type) -> list[Entry]:
        return [entry for entry in self.pending if isinstance(entry.change, types)]

    def settle(self, entries: Iterable[Entry]) -> None:
        for entry in entries:
            self.mark(entry, "settled")

    def intend(self, change: Change) -> Entry:
        """Return once the change is on disk and in the cluster's copy. Else it must not be made."""
        with self._lock:
            entry = Entry(max(self._entries, default=0) + 1, "intended", change)
            self._append(entry)
            self._entries[entry.number] = entry
        try:
            self.copy()
        except BaseException:
            self.mark(entry, "settled")
            raise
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
        if self._descriptor is None:
            return
        line = msgspec.json.encode(record) + b"\n"
        size = os.fstat(self._descriptor).st_size
        if os.write(self._descriptor, line) < len(line):
            os.ftruncate(self._descriptor, size)
            raise OSError(f"{JOURNAL}: the disk is full")
        os.fsync(self._descriptor)


def undo_key(command: Command, game: str) -> str:
    """Return a name for an undo command that does not give its words away."""
    return digest((), command.words, game)


def _open(path: Path, flags: int) -> int:
    """Return a descriptor that locks the journal for as long as it is open."""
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
            raise InputError(f"{path.parent}: {STILL_RUNNING}") from None
    return descriptor


def check_restored(folder: Path) -> None:
    """Refuse a folder whose game day is still running, or has left changes in its cluster."""
    if (folder / JOURNAL).is_file():
        os.close(_open(folder / JOURNAL, 0))
        unrestored.check_restored(folder)


def discard_restored(folder: Path) -> None:
    """Remove an earlier day's journal, which would say that a killed day has left nothing."""
    check_restored(folder)
    (folder / JOURNAL).unlink(missing_ok=True)
