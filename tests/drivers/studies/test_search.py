"""`twin search` finds and shrinks planted weaknesses, and nothing in a sound cluster."""

import pytest

from tests.drivers.studies import clusters as c
from tests.drivers.studies.planted import WEAKNESSES, plant
from tests.paths import DISRUPTIONS
from twin.drivers.simulated.rehearse import rehearse
from twin.drivers.studies.runner import Runner
from twin.drivers.studies.search.hunting import Budget, search
from twin.scenarios.loading import parse_scenario_file

BUDGET = Budget(runs=300, failures=1)


@pytest.mark.parametrize("name", WEAKNESSES)
def test_planted_weakness_is_found_and_shrunk(tmp_path, name):
    weakness = WEAKNESSES[name]
    _, prepared, setting = plant(tmp_path, weakness)

    (failure,) = search(Runner(prepared), setting, BUDGET).failures

    written = parse_scenario_file(failure.scenario.encode(), failure.file).fill()
    again = rehearse(prepared, written)
    assert again.verdict == "FAIL"
    assert failure.findings[0].id in {finding.id for finding in again.findings}
    assert failure.findings[0].workload.endswith(f"/{weakness.victim}")
    assert len(written.steps) == weakness.faults
    for step in written.steps:
        rest = tuple(other for other in written.steps if other is not step)
        assert rehearse(prepared, written.model_copy(update={"steps": rest})).verdict == "PASS"


def test_sound_cluster_gives_what_was_covered_and_no_promise(tmp_path, cli):
    path, prepared, setting = plant(tmp_path)

    found = search(Runner(prepared), setting, BUDGET)

    assert (found.verdict, found.coverage.runs) == ("PASS", BUDGET.runs)
    assert all(tried == total for tried, total in found.coverage.alone.values())
    assert found.coverage.combinations > 50
    code, text = cli("search", "--snapshot", path, "--budget=0.2s", "--jobs=1")
    assert (code, "does not show that the rest is safe" in text) == (0, True)


def test_written_failures_play_with_twin_run(tmp_path, study, cli):
    snapshot = "--snapshot", DISRUPTIONS / "game-day" / "cluster.json.gz"

    code, found = study("search", *snapshot, "--budget=120", "--out", tmp_path)

    assert code == 1
    assert len({failure["findings"][0]["id"] for failure in found["failures"]}) == len(
        found["failures"]
    )
    for failure in found["failures"]:
        assert cli("run", tmp_path / failure["file"], *snapshot)[0] == 1


def test_runs_that_cannot_be_judged_make_it_unknown_and_control_planes_are_left_alone(
    tmp_path, study
):
    master = c.node("master", labels={c.CONTROL_PLANE: ""})
    path = c.write(
        tmp_path / "cluster.json", [master, *c.nodes(5), c.workload("web", 3, c.apart("web"))]
    )

    code, found = study("search", "--snapshot", path, "--faults=drain", "--max-faults=1")

    assert (code, found["endedBecause"], found["coverage"]["alone"]) == (
        3,
        "exhausted",
        {"drain": [5, 5]},
    )
    assert [each["name"] for each in found["skipped"]] == ["master"]


def test_cluster_that_fails_untouched_is_reported_as_that(tmp_path):
    prepared = c.prepared_of(c.write(tmp_path / "cluster.json", [*c.nodes(4), c.workload("web")]))
    setting = c.scenario(expect=[{"workload": "deploy/web", "minReady": 4}])

    found = search(Runner(prepared), setting)

    assert (found.ended_because, [failure.steps for failure in found.failures]) == ("noFault", [()])
