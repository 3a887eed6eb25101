"""Waits that end as soon as the user wants us to stop, by raising KeyboardInterrupt."""

import math
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Final, TypeVar

T = TypeVar("T")

_POLL_S: Final = 0.05


def wait_until(condition: Callable[[], object], signals: Sequence[int], timeout_s: float) -> None:
    deadline = time.monotonic() + timeout_s
    while not condition() and time.monotonic() < deadline:
        if signals:
            raise KeyboardInterrupt
        time.sleep(_POLL_S)


def wait_for(work: Callable[[], T], signals: Sequence[int]) -> T:
    """Work that is interrupted goes on in its thread, so it must change nothing."""
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(work())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    wait_until(outcome.done, signals, math.inf)
    return outcome.result()
