"""Holds the folder that `--out` names, from before a command's work until the command ends."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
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
