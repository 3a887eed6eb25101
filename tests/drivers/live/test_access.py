"""Impersonation, rotated credentials and proxies, on a real API server."""

import json
import signal
import ssl
import subprocess
import threading
from contextlib import closing

import pytest

from tests.cluster.control_plane import free_port, until
from tests.drivers.live import shop
from tests.drivers.live.logins import Plugin, client, write_kubeconfig
from tests.drivers.live.loopback_proxy import Proxy
from tests.drivers.live.processes import start_twin, wait_for_row
from tests.drivers.live.shop import NODES, PODS
from tests.files import write
from twin.drivers.cli.main import main
from twin.drivers.live.client import ApiError, connect
from twin.drivers.live.pod_exec import open_channels
from twin.errors import ClusterUnreachableError

SECRETS = "/api/v1/namespaces/default/secrets"
ROBOT = "system:serviceaccount:default:robot"


@pytest.fixture(scope="module")
def certificates(tmp_path_factory):
    """A self-signed client certificate for each of two users, as a plugin would issue it."""
    folder, issued = tmp_path_factory.mktemp("certificates"), {}
    for user in ("first", "second"):
        command = f"openssl req -x509 -newkey rsa:2048 -nodes -subj /CN={user} -keyout key -out crt"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        certificate, key = (folder / "crt").read_text(), (folder / "key").read_text()
        issued[user] = {"clientCertificateData": certificate, "clientKeyData": key}
    return issued


@pytest.fixture(scope="module")
def plane(start_control_plane, certificates, tmp_path_factory):
    trusted = tmp_path_factory.mktemp("trusted") / "clients.pem"
    trusted.write_text("".join(each["clientCertificateData"] for each in certificates.values()))
    plane = shop.open_shop(start_control_plane, f"--client-ca-file={trusted}")
    plane.create(named("ServiceAccount", "robot"))
    for role in ("twin-read", "twin-gameday"):
        plane.kubectl("set", "subject", "clusterrolebinding", role, f"--user={ROBOT}")
    # No node takes it, so an exec that is allowed ends at the API server.
    plane.create(shop.pod("nowhere", nodeSelector={"pool": "none"}))
    return plane


@pytest.fixture
def server(plane):
    return json.loads(plane.kubeconfig.read_text())["clusters"][0]["cluster"]


@pytest.fixture
def admin(plane):
    return json.loads(plane.kubeconfig.read_text())["users"][0]["user"]


def named(kind, name):
    return {"apiVersion": "v1", "kind": kind, "metadata": {"name": name, "namespace": "default"}}


def whoami(cluster):
    path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
    return cluster.write("POST", path, {})["status"]["userInfo"]


def gameday(folder, kubeconfig, *more_steps):
    scenario = write(folder / "s.json", {"steps": [{"cordon": {"node": "n1"}}, *more_steps]})
    flags = ["--kubeconfig", kubeconfig, "--context", "test", "--out", folder / "run"]
    return ["gameday", str(scenario), "--yes", "--seed", "1", *map(str, flags)]


def test_every_part_of_an_impersonation_arrives(tmp_path, server, admin):
    extra = {"example.com/team%": ["a", "b"]}
    someone = {"as": "zoë", "as-uid": "42", "as-groups": ["x", "y, z"], "as-user-extra": extra}
    assert whoami(client(tmp_path, server, admin | someone)) == {
        "username": "zoë",
        "uid": "42",
        "groups": ["x", "y, z", "system:authenticated"],
        "extra": extra,
    }


@pytest.mark.parametrize(
    "ask",
    [
        lambda cluster: cluster.get(NODES),
        lambda cluster: cluster.write("POST", SECRETS, named("Secret", "forbidden")),
        lambda cluster: cluster.stream(NODES, {"watch": 1}, 5).__enter__(),
        lambda cluster: open_channels(cluster, "default", "nowhere", "main", ["true"]),
    ],
    ids=["read", "write", "watch", "exec"],
)
def test_admin_has_only_the_rights_of_whom_it_impersonates(tmp_path, server, admin, ask):
    with pytest.raises(ApiError, match='User "nobody" cannot'):
        ask(client(tmp_path, server, admin | {"as": "nobody"}))


def test_exec_that_is_allowed_gets_as_far_as_looking_for_the_node(tmp_path, server, admin):
    cluster = client(tmp_path, server, admin | {"as": "player"})
    with pytest.raises(ApiError) as raised:
        open_channels(cluster, "default", "nowhere", "main", ["true"])
    assert "does not have a host assigned" in raised.value.original


def test_game_day_is_refused_to_an_admin_as_a_reader(plane, tmp_path, server, admin, capsys):
    before = shop.state(plane)
    kubeconfig = write_kubeconfig(tmp_path, server, admin | {"as": "reader"})
    assert main(gameday(tmp_path, kubeconfig)) == 2
    assert "examples/rbac/gameday.yaml" in capsys.readouterr().err
    assert shop.state(plane) == before


def bound_token(plane, secret):
    """Return a token of the robot's, which is good until the Secret is deleted."""
    plane.create(named("Secret", secret))
    bound = ("--bound-object-kind=Secret", f"--bound-object-name={secret}")
    return plane.kubectl("create", "token", "robot", *bound).strip()


