"""Tells what a live process is writing from what a killed one left.

The system drops a process's locks however it ends. Windows has no such lock for a folder, so
there nothing is locked, and nothing counts as left behind.
"""

import os
import sys
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from twin.errors import InputError


def lock(descriptor: int, path: Path, out: Path) -> None:
    """Lock what is open at `path` until it is closed, or say that another run is writing `out`."""
    if sys.platform == "win32":
        return
    import fcntl

    with suppress(BlockingIOError, FileNotFoundError):
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        # The run that had it until a moment ago may have removed it.
        if os.path.samestat(os.fstat(descriptor), path.stat()):
            return
    raise InputError(f"{out}: another run is writing there; wait for it, or choose another")


@contextmanager
def locked(path: Path, out: Path) -> Iterator[None]:
    if sys.platform == "win32":
        yield
        return
    import fcntl

    # NFS locks a file only if it is open for writing.
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        lock(descriptor, path, out)
        yield
    finally:
        # A forked worker shares the descriptor, so closing alone would leave it locked.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def abandoned(work: Iterable[Path], out: Path) -> Iterator[Path]:
    """Yield each work file or folder, to be cleared away. Raise if a live run still has one."""
    for path in () if sys.platform == "win32" else sorted(work):
        if not path.is_symlink():
            # It may have gone since it was listed, or be another user's.
            with suppress(FileNotFoundError, PermissionError), locked(path, out):
                yield path
