"""When the client tries again, and with which credentials, against a scripted server."""

import base64
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.cluster.control_plane import free_port
from tests.drivers.live.logins import Plugin, client, write_kubeconfig
from twin.drivers.live.client import ApiError
from twin.drivers.live.connecting import credential_plugin, credentials
from twin.errors import ClusterUnreachableError

HANG_UP = (0, None)


class Handler(BaseHTTPRequestHandler):
    def answer(self):
        server, token = self.server, self.headers.get("Authorization", "").removeprefix("Bearer ")
        self.rfile.read(int(self.headers.get("Content-Length", 0)))
        server.tokens.append(token)
        status, retry_after = server.script.pop(0) if server.script else (200, None)
        if status:
            self.send_response(401 if token in server.revoked else status)
            if retry_after is not None:
                self.send_header("Retry-After", retry_after)
            self.send_header("Content-Length", "2")
            self.end_headers()
            self.wfile.write(b"{}")

    do_GET = do_POST = answer

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Answers with each status and Retry-After of `script` in turn, and then with 200."""

    request_queue_size = 32

    def __init__(self, port=0):
        super().__init__(("127.0.0.1", port), Handler)
        self.script, self.tokens, self.revoked = [], [], set()
        self.cluster = {"server": f"http://127.0.0.1:{self.server_port}"}
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Pauses(threading.Event):
    """A `give_up` that notes each pause and skips it."""

    def __init__(self, meanwhile=lambda: None):
        super().__init__()
        self.asked, self._meanwhile = [], meanwhile

    def wait(self, timeout=None):
        self.asked.append(timeout)
        self._meanwhile()
        return False


@pytest.fixture
def server():
    with Server() as server:
        yield server


@pytest.fixture
def cluster(server, tmp_path):
    return client(tmp_path, server.cluster, {"token": "old"})


def outcome(request):
    try:
        request()
    except ApiError as error:
        return error.status
    except ClusterUnreachableError:
        return "unreachable"
    return 200


def in_minutes(minutes):
    return (datetime.now(UTC) + timedelta(minutes=minutes)).isoformat()


@pytest.mark.parametrize(
    ("script", "pauses", "end"),
    [
        ([(429, "3"), (503, "2")], [3, 2], 200),
        ([(429, "1")] * 20, [1] * 10, 429),
        ([(429, "3600")], [], 429),
        ([(429, "soon")], [], 429),
        ([(503, None)], [], 503),
        ([(403, "1")], [], 403),
        ([(429, "1"), (409, None)], [1], 409),
        # The first try may have written, so the conflict must not pass for "nothing happened".
        ([(504, "1"), (409, None)], [1], 504),
        ([HANG_UP], [], "unreachable"),
        ([(401, None)], [0], 200),
        ([(401, None)] * 5, [0], "unreachable"),
    ],
)
def test_write_is_repeated_when_the_server_asks(server, cluster, script, pauses, end):
    server.script, give_up = list(script), Pauses()
    assert outcome(lambda: cluster.write("POST", "/", {}, give_up=give_up)) == end
    assert (give_up.asked, len(server.tokens)) == (pauses, len(pauses) + 1)


def test_write_that_found_nobody_listening_is_repeated(tmp_path):
    port, servers = free_port(), []
    cluster = client(tmp_path, {"server": f"http://127.0.0.1:{port}"}, {})
    cluster.write("POST", "/", {}, give_up=Pauses(lambda: servers.append(Server(port))))
    with servers[0] as server:
        assert len(server.tokens) == 1


def test_giving_up_ends_the_wait_with_the_last_refusal(server, cluster):
    server.script, give_up = [(429, "30")], threading.Event()
    threading.Timer(0.1, give_up.set).start()
    assert outcome(lambda: cluster.write("POST", "/", {}, give_up=give_up)) == 429


@pytest.mark.parametrize("failure", [HANG_UP, (429, None), (503, "0"), (401, None)])
def test_read_and_watch_are_repeated(server, cluster, failure):
    server.script = [failure, (200, None), failure]
    assert cluster.get("/") == {}
    with cluster.stream("/", {}, 5):
        assert len(server.tokens) == 4


def test_token_file_comes_before_token_and_is_read_again_in_time(server, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "REREAD_S", 0)
    cluster = client(tmp_path, server.cluster, {"token": "inline", "tokenFile": "token"})
    cluster.get("/")
    for token in ("first", "second"):
        (tmp_path / "token").write_text(f"{token}\n")
        cluster.get("/")
    assert server.tokens == ["inline", "first", "second"]


def test_token_outlives_its_file_until_it_is_refused(server, tmp_path, monkeypatch):
    monkeypatch.setattr(credentials, "REREAD_S", 0)
    (tmp_path / "token").write_text("old")
    cluster = client(tmp_path, server.cluster, {"tokenFile": "token"})
    (tmp_path / "token").unlink()
    assert cluster.get("/") == {}
    server.revoked.add("old")
    with pytest.raises(ClusterUnreachableError, match="token: No such file"):
        cluster.get("/")


@pytest.mark.parametrize(
    ("other_cluster", "other_user", "retried_with"),
    [({}, {}, "new"), ({"server": "http://127.0.0.1:1"}, {}, "old"), ({}, {"as": "x"}, "old")],
)
def test_new_token_in_the_kubeconfig_is_taken_if_nothing_else_differs(
    server, cluster, tmp_path, other_cluster, other_user, retried_with
):
    server.revoked.add("old")
    write_kubeconfig(tmp_path, server.cluster | other_cluster, {"token": "new"} | other_user)
    outcome(lambda: cluster.get("/"))
    assert server.tokens == ["old", retried_with]


def test_token_of_an_auth_provider_is_sent(server, tmp_path):
    claims = base64.urlsafe_b64encode(json.dumps({"sub": "me"}).encode()).decode().rstrip("=")
    provider = {"name": "oidc", "config": {"id-token": f"a.{claims}.c"}}
    client(tmp_path, server.cluster, {"auth-provider": provider}).get("/")
    assert server.tokens == [f"a.{claims}.c"]


def test_plugin_runs_again_only_when_its_token_has_expired(server, tmp_path):
    plugin = Plugin(tmp_path)
    plugin.issue(token="old", expirationTimestamp=in_minutes(-1))
    cluster = client(tmp_path, server.cluster, plugin.user)
    plugin.issue(token="new", expirationTimestamp=in_minutes(4))
    for _ in range(3):
        cluster.get("/")
    assert (server.tokens, len(plugin.runs)) == (["new"] * 3, 2)


def test_threads_that_are_refused_together_run_the_plugin_once(server, tmp_path):
    plugin = Plugin(tmp_path)
    plugin.issue(token="old")
    cluster = client(tmp_path, server.cluster, plugin.user)
    plugin.issue(token="new")
    server.revoked.add("old")
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(cluster.get, "/" * 8)) == [{}] * 8
    assert len(plugin.runs) == 2


def test_plugin_that_hangs_fails_all_who_wait_and_is_tried_again(server, tmp_path, monkeypatch):
    plugin = Plugin(tmp_path)
    plugin.issue(token="old", expirationTimestamp=in_minutes(-1))
    cluster = client(tmp_path, server.cluster, plugin.user)
    plugin.does("exec sleep 600")
    together = threading.Barrier(4)

    def ask(_):
        together.wait()
        with pytest.raises(ClusterUnreachableError, match="did not finish"):
            cluster.get("/")

    with monkeypatch.context() as patch, ThreadPoolExecutor(4) as threads:
        patch.setattr(credential_plugin, "TIMEOUT_S", 2)
        patch.setattr("sys.stderr.isatty", lambda: False)
        list(threads.map(ask, range(4)))
    assert len(plugin.runs) == 2
    plugin.does('cat "$ANSWER"')
    assert cluster.get("/") == {}


def test_plugin_is_told_of_the_cluster_if_it_asks(server, tmp_path):
    plugin = Plugin(tmp_path, provideClusterInfo=True, interactiveMode="Never")
    plugin.issue(token="old")
    (tmp_path / "ca").write_text("abc")
    extension = {"name": "client.authentication.k8s.io/exec", "extension": {"tenant": 7}}
    more = {"certificate-authority": "ca", "extensions": [extension]}
    client(tmp_path, server.cluster | more, plugin.user)
    told = server.cluster | {"certificate-authority-data": "YWJj", "config": {"tenant": 7}}
    assert [run["spec"] for run in plugin.runs] == [{"interactive": False, "cluster": told}]
