"""The twin agrees with every recording of a real cluster, by rules that notice differences."""

import gzip
import re
import shutil

import pytest

from tests.grading import CASES, RECORDINGS, SETS, differences, grade_disruption, grade_scheduling

GAME_DAY = RECORDINGS / "disruptions" / "game-day"


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_twin_does_what_the_real_cluster_did(case):
    grade = grade_disruption(case)
    assert grade.holds, "\n".join(grade.notes)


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
