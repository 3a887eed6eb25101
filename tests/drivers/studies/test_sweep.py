"""`twin sweep`: its targets, its answer, and a proposed change."""

import json
from xml.etree import ElementTree as ET

import pytest

from tests.drivers.studies import clusters as c
from tests.paths import DISRUPTIONS

GAME_DAY = "--snapshot", DISRUPTIONS / "game-day" / "cluster.json.gz"


def verdicts(document):
    return {target["name"]: target["verdict"] for target in document["targets"]}


@pytest.fixture
def cluster(tmp_path):
    return lambda *items: ("--snapshot", c.write(tmp_path / "cluster.json", items))


def test_each_target_gets_the_verdict_of_twin_run_and_each_cause_comes_once(study, cli):
    code, found = study("sweep", "node-failure", "--each=node", *GAME_DAY)

    assert (code, found["targets"][0]["name"]) == (1, "b1")
    for name, verdict in verdicts(found).items():
        assert cli("run", "node-failure", f"--set=node={name}", *GAME_DAY)[1].startswith(verdict)
    assert {each["id"]: sorted(each["targets"]) for each in found["findings"]} == {
        "dark:default/Deployment/checkout": ["b1"],
        "short:default/StatefulSet/db": ["a1", "b1", "c1"],
    }
    assert "It does not survive node b1." in found["answers"]


@pytest.mark.parametrize("params", [{"node": None}, {"selector": None}], ids=["node", "selector"])
def test_two_replicas_survive_any_one_node_and_not_one_pair(study, cluster, tmp_path, params):
    (name,) = params
    steps = [{"failNode": {name: f"${{{name}}}"}}]
    (file := tmp_path / "s.yaml").write_text(
        json.dumps({"each": "node", "params": params, "steps": steps})
    )
    snapshot = cluster(*c.nodes(4), c.workload("web", 2, c.apart("web")))

    code, alone = study("sweep", file, *snapshot, "--seed=1")
    _, pairs = study("sweep", file, "--pairs", *snapshot, "--seed=1")

    assert (code, alone["answers"][0]) == (0, "The cluster survives any one node.")
    assert sorted(verdicts(pairs).values()) == ["FAIL", *["PASS"] * 5]
    hosts = {target["name"] for target in alone["targets"] if target["workloads"]}
    assert set(pairs["targets"][0]["nodes"]) == hosts


def test_each_of_a_pair_follows_up_on_its_own_node(study, cluster, tmp_path):
    (file := tmp_path / "s.yaml").write_text(
        "{each: node, params: {node: null},"
        " steps: [cordon: {node: '${node}'}, failNode: {nodesOf: 1}]}"
    )
    snapshot = cluster(*c.nodes(3), c.workload("web", 2, c.apart("web")))

    _, pairs = study("sweep", file, "--pairs", *snapshot, "--seed=1")

    assert sorted(verdicts(pairs).values()) == ["FAIL", "PASS", "PASS"]


def test_label_values_are_targets_and_nodes_without_the_label_are_named(study, cluster):
    nodes = [c.node("a", labels={"pool": "x"}), c.node("b", labels={"pool": "y"}), c.node("c")]
    web = c.workload("web", 2, {"nodeSelector": {"pool": "x"}})

    _, found = study("sweep", "node-failure", "--each=pool", *cluster(*nodes, web), "--seed=1")

    assert verdicts(found) == {"x": "FAIL", "y": "PASS"}
    assert found["skipped"] == [{"name": "c", "reason": "without the label pool"}]


def test_unknown_is_never_survived(study, cluster):
    snapshot = cluster(*c.nodes(3), c.workload("web", 3, c.spread("web")))

    code, found = study("sweep", "drain", "--each=node", *snapshot, "--seed=1")

    assert (code, set(verdicts(found).values())) == (3, {"UNKNOWN"})
    assert not any("survives" in answer for answer in found["answers"])


def test_nodes_out_of_service_are_skipped_unless_they_still_serve(study, tmp_path):
    spec = c.workload("old")["spec"]["template"]["spec"] | {"nodeName": "leaving"}
    status = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}
    items = [
        *c.nodes(3),
        c.node("down", ready="Unknown"),
        c.node("emptied", unschedulable=True),
        c.node("leaving", unschedulable=True),
        c.item("v1", "Pod", "old", spec=spec, status=status),
    ]
    snapshot = c.write(tmp_path / "cluster.json", items)

    _, found = study("sweep", "node-failure", "--each=node", "--snapshot", snapshot, "--seed=1")

    assert {each["name"]: each["reason"] for each in found["skipped"]} == {
        "down": "already down",
        "emptied": "already cordoned, and empty",
    }
    worst = found["targets"][0]
    assert (worst["name"], worst["note"], worst["verdict"]) == ("leaving", "cordoned", "FAIL")


