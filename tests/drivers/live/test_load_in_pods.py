"""A game day with Locust in a real pod, from a laptop that reaches only the API server."""

import json
import signal
import subprocess
import sys

import pytest

from tests.cluster.control_plane import until
from tests.cluster.image import IMAGE
from tests.cluster.locust_image import LOCUST_IMAGE, write_locust_image
from tests.cluster.realcluster import API, sh
from tests.command_line import TWIN
from tests.drivers.live import shop
from tests.drivers.live.processes import running, wait_for_row
from tests.files import write
from tests.paths import ROOT
from twin.drivers.cli.main import main
from twin.reports.folder import read_run

NAMESPACE = "twin-load"
ENTRY_POINT = "default/Service/web"
BALANCER = "10.96.200.1"
HOLD = {"steps": [{"cordon": {"node": "a1"}}, {"cordon": {"node": "b1"}}, {"wait": "10m"}]}
WEB = [{"service": "web", "rate": 10}]


def web():
    """One pod on each of a1 and b1."""
    body = shop.workload("web", 2)
    spec = body["spec"]["template"]["spec"]
    script = "trap 'exit 0' TERM; httpd -f -p 8080 -h /www & wait"
    spec["containers"] = [{"name": "main", "image": IMAGE, "command": ["sh", "-c", script]}]
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": body["spec"]["selector"]}
    not_c1 = {"key": "kubernetes.io/hostname", "operator": "NotIn", "values": ["c1"]}
    required = "requiredDuringSchedulingIgnoredDuringExecution"
    spec["affinity"] = {
        "podAntiAffinity": {required: [apart]},
        "nodeAffinity": {required: {"nodeSelectorTerms": [{"matchExpressions": [not_c1]}]}},
    }
    return json.dumps(body)


@pytest.fixture(scope="module")
def cluster(start_cluster, tmp_path_factory):
    cluster = start_cluster("a:1", "b:1", "c:1", controller_flags="--node-monitor-grace-period=20s")
    cluster.kubectl("apply", "-f", "-", stdin=web())
    write_locust_image(archive := tmp_path_factory.mktemp("image") / "locust.tar")
    cluster.import_image("c1", archive)
    archive.unlink()
    cluster.kubectl("create", "namespace", NAMESPACE)
    cluster.kubectl("label", "ns", NAMESPACE, "pod-security.kubernetes.io/enforce=restricted")
    cluster.kubectl("create", "service", "loadbalancer", "web", "--tcp=80:8080")
    status = json.dumps({"status": {"loadBalancer": {"ingress": [{"ip": BALANCER}]}}})
    cluster.kubectl("patch", "service", "web", "--subresource=status", "-p", status)
    cluster.kubectl("rollout", "status", "deploy/web", "--timeout=120s")
    # The laptop shares a link with the API server, and has no route to anything else.
    laptop, hub = f"ip -n {cluster.netns('laptop')}", f"ip -n {cluster.netns()}"
    sh(f"ip netns add {cluster.netns('laptop')}")
    try:
        sh(f"""{hub} link add to-laptop type veth peer name eth0 netns {cluster.netns("laptop")}
            {hub} link set to-laptop master hub up
            {laptop} addr add 10.77.0.200 peer {API} dev eth0
            {laptop} link set eth0 up; {laptop} link set lo up""")
        yield cluster
    finally:
        sh(f"ip netns del {cluster.netns('laptop')}")


def game_day(cluster, folder, scenario, *flags, image=LOCUST_IMAGE):
    scenario = {"settings": {"nodeMonitorGracePeriod": "20s"}, **scenario}
    argv = [*TWIN, "gameday", write(folder / "s.json", scenario), "--out", folder / "run"]
    argv += ["--context", cluster.name, "--yes", *flags]
    argv += ["--load-image", image, "--load-namespace", NAMESPACE] if image else []
    argv += ["--fault-command", cluster.fault_command]
    # Its monotonic clock is a day ahead of the pods'.
    ahead = ["unshare", "--time", "--monotonic=86400"]
    return running(cluster.command(*ahead, *argv, host="laptop"))


def played(*arguments, **options):
    with game_day(*arguments, **options) as process:
        output = process.communicate()[0]
    return process.returncode, output


def load_objects(cluster):
    return json.loads(cluster.kubectl("get", "jobs,pods", "-n", NAMESPACE, "-o", "json"))["items"]


def assert_nothing_is_left(cluster):
    until(lambda: not load_objects(cluster), 20, "the load's Job and pod to go")
    assert not cluster.kubectl("get", "leases", "-o", "name")


