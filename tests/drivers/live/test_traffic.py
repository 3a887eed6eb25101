"""What a game day checks of its traffic, on a real API server with the roles that we ship."""

import signal

import pytest

from tests.cluster.control_plane import until
from tests.drivers.live import shop
from tests.drivers.live.processes import start_twin
from tests.drivers.live.web_server import Shop
from tests.files import write
from twin.drivers.cli.main import main
from twin.drivers.live.client import connect
from twin.drivers.live.load.entry_urls import way_to
from twin.drivers.live.snapshot import take_snapshot
from twin.errors import RefusedError
from twin.reports.folder import read_run

JOBS = "/apis/batch/v1/namespaces/default/jobs"
GATEWAY_API = "gateway.networking.k8s.io"
IN_A_POD = ("--load-image", "locust:1")
WEB = {"service": "web", "rate": 10}
BACKEND = {"service": {"name": "web", "port": {"number": 80}}}


def item(api_version, kind, name, **fields):
    metadata = {"name": name, "namespace": "default"}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def publish(plane, name, address, host="shop.test", path="/cart", **spec):
    paths = [{"path": path, "pathType": "ImplementationSpecific", "backend": BACKEND}]
    spec["rules"] = [{"host": host, "http": {"paths": paths}}]
    plane.create(item("networking.k8s.io/v1", "Ingress", name, spec=spec))
    status = {"status": {"loadBalancer": {"ingress": [address] if address else []}}}
    ingresses = "/apis/networking.k8s.io/v1/namespaces/default/ingresses"
    plane.request("PATCH", f"{ingresses}/{name}/status", status)


def create_custom(plane, group, kind, name, **fields):
    version, plural = f"{group}/v1", f"{kind.lower()}s"
    shop.define(plane, version, kind, plural)
    body = item(version, kind, name, **fields)
    plane.request("POST", f"/apis/{version}/namespaces/default/{plural}", body)


@pytest.fixture(scope="module")
def plane(start_control_plane):
    plane = shop.open_shop(start_control_plane)
    service = {"selector": {"app": "web"}, "ports": [{"port": 80}], "type": "LoadBalancer"}
    plane.create(item("v1", "Service", "web", spec=service | {"internalTrafficPolicy": "Local"}))
    publish(plane, "shop", {"ip": "127.0.0.1"})
    return plane


@pytest.fixture(scope="module")
def server():
    with Shop() as server:
        yield server


@pytest.fixture
def argv(plane, tmp_path):
    def words(*flags, user="player", cordon=("n1",), **scenario):
        steps = [{"cordon": {"node": node}} for node in cordon]
        file = write(tmp_path / "s.json", {"steps": steps, **scenario})
        where = ["--kubeconfig", str(plane.kubeconfig_for(user)), "--context", "test", "--yes"]
        return ["gameday", str(file), *where, "--seed", "1", "--out", str(tmp_path / "run"), *flags]

    return words


@pytest.fixture(scope="module")
def loader(plane):
    """A user with all three roles."""
    shop.grant(plane, "load", "reader")
    plane.request(
        "PATCH",
        "/apis/rbac.authorization.k8s.io/v1/clusterrolebindings/twin-gameday",
        {"subjects": [{"kind": "User", "name": name} for name in ("player", "reader")]},
    )
    return "reader"


def test_a_real_run_measures_an_entry_point_and_states_its_loopback_url(argv, server, tmp_path):
    entry_point = {"entryPoint": "Ingress/shop"}
    traffic = [entry_point | {"rate": 10, "url": server.url, "timeout": "3s"}]
    assert main(argv(traffic=traffic, expect=[entry_point | {"maxLostSeconds": 0}])) == 0
    stored = read_run(tmp_path / "run")
    assert [each["entryPoint"] for each in stored.summary["entryPoints"]] == [
        "default/Ingress/shop"
    ]
    assert any("port-forward" in each for each in stored.judgement.assumptions)


@pytest.mark.parametrize(
    ("target", "path", "code", "told"),
    [
        ({"service": "web"}, "/", 0, "warning: A loopback url"),
        ({"service": "web"}, "/broken", 2, "requests to default/web fail (HTTP 503)"),
        ({"entryPoint": "Ingress/shop"}, "/moved", 2, "default/Ingress/shop fail (HTTP 308)"),
        # It is not run, and what its host answers says nothing of the pages that it asks for.
        ({"service": "web", "locustfile": "own.py"}, "/broken", 0, "nothing was changed"),
    ],
)
def test_a_dry_run_asks_the_target(argv, server, tmp_path, capsys, target, path, code, told):
    (tmp_path / "own.py").write_text("raise SystemExit")
    traffic = [target | {"rate": 10, "url": f"{server.url}{path}", "timeout": "2s"}]
    assert main(argv("--dry-run", traffic=traffic)) == code
    assert told in capsys.readouterr().err


