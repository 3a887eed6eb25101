"""Locust on this machine, against a web server on loopback."""

import subprocess
import sys
import threading
import time

import pytest

from tests.cluster.control_plane import until
from tests.drivers.live.web_server import Shop
from tests.paths import ROOT
from twin.drivers.live.load import counting as loads
from twin.drivers.live.load import locusts
from twin.drivers.live.load.counting import Load
from twin.drivers.live.load.locusts import Locust, Stream, Subprocess
from twin.errors import InputError
from twin.run import Initial, Run


def locustfile(folder, task):
    (own := folder / "own.py").write_text(
        "import os, time\n"
        "from locust import HttpUser, constant_throughput, task\n"
        "class Buyer(HttpUser):\n"
        "    wait_time = constant_throughput(1)\n"
        "    @task\n"
        "    def buy(self):\n"
        f"        {task}\n"
    )
    return own


@pytest.fixture(scope="module")
def shop():
    with Shop() as server:
        yield server


@pytest.fixture(scope="module")
def rows(shop, tmp_path_factory):
    own = locustfile(tmp_path_factory.mktemp("load"), "self.client.get('/broken')")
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
        "import os, sys; from twin.drivers.live.load.counting import Load, Stream\n"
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


def live_run(seconds):
    return Run("live", None, Initial(), [], 1000 * seconds, "duration")


def test_locust_ignores_stray_settings_and_a_locustfile_keeps_its_own(shop, tmp_path, monkeypatch):
    # Any one of these would keep it from sending.
    (tmp_path / "locust.conf").write_text("tags = none")
    (tmp_path / ".locust.conf").write_text("tags = none")
    (tmp_path / "pyproject.toml").write_text('[tool.locust]\ntags = "none"')
    ambient = {"TAGS": "none", "USER_CLASSES": "Nobody", "PLAYWRIGHT": "1", "PAGE": "/own-page"}
    for name, value in ambient.items():
        monkeypatch.setenv(f"LOCUST_{name}", value)
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    own = locustfile(tmp_path, "print('noise'); self.client.get(os.environ['LOCUST_PAGE'])")
    with Load([Stream("shop", "web", shop.url, 2, locustfile=own)]) as load:
        assert {each.failure for each in load.warm_up()["shop/web"]} == {""}
    assert "/own-page" in dict(shop.seen)


def test_requests_go_to_the_address_under_the_hosts_name(shop, tmp_path):
    # Nothing listens on these hosts' own addresses.
    hosts = [f"127.0.0.{last}:{shop.server_port}" for last in (2, 3)]
    own = locustfile(tmp_path, "self.client.get('/')")
    pinned = {"address": "127.0.0.1", "failing_status": 300}
    streams = [
        Stream("shop", "Ingress/web", f"http://{hosts[0]}/moved", 5, **pinned),
        Stream("shop", "Ingress/own", f"http://{hosts[1]}", 2, locustfile=own, **pinned),
    ]
    with Load(streams) as load:
        failures = [{each.failure for each in results} for results in load.warm_up().values()]
    assert (failures, set(hosts) <= shop.hosts) == ([{"HTTP 308"}, {""}], True)


class Unsteady(Subprocess):
    """A connection that can hold up what Locust writes, or lose what is written to it."""

    def __init__(self):
        super().__init__()
        self.flows, self.deaf = threading.Event(), False
        self.flows.set()

    def __iter__(self):
        return (message for message in super().__iter__() if self.flows.wait())

    def write(self, data):
        if not self.deaf:
            super().write(data)

    def load(self, url):
        return Load([Stream("shop", "Ingress/web", url, 10)], lambda stream: Locust(stream, self))


def test_reports_that_come_late_are_waited_for_and_keep_their_times(shop):
    link = Unsteady()
    with link.load(f"{shop.url}/broken") as load:
        load.warm_up()
        link.flows.clear()
        zero = time.monotonic()
        until(lambda: load.lag_s > 5)
        link.flows.set()
        run = load.complete(live_run(3), zero)
    assert [row.failures for row in run.traffic] == pytest.approx([10] * 3, abs=5)
    assert ([row.error_rate for row in run.losses], run.doubts) == ([1] * 3, ())


@pytest.mark.parametrize("fault", [lambda link: link.flows.clear(), Unsteady.close])
def test_reports_that_stall_or_break_stop_the_day_and_leave_a_doubt(shop, monkeypatch, fault):
    link = Unsteady()
    with link.load(shop.url) as load:
        zero = time.monotonic()
        fault(link)
        monkeypatch.setattr(loads, "_STALL_S", 1)
        until(load.stopped)
    link.flows.set()
    run = load.complete(live_run(3), zero)
    assert (run.traffic, [doubt.code for doubt in run.doubts]) == ([], ["gap"])


def test_locust_ends_when_the_twin_falls_silent(shop, monkeypatch):
    monkeypatch.setattr(locusts, "PATIENCE_S", 3)
    link = Unsteady()
    with link.load(shop.url) as load:
        link.deaf = True
        until(load.stopped)


def test_a_locustfile_that_hangs_leaves_a_doubt(shop, tmp_path):
    own = locustfile(tmp_path, "self.client.get('/'); time.sleep(600)")
    with Load([Stream("shop", "web", shop.url, 2, locustfile=own)]) as load:
        load.warm_up()
        (doubt,) = load.complete(live_run(5), time.monotonic()).doubts
    assert doubt.summary == "no request to shop/web is known from 0 s to 5 s"
