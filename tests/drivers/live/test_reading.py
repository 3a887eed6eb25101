"""snapshot, record, replay, calibrate and mirror on a real API server, with the read-only role."""

import json
import re
import signal
from dataclasses import replace
from http.client import HTTPConnection
from pathlib import Path

import pytest

from tests.cluster.control_plane import until
from tests.drivers.live import shop
from tests.drivers.live.processes import start_twin, wait_for_row
from tests.drivers.live.shop import APPS, NODES, PASSWORD, WEB
from tests.files import files_with, write
from tests.twin import builders as b
from twin.drivers.cli.main import main
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.inputs.snapshot.writing import write_snapshot
from twin.drivers.live import resources
from twin.drivers.live.client import connect
from twin.drivers.live.mirroring import Mirror
from twin.drivers.live.snapshot import take_snapshot
from twin.drivers.live.watching import Gap, Relisted, Watches
from twin.model.routes import Host
from twin.model.snapshot import BUILT_IN_KINDS
from twin.reports.folder import read_run
from twin.scenarios.loading import load_scenario

GROUP = "shop.example.com"


@pytest.fixture(scope="module")
def plane(start_control_plane):
    return shop.open_shop(start_control_plane)


@pytest.fixture(scope="module")
def reader(plane):
    return str(plane.kubeconfig_for("reader"))


def test_snapshot_is_paged_complete_and_free_of_secrets(reader, tmp_path, monkeypatch):
    whole, out = take_snapshot(reader), tmp_path / "cluster.json.gz"
    monkeypatch.setattr(resources, "PAGE_SIZE", 1)

    assert main(["snapshot", "--kubeconfig", reader, "--out", str(out)]) == 0

    saved = read_snapshot([out])
    assert (saved.collected, saved.notes) == (frozenset(BUILT_IN_KINDS) - {"Secret"}, ())
    assert [node.name for node in saved.objects["Node"]] == ["n1", "n2", "n3"]
    assert [each.key for each in saved] == [each.key for each in whole]
    assert files_with(tmp_path, PASSWORD) == []


def test_snapshot_has_the_entry_points_and_calls_and_not_their_secrets(plane, reader, tmp_path):
    meta = {"namespace": "default"}
    backend = {"service": {"name": "front", "port": {"number": 80}}}
    objects = [
        b.item("v1", "Service", "front", meta, spec={"ports": [{"port": 80}]}),
        b.item("v1", "ConfigMap", "urls", meta, data={"dsn": f"redis://:{PASSWORD}@front:80"}),
        b.item("networking.k8s.io/v1", "Ingress", "shop", meta, spec={"defaultBackend": backend}),
    ]
    for each in objects:
        plane.create(each)
    out = tmp_path / "cluster.json"

    assert main(["snapshot", "--kubeconfig", reader, "--out", str(out)]) == 0

    saved = read_snapshot([out])
    assert [each.service for each in saved.routes["default/Ingress/shop"].backends] == [
        "default/front"
    ]
    assert saved.mentions["default/ConfigMap/urls"] == {"dsn": (Host("default/front", 80),)}
    assert files_with(tmp_path, PASSWORD) == []
    plane.request("DELETE", "/apis/networking.k8s.io/v1/namespaces/default/ingresses/shop")


def test_run_reads_the_live_cluster(reader, tmp_path):
    scenario = write(tmp_path / "cordon.json", {"steps": [{"cordon": {"node": "n1"}}]})
    assert main(["run", str(scenario), "--kubeconfig", reader, "--out", str(tmp_path / "run")]) == 0
    assert files_with(tmp_path, PASSWORD) == []


def test_forbidden_kind_is_not_collected(plane):
    rules = [{"apiGroups": [""], "resources": ["nodes", "pods"], "verbs": ["list"]}]
    role = {"apiVersion": "rbac.authorization.k8s.io/v1", "kind": "ClusterRole", "rules": rules}
    nobody = plane.kubeconfig_for("nobody")
    with pytest.raises(RuntimeError, match="will not list nodes"):
        take_snapshot(nobody)
    plane.create(role | {"metadata": {"name": "little"}})
    shop.bind(plane, "little", "nobody")

    until(lambda: main(["snapshot", f"--kubeconfig={nobody}", f"--out={plane.dir}/x.json"]) == 0)

    snapshot = read_snapshot([plane.dir / "x.json"])
    assert snapshot.collected == {"Node", "Pod"}
    assert "poddisruptionbudgets.policy" in snapshot.notes[0]
    assert snapshot.leases == ()


