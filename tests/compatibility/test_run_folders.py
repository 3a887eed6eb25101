"""Run folders of release 0.1.0, from the twin and from a live cluster, open in every command."""

import csv
import json
from pathlib import Path

import pytest

from tests.command_line import VERDICTS
from twin.reports.folder import read_run
from twin.reports.verdict.judge import judge
from twin.scenarios.loading import load_scenario

TWINS = ["run-forced-upgrade", "run-with-change", "run-with-files", "game-day/forecast"]
ALL = [*TWINS, "recording", "game-day"]
# The keys of run.json that the release's own `twin report -o json` left out.
NEVER_PRINTED = {"command", "context", "targetSeed"}


def summary(folder):
    return json.loads(Path(folder, "run.json").read_text())


def ids(document):
    return [finding["id"] for finding in document["findings"]]


def holds(new, old):
    """Whether `new` has every value of `old`. A later release may add keys."""
    if isinstance(old, dict):
        return all(key in new and holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


@pytest.mark.parametrize("folder", ALL)
def test_report_gives_all_that_the_run_stored(twin, folder):
    stored = {key: value for key, value in summary(folder).items() if key not in NEVER_PRINTED}

    code, out, _ = twin("report -o json", folder)

    shown = json.loads(out)
    assert VERDICTS.get(code) == stored["verdict"]
    assert [key for key, value in stored.items() if not holds(shown.get(key), value)] == []
    assert stored["scenario"] in Path(folder, "report.html").read_text()


@pytest.mark.parametrize("folder", ALL)
def test_every_row_is_read_and_is_judged_as_it_was(twin, folder):
    with Path(folder, "timeline.csv").open() as file:
        rows = [(row["name"], row["event"], row["cause"]) for row in csv.DictReader(file)]
    stored = read_run(folder)

    again = judge(stored.run, load_scenario(Path(folder, "inputs/scenario.yaml")))

    assert [(row.name, row.event, row.cause) for row in stored.run.timeline] == rows
    assert [finding.id for finding in again.findings] == ids(summary(folder))
    figures = [
        [(each.workload, each.min_serving, each.downtime_seconds) for each in judgement.workloads]
        for judgement in (again, stored.judgement)
    ]
    assert figures[0] == figures[1]


def test_forced_drain_is_found_though_the_timeline_has_no_reason_column(twin):
    folder = Path("run-forced-upgrade")
    assert "reason" not in (folder / "timeline.csv").read_text().partition("\n")[0]

    again = judge(read_run(folder).run, load_scenario(folder / "inputs/scenario.yaml"))

    (finding,) = again.findings
    assert finding.code == "drain-forced"
    assert finding.objects == ("default/PodDisruptionBudget/web",)


@pytest.mark.parametrize("folder", TWINS)
def test_stored_command_runs_again_into_the_same_folder(twin, folder, monkeypatch):
    monkeypatch.chdir(folder)
    stored = summary(".")

    code, _, err = twin(stored["command"].removeprefix("twin"), "--out", ".")

    again = summary(".")
    assert VERDICTS.get(code) == stored["verdict"], err
    assert Path("report.html").exists()
    assert ids(again) == ids(stored)
    workloads = [{each["workload"] for each in run["workloads"]} for run in (again, stored)]
    assert workloads[0] == workloads[1]
    assert Path("rollout").is_dir() == Path("without").is_dir() == ("change" in stored)


def test_game_day_is_compared_with_its_forecast_into_an_earlier_comparison(twin):
    code, out, _ = twin("compare game-day/forecast game-day --out comparison -o json")
    assert code == 0
    assert json.loads(Path("comparison/comparison.json").read_text()) == json.loads(out)


def test_recording_is_replayed_with_the_taints_value_and_the_applied_manifest(twin):
    assert twin("replay recording --seed 1 --out replay")[0] == 0
    scenario = Path("replay/inputs/scenario.yaml").read_text()
    for words in ("taint: repair=now:NoSchedule", "replicas: 3", "file: applied/1.yaml"):
        assert words in scenario


def test_live_runs_calibrate_a_profile_that_was_calibrated_before(twin):
    assert twin("calibrate recording game-day --profile calibrated.yaml --out new.yaml")[0] == 0
    profile = Path("new.yaml").read_text()
    assert "podStartLatency" in profile
    assert "readyAfter: 20.2s..20.3s" in profile
