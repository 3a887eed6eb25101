"""Knows a game day whose changes are still in a cluster, and keeps its folder from being replaced.

Only the live driver writes journals. This reads the little that all of their formats share.
"""

import os
from collections.abc import Iterable
from pathlib import Path
from typing import Final

import msgspec

from twin.errors import InputError

JOURNAL: Final = "journal.jsonl"


class _Change(msgspec.Struct):
    subject: str = "a change"


class _Entry(msgspec.Struct):
    number: int
    state: str
    change: _Change = msgspec.field(default_factory=_Change)


def pending_changes(folder: Path) -> list[str]:
    """Name what the folder's journal has yet to undo. One that is unreadable may hold anything."""
    if not os.path.isfile(folder / JOURNAL):  # noqa: PTH113
        return []
    try:
        # A last line without a newline was never synced, so its change was never made.
        lines = (folder / JOURNAL).read_bytes().split(b"\n")[:-1]
        entries = [msgspec.json.decode(line, type=_Entry) for line in lines[1:]]
    except (OSError, msgspec.DecodeError, UnicodeDecodeError):
        return [f"whatever is in {JOURNAL}, which cannot be read"]
    latest = {entry.number: entry for entry in entries}.values()
    return list(dict.fromkeys(e.change.subject for e in latest if e.state != "settled"))


def check_restored(folder: Path) -> None:
    """Refuse to write over the only record of changes that are still in a cluster."""
    if pending_changes(folder):
        raise InputError(
            f"{folder}: its game day is not yet restored; run `twin restore {folder}` first, "
            "or choose another --out"
        )


def check_replaceable(paths: Iterable[Path]) -> None:
    """Refuse to replace anything in the folder of a game day that is not yet restored."""
    existing = {Path(os.path.realpath(path)) for path in paths if os.path.lexists(path)}
    for folder in sorted({each for path in existing for each in (path, *path.parents)}):
        check_restored(folder)