def test_leases_are_saved_but_a_renewal_is_no_change(plane, reader, tmp_path):
    path = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": "spare"}}
    plane.request("POST", path, lease | {"spec": {"renewTime": "2026-01-01T00:00:00.000000Z"}})
    with Mirror(connect(reader, None), quiet_s=0) as mirror:
        renewal = {"spec": {"renewTime": "2026-01-01T00:00:10.000000Z"}}
        plane.request("PATCH", f"{path}/spare", renewal)
        assert not mirror.follow(1)
        write_snapshot(mirror.snapshot(), tmp_path / "cluster.json")
    saved = {each.name: each.spec for each in read_snapshot([tmp_path / "cluster.json"]).leases}
    assert saved["spare"].renew_time.second == 10


def test_inside_a_pod_its_service_account_is_used(plane, reader, tmp_path, monkeypatch):
    from kubernetes.config import incluster_config

    token = tmp_path / "token"
    token.write_text(json.loads(Path(reader).read_text())["users"][0]["user"]["token"])
    monkeypatch.setattr(incluster_config, "SERVICE_TOKEN_FILENAME", str(token))
    monkeypatch.setattr(incluster_config, "SERVICE_CERT_FILENAME", str(plane.dir / "apiserver.crt"))
    monkeypatch.setenv("KUBERNETES_SERVICE_HOST", "127.0.0.1")
    monkeypatch.setenv("KUBERNETES_SERVICE_PORT", plane.url.rpartition(":")[2])
    assert len(take_snapshot().objects["Node"]) == 3


def test_expired_token_gets_one_line(plane, tmp_path, capsys):
    flags = ["--kubeconfig", str(plane.kubeconfig_for("expired")), "--out", str(tmp_path / "run")]
    assert main(["record", "--duration", "1s", *flags]) == 4
    (line,) = capsys.readouterr().err.splitlines()
    assert "401" in line
    assert not (tmp_path / "run").exists()


def test_reader_cannot_play_a_game_day(plane, reader, tmp_path, capsys):
    before = shop.state(plane)
    command = ["gameday", "drain", "--set", "node=n1", "--yes", "--context", plane.context]
    assert main([*command, "--kubeconfig", reader, "--out", str(tmp_path / "run")]) == 2
    assert "examples/rbac/gameday.yaml" in capsys.readouterr().err
    assert shop.state(plane) == before


def test_recording_replays_and_calibrates_and_holds_no_secret(plane, reader, tmp_path):
    run = tmp_path / "run"
    recorder = start_twin("record", "--kubeconfig", reader, "--out", run)
    try:
        wait_for_row(recorder, run, "time")
        taint = {"key": "repair", "value": "disk", "effect": "NoSchedule"}
        plane.request("PATCH", f"{NODES}/n1", {"spec": {"taints": [taint]}})
        plane.request("PATCH", WEB, {"spec": {"replicas": 3}})
        plane.create(shop.workload("new", 1))
        shop.make_ready(plane, "web", 3)
        shop.make_ready(plane, "new", 1)
        wait_for_row(recorder, run, "Deployment/new", "serving")
        plane.request("PATCH", f"{NODES}/n1", {"spec": {"taints": None}})
        wait_for_row(recorder, run, "untainted")
    finally:
        recorder.send_signal(signal.SIGINT)
        output = recorder.communicate()[0]
    assert recorder.returncode == 0, output

    assert main(["replay", str(run)]) == 0
    assert main(["calibrate", str(run), "--out", str(tmp_path / "profile.yaml")]) == 0

    steps = load_scenario(run / "replay" / "inputs" / "scenario.yaml").steps
    actions = {step.action.verb: step.action for step in steps}
    assert sorted(actions) == ["apply", "scale", "taint", "untaint"]
    assert (actions["taint"].taint.value, actions["scale"].replicas) == ("disk", 3)
    assert files_with(tmp_path, PASSWORD) == []


