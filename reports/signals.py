"""Holds back Ctrl-C and SIGTERM, so that no signal can cut a clean-up or a write short."""

import signal
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Final

_NAMES: Final = ("SIGINT", "SIGTERM", "SIGHUP", "SIGQUIT")


@contextmanager
def caught_signals(names: Iterable[str] = _NAMES) -> Iterator[list[int]]:
    """Yield a list to which each signal's number is added. It stays empty off the main thread."""
    caught: list[int] = []
    main = threading.current_thread() is threading.main_thread()
    kinds = [getattr(signal, name) for name in names if main and hasattr(signal, name)]
    handlers = {
        kind: signal.signal(kind, lambda number, _: caught.append(number))
        for kind in kinds
        # Under nohup, a hang-up stays ignored.
        if kind in (signal.SIGINT, signal.SIGTERM) or signal.getsignal(kind) != signal.SIG_IGN
    }
    try:
        yield caught
    finally:
        for kind, handler in handlers.items():
            signal.signal(kind, handler)


@contextmanager
def uninterrupted() -> Iterator[None]:
    """Let Ctrl-C and SIGTERM take effect only once the block has ended."""
    caught: list[int] = []
    try:
        with caught_signals(("SIGINT", "SIGTERM")) as caught:
            yield
    finally:
        for number in caught:
            signal.raise_signal(number)
