"""Reports each request to the parent process, and stops Locust once that parent is gone."""

import os
import time
from typing import Any

import gevent
from locust import events
from locust.env import Environment

_PIPE = int(os.environ["TWIN_REPORT_FD"])
_FLUSH_PERIOD_S = 0.1
_lines: list[str] = []


def _note(response_time: float | None = None, exception: object = None, **_: Any) -> None:
    latency_ms = response_time or 0
    # All processes on a machine share the monotonic clock, so the parent can use this time.
    began = time.monotonic() - latency_ms / 1000
    _lines.append(f"{began:.4f} {latency_ms:.2f} {int(exception is not None)}\n")


def _report() -> None:
    with os.fdopen(_PIPE, "w") as pipe:
        while True:
            batch, _lines[:] = "".join(_lines), []
            try:
                # The empty line tells the parent that Locust runs. Writing it fails if it is gone.
                pipe.write(f"{batch}\n")
                pipe.flush()
            except OSError:
                os._exit(0)
            gevent.sleep(_FLUSH_PERIOD_S)


def _start(environment: Environment, **_: Any) -> None:
    gevent.spawn(_report)


events.request.add_listener(_note)  # type: ignore[no-untyped-call]
events.test_start.add_listener(_start)  # type: ignore[no-untyped-call]
