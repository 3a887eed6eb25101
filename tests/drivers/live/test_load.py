import subprocess
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cluster.control_plane import until
from tests.drivers.live.shop import ROOT
from twin.drivers.live.load import Load, Stream
from twin.errors import InputError


class Shop(ThreadingHTTPServer):
    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Counter)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.seen = []

    def handle_error(self, *_):
        """A client that gave up has closed its socket."""


class Counter(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.server.seen.append((self.path, self.client_address))
        if self.path == "/hang":
            time.sleep(3)
        self.send_response(503 if self.path == "/broken" else 200)
        self.send_header("Content-Length", "0")
        self.end_headers()

    def log_message(self, *_):
        pass


@pytest.fixture(scope="module")
def shop():
    with Shop() as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(scope="module")
def rows(shop, tmp_path_factory):
    own = tmp_path_factory.mktemp("load") / "own.py"
    own.write_text(
        "from locust import HttpUser, constant_throughput, task\n"
        "class Buyer(HttpUser):\n"
        "    wait_time = constant_throughput(1)\n"
        "    @task\n"
        "    def buy(self):\n"
        "        self.client.get('/broken')\n"
    )
    streams = [
        Stream("shop", "fresh", f"{shop.url}/fresh", 20, timeout_s=2),
        Stream("shop", "kept", f"{shop.url}/kept", 20, timeout_s=2, keep_alive=True),
        Stream("shop", "hang", f"{shop.url}/hang", 20),
        Stream("shop", "own", shop.url, 5, locustfile=own),
    ]
    with Load(streams) as load:
        zero = time.monotonic()
        time.sleep(3 + load.lag_s)
        found = load.rows(zero, range(3))
        assert load.stopped() is None
    return {s.service: [row for row in found if row.service == s.service] for s in streams}


def total(rows, field):
    return sum(getattr(row, field) for row in rows)


def test_rate_holds_while_every_request_times_out(rows):
    assert total(rows["hang"], "requests") == pytest.approx(60, abs=12)
    assert total(rows["hang"], "failures") == total(rows["hang"], "requests")
    assert rows["hang"][1].p50_ms >= 950


def test_answered_requests_have_percentiles_and_no_failures(rows):
    assert total(rows["fresh"], "requests") == pytest.approx(60, abs=12)
    assert total(rows["fresh"], "failures") == 0
    assert 0 < rows["fresh"][1].p50_ms <= rows["fresh"][1].p95_ms <= rows["fresh"][1].p99_ms


@pytest.mark.usefixtures("rows")
def test_connections_are_reused_only_when_asked(shop):
    fresh, kept = ([who for path, who in shop.seen if path == p] for p in ("/fresh", "/kept"))
    assert len(set(fresh)) > 0.9 * len(fresh)
    assert len(set(kept)) < 0.5 * len(kept)


def test_own_locustfile_runs_with_a_user_per_request_a_second(rows):
    assert total(rows["own"], "requests") == pytest.approx(15, abs=5)
    assert total(rows["own"], "failures") == total(rows["own"], "requests")


def test_broken_locustfile_is_named(shop, tmp_path):
    broken = tmp_path / "broken.py"
    broken.write_text("import no_such_module\n")
    load = Load([Stream("shop", "web", shop.url, 1, locustfile=broken)])
    with pytest.raises(InputError, match=r"broken\.py: Locust did not start: .*no_such_module"):
        load.__enter__()


def test_locust_ends_when_its_parent_is_killed(shop):
    script = (
        "import os, sys; from twin.drivers.live.load import Load, Stream\n"
        "load = Load([Stream('shop', 'web', sys.argv[1], 20)]).__enter__()\n"
        "load.warm_up(); os.kill(os.getpid(), 9)"
    )
    parent = subprocess.run([sys.executable, "-c", script, f"{shop.url}/orphan"], cwd=ROOT)

    def sent():
        return sum(path == "/orphan" for path, _ in shop.seen)

    def has_stopped():
        before = sent()
        time.sleep(1)
        return sent() == before

    assert (parent.returncode, sent() > 0) == (-9, True)
    until(has_stopped, 20, "the requests to stop")
