"""Replaces a file atomically."""

import os
import re
from collections.abc import Container, Iterable
from contextlib import suppress
from pathlib import Path
from typing import Final

from twin.reports.locks import abandoned, lock

_DRAFT: Final = re.compile(r"\.(.+)\.\d+\.partial")


def replace_file(path: Path, chunks: Iterable[bytes]) -> None:
    """Write beside the file and rename, so a full disk or Ctrl-C leaves the earlier one whole."""
    if path.exists() and not path.is_file():
        # A pipe or a device, such as /dev/stdout, is written to and not replaced.
        with path.open("wb") as stream:
            stream.writelines(chunks)
        return
    target = path.resolve()
    remove_drafts(target.parent, path, {target.name})
    draft = target.with_name(f".{target.name}.{os.getpid()}.partial")
    with draft.open("ab") as stream:
        lock(stream.fileno(), draft, path)
        try:
            stream.truncate(0)
            stream.writelines(chunks)
            stream.close()
            draft.replace(target)
        except BaseException:
            with suppress(OSError):
                stream.close()
            draft.unlink(missing_ok=True)
            raise


def replace_text(path: Path, text: str) -> None:
    """Write UTF-8 in any locale. A character that cannot be encoded is written as an escape."""
    replace_file(path, [text.encode("utf-8", "backslashreplace")])


def remove_drafts(folder: Path, out: Path, names: Container[str]) -> None:
    """Remove the drafts that killed processes left of the files of these names."""
    matches = ((path, _DRAFT.fullmatch(path.name)) for path in folder.glob(".*.partial"))
    drafts = (path for path, match in matches if match and match[1] in names)
    for draft in abandoned(drafts, out):
        with suppress(OSError):
            draft.unlink()
