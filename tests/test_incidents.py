"""The twin gives the known outcome of each incident; docs/recordings.md describes the cases."""

import csv
import json

import pytest

from tests.command_line import VERDICTS
from tests.paths import TESTS
from twin.drivers.cli.main import main


@pytest.mark.parametrize("case", sorted((TESTS / "incidents").iterdir()), ids=lambda c: c.name)
def test_twin_gives_the_known_outcome(case, tmp_path):
    wanted = json.loads((case / "case.json").read_text())
    args = [case / arg if (case / arg).is_file() else arg for arg in wanted.get("args", [])]
    inputs = (case / "scenario.yaml", "--snapshot", next(case.glob("cluster.*")), *args)

    verdict = VERDICTS[main(["run", *map(str, inputs), "--out", str(tmp_path)])]

    run = json.loads((tmp_path / "run.json").read_text())
    assert verdict in wanted.get("verdict", [verdict])
    if "blames" in wanted:
        blamed = [each["workload"] for each in run["findings"] if each["severity"] == "error"]
        assert wanted["blames"] in blamed
    figures = {
        "dark": {each["workload"]: each["downtimeSeconds"] for each in run["workloads"]},
        "failed": {each["service"]: each["failures"] for each in run["services"]},
    }
    for key, got in figures.items():
        for subject, (low, high) in wanted.get(key, {}).items():
            assert low <= got.get(subject, 0) <= high
    outcomes = {str(step["number"]): step["outcome"] for step in run["steps"]}
    assert wanted.get("step", {}).items() <= outcomes.items()
    if "ends" in wanted:
        assert wanted["ends"][0] <= run["endedSeconds"] <= wanted["ends"][1]
    if "event" in wanted:
        owner, event, low, high = wanted["event"]
        rows = csv.DictReader((tmp_path / "timeline.csv").read_text().splitlines())
        times = [
            float(row["time"]) for row in rows if (row["owner"], row["event"]) == (owner, event)
        ]
        assert any(low <= time <= high for time in times), times
