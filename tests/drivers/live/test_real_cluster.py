"""The whole loop on real kubelets: record, replay, calibrate, forecast, play, compare, restore.

One cluster, whose grace period the twin is not told. The fixtures build on each other in order.
"""

import json
import shlex
import signal
from contextlib import contextmanager

import pytest

from tests.cluster.control_plane import until
from tests.cluster.image import IMAGE
from tests.command_line import TWIN
from tests.drivers.live import shop
from tests.drivers.live.processes import running, wait_for_row
from tests.files import files_with, write
from tests.paths import ROOT
from tests.twin import builders as b
from twin.drivers.cli.main import main
from twin.reports.compare.comparison import Side, compare
from twin.reports.folder import read_run, read_runs
from twin.scenarios.loading import load_profile, load_scenario

EXAMPLE = ROOT / "examples" / "game-day"
# Enough for their range to span the phases of heartbeat and monitor at a crash.
SEEDS = ["--runs", "30"]


@pytest.fixture(scope="module")
def cluster(start_cluster):
    return start_cluster("a:1", "b:1", "c:1", controller_flags="--node-monitor-grace-period=20s")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("runs")


def twin(cluster, *argv):
    """Run a command inside the cluster's network."""
    return running(cluster.command(*TWIN, *argv))


@contextmanager
def recording(cluster, out):
    with twin(cluster, "record", "--out", out) as process:
        wait_for_row(process, out, "time")
        yield lambda *words: wait_for_row(process, out, *words)
        process.send_signal(signal.SIGINT)
        output = process.communicate()[0]
    assert process.returncode == 0, output


def get(cluster, *what):
    return json.loads(cluster.kubectl("get", *what, "-o", "json"))


def state(cluster):
    nodes = {
        node["metadata"]["name"]: (node["spec"], node["metadata"]["labels"])
        for node in get(cluster, "nodes")["items"]
    }
    workloads = get(cluster, "deployments,statefulsets")["items"]
    return nodes, [each["spec"]["replicas"] for each in workloads]


def heartbeat(cluster, node):
    return get(cluster, "lease", node, "-n", "kube-node-lease")["spec"]["renewTime"]


def wait_until_untainted(cluster):
    until(lambda: not any(spec.get("taints") for spec, _ in state(cluster)[0].values()), 90)


def wait_for_rollout(cluster, *workloads):
    for workload in workloads:
        cluster.kubectl("rollout", "status", workload, "--timeout=120s")


def canary():
    """One pod that prefers c1, and leaves it two seconds after it is tainted."""
    body = shop.workload("canary", 1)
    spec = body["spec"]["template"]["spec"]
    script = "trap 'exit 0' TERM; sleep 9999999 & wait"
    spec["containers"][0] |= {"image": IMAGE, "command": ["sh", "-c", script]}
    spec["terminationGracePeriodSeconds"] = 30
    unreachable = {"key": "node.kubernetes.io/unreachable", "operator": "Exists"}
    spec["tolerations"] = [unreachable | {"effect": "NoExecute", "tolerationSeconds": 2}]
    spec["affinity"] = b.preferring("c1")
    return json.dumps(body)


@pytest.fixture(scope="module")
def first_crash(cluster, folder):
    wait_until_untainted(cluster)
    cluster.kubectl("apply", "-f", "-", stdin=canary())
    wait_for_rollout(cluster, "deployment/canary")
    out = folder / "crash"

    with recording(cluster, out) as wait_for:
        # Calibration goes by the last heartbeat, so the recording must hold one.
        before = heartbeat(cluster, "c1")
        until(lambda: heartbeat(cluster, "c1") != before)
        cluster.crash("c1")
        wait_for("Deployment/canary", ",serving,")
    cluster.kubectl("delete", "deployment", "canary")
    cluster.recover("c1")
    return out


@pytest.fixture(scope="module")
def profile(first_crash, folder):
    assert main(["calibrate", str(first_crash), "--out", str(folder / "profile.yaml")]) == 0
    return folder / "profile.yaml"


