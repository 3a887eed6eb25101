"""Knows which files in a folder we wrote, so that the next run replaces those only."""

from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import Final

import msgspec

from twin.errors import InputError
from twin.reports.folder.summary import FORMAT, encode, read_summary
from twin.reports.unrestored import check_replaceable

LEDGER: Final = ".twin-files.json"
WORK_PREFIX: Final = ".twin-writing-"
RUN_FILES: Final = ("run.json", "report.html")
_RUN_TABLES: Final = ("initial", "nodes", "timeline", "traffic", "queues", "headroom")


class _Ledger(msgspec.Struct):
    format: int
    files: list[str]


def write_ledger(folder: Path, names: list[str]) -> None:
    (folder / LEDGER).write_bytes(encode(_Ledger(FORMAT, names)))


def read_ledger(folder: Path) -> list[str]:
    """Return the files that it lists, and then itself. One that is missing or damaged has none."""
    with suppress(FileNotFoundError, msgspec.DecodeError):
        ledger = msgspec.json.decode((folder / LEDGER).read_bytes(), type=_Ledger)
        if ledger.format > FORMAT:
            raise InputError(f"{folder}: written by a newer k8s-twin; choose another --out")
        return [*ledger.files, LEDGER]
    return []


def our_files(out: Path) -> list[str]:
    """Return the files that a new run replaces, or raise if it must not be written there."""
    names = read_ledger(out)
    if (out / "run.json").exists():
        try:
            # Without a ledger, only its content shows that the run is ours.
            if not names:
                read_summary(out / "run.json")
        except InputError as error:
            raise InputError(f"{error}, or choose another --out") from None
        # `twin report` may have added a report since.
        names += [*RUN_FILES, *(f"{table}.csv" for table in _RUN_TABLES)]
    check_replaceable({out, *((out / name).parent for name in names)})
    entries = (path.name for path in sorted(out.iterdir()))
    others = [name for name in entries if not name.startswith((WORK_PREFIX, "lost+found"))]
    if others and not names:
        raise InputError(
            f'{out}: holds files that twin did not write, such as "{others[0]}"; '
            "give --out a new or empty folder"
        )
    return [n for n in dict.fromkeys(names) if is_inside(out, n) and (out / n).is_file()]


def is_inside(out: Path, name: str) -> bool:
    """Whether the name is a path inside the folder that passes through no link."""
    path = PurePosixPath(name)
    if path.is_absolute() or ".." in path.parts:
        return False
    folders = (out / parent for parent in path.parents[:-1])
    return not any(f.is_symlink() or (f.exists() and not f.is_dir()) for f in folders)
