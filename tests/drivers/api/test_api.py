"""What `import twin` offers."""

import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

import twin
from tests.paths import ROOT
from twin.drivers.cli.main import main

CRASH = """
traffic: [{service: web, rate: 20}]
steps: [{at: 5s, failNode: {node: a1}}]
"""


@pytest.fixture(scope="module")
def cluster(shop):
    return twin.load_cluster(shop)


@pytest.fixture(scope="module")
def crash(cluster, tmp_path_factory):
    folder = tmp_path_factory.mktemp("crash")
    (folder / "crash.yaml").write_text(CRASH)
    return cluster.rehearse(folder / "crash.yaml", runs=2, out=folder / "run"), folder / "run"


def python(code, folder):
    return subprocess.run([sys.executable, "-c", code], cwd=folder, capture_output=True, text=True)


def test_a_cluster_names_its_nodes_and_workloads(cluster):
    assert (cluster.nodes, cluster.workloads) == (["a1", "b1", "c1"], ["default/Deployment/web"])


def test_a_rehearsal_says_what_the_command_says(cluster, shop, capsys):
    result = cluster.rehearse("drain", {"node": "a1"}, seed=7)
    flags = ["--set", "node=a1", "--seed", "7", "--snapshot", str(shop), "-o", "json"]
    assert main(["run", "drain", *flags]) == 0
    assert json.loads(result.render("json")) == json.loads(capsys.readouterr().out)
    assert (result.verdict, result.passed, bool(result), result.seed) == ("PASS", True, True, 7)


def test_a_failure_is_false_and_shows_its_seed_and_cause(crash):
    result, _ = crash
    assert not result
    assert repr(result).startswith(f"<FAIL crash, seed {result.seed}: default/Deployment/web fails")


def test_tables_cover_every_seed(crash):
    result, _ = crash
    assert list(result.workloads()["min_serving"]) == [2, 2]
    crashed = result.timeline().query("event == 'crashed'").sort_values("seed")
    assert crashed[["seed", "time", "name"]].to_numpy().tolist() == [[1, 5, "a1"], [2, 5, "a1"]]
    assert result.replicas()["ready"].min() == 2
    # A third of 20 requests a second fail until the node is seen to be gone.
    detection = result.downtime().query("part == 'detection'").set_index("seed")["seconds"]
    failures = result.traffic().groupby("seed")["failures"].sum()
    assert failures.to_dict() == pytest.approx((detection * 20 / 3).to_dict(), rel=0.05)


def test_a_saved_run_opens_and_agrees_with_itself(crash):
    result, folder = crash
    opened = twin.open_run(folder)
    assert (opened.verdict, opened.findings) == (result.verdict, result.findings)
    assert twin.compare(result, folder).agrees


def test_different_runs_disagree(crash, cluster):
    assert not twin.compare(crash[0], cluster.rehearse("drain", {"node": "a1"}, seed=1)).agrees


def test_a_bare_timeline_has_tables_but_no_verdict():
    result = twin.open_run(ROOT / "tests/recordings/disruptions/node-crash/real-1")
    assert (result.verdict, result.seed) == ("UNKNOWN", None)
    assert "terminating" in set(result.timeline()["event"])


def test_a_change_is_rolled_out_first(cluster, shop, tmp_path):
    budget = shop.read_text().split("---")[1].replace("minAvailable: 2", "minAvailable: 3")
    (tmp_path / "pdb.yaml").write_text(budget)
    changed = cluster.rehearse("drain", {"node": "a1"}, changes=tmp_path / "pdb.yaml", seed=1)
    assert changed.verdict == "FAIL"
    assert cluster.rehearse("drain", {"node": "a1"}, seed=1).verdict == "PASS"


def test_a_sweep_covers_every_target(cluster, tmp_path):
    (tmp_path / "each.yaml").write_text(
        "each: node\nparams: {node: b1}\n"
        "steps: [{drain: {node: '${node}'}}]\n"
        "expect: [{step: 1, finishesWithin: 0s}]"
    )
    result = cluster.sweep("node-failure", each="node", seed=1)
    assert result.passed
    assert sorted(result.targets()["target"]) == cluster.nodes
    assert cluster.sweep(tmp_path / "each.yaml", seed=1).render().startswith("FAIL")
    with pytest.raises(twin.InputError, match="makes it a sweep"):
        cluster.rehearse(tmp_path / "each.yaml")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"params": {"node": "a2"}}, 'no node "a2"'),
        ({"params": {"node": "a1"}, "runs": 0}, "give 1 or more"),
        ({"params": {"node": "a1"}, "runs": 10**9}, "up to 1,000"),
        ({"params": {"node": "a1"}, "fail_on": "warn"}, 'use "warning"'),
    ],
)
def test_bad_input_raises(cluster, options, message):
    with pytest.raises(twin.InputError, match=message):
        cluster.rehearse("drain", **options)


def test_a_live_cluster_is_read_through_its_kubeconfig(start_control_plane):
    plane = start_control_plane()
    plane.create({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "real"}})
    assert twin.live_cluster(kubeconfig=plane.kubeconfig).nodes == ["real"]


def test_importing_costs_nothing(tmp_path):
    loaded = set(python("import sys, twin; print(*sys.modules)", tmp_path).stdout.split())
    assert "twin" in loaded
    assert not loaded & {"twin.drivers", "twin.scenarios", "twin.reports", "msgspec", "numpy"}


def test_the_manuals_example_runs(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    Path("tests").symlink_to(ROOT / "tests")
    page = (ROOT / "docs" / "python-api.md").read_text()
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], {})
    assert re.search(r"```text\n(.*?)```", page, re.DOTALL)[1] == capsys.readouterr().out
    assert all(name in page for name in twin.__all__)