def test_a_dry_run_says_what_it_cannot_check(argv, loader, plane, capsys):
    abort = [{"entryPoint": "Ingress/shop", "maxLostSeconds": 5}]
    main(argv("--dry-run", *IN_A_POD, user=loader, traffic=[WEB], abort=abort))
    told = capsys.readouterr().err
    assert 'has not seen default/web answer: "test" may not get services/proxy' in told
    assert "abort[0]: the real run cannot check it" in told
    assert "only the pods near it, by these Services' rules: default/web" in told
    assert ("nothing was changed" in told, plane.get(JOBS)["items"]) == (True, [])


@pytest.mark.parametrize(
    ("changes", "told"),
    [
        ({}, "may not create jobs in default, which --load-image needs"),
        ({"cordon": ("n1", "n2")}, "every node is a step's target, tainted, cordoned or not Ready"),
        ({"traffic": [WEB | {"url": "http://localhost:1"}]}, "that is Locust's own pod"),
    ],
)
def test_a_pod_that_could_not_work_is_refused(argv, capsys, changes, told):
    assert main(argv(*IN_A_POD, **{"traffic": [WEB]} | changes)) == 2
    assert told in capsys.readouterr().err


def test_a_pod_without_room_is_named_and_a_signal_ends_the_wait_for_one(argv, loader, plane):
    plane.start_controllers("job")
    words, before = argv(*IN_A_POD, user=loader, traffic=[WEB]), shop.state(plane)
    # Without a kubelet, the pod never starts.
    with start_twin(*words) as process:
        try:
            (pod,) = until(
                lambda: [
                    each
                    for each in plane.get(f"{shop.PODS}?labelSelector=k8s-twin/load")["items"]
                    if each["spec"].get("nodeName")
                ],
                90,
            )
            snapshot = take_snapshot(plane.kubeconfig_for(loader), "test")
        finally:
            process.send_signal(signal.SIGINT)
        output = process.communicate()[0]
    assert (pod["spec"]["nodeName"], process.returncode) == ("n2", 130), output
    assert "k8s-twin-load" not in repr(snapshot)
    assert "web" in repr(snapshot)
    assert (plane.get(JOBS)["items"], shop.state(plane)) == ([], before)

    plane.request("PATCH", f"{shop.NODES}/n2/status", {"status": {"allocatable": {"cpu": "1m"}}})
    with start_twin(*words) as process:
        output = process.communicate()[0]
    assert (process.returncode, plane.get(JOBS)["items"]) == (2, []), output
    assert "cannot be scheduled" in output
    assert "Insufficient cpu" in output


def test_an_entry_points_url_is_read_from_the_cluster(plane):
    publish(plane, "secure", {"hostname": "lb.test"}, tls=[{"hosts": ["shop.test"]}])
    publish(plane, "bare", {"ip": "::1"}, host=None)
    publish(plane, "new", None)
    publish(plane, "wild", {"ip": "127.0.0.1"}, host="*.shop.test")
    status = {"status": {"loadBalancer": {"ingress": [{"hostname": "lb.test"}]}}}
    plane.request("PATCH", "/api/v1/namespaces/default/services/web/status", status)
    listeners = [
        {"name": "plain", "protocol": "HTTP", "port": 80},
        {"name": "secure", "protocol": "HTTPS", "port": 8443},
    ]
    addresses = {"addresses": [{"value": "gateway.test"}]}
    create_custom(
        plane, GATEWAY_API, "Gateway", "front", spec={"listeners": listeners}, status=addresses
    )
    rules = [{"matches": [{"path": {"value": "/cart"}}]}]
    spec = {"parentRefs": [{"name": "front"}], "hostnames": ["shop.test"], "rules": rules}
    create_custom(plane, GATEWAY_API, "HTTPRoute", "shop", spec=spec)
    admitted = {"ingress": [{"routerCanonicalHostname": "router.test"}]}
    create_custom(
        plane, "route.openshift.io", "Route", "shop", spec={"host": "s.test"}, status=admitted
    )
    cluster = connect(plane.kubeconfig_for("player"), "test")

    def read(name):
        try:
            way = way_to(cluster, f"default/{name}")
        except RefusedError as error:
            return str(error)
        return way.url, way.address

    wanted = {
        "Ingress/shop": ("http://shop.test/cart", "127.0.0.1"),
        "Ingress/secure": ("https://shop.test/cart", "lb.test"),
        "Ingress/bare": ("http://[::1]/cart", "::1"),
        "Ingress/new": "no address is published for it",
        "Ingress/wild": "its host or path is a pattern",
        "Service/web": ("http://lb.test", "lb.test"),
        "HTTPRoute/shop": ("https://shop.test:8443/cart", "gateway.test"),
        "Route/shop": ("http://s.test", "router.test"),
    }
    assert {name: read(name) for name in wanted} == wanted
