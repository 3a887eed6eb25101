"""On every recording and example, all readers of a timeline agree, and none goes by its prose."""

import csv
from dataclasses import replace
from functools import cache
from typing import get_args

import pytest

from tests.grading import CASES
from tests.paths import ROOT
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.simulated.prepared import prepare, simulate
from twin.events import EventName, Reason
from twin.reports.downtime.split import split_downtime
from twin.reports.folder import read_run
from twin.reports.folder.tables import read_timeline, write_timeline
from twin.reports.timeline.bare import complete
from twin.reports.verdict.judge import judge
from twin.scenarios.loading import load_scenario

FOLDERS = [*CASES, *sorted(ROOT.glob("examples/[lm]*/*"))]
EVENTS = {name for kind in get_args(EventName) for name in get_args(kind)}
FORCED_UPGRADE = """
duration: 10m
steps: [{at: 10s, upgradeNodes: {node: a1, drainTimeout: 50s, onTimeout: force, maxSurge: 0}}]
"""
GUARDED_BARE_POD = """
{apiVersion: v1, kind: Node, metadata: {name: a1}, status: {allocatable: {cpu: 4, pods: 110}}}
---
apiVersion: v1
kind: Pod
metadata: {name: solo, labels: {app: solo}}
spec: {containers: [{name: main, image: solo}]}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: solo}
spec: {minAvailable: 1, selector: {matchLabels: {app: solo}}}
"""

every_case = pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)


@cache
def rehearsed(folder):
    """Return the scenario and its runs: the twin's on seeds 1 to 5, then the real ones."""
    scenario = load_scenario(folder / "scenario.yaml")
    prepared = prepare(read_snapshot([next(folder.glob("cluster.*"))]))
    runs = [simulate(prepared, scenario, seed) for seed in range(1, 6)]
    real = [complete(read_run(each).run, runs[0]) for each in sorted(folder.glob("real-*"))]
    return scenario, runs + real


def dark_seconds(run, scenario):
    """Return the seconds dark by workload, as the verdict has them and as the split does."""
    judged = {each.workload: each.downtime_seconds for each in judge(run, scenario).workloads}
    split = {each.workload: each.downtime_ms / 1000 for each in split_downtime(run)}
    return [{ref: seconds for ref, seconds in each.items() if seconds} for each in (judged, split)]


@every_case
def test_the_split_has_the_verdicts_dark_seconds(folder):
    scenario, runs = rehearsed(folder)
    for run in runs:
        judged, split = dark_seconds(run, scenario)
        assert split == judged, (run.source, run.seed)


def test_a_bare_pod_that_a_forced_upgrade_deletes_is_dark_by_both(tmp_path):
    (tmp_path / "scenario.yaml").write_text(FORCED_UPGRADE)
    (tmp_path / "cluster.yaml").write_text(GUARDED_BARE_POD)
    scenario, (run, *_) = rehearsed(tmp_path)

    judged, split = dark_seconds(run, scenario)

    assert split == judged == {"default/Pod/solo": pytest.approx(540, abs=5)}
    assert "has no controller" in split_downtime(run)[0].reasons["pending"]
    assert "drain-forced" in {finding.code for finding in judge(run, scenario).findings}
    assert_no_rule_reads_prose(run, scenario)
    assert_format_1_gets_its_reasons(run, tmp_path / "timeline.csv")


def assert_no_rule_reads_prose(run, scenario):
    def decided(run):
        judgement = judge(run, scenario)
        return judgement.verdict, [
            (f.id, f.severity, f.category, f.fix) for f in judgement.findings
        ]

    messages = ("unschedulable", "createRefused")
    reworded = [
        event._replace(cause="why", detail="what" if event.event in messages else event.detail)
        for event in run.timeline
    ]
    assert decided(replace(run, timeline=reworded)) == decided(run)


@every_case
def test_rewording_every_message_changes_no_finding(folder):
    scenario, runs = rehearsed(folder)
    assert_no_rule_reads_prose(runs[0], scenario)


def assert_format_1_gets_its_reasons(run, path):
    write_timeline(path, run.timeline)
    rows = list(csv.reader(path.read_text().splitlines()))
    assert rows[0][-1] == "reason"
    with path.open("w", newline="") as file:
        csv.writer(file).writerows(row[:-1] for row in rows)
    # The release knew no scratch space, and its timelines go on counting every emptyDir.
    wanted = [e._replace(reason="") if e.reason == "Scratch" else e for e in run.timeline]
    assert read_timeline(path) == wanted


@every_case
def test_a_timeline_without_the_reason_column_reads_as_one_with_it(folder, tmp_path):
    _, runs = rehearsed(folder)
    assert_format_1_gets_its_reasons(runs[0], tmp_path / "timeline.csv")


@pytest.mark.parametrize("code", sorted({*EVENTS, *get_args(Reason)} - {""}))
def test_the_manual_explains_each_event_and_reason(code):
    assert f"`{code}`" in (ROOT / "docs/run-folder.md").read_text()
