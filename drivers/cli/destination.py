"""Checks what `--out` names before a command's work, and holds a folder until the command ends."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from datetime import datetime
from pathlib import Path
from typing import Final

from twin.errors import InputError

_HELD: Final = ContextVar[ExitStack]("held")


@contextmanager
def one_command() -> Iterator[None]:
    with ExitStack() as held:
        held.callback(_HELD.reset, _HELD.set(held))
        yield


def reserve(out: Path) -> None:
    """Refuse a folder that we must not write, or that another run is writing."""
    from twin.reports.folder import reserved

    _HELD.get().enter_context(reserved(out))


def reserve_for_report(out: Path) -> None:
    """Also refuse a folder that holds a run, since writing the report would replace it."""
    reserve(out)
    if any(out.glob("timeline.csv")) or any(out.glob("*/timeline.csv")):
        raise InputError(f"{out}: holds a run, which this report would replace; use another --out")


def check_file(out: Path, like: str) -> None:
    from twin.reports.unrestored import check_replaceable

    if out.is_dir() or not out.parent.is_dir():
        raise InputError(f"{out}: --out names a file in a folder that exists, like {like}")
    check_replaceable([out])


def new_run_folder(prefix: str) -> Path:
    return Path("runs", f"{prefix}-{datetime.now():%Y%m%d-%H%M%S}")
