"""Replaces a file atomically."""

import os
from collections.abc import Iterable
from pathlib import Path


def replace_file(path: Path, chunks: Iterable[bytes]) -> None:
    """Write beside the file and rename, so a full disk or Ctrl-C leaves the earlier one whole."""
    if path.exists() and not path.is_file():
        # A pipe or a device, such as /dev/stdout, is written to and not replaced.
        with path.open("wb") as stream:
            stream.writelines(chunks)
        return
    target = path.resolve()
    draft = target.with_name(f".{target.name}.{os.getpid()}.partial")
    try:
        with draft.open("wb") as stream:
            stream.writelines(chunks)
        draft.replace(target)
    finally:
        if draft.exists():
            draft.unlink()