@pytest.fixture(scope="module")
def game_day(cluster, profile, folder):
    wait_until_untainted(cluster)
    until(lambda: not get(cluster, "pods")["items"], 90)
    cluster.kubectl("apply", "-f", EXAMPLE / "shop.yaml")
    wait_for_rollout(cluster, "deploy/web", "deploy/api", "deploy/worker", "statefulset/cache")
    out, before = folder / "day", state(cluster)
    flags = ["--context", cluster.name, "--yes", "--fault-command", cluster.fault_command]
    flags += ["--profile", profile, "--out", out, *SEEDS]
    with twin(cluster, "gameday", EXAMPLE / "scenario.yaml", *flags) as process:
        output = process.communicate()[0]
    # Half of the requests fail until the dead node is noticed.
    assert process.returncode == 1, output
    wait_until_untainted(cluster)
    assert state(cluster) == before
    return out


def test_replay_of_a_node_crash_agrees_and_no_file_holds_the_password(first_crash):
    assert main(["replay", str(first_crash), *SEEDS]) == 0
    (step,) = load_scenario(first_crash / "replay" / "inputs" / "scenario.yaml").steps
    assert (step.action.verb, step.action.node, step.action.mode) == ("failNode", "c1", "crash")
    assert files_with(first_crash, shop.PASSWORD) == []


def test_game_day_plays_all_five_disruptions_and_agrees_with_its_forecast(game_day):
    stored = read_run(game_day)
    assert [step.outcome for step in stored.judgement.steps] == ["finished"] * 7
    assert {
        ("Deployment/api", "evictionBlocked", "api"),
        ("Deployment/worker", "terminating", "DeletionByTaintManager"),
        ("Pod/report", "ungated", ""),
        ("StatefulSet/cache", "restarted", "main"),
        ("", "crashed", ""),
    } <= {(event.owner, event.event, event.detail) for event in stored.run.timeline}
    (web,) = stored.judgement.services
    assert web.requests == pytest.approx(20 * len(stored.run.traffic), rel=0.05)
    assert web.failures > 50
    assert main(["compare", str(game_day / "forecast"), str(game_day)]) == 0


def test_forecast_of_a_crash_is_late_before_calibration_and_agrees_after(profile, game_day, folder):
    inputs, plain = game_day / "inputs", folder / "uncalibrated"
    flags = ["--snapshot", str(inputs / "snapshot.json.gz"), "--out", str(plain)]
    main(["run", str(inputs / "scenario.yaml"), *flags])

    def detection(forecast):
        twins = Side("twin", [each.run for each in read_runs(forecast)])
        events = compare(twins, [Side("real", [read_run(game_day).run])], 10).events
        row = events[(events["subject"] == "Node/b1") & (events["event"] == "unready")]
        return row["status"].item()

    assert (detection(plain), detection(game_day / "forecast")) == ("early", "agrees")
    grace_ms = load_profile(profile).settings["node_monitor_grace_period_ms"]
    assert grace_ms == pytest.approx(20_000, abs=5000)


@pytest.mark.usefixtures("game_day")
def test_replay_of_a_kubectl_drain_agrees(cluster, folder):
    out = folder / "drain"
    cluster.kubectl("delete", "pod", "report", "--grace-period=1")
    wait_for_rollout(cluster, "deploy/web", "deploy/api")
    with recording(cluster, out):
        cluster.kubectl("drain", "c1", "--ignore-daemonsets", "--timeout=120s")
        wait_for_rollout(cluster, "deploy/web", "deploy/api", "deploy/worker")
    cluster.kubectl("uncordon", "c1")

    assert main(["replay", str(out)]) == 0

    (step,) = load_scenario(out / "replay" / "inputs" / "scenario.yaml").steps
    assert (step.action.verb, step.action.node) == ("drain", "c1")


