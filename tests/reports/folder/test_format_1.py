"""format-1/ was written by release 0.1.0, less its report, and must open in every later one."""

import shutil
from pathlib import Path

from twin.drivers.cli.main import main
from twin.reports.folder import read_rehearsal
from twin.reports.verdict.judge import judge
from twin.scenarios.loading import load_scenario

KEPT = Path(__file__).with_name("format-1")


def test_it_opens_with_its_verdict_and_figures():
    rehearsal = read_rehearsal(KEPT)
    assert (rehearsal.name, rehearsal.verdict) == ("drain-single-replica", "FAIL")
    assert [run.seed for run, _ in rehearsal.runs] == [2, 1]
    run, judgement = rehearsal.worst
    assert judgement.workloads[0].downtime_seconds == 20.579
    assert (len(run.timeline), len(run.traffic)) == (13, 50)


def test_its_evidence_can_be_judged_again():
    run, stored = read_rehearsal(KEPT).worst
    again = judge(run, load_scenario(KEPT / "inputs/scenario.yaml"))
    assert [finding.id for finding in again.findings] == [finding.id for finding in stored.findings]
    assert again.workloads[0].outages == stored.workloads[0].outages


def test_its_inputs_run_again_into_its_place(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(KEPT, tmp_path / "run"))
    inputs = "inputs/scenario.yaml --snapshot inputs/snapshot.json.gz --profile inputs/profile.yaml"
    assert main(["run", *inputs.split(), "--seed", "7", "--out", "."]) == 1
    assert [run.seed for run, _ in read_rehearsal(".").runs] == [7]
