"""Replaces what we wrote into a folder earlier, whole or not at all, and nothing else.

The new files are written to a hidden folder inside the destination, and then renamed into place.
So the destination may be the working directory, a link or a mount point.
"""

import os
import shutil
import signal
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Final

import msgspec

from twin.errors import InputError
from twin.reports.folder.summary import FORMAT, encode, read_summary
from twin.reports.unrestored import check_replaceable

# Lists the files that we wrote, so that the next run replaces those only.
LEDGER: Final = ".twin-files.json"
_WORK_PREFIX: Final = ".twin-writing-"
_RUN_FILES: Final = ("run.json", "report.html")
_RUN_TABLES: Final = ("initial", "nodes", "timeline", "traffic", "queues", "headroom")


class _Ledger(msgspec.Struct):
    format: int
    files: list[str]


def check_destination(out: Path) -> None:
    """Refuse, before any work is done, a destination that `staged` would refuse."""
    _our_files(out)


@contextmanager
def staged(out: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files replace our earlier ones in `out` if the block succeeds.

    `out` must be absent, empty or written by us, and hold no game day that is not yet restored.
    Files that someone has added to it stay.
    """
    ours = _our_files(out)
    made = [folder for folder in (out, *out.parents) if not os.path.lexists(folder)]
    work = None
    try:
        out.mkdir(parents=True, exist_ok=True)
        work = Path(tempfile.mkdtemp(prefix=_WORK_PREFIX, dir=out))
        (work / "new").mkdir()
        yield work / "new"
        names = _files_under(work / "new")
        (work / "new" / LEDGER).write_bytes(encode(_Ledger(FORMAT, names)))
        with _uninterrupted():
            _swap(out, work, ours, [*names, LEDGER])
    except OSError as error:
        raise InputError(
            f"{out}: cannot write there ({error.strerror or error}), and nothing in it was "
            "changed; make room, or choose another --out"
        ) from error
    finally:
        # The work folder is kept if it holds earlier files that could not be put back.
        if work is not None and not _files_under(work / "old"):
            shutil.rmtree(work, ignore_errors=True)
        for folder in made:
            with suppress(OSError):
                folder.rmdir()


def _our_files(out: Path) -> list[str]:
    if not os.path.lexists(out):
        return []
    try:
        if not out.is_dir():
            raise InputError(f"{out}: is a file; --out names a folder, new or of an earlier run")
        names = _listed_files(out)
        check_replaceable({out, *((out / name).parent for name in names)})
        entries = (path.name for path in sorted(out.iterdir()))
        others = [name for name in entries if not name.startswith((_WORK_PREFIX, "lost+found"))]
    except OSError as error:
        raise InputError(f"{out}: {error.strerror}; choose another --out") from None
    if others and not names:
        raise InputError(
            f'{out}: holds files that twin did not write, such as "{others[0]}"; '
            "give --out a new or empty folder"
        )
    return [name for name in dict.fromkeys(names) if _inside(out, name) and (out / name).is_file()]


def _listed_files(out: Path) -> list[str]:
    names = []
    if (out / LEDGER).exists():
        with suppress(msgspec.DecodeError):
            ledger = msgspec.json.decode((out / LEDGER).read_bytes(), type=_Ledger)
            if ledger.format > FORMAT:
                raise InputError(f"{out}: written by a newer k8s-twin; choose another --out")
            names = [*ledger.files, LEDGER]
    if (out / "run.json").exists():
        try:
            read_summary(out / "run.json")
        except InputError as error:
            if not names:
                raise InputError(f"{error}, or choose another --out") from None
        # `twin report` may have added a report since.
        names += [*_RUN_FILES, *(f"{table}.csv" for table in _RUN_TABLES)]
    return names


def _inside(out: Path, name: str) -> bool:
    """Whether the name is a path inside the folder that passes through no link."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        return False
    folders = (out / parent for parent in path.parents[:-1])
    return not any(f.is_symlink() or (f.exists() and not f.is_dir()) for f in folders)


def _files_under(folder: Path) -> list[str]:
    files = (path for path in folder.rglob("*") if not path.is_dir())
    return sorted(path.relative_to(folder).as_posix() for path in files)


def _swap(out: Path, work: Path, old: list[str], new: list[str]) -> None:
    replaced = set(old)
    for name in new:
        if name not in replaced and (os.path.lexists(out / name) or not _inside(out, name)):
            raise InputError(
                f"{out / name}: is in the way, and twin did not write it; "
                "move it, or choose another --out"
            )
    moves = [(out / name, work / "old" / name) for name in old]
    moves += [(work / "new" / name, out / name) for name in new]
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
            done.append((source, target))
    except BaseException:
        for source, target in reversed(done):
            target.rename(source)
        raise
    else:
        shutil.rmtree(work / "old", ignore_errors=True)
    finally:
        parents = {parent for name in old + new for parent in PurePosixPath(name).parents[:-1]}
        for parent in sorted(parents, reverse=True):
            with suppress(OSError):
                (out / parent).rmdir()


@contextmanager
def _uninterrupted() -> Iterator[None]:
    """Hold Ctrl-C and SIGTERM back until the block ends. Only the main thread gets them."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    caught: list[int] = []
    handlers = {
        kind: signal.signal(kind, lambda number, _: caught.append(number))
        for kind in (signal.SIGINT, signal.SIGTERM)
    }
    try:
        yield
    finally:
        for kind, handler in handlers.items():
            signal.signal(kind, handler)
        for number in caught:
            signal.raise_signal(number)
