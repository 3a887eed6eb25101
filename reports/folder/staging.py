"""Replaces what we wrote into a folder earlier, whole or not at all, and nothing else.

The new files are written to a hidden folder inside the destination, and then renamed into place.
So the destination may be the working directory, a link or a mount point.
"""

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path, PurePosixPath
from typing import Final

from twin.errors import InputError
from twin.reports.files import remove_drafts
from twin.reports.folder.ledger import (
    LEDGER,
    RUN_FILES,
    WORK_PREFIX,
    is_inside,
    our_files,
    read_ledger,
    write_ledger,
)
from twin.reports.locks import abandoned, locked
from twin.reports.signals import uninterrupted

# The folders that this thread has reserved.
_RESERVED: Final = ContextVar[tuple[str, ...]]("reserved", default=())


@contextmanager
def reserved(out: Path) -> Iterator[None]:
    """Keep other runs out of the folder, and clear away what a killed one left in it.

    `out` must be absent, empty or written by us, and hold no game day that is not yet restored.
    """
    if os.path.lexists(out) and not os.path.isdir(out):  # noqa: PTH112
        raise InputError(f"{out}: is a file; --out names a folder, new or of an earlier run")
    with ExitStack() as stack:
        with _as_input_error(out):
            if (real := os.path.realpath(out)) not in _RESERVED.get():
                made = [each for each in (out, *out.parents) if not os.path.lexists(each)]
                out.mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(out, out))
                stack.callback(_remove_empty, made)
                stack.callback(_RESERVED.reset, _RESERVED.set((*_RESERVED.get(), real)))
            for work in abandoned(out.glob(f"{WORK_PREFIX}*"), out):
                _clear_away(out, work)
            remove_drafts(out, out, {*RUN_FILES, *read_ledger(out)})
            our_files(out)
        yield


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files replace our earlier ones in `out` if the block succeeds.

    Files that someone has added to `out` stay.
    """
    with reserved(out), _as_input_error(out):
        work = Path(tempfile.mkdtemp(prefix=WORK_PREFIX, dir=out))
        try:
            with locked(work, out):
                (work / "new").mkdir()
                yield work / "new"
            with uninterrupted():
                _swap(out, work)
        finally:
            _clear_away(out, work)


def _swap(out: Path, work: Path) -> None:
    """The new ledger is moved last. Until then, `_clear_away` puts everything back."""
    old, new = our_files(out), [*_files_under(work / "new"), LEDGER]
    replaced = set(old)
    for name in new:
        if name not in replaced and (os.path.lexists(out / name) or not is_inside(out, name)):
            raise InputError(
                f"{out / name}: is in the way, and twin did not write it; "
                "move it, or choose another --out"
            )
    write_ledger(work / "new", new[:-1])
    _move(old, out, work / "old")
    _move(new, work / "new", out)
    _remove_empty(_folders_of(old, out))


def _clear_away(out: Path, work: Path) -> None:
    """Remove a work folder. If its swap had begun and did not end, first undo that."""
    if names := read_ledger(work / "new"):
        gone = (name for name in names if not os.path.lexists(work / "new" / name))
        _move([n for n in gone if is_inside(out, n) and (out / n).is_file()], out, work / "new")
        _move([n for n in _files_under(work / "old") if is_inside(out, n)], work / "old", out)
        _remove_empty(_folders_of([name for name in names if is_inside(out, name)], out))
        # Were this left among files that are half removed, they would seem to have been moved.
        (work / "new" / LEDGER).unlink()
    shutil.rmtree(work, ignore_errors=True)


def _move(names: list[str], source: Path, target: Path) -> None:
    for name in names:
        (target / name).parent.mkdir(parents=True, exist_ok=True)
        (source / name).rename(target / name)


def _folders_of(names: list[str], out: Path) -> list[Path]:
    """Return the folders that hold these files, the innermost first."""
    parents = {parent for name in names for parent in PurePosixPath(name).parents[:-1]}
    return [out / parent for parent in sorted(parents, reverse=True)]


def _remove_empty(folders: list[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _files_under(folder: Path) -> list[str]:
    files = (path for path in folder.rglob("*") if not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in files)


@contextmanager
def _as_input_error(out: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(
            f"{out}: cannot write there ({error.strerror or error}), and nothing in it was "
            "changed; make room, or choose another --out"
        ) from error
