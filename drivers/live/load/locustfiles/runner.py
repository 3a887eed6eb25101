"""Runs Locust on the twin's order, reports each request, and ends once the twin is gone.

Its text is sent to a Python that may be in a pod, so it needs nothing but Locust.
"""

import _thread
import base64
import json
import os
import socket
import sys
import tempfile
import time
from pathlib import Path
from select import select
from typing import Any

_REPORT_PERIOD_S = 0.1
# Locust reads these variables beside those of its options.
_SWITCHES = ("USER_CLASSES", "PLAYWRIGHT", "SKIP_MONKEY_PATCH", "SKIP_URLLIB3_PATCH")


def run(order: dict[str, Any]) -> None:
    # A real thread, so that no locustfile can hold it up.
    _thread.start_new_thread(_end_with_the_twin, (order["patience_s"],))
    # Whatever a locustfile prints must not mix with the reports.
    reports = os.dup(1)
    os.dup2(2, 1)
    _ignore_ambient_settings()
    os.environ.update(order["env"])
    _resolve(order["addresses"])
    _report_to(reports)
    folder = Path(tempfile.mkdtemp() if order["files"] else "")
    for name, content in order["files"].items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(base64.b64decode(content))
    from locust.main import main

    sys.argv = ["locust", *order["flags"], "--locustfile", str(folder / order["locustfile"])]
    main()  # type: ignore[no-untyped-call]


def _end_with_the_twin(patience_s: float) -> None:
    """The twin keeps writing to us, since a laptop that is shut does not close its connections."""
    while select([0], [], [], patience_s)[0] and os.read(0, 4096):
        pass
    os._exit(0)


def _ignore_ambient_settings() -> None:
    """Keep Locust from its configuration files and variables. A locustfile keeps its own."""
    for name in _SWITCHES:
        os.environ.pop(f"LOCUST_{name}", None)
    from locust import argument_parser

    class Parser(argument_parser.LocustArgumentParser):
        def __init__(self, **options: Any) -> None:
            super().__init__(**options | {"default_config_files": []})

    argument_parser.LocustArgumentParser = Parser  # type: ignore[misc]
    for action in argument_parser.get_parser()._actions:
        os.environ.pop(getattr(action, "env_var", None) or "", None)


def _resolve(addresses: dict[str, str]) -> None:
    """Connect to these addresses in place of their hosts, as `curl --resolve` does."""
    import gevent.socket

    look_up = gevent.socket.getaddrinfo

    def getaddrinfo(host: Any, *rest: Any, **options: Any) -> Any:
        return look_up(addresses.get(host, host), *rest, **options)

    socket.getaddrinfo = gevent.socket.getaddrinfo = getaddrinfo


def _report_to(descriptor: int) -> None:
    """Each line holds the time on our own clock, and the requests that ended since the last."""
    import gevent
    from locust import events

    ended: list[tuple[float, float, str]] = []

    def note(response_time: float = 0, exception: object = None, **_: Any) -> None:
        latency_ms = response_time or 0
        # An exception's message may quote the URL, so only its name or its status is told.
        failure = "" if exception is None else type(exception).__name__
        if failure == "BadStatusError":
            failure = f"HTTP {exception}"
        ended.append(
            (round(time.monotonic() - latency_ms / 1000, 4), round(latency_ms, 2), failure)
        )

    def report() -> None:
        with os.fdopen(descriptor, "w") as pipe:
            while True:
                line, ended[:] = json.dumps([time.monotonic(), ended]), []
                print(line, file=pipe, flush=True)
                gevent.sleep(_REPORT_PERIOD_S)

    events.request.add_listener(note)  # type: ignore[no-untyped-call]
    events.test_start.add_listener(lambda **_: gevent.spawn(report))  # type: ignore[no-untyped-call]
