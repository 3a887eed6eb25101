"""`twin run` from end to end: its folder, its inputs, and a proposed change."""

import json
import subprocess
import sys
from collections import Counter
from functools import partial
from pathlib import Path

import pytest

from tests.files import files_with
from tests.paths import DISRUPTIONS
from twin.reports.folder import read_rehearsal, read_run
from twin.reports.render.formats import render
from twin.reports.render.run_brief import run_brief

CASE = DISRUPTIONS / "game-day"
CLUSTER = ["--snapshot", str(CASE / "cluster.json.gz")]
GAME_DAY = [str(CASE / "scenario.yaml"), *CLUSTER]
SECRET = "hunter2-s3cr3t"


@pytest.fixture
def run(twin):
    return partial(twin, "run")


def change(name="web", **spec):
    head = {"apiVersion": "apps/v1", "kind": "Deployment", "metadata": {"name": name}}
    Path("change.yaml").write_text(json.dumps({**head, "spec": spec}))
    return "-f", "change.yaml"


def with_env(value):
    container = {"name": "main", "env": [{"name": "PASSWORD", "value": value}]}
    return {"spec": {"containers": [container]}}


def test_verdict_is_the_first_word_and_nothing_is_written(run, tmp_path):
    code, text, _ = run(*GAME_DAY)
    assert (code, text.split()[0]) == (1, "FAIL")
    assert text.index("checkout is dark") < text.index("StatefulSet/db") < text.index("assumed")
    assert "worst of 5 seeds" in text
    assert not list(tmp_path.iterdir())


def test_folder_has_the_worst_seed_on_top_and_reads_back(run):
    _, text, notes = run(*GAME_DAY, "--runs", 3, "--out", "out")
    summary = json.loads(Path("out/run.json").read_text())
    others = {int(path.name) for path in Path("out/seeds").iterdir()}
    assert others == {1, 2, 3} - {summary["seed"]}
    worst = next(each for each in summary["ranges"] if each["workload"].endswith("checkout"))
    assert worst["worstSeed"] == summary["seed"]
    assert "report.html" in notes
    assert render(run_brief(read_rehearsal("out"))) == text


def test_inputs_run_it_again_and_hold_no_secret(run, monkeypatch):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "s"}}
    Path("more.yaml").write_text(json.dumps({**secret, "stringData": {"key": SECRET}}))
    patch = {"spec": {"template": with_env("${password}")}}
    scenario = {
        "params": {"password": None},
        "traffic": [{"service": "web", "rate": 5, "url": f"http://me:{SECRET}@web/?t={SECRET}"}],
        "steps": [
            {"apply": {"file": "more.yaml"}},
            {"patch": {"object": "deploy/web", "patch": patch}},
            {"wait": "settled"},
            {"drain": {"node": "a1"}},
        ],
    }
    Path("s.yaml").write_text(json.dumps(scenario))
    proposed = change("checkout", template=with_env(SECRET))
    run("s.yaml", *CLUSTER, *proposed, "--set", f"password={SECRET}", "--seed", 2, "--out", "out")

    assert files_with(Path("out"), SECRET) == []
    monkeypatch.chdir("out")
    run(*json.loads(Path("run.json").read_text())["command"].split()[2:], "--out", "../again")
    # The masked value gives the patched template another hash, and so its pods other draws.
    first, second = (
        Counter((e.owner, e.event) for e in read_run(folder).run.timeline if "rollout" in e.event)
        for folder in (".", "../again")
    )
    assert first == second
    assert first["Deployment/web", "rolloutFinished"] == 1
    assert read_run("../again/rollout").run.timeline == read_run("rollout").run.timeline


def test_same_inputs_give_the_same_bytes(run, monkeypatch):
    run(*GAME_DAY, "--seed", 4, "--out", "out")
    monkeypatch.chdir("out")
    timeline = Path("timeline.csv").read_bytes()
    run(*json.loads(Path("run.json").read_text())["command"].split()[2:], "--out", ".")
    assert Path("timeline.csv").read_bytes() == timeline


def test_wrong_input_leaves_no_folder(run):
    code, _, notes = run("drain", "--set", "node=a9", *CLUSTER, "--out", "new/out")
    assert (code, 'no node "a9"' in notes) == (2, True)
    assert not Path("new").exists()


def test_change_that_helps_passes_despite_old_problems(run):
    proposed = change("checkout", replicas=3)
    code, text, _ = run(*GAME_DAY, *proposed, "--fail-on", "new", "--seed", 1, "--out", "out")
    assert code == 0
    assert "without the change, default/Deployment/checkout is dark" in text
    assert render(run_brief(read_rehearsal("out"))) == text
    assert run(*GAME_DAY, *proposed, "--seed", 1)[0] == 1


def test_change_that_hurts_fails_and_says_how(run):
    Path("pdb.yaml").write_text(
        "{apiVersion: policy/v1, kind: PodDisruptionBudget, metadata: {name: strict},"
        " spec: {minAvailable: 1, selector: {matchLabels: {app: checkout}}}}"
    )
    arguments = "drain", "--set", "node=b1", *CLUSTER, "-f", "pdb.yaml", "--fail-on", "new"
    code, text, _ = run(*arguments, "--seed", 1, "-o", "json")
    first = json.loads(text)["change"][0]
    assert (code, first["status"]) == (1, "new")
    assert first["after"]["id"] == "drain-blocked:default/Deployment/checkout"
    assert "strict" in first["after"]["cause"]


def test_rollout_that_sticks_fails_even_an_idle_scenario(run):
    proposed = change(template={"spec": {"nodeSelector": {"disk": "none"}}})
    code, _, _ = run("idle", *CLUSTER, *proposed, "--fail-on", "new", "--seed", 1, "--out", "out")
    findings = json.loads(Path("out/run.json").read_text())["findings"]
    assert (code, findings[0]["id"]) == (1, "rollout-stuck:default/Deployment/web@rollout")


def test_fail_on_new_needs_a_change(run):
    code, _, notes = run(*GAME_DAY, "--fail-on", "new")
    assert (code, "-f" in notes) == (2, True)


def test_neither_pandas_nor_plotly_is_imported(tmp_path):
    arguments = ["run", *GAME_DAY, "--seed", "1", "--out", str(tmp_path / "out")]
    program = (
        f"import sys; from twin.drivers.cli.main import main; assert main({arguments!r}) == 1;"
        "assert not {'pandas', 'plotly', 'kubernetes'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True, capture_output=True)