@pytest.mark.parametrize("source", ["file", "plugin"])
def test_day_whose_token_is_rotated_halfway_restores(plane, tmp_path, server, source):
    old, new = (bound_token(plane, f"{source}-{age}") for age in ("old", "new"))
    (tmp_path / "old").mkdir()
    with_old_token = client(tmp_path / "old", server, {"token": old})
    plugin, before = Plugin(tmp_path), shop.state(plane)

    def hand_out(token):
        plugin.issue(token=token)
        (tmp_path / "token").write_text(token)

    def old_token_is_refused():
        try:
            with_old_token.get(NODES)
        except ClusterUnreachableError as error:
            return "401" in str(error)
        return False

    hand_out(old)
    user = plugin.user if source == "plugin" else {"tokenFile": "token"}
    argv = gameday(tmp_path, write_kubeconfig(tmp_path, server, user), {"wait": "10m"})
    process = start_twin(*argv)
    try:
        wait_for_row(process, tmp_path / "run", "Step,,1,,,finished")
        hand_out(new)
        plane.request("DELETE", f"{SECRETS}/{source}-old")
        # The API server remembers a good token for ten seconds.
        until(old_token_is_refused)
        assert plane.get(f"{NODES}/n1")["spec"]["unschedulable"]
    finally:
        process.send_signal(signal.SIGINT)
        output = process.communicate()[0]
    assert process.returncode == 128 + signal.SIGINT, output
    assert shop.state(plane) == before


def test_new_certificate_of_a_plugin_is_used_at_once(tmp_path, server, certificates):
    plugin = Plugin(tmp_path)
    plugin.issue(**certificates["first"], expirationTimestamp="2000-01-01T00:00:00Z")
    cluster = client(tmp_path, server, plugin.user)
    assert whoami(cluster)["username"] == "first"
    plugin.issue(**certificates["second"])
    assert whoami(cluster)["username"] == "second"


def test_certificate_files_of_the_kubeconfig_are_used(tmp_path, server, certificates):
    for name, text in certificates["first"].items():
        (tmp_path / name).write_text(text)
    user = {"client-certificate": "clientCertificateData", "client-key": "clientKeyData"}
    assert whoami(client(tmp_path, server, user))["username"] == "first"


def test_server_must_be_trusted_unless_the_kubeconfig_waives_it(plane, tmp_path, server, admin):
    for untrusted in ({"server": plane.url}, server | {"tls-server-name": "other.test"}):
        with pytest.raises(ClusterUnreachableError, match="not trusted"):
            whoami(client(tmp_path, untrusted, admin))
    waived = {"server": plane.url, "insecure-skip-tls-verify": True}
    assert whoami(client(tmp_path, waived, admin))["username"] == "admin"


def test_refusal_by_a_budget_is_not_waited_out(plane):
    class NeverAsked(threading.Event):
        def wait(self, timeout=None):
            pytest.fail(f"waited for {timeout} s")

    name = shop.pods_of(plane, "web")[0]["metadata"]["name"]
    eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
    cluster = connect(plane.kubeconfig, None)
    # The API server sends Retry-After only while no controller has looked at the budget.
    plane.stop("kube-controller-manager")
    plane.create(shop.budget("web", maxUnavailable=0))
    try:
        with pytest.raises(ApiError, match="still being processed"):
            cluster.write("POST", f"{PODS}/{name}/eviction", eviction, give_up=NeverAsked())
    finally:
        plane.kubectl("delete", "pdb", "web")


@pytest.mark.parametrize("scheme", ["socks5", "http", "https"])
@pytest.mark.parametrize("setting", ["proxy-url", "HTTPS_PROXY"])
def test_requests_and_websockets_go_through_a_proxy(
    plane, tmp_path, server, admin, monkeypatch, scheme, setting
):
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.dir / "apiserver.crt", plane.dir / "apiserver.key")
    port = int(plane.url.rpartition(":")[2])
    # Only the proxy knows the way to this name.
    server |= {"server": "https://api.localhost", "tls-server-name": "kubernetes"}
    with Proxy(scheme, port, tls if scheme == "https" else None) as proxy:
        monkeypatch.setenv("NO_PROXY", "other.test")
        if setting == "proxy-url":
            server[setting] = proxy.url
        else:
            monkeypatch.setenv(setting, proxy.url)
        cluster = client(tmp_path, server, admin)
        assert whoami(cluster)["username"] == "admin"
        with closing(cluster.websocket(NODES, {"watch": 1, "resourceVersion": 0}, "any")) as watch:
            assert json.loads(watch.recv())["object"]["kind"] == "Node"
    assert proxy.asked == [("me:p@ss", "api.localhost")] * 2


@pytest.mark.parametrize("scheme", ["socks5", "http"])
def test_proxy_that_is_down_is_named_but_spares_loopback(
    tmp_path, server, admin, monkeypatch, scheme
):
    address = f"127.0.0.1:{free_port()}"
    url = f"{scheme}://me:hunter2@{address}"
    with pytest.raises(ClusterUnreachableError, match=f"proxy {address}: connection refused$"):
        client(tmp_path, server | {"proxy-url": url}, admin).get(NODES)
    monkeypatch.setenv("HTTPS_PROXY", url)
    monkeypatch.setenv("NO_PROXY", "other.test")
    assert whoami(client(tmp_path, server, admin))["username"] == "admin"
