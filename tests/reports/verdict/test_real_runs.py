"""What real clusters did earns the verdict recorded for it, on nothing but a plain watch."""

import json
from dataclasses import replace

import pytest

from tests.paths import DISRUPTIONS
from twin.drivers.inputs.cluster import read_snapshot
from twin.reports.folder import read_run
from twin.reports.verdict.judge import judge
from twin.scenarios.loading import load_scenario
from twin.start.base import Base

CASES = sorted(DISRUPTIONS.iterdir())
# A watch on pods and nodes does not show how many replicas these leave wanted.
CHANGES_DESIRED = {"scale", "apply", "delete", "label", "addNode"}


def verdict_of(case):
    return json.loads((case / "grading.json").read_text())["verdict"]


def is_plain(case):
    verbs = {step.action.verb for step in load_scenario(case / "scenario.yaml").steps}
    return verdict_of(case) is not None and not verbs & CHANGES_DESIRED


@pytest.mark.parametrize("case", list(filter(is_plain, CASES)), ids=lambda case: case.name)
def test_real_run(case):
    scenario = load_scenario(case / "scenario.yaml")
    initial = Base(read_snapshot([str(case / "cluster.json.gz")])).initial
    # The snapshot is of the first run's cluster.
    run = replace(read_run(case / "real-1").run, initial=initial, ended_ms=scenario.duration_ms)
    judgement = judge(run, scenario)
    if any("/Job/" in finding.id for finding in judgement.of("unknown")):
        # Nor does it show that a Job has given up.
        assert (judgement.verdict, verdict_of(case)) == ("UNKNOWN", "FAIL")
    else:
        assert judgement.verdict == verdict_of(case)