@pytest.mark.parametrize(
    ("workload", "spare"),
    [
        pytest.param(c.workload("web", 8, cpu="3"), 2, id="two pods fill a node"),
        pytest.param(c.workload("web", 5, c.apart("web")), 1, id="one pod a node"),
        pytest.param(c.workload("web", 2, {"nodeSelector": {c.HOSTNAME: "n5"}}), 0, id="pinned"),
    ],
)
def test_it_says_how_many_nodes_can_go_before_pods_stay_pending(study, cluster, workload, spare):
    snapshot = cluster(*c.nodes(6), workload)

    _, found = study("sweep", "node-failure", "--each=node", *snapshot, "--seed=1")

    assert (found["slack"]["nodes"], found["slack"]["workloads"]) == (
        spare,
        ["default/Deployment/web"],
    )


def test_a_count_that_stops_short_gives_a_range(study, cluster, monkeypatch):
    monkeypatch.setattr("twin.drivers.studies.spare_nodes._MOST_MOVED", 2)
    argv = "sweep", "drain", "--each=zone", *cluster(*c.nodes(9), c.workload("web", 9, cpu="2"))

    short, exact = (study(*argv, "--seed=1", *flag)[1]["slack"] for flag in ([], ["--exact-room"]))

    assert (short["nodes"], short["atMost"], short["nextNode"]) == (2, 6, "")
    assert (exact["nodes"], exact["atMost"]) == (6, None)


@pytest.mark.parametrize(
    ("replicas", "code", "new"), [(4, 0, []), (1, 1, ["dark:default/Deployment/web"])]
)
def test_fail_on_new_blames_the_change_and_not_old_problems(study, tmp_path, replicas, code, new):
    change = c.write(
        tmp_path / "change.json",
        [c.item("apps/v1", "Deployment", "web", spec={"replicas": replicas})],
    )
    flags = "-f", change, "--fail-on=new", "--runs=2"

    got, found = study("sweep", "node-failure", "--each=node", *GAME_DAY, *flags)

    errors = {
        each["id"]: each["change"] for each in found["findings"] if each["severity"] == "error"
    }
    assert errors.pop("dark:default/Deployment/checkout") == "unchanged"
    assert (got, errors) == (code, dict.fromkeys(new, "new"))


def test_names_stay_text_in_every_format(cli, tmp_path):
    name = "<script>|[red]"
    steps = [{"failNode": {"node": "${node}"}}]
    (file := tmp_path / "s.yaml").write_text(
        json.dumps({"name": name, "params": {"node": None}, "steps": steps})
    )
    command = "sweep", file, "--each=node", *GAME_DAY, "--seed=1", "--jobs=1"

    assert name in cli(*command, "--out", tmp_path / "out")[1]
    assert r"&lt;script&gt;\|\[red\]" in cli(*command, "-omarkdown")[1]
    assert "<script>" not in (tmp_path / "out" / "report.html").read_text()
    suite = ET.fromstring(cli(*command, "-ojunit")[1])
    assert (suite.get("tests"), suite.get("failures")) == ("4", "1")


@pytest.mark.parametrize(
    ("argv", "message"),
    [
        (["sweep", "drain"], "add --each node"),
        (["sweep", "drain", "--each=zoen"], 'use "zone"'),
        (["sweep", "rollout", "--each=node"], "has no parameter node"),
        (["sweep", "drain", "--each=node", "--set=selector=a=b"], "the sweep sets the target"),
        (["sweep", "drain", "--each=node", "-l", "pool=none"], "no node matches"),
        (["sweep", "drain", "--each=node", "--fail-on=new"], "name one with -f"),
        (["sweep", "drain", "--each=node", "--jobs=2", "--dask=tcp://127.0.0.1:1"], "keep one"),
        (["search", "--budget=0"], "allows no run"),
        (["search", "--budget=soon"], "--budget"),
        (["search", "--faults=drian"], 'use "drain"'),
        (["search", "--faults=gate"], "nothing for gate"),
        (["plan", "--provider=gce"], 'use "gke"'),
        (["plan", "--maintenance=long"], "--maintenance"),
        (["fix", "drain", "--set=node=a9"], 'no node "a9"'),
    ],
)
def test_bad_input_is_refused_with_the_fix(cli, argv, message):
    code, said = cli(*argv, *GAME_DAY)

    assert code == 2
    assert message in said
