"""One Locust, wherever it runs: gives it its order, and reads its reports onto our clock."""

import json
import math
import os
import selectors
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Final, NamedTuple, Protocol
from urllib.parse import urlsplit

import msgspec

from twin.drivers.live.pod_exec import STDERR, STDOUT

_LOCUSTFILES: Final = Path(__file__).parent / "locustfiles"
# The program that a Python is started with. All the rest comes through its standard input.
BOOT: Final = "import json; order = json.loads(input()); exec(order['runner']); run(order)"
# A Locust that has not heard from us for this long ends.
PATIENCE_S: Final = 15
_PULSE_PERIOD_S: Final = 1.0
# Clocks drift, so only this many of the latest reports say how they differ.
_CLOCK_SAMPLES: Final = 600
_LOG_BYTES: Final = 4096


class Stream(NamedTuple):
    """One traffic entry, with its URL resolved."""

    namespace: str
    # A Service's name, or an entry point's `Kind/name`.
    service: str
    url: str
    rate_per_second: float
    timeout_s: float = 1.0
    keep_alive: bool = False
    locustfile: Path | None = None
    # Where to connect, if not to the URL's host.
    address: str = ""
    # The lowest status that is a failure.
    failing_status: int = 400

    @property
    def target(self) -> str:
        return f"{self.namespace}/{self.service}"

    @property
    def script(self) -> Path:
        return self.locustfile or _LOCUSTFILES / "steady.py"


class Result(NamedTuple):
    began: float
    latency_ms: float
    # Empty for a success.
    failure: str


class Link(Protocol):
    """The standard streams of a Python that runs BOOT."""

    def __iter__(self) -> Iterator[tuple[int, bytes]]: ...
    def write(self, data: bytes) -> None: ...
    def close(self) -> None: ...


class Subprocess:
    """The link to a Python on this machine."""

    def __init__(self) -> None:
        self._process = subprocess.Popen(
            [sys.executable, "-P", "-c", BOOT],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,
            start_new_session=True,
        )

    def __iter__(self) -> Iterator[tuple[int, bytes]]:
        with self._process as process, selectors.DefaultSelector() as pipes:
            for channel, pipe in ((STDOUT, process.stdout), (STDERR, process.stderr)):
                assert pipe is not None
                pipes.register(pipe, selectors.EVENT_READ, channel)
            while pipes.get_map():
                for key, _ in pipes.select():
                    if data := os.read(key.fd, 2**16):
                        yield key.data, data
                    else:
                        pipes.unregister(key.fileobj)

    def write(self, data: bytes) -> None:
        assert self._process.stdin is not None
        try:
            self._process.stdin.write(data)
        except ValueError:
            raise BrokenPipeError from None

    def close(self) -> None:
        self._process.kill()
        self._process.wait()


class Locust:
    def __init__(self, stream: Stream, link: Link, files: Mapping[str, str] | None = None) -> None:
        """`files` go to a Python that cannot read ours: each one's content in Base64, by name."""
        self.stream = stream
        self.close = link.close
        self.ended = threading.Event()
        # When it wrote the last report that has reached us, on our monotonic clock.
        self.heard_at = -math.inf
        self.results: deque[Result] = deque()
        self._link = link
        self._log = b""
        self._offsets: deque[float] = deque(maxlen=_CLOCK_SAMPLES)
        threading.Thread(
            target=self._write, args=[_order(stream, files or {})], daemon=True
        ).start()
        threading.Thread(target=self._read, daemon=True).start()

    def take(self) -> list[Result]:
        return [self.results.popleft() for _ in range(len(self.results))]

    def last_words(self) -> str:
        log = self._log.decode(errors="replace").replace(self.stream.url, "its url")
        lines = log.strip().splitlines()
        return lines[-1][:200] if lines else "it said nothing"

    def _write(self, order: bytes) -> None:
        with suppress(OSError):
            self._link.write(order)
            while not self.ended.wait(_PULSE_PERIOD_S):
                self._link.write(b"\n")

    def _read(self) -> None:
        rest = b""
        try:
            for channel, data in self._link:
                if channel == STDOUT:
                    *lines, rest = (rest + data).split(b"\n")
                    for line in lines:
                        self._hear(line)
                # The last channel of an exec says why a command could not be run, if nothing else.
                elif channel == STDERR or not self._log:
                    self._log = (self._log + data)[-_LOG_BYTES:]
        except msgspec.DecodeError:
            self._log = b"its output is not a report"
        finally:
            self.ended.set()

    def _hear(self, line: bytes) -> None:
        written, results = msgspec.json.decode(line, type=tuple[float, list[Result]])
        # The report that came fastest shows best how far its clock is from ours.
        self._offsets.append(time.monotonic() - written)
        offset = min(self._offsets)
        self.results += [each._replace(began=each.began + offset) for each in results]
        self.heard_at = written + offset


def _order(stream: Stream, files: Mapping[str, str]) -> bytes:
    users = str(math.ceil(stream.rate_per_second) if stream.locustfile else 1)
    order = {
        "runner": (_LOCUSTFILES / "runner.py").read_text("utf-8"),
        "files": files,
        "locustfile": stream.script.name if files else str(stream.script),
        "flags": ["--headless", "--only-summary", "--loglevel", "ERROR", "-u", users, "-r", users],
        "env": {
            "LOCUST_HOST": stream.url,
            "TWIN_URL": stream.url,
            "TWIN_RATE": str(stream.rate_per_second),
            "TWIN_TIMEOUT_SECONDS": str(stream.timeout_s),
            "TWIN_KEEP_ALIVE": str(int(stream.keep_alive)),
            "TWIN_FAILING_STATUS": str(stream.failing_status),
        },
        "addresses": {urlsplit(stream.url).hostname: stream.address} if stream.address else {},
        "patience_s": PATIENCE_S,
    }
    return json.dumps(order).encode() + b"\n"
