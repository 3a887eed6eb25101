"""`twin regress`, night after night."""

import json
import shlex
import shutil
from pathlib import Path
from xml.etree import ElementTree as ET

import pytest

from tests.files import listing, write
from tests.reports.regress import clusters
from tests.reports.regress.clusters import EXAMPLES, GAME_DAY, shop
from twin.drivers.cli.main import main

SCENARIOS = EXAMPLES / "nightly" / "scenarios"
STATUSES = ("new", "worse", "waived", "better", "fixed")


@pytest.fixture(scope="module")
def first_night(tmp_path_factory):
    folder = tmp_path_factory.mktemp("first")
    snapshot = write(folder / "cluster.json", listing(*shop()))
    argv = ["regress", SCENARIOS, "--baseline", folder / "baseline", "--snapshot", snapshot]
    assert main([*map(str, argv), "--runs", "2", "--jobs", "2"]) == 0
    return folder / "baseline"


@pytest.fixture
def night(first_night, tmp_path, monkeypatch, capsys):
    """Runs on a copy of the first night's baseline, and returns the exit code and the output."""
    shutil.copytree(first_night, tmp_path / "baseline")
    monkeypatch.chdir(tmp_path)

    def run(items, *flags, scenarios=(SCENARIOS,), output="json"):
        write(Path("cluster.json"), listing(*items))
        argv = [*scenarios, "--baseline", "baseline", "--snapshot", "cluster.json", *flags]
        capsys.readouterr()
        code = main(["regress", *map(str, argv), "--runs", "2", "--jobs", "1", "-o", output])
        out, err = capsys.readouterr()
        return code, err if code > 1 else json.loads(out) if output == "json" else out

    return run


def ids(result, status):
    return {entry["finding"]["id"] for entry in result[status]}


def waivers(expires):
    entry = {"workload": "*/web", "reason": "moving", "expires": expires}
    Path("waivers.yaml").write_text(json.dumps({"waivers": [entry]}))
    return "--waivers", "waivers.yaml"


def test_new_names_and_times_make_an_empty_diff(night, first_night):
    code, result = night(clusters.replaced(shop()))

    assert code == 0
    assert [result[key] for key in (*STATUSES, "changes")] == [[]] * 6
    assert "dark:default/Deployment/checkout" in ids(result, "unchanged")
    assert Path("baseline/baseline.json").read_text() == (first_night / "baseline.json").read_text()


def test_cut_to_one_replica_is_named_and_its_command_repeats_it(night, capsys):
    code, result = night(clusters.replaced(clusters.with_one_web_replica(shop())))

    assert code == 1
    assert "dark:default/Deployment/web" in ids(result, "new")
    for entry in result["new"]:
        assert entry["explainedBy"] == ["default/Deployment/web: replicas 3 → 1"]
        main([*shlex.split(entry["command"])[1:], "-o", "json"])
        again = json.loads(capsys.readouterr().out)["findings"]
        assert entry["finding"]["summary"] in [finding["summary"] for finding in again]


def test_budget_that_allows_nothing_is_named_in_every_format(night):
    code, text = night(clusters.with_strict_budget(shop()), "--out", "out", output="text")

    assert code == 1
    assert text.startswith("FAIL")
    files = ("report.html", "report.md", "nightly.json")
    failure = ET.parse("out/junit.xml").find(".//failure")
    for written in (text, failure.text, *(Path("out", name).read_text("utf-8") for name in files)):
        assert "default/PodDisruptionBudget/strict: PDB added (maxUnavailable 0)" in written


def test_longer_downtime_is_worse_only_beyond_the_tolerance(night):
    patient = clusters.with_patient_checkout(shop())

    code, result = night(patient)

    assert code == 1
    (entry,) = result["worse"]
    assert entry["reason"].startswith("downtime")
    assert "for 60 s → " in entry["explainedBy"][0]
    assert night(patient, "--tolerance", "10m")[0] == 0


def test_pass_turned_unknown_is_a_regression(night):
    drain = {"scenarios": ["drain"], "output": "json"}
    unprotected = [item for item in shop() if item["kind"] != "PodDisruptionBudget"]
    assert night(shop(), "--set", "node=a1", **drain)[1]["scenarios"][0]["verdict"] == "PASS"

    code, result = night(unprotected, "--set", "node=a1", **drain)

    assert code == 1
    assert result["scenarios"][0]["verdict"] == "UNKNOWN"
    assert any("PDB removed" in cause for cause in result["new"][0]["explainedBy"])
    assert "not run tonight" in result["notes"][0]