@pytest.mark.usefixtures("game_day")
def test_restore_brings_back_a_host_that_a_killed_game_day_left_down(cluster, folder):
    steps = [{"cordon": {"node": "a1"}}, {"failNode": {"node": "b1"}}, {"wait": "10m"}]
    scenario, out = write(folder / "killed.json", {"steps": steps}), folder / "killed"
    flags = ["--context", cluster.name, "--yes", "--fault-command", cluster.fault_command]
    wait_until_untainted(cluster)
    before = state(cluster)
    with twin(cluster, "gameday", scenario, *flags, "--seed", "1", "--out", out) as process:
        wait_for_row(process, out, "finished,failNode")

    last = heartbeat(cluster, "b1")
    assert not (cluster.dir / "b1" / "pid").exists()
    restored = cluster.exec(*TWIN, "restore", out, cwd=ROOT)

    assert restored.returncode == 0, restored.stderr
    until(lambda: heartbeat(cluster, "b1") != last and state(cluster) == before, 90)


@pytest.mark.usefixtures("game_day")
def test_recovery_that_does_nothing_spares_the_second_node_and_is_named(cluster, folder):
    lazy = f"sh -c 'test $0 = recover || exec \"$@\"' {{action}} {cluster.fault_command}"
    steps = [
        {"failNode": {"node": node, "mode": "partition", "for": "15s"}} for node in ("b1", "a1")
    ]
    scenario, out = write(folder / "lazy.json", {"steps": steps}), folder / "lazy"
    flags = ["--context", cluster.name, "--yes", "--fault-command", lazy, "--fault-timeout", "5s"]
    wait_until_untainted(cluster)
    before = state(cluster)

    day = cluster.exec(*TWIN, "gameday", scenario, *flags, "--out", out, cwd=ROOT)

    assert day.returncode == 4, day.stderr
    assert "not restored: Node/b1 is still down" in day.stderr
    assert [step.outcome for step in read_run(out).judgement.steps] == ["failed", "notStarted"]
    flags = ["--context", cluster.name, "--fault-command", cluster.fault_command]
    (empty := folder / "empty").mkdir()
    restored = cluster.exec(*TWIN, "restore", *flags, "--fault-timeout", "2m", cwd=empty)
    assert restored.returncode == 0, restored.stderr
    cluster.kubectl("wait", "--for=condition=Ready", "node/b1", "--timeout=0")
    until(lambda: state(cluster) == before)


@pytest.mark.usefixtures("game_day")
def test_plan_for_three_nodes_is_played_to_its_end_under_load(cluster, folder):
    cluster.kubectl("delete", "deploy/api", "deploy/worker", "statefulset/cache", "pdb/api")
    cluster.kubectl("create", "pdb", "web", "--selector=app=web", "--max-unavailable=1")
    wait_for_rollout(cluster, "deploy/web")
    until(lambda: len(get(cluster, "pods")["items"]) == 2, 90)
    facts = write(folder / "facts.json", {"traffic": [{"service": "web", "rate": 20}]})
    flags = ["--maintenance", "10s", "--scenario", facts, "--out", folder / "plan"]
    planned = cluster.exec(*TWIN, "plan", *flags, cwd=ROOT)
    assert planned.returncode == 0, planned.stdout + planned.stderr
    reboot = " && ".join(
        cluster.fault_command.format(action=each, node="$0") for each in ("crash", "recover")
    )
    flags = ["--context", cluster.name, "--yes", "--out", folder / "played"]
    flags += ["--maintenance-command", f"sh -c {shlex.quote(reboot)} {{node}}"]
    before, boots = (
        state(cluster),
        {node: cluster.pid_file(node).read_text() for node in cluster.nodes},
    )

    day = cluster.exec(*TWIN, "gameday", folder / "plan" / "plan.yaml", *flags, cwd=ROOT)

    assert day.returncode == 0, day.stdout + day.stderr
    stored = read_run(folder / "played")
    assert {step.outcome for step in stored.judgement.steps} == {"finished"}
    assert stored.judgement.services[0].requests > 0
    assert [node for node, pid in boots.items() if cluster.pid_file(node).read_text() == pid] == []
    assert state(cluster) == before
