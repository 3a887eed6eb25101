"""Shows a progress bar on a terminal. Work that ends quickly shows none, and never imports Rich."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Final

from twin.drivers.cli.output import wants_color

DELAY_SECONDS: Final = 1.0
_REFRESH_SECONDS: Final = 0.1


class Progress:
    """How far some work has come. It is cheap to update, from any thread."""

    def __init__(self, label: str, total: int | None) -> None:
        self.label = label
        self.total = total
        self.done = 0

    def advance(self, steps: int = 1) -> None:
        self.done += steps

    def update(self, done: int, total: int | None = None) -> None:
        self.done, self.total = done, total or self.total


@contextmanager
def progress(label: str, total: int | None = None) -> Iterator[Progress]:
    """Draw on standard error, if that is a terminal, and erase the drawing at the end."""
    state = Progress(label, total)
    if not sys.stderr.isatty():
        yield state
        return
    finished = threading.Event()
    painter = threading.Thread(target=_paint, args=(state, finished), daemon=True)
    painter.start()
    try:
        yield state
    finally:
        finished.set()
        painter.join()


def _paint(state: Progress, finished: threading.Event) -> None:
    started = time.monotonic()
    if finished.wait(DELAY_SECONDS):
        return
    from rich import progress as bars
    from rich.console import Console

    display = bars.Progress(
        bars.SpinnerColumn(),
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TextColumn("{task.fields[status]}", markup=False),
        console=Console(stderr=True, no_color=not wants_color(sys.stderr)),
        transient=True,
        auto_refresh=False,
        redirect_stdout=False,
    )
    task = display.add_task(state.label, total=state.total, status="")
    with display:
        while True:
            count = f"{state.done}/{state.total}" if state.total else f"{state.done or ''}"
            display.update(
                task,
                description=state.label,
                completed=state.done,
                total=state.total,
                status=f"{count} {time.monotonic() - started:.0f} s",
                refresh=True,
            )
            if finished.wait(_REFRESH_SECONDS):
                return
