"""Tells what a live process is writing from what a killed one left.

The system drops a process's locks however it ends. Windows and some network file systems have no
such locks, so there nothing is locked, and nothing counts as left behind.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from twin.errors import InputError


def lock(descriptor: int, path: Path, out: Path) -> bool:
    """Lock what is open at `path` until it is closed, or say that another run is writing `out`.

    Return False where there are no locks.
    """
    if sys.platform == "win32":
        return False
    import fcntl

    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The run that had it until a moment ago may have removed it.
        if os.path.samestat(os.fstat(descriptor), path.stat()):
            return True
    except (BlockingIOError, FileNotFoundError):
        pass
    except OSError:
        return False
    raise InputError(f"{out}: another run is writing there; wait for it, or choose another")


@contextmanager
def locked(path: Path, out: Path) -> Iterator[bool]:
    if sys.platform == "win32":
        yield False
        return
    import fcntl

    # NFS locks a file only if it is open for writing.
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        yield lock(descriptor, path, out)
    finally:
        # A forked worker shares the descriptor, so closing alone would leave it locked.
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def abandoned(work: Iterable[Path], out: Path) -> Iterator[Path]:
    """Yield each work file or folder, to be cleared away. Raise if a live run still has one."""
    for path in sorted(work):
        if not path.is_symlink():
            # It may have gone since it was listed, or be another user's.
            with suppress(FileNotFoundError, PermissionError), locked(path, out) as held:
                if held:
                    yield path