def test_the_laptop_cannot_reach_a_cluster_ip_and_a_dry_run_says_so(cluster, tmp_path):
    address = cluster.kubectl("get", "service", "web", "-o", "jsonpath={.spec.clusterIP}")
    connect = f"import socket; socket.create_connection(('{address}', 80), 2)"
    until(lambda: not cluster.exec(sys.executable, "-c", connect).returncode)
    command = cluster.command(sys.executable, "-c", connect, host="laptop")
    assert "Network is unreachable" in subprocess.run(command, capture_output=True).stderr.decode()

    code, output = played(cluster, tmp_path, HOLD | {"traffic": WEB}, "--dry-run", image=None)
    assert (code, "give --load-image" in output) == (2, True), output

    code, output = played(cluster, tmp_path, HOLD | {"traffic": WEB}, "--dry-run")
    assert (code, "has not seen" in output, load_objects(cluster)) == (0, False, []), output


def test_an_image_that_cannot_be_pulled_is_named_before_any_step(cluster, tmp_path):
    absent = "127.0.0.1:1/absent:1"
    code, output = played(cluster, tmp_path, HOLD | {"traffic": WEB}, image=absent)
    assert (code, f"cannot run {absent}: " in output, "step 1 started" in output) == (
        2,
        True,
        False,
    )
    assert_nothing_is_left(cluster)


def test_after_a_kill_the_pod_goes_without_a_restore(cluster, tmp_path):
    (tmp_path / "pages.py").write_text("HOME = '/index.html'\n")
    (tmp_path / "own.py").write_text(
        "from locust import HttpUser, constant_throughput, task\n"
        "from pages import HOME\n"
        "class Buyer(HttpUser):\n"
        "    wait_time = constant_throughput(1)\n"
        "    @task\n"
        "    def buy(self):\n"
        "        self.client.get(HOME, timeout=1)\n"
    )
    url = f"http://user:{shop.PASSWORD}@{BALANCER}"
    scenario = HOLD | {"traffic": [WEB[0] | {"url": url, "locustfile": "own.py"}]}
    with game_day(cluster, tmp_path, scenario) as process:
        wait_for_row(process, tmp_path / "run", "Step,,2,,,finished")
        job, pod = load_objects(cluster)
        process.send_signal(signal.SIGKILL)

    assert (pod["spec"]["nodeName"], job["spec"].get("activeDeadlineSeconds")) == ("c1", None)
    assert shop.PASSWORD not in json.dumps([job, pod])
    until(lambda: not load_objects(cluster), 60, "the load to remove itself")
    restored = cluster.exec(*TWIN, "restore", tmp_path / "run", cwd=ROOT)
    assert restored.returncode == 0, restored.stderr
    assert_nothing_is_left(cluster)


def test_a_partition_agrees_with_its_forecast_and_leaves_nothing(cluster, tmp_path):
    scenario = {
        "duration": "40s",
        "traffic": [*WEB, {"entryPoint": ENTRY_POINT, "rate": 10}],
        "steps": [{"at": "3s", "failNode": {"node": "b1", "mode": "partition"}}],
        "expect": [{"entryPoint": ENTRY_POINT, "maxLostSeconds": 2}],
    }
    code, output = played(cluster, tmp_path, scenario, "--runs", "20")

    out = tmp_path / "run"
    stored = read_run(out)
    errors = {each.code for each in stored.judgement.findings if each.severity == "error"}
    assert (code, {"error-rate", "max-lost-seconds"} <= errors) == (1, True), output
    assert main(["compare", str(out / "forecast"), str(out)]) == 0
    # Half of the requests fail, from the partition until it is noticed.
    assert all(each.requests == pytest.approx(400, abs=30) for each in stored.judgement.services)
    assert 3 <= min(row.time_s for row in stored.run.traffic if row.failures) <= 8
    (entry_point,) = stored.summary["entryPoints"]
    assert entry_point["entryPoint"] == ENTRY_POINT
    assert 3 < entry_point["lostSeconds"] < 18
    assert not stored.run.doubts
    assert {ref.partition("/")[0] for ref in stored.run.initial.workloads} == {"default"}
    assert NAMESPACE not in {event.namespace for event in stored.run.timeline}
    assert_nothing_is_left(cluster)


def test_a_rollout_without_probes_has_not_settled_while_its_requests_fail(cluster, tmp_path):
    until(lambda: "unreachable" not in cluster.kubectl("get", "nodes", "-o", "yaml"))
    cluster.kubectl("rollout", "status", "deploy/web", "--timeout=120s")
    script = "trap 'exit 0' TERM; (sleep 12; httpd -f -p 8080 -h /www) & wait"
    slow = {"spec": {"containers": [{"name": "main", "command": ["sh", "-c", script]}]}}
    patch = {"spec": {"strategy": {"rollingUpdate": {"maxUnavailable": 1}}, "template": slow}}
    steps = [{"at": "2s", "patch": {"object": "deploy/web", "patch": patch}}]

    code, output = played(cluster, tmp_path, {"traffic": WEB, "steps": steps})

    run = read_run(out := tmp_path / "run").run
    assert (code, run.ended_because, run.traffic[-1].failures) == (1, "settled", 0), output
    assert sum(row.failures == row.requests for row in run.traffic) >= 5
    assert "its pods were Ready, but answered no request" in output
    assert main(["compare", str(out / "forecast"), str(out)]) == 1