def test_regression_stays_until_it_is_accepted_and_then_can_be_fixed(night):
    cut = clusters.with_one_web_replica(shop())

    codes = [night(cut)[0], night(cut)[0], night(cut, "--update")[0], night(cut)[0]]
    code, result = night(shop())

    assert [*codes, code] == [1, 1, 0, 0, 0]
    assert "dark:default/Deployment/web" in ids(result, "fixed")
    nights = json.loads(Path("baseline/history.json").read_text())["nights"]
    regressed = [each["scenarios"]["lose-any-node"]["regressions"] > 0 for each in nights]
    assert regressed == [False, True, True, True, False, False]


def test_waiver_holds_until_it_expires_even_across_an_update(night):
    cut = clusters.with_one_web_replica(shop())

    code, result = night(cut, *waivers("2999-01-01"), "--update")
    assert (code, result["new"]) == (0, [])
    assert "dark:default/Deployment/web" in ids(result, "waived")
    assert night(cut, *waivers("2999-01-01"))[0] == 0

    code, text = night(cut, *waivers("2001-01-01"), output="text")
    assert code == 1
    assert "expired on 2001-01-01: moving" in text


def test_history_keeps_the_error_against_real_runs(night):
    flags = "--real", GAME_DAY / "real-1", "--out", "out"

    for _ in range(2):
        _, result = night(shop(), *flags, scenarios=[GAME_DAY / "scenario.yaml"])

    assert 0 < result["scenarios"][0]["figures"]["realErrorSeconds"] < 15
    assert 'id="real_error_seconds"' in Path("out/report.html").read_text("utf-8")


def test_folder_may_hold_manifests_waivers_and_a_config_maps_hidden_copies(night):
    for folder in ("suite", "suite/..data"):
        shutil.copytree(SCENARIOS, folder)
    shutil.copy(EXAMPLES / "nightly" / "waivers.yaml", "suite")
    shutil.copy(EXAMPLES / "nightly" / "cronjob.yaml", "suite")

    code, result = night(shop(), scenarios=["suite"])

    assert code == 0
    assert [each["name"] for each in result["scenarios"]] == ["drain-any-node", "lose-any-node"]


def test_baseline_of_release_0_1_still_opens(night):
    shutil.copytree(Path(__file__).with_name("baseline-0.1"), "baseline", dirs_exist_ok=True)

    code, result = night(clusters.with_one_web_replica(shop()))

    assert code == 1
    assert result["new"][0]["explainedBy"][0] == "default/Deployment/web: replicas 3 → 1"
    assert "dark:default/Deployment/checkout" in ids(result, "unchanged")


@pytest.mark.parametrize(
    ("name", "content", "message"),
    [
        ("baseline/baseline.json", '{"format": 2, "other": 1}', "upgrade k8s-twin"),
        ("baseline/baseline.json", '{"format": 1, "scen', "not a baseline"),
        ("baseline/history.json", "[]", "not a history"),
        ("waivers.yaml", "- {id: x, reason: y}", "waivers.yaml:1: [0].expires: needs a value"),
        ("waivers.yaml", "- {id: x, reason: y, expires: soon}", "not a date"),
        ("waivers.yaml", "- {id: x, raeson: y}", 'use "reason"'),
        ("waivers.yaml", "- {reason: y, expires: 2030-01-01}", "waives nothing"),
        ("waivers.yaml", "{format: 2, waivers: []}", "upgrade"),
        ("suite/again.yaml", "{name: lose-any-node, duration: 1m}", "are both named"),
        ("suite/gone.yaml", "steps: [{drain: {node: a9}}]", 'no node "a9"'),
    ],
)
def test_bad_input_is_refused_and_the_baseline_stays(night, name, content, message):
    shutil.copytree(SCENARIOS, "suite")
    flags = waivers("2999-01-01")
    Path(name).write_text(content)
    before = {path: path.read_bytes() for path in Path("baseline").iterdir()}

    code, error = night(shop(), *flags, "--update", scenarios=["suite"])

    assert code == 2
    assert message in error
    assert {path: path.read_bytes() for path in Path("baseline").iterdir()} == before


def test_empty_folder_and_unknown_parameter_are_errors(night):
    Path("empty").mkdir()

    assert "holds no scenario" in night(shop(), scenarios=["empty"])[1]
    assert "no scenario takes" in night(shop(), "--set", "nod=a1")[1]