def test_mirror_prints_and_serves_a_verdict_that_changes(plane, reader, tmp_path):
    scenario = {
        "name": "enough",
        "duration": "1s",
        "expect": [{"workload": "Deployment/enough", "minReady": 1}],
    }
    plane.create(shop.workload("enough", 1))
    flags = ["--kubeconfig", reader, "--listen", "0", "--settle", "200ms", "--seed", "1"]
    mirror = start_twin("mirror", write(tmp_path / "s.json", scenario), *flags)
    try:
        port = re.search(r"http://127\.0\.0\.1:(\d+)/", mirror.stdout.readline())[1]
        assert mirror.stdout.readline().endswith("FAIL enough\n")
        shop.make_ready(plane, "enough", 1)
        assert any(line.endswith("PASS enough (was FAIL)\n") for line in mirror.stdout)
        connection = HTTPConnection("127.0.0.1", int(port), timeout=30)
        connection.request("GET", "/metrics")
        metrics = connection.getresponse().read().decode()
    finally:
        mirror.terminate()
        mirror.communicate()
    assert 'twin_verdict{scenario="enough",verdict="PASS"} 1.0' in metrics
    assert "twin_mirror_in_step 1.0" in metrics
    assert mirror.returncode == 0


def operators_pod(plane):
    shop.define(plane, f"{GROUP}/v1", "Shelf", "shelves")
    identity = {"apiVersion": f"{GROUP}/v1", "kind": "Shelf"}
    body = identity | {"metadata": {"name": "top"}, "spec": {"replicas": 1, "key": PASSWORD}}
    shelf = plane.request("POST", f"/apis/{GROUP}/v1/namespaces/default/shelves", body)
    pod = shop.pod("top-0")
    owner = identity | {"name": "top", "uid": shelf["metadata"]["uid"], "controller": True}
    pod["metadata"]["ownerReferences"] = [owner]
    plane.create(pod)


def test_mirror_and_recording_outlive_an_api_server_restart(plane, reader, tmp_path):
    # The last test: with its controllers gone, the cluster holds still to be compared.
    plane.stop("kube-controller-manager", "kube-scheduler")
    run = tmp_path / "run"
    recorder = start_twin("record", "--kubeconfig", reader, "--out", run)
    try:
        with Mirror(connect(plane.kubeconfig, None), quiet_s=0.1) as mirror:
            wait_for_row(recorder, run, "time")
            plane.request("PATCH", f"{NODES}/n1", {"metadata": {"labels": {"before": "1"}}})
            wait_for_row(recorder, run, "before=1")
            plane.restart_api_server()
            plane.request("PATCH", f"{NODES}/n2", {"spec": {"unschedulable": True}})
            plane.request("DELETE", f"{APPS}/deployments/web")
            operators_pod(plane)

            def in_step():
                mirror.follow(0.1)
                copy, fresh = mirror.snapshot(), take_snapshot(plane.kubeconfig)
                return replace(copy, taken_at=fresh.taken_at) == fresh and copy

            copy = until(in_step, what="the mirror to equal a fresh snapshot")
        for words in (("n2", "cordoned"), ("gap",)):
            wait_for_row(recorder, run, *words)
    finally:
        recorder.kill()
        recorder.communicate()
    assert [(each.kind, each.spec.replicas) for each in copy.custom_resources] == [("Shelf", 1)]
    assert "default/web" not in [each.key for each in copy.objects.get("Deployment", ())]
    # Killed, it has still left a run that can be read.
    killed = read_run(run).run
    assert killed.ended_because == "interrupted"
    assert max(float(event.detail) for event in killed.timeline if event.event == "gap") > 0.5

    # The server has forgotten the versions from before its restart: 410 Gone.
    cluster, messages = connect(reader, None), []
    expired = resources.list_objects(cluster, resources.NODES)._replace(resource_version="1")
    with Watches(cluster, [expired]) as watches:
        until(lambda: messages.extend(watches.messages(0.1)) or len(messages) >= 2)
    assert [type(message) for message in messages[:2]] == [Relisted, Gap]
    assert len(messages[0].items) == 3
