"""The twin agrees with every recording of a real cluster, by rules that notice differences."""

import gzip
import re
import shutil
from itertools import pairwise

import pytest

from tests.grading import CASES, SEEDS, SETS, differences, grade_disruption, grade_scheduling
from tests.paths import DISRUPTIONS, RECORDINGS
from twin.drivers.cli.main import main
from twin.reports.folder import read_run

GAME_DAY = DISRUPTIONS / "game-day"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_twin_does_what_the_real_cluster_did(case):
    grade = grade_disruption(case)
    assert grade.holds, "\n".join(grade.notes)


def test_a_large_zone_that_is_mostly_down_loses_a_node_every_100_s_at_most(tmp_path):
    """The turns that are wasted differ from run to run, so only the pace is compared."""
    case = DISRUPTIONS / "zone-large-mostly-down"
    inputs = [case / "scenario.yaml", "--snapshot", case / "cluster.json.gz"]
    for seed in SEEDS:
        out = tmp_path / str(seed)
        main(["run", *map(str, [*inputs, "--assume-none", "pdb", "--seed", seed, "--out", out])])

    def gaps(runs):
        taints = [
            [e.time_ms for e in run.timeline if e.event == "tainted" and "NoExecute" in e.detail]
            for run in runs
        ]
        seconds = [(b - a) / 1000 for times in taints for a, b in pairwise(times)]
        return {round(gap, -1 if gap < 90 else -2) for gap in seconds}

    real = [read_run(folder).run for folder in case.glob("real-*")]
    twin = [read_run(folder).run for folder in tmp_path.iterdir()]
    assert gaps(twin) == gaps(real) == {10, 100, 200}


@pytest.mark.parametrize("folder", SETS, ids=lambda folder: folder.name)
def test_twin_filters_and_scores_as_the_real_scheduler_did(folder):
    grade = grade_scheduling(folder)
    assert grade.holds, "\n".join(grade.notes)


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        pytest.param("timeline.csv", "29.45,", "59.45,", "db ready #1: at 59.5 s", id="late"),
        pytest.param("timeline.csv", "a2,ready", "a2,serving", "db ready: 0 times", id="missing"),
        pytest.param("timeline.csv", "a2,scheduled", "c1,scheduled", "on ['a1', 'c1']", id="place"),
        pytest.param(
            "timeline.csv", "DeletionByTaintManager", "Deleted", "Deleted: 1", id="reason"
        ),
        pytest.param("traffic.csv", ",20,0", ",20,1", "requests failed", id="failed requests"),
    ],
)
def test_grading_notices_a_run_that_differs(tmp_path, file, old, new, complaint):
    reals = sorted(GAME_DAY.glob("real-*"))
    run = shutil.copytree(reals[0], tmp_path / "run")
    assert not list(differences(GAME_DAY, run, reals))

    (run / file).write_text((run / file).read_text().replace(old, new))

    assert complaint in "\n".join(differences(GAME_DAY, run, reals))


def test_recordings_hold_no_credentials_or_paths_of_the_recording_machine():
    private = re.compile(rb'PRIVATE KEY|"token":|"kind": "Secret"|/(var/tmp|home|root)/')
    for path in RECORDINGS.rglob("*.*"):
        data = path.read_bytes()
        assert not private.search(gzip.decompress(data) if path.suffix == ".gz" else data), path
