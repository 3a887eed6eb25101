"""A study's folder of release 0.1.0 is still a valid `--out`, and its files are valid inputs."""

import json
from pathlib import Path

import pytest

INPUTS = "--snapshot inputs/snapshot.json.gz --profile inputs/profile.yaml --seed 1"
STUDIES = {
    "sweep": "sweep drain --each node",
    "search": "search --budget 10 --max-failures 1",
    "fix": "fix inputs/scenario.yaml",
    "plan": "plan --surge 1",
}


@pytest.mark.parametrize("study", STUDIES)
def test_study_runs_again_into_its_folder_and_reuses_no_result_of_the_other_build(
    twin, study, monkeypatch
):
    monkeypatch.chdir(study)
    results, answer = Path("results.jsonl"), Path(f"{study}.json")
    header, before = results.read_text().partition("\n")[0], json.loads(answer.read_text())
    command = f"{STUDIES[study]} {INPUTS} --jobs 1 --out ."

    code, _, err = twin(command)

    after = json.loads(answer.read_text())
    assert (code, after["verdict"]) == (int(before["verdict"] == "FAIL"), before["verdict"]), err
    assert after.keys() >= before.keys()
    assert "Resumed" not in err
    assert header not in results.read_text()
    assert "Resumed" in twin(command)[2]


def test_failure_that_a_search_found_still_fails(twin, monkeypatch):
    monkeypatch.chdir("search")
    code, out, _ = twin(f"run failure-1.yaml {INPUTS} -o json")
    assert (code, json.loads(out)["findings"][0]["id"]) == (1, "dark:default/Deployment/web")


@pytest.mark.parametrize(
    ("folder", "change"), [("fix", "fix.yaml"), ("fix-more-nodes", "more-nodes.yaml")]
)
def test_fix_still_turns_fail_into_pass(twin, folder, change, monkeypatch):
    monkeypatch.chdir(folder)
    assert twin(f"run inputs/scenario.yaml {INPUTS}")[0] == 1
    assert twin(f"run inputs/scenario.yaml {INPUTS} -f {change}")[0] == 0


def test_plan_still_passes_with_all_of_its_steps(twin, monkeypatch):
    monkeypatch.chdir("plan")
    code, out, _ = twin(f"run plan.yaml {INPUTS} -o json")
    assert code == 0
    assert [step["outcome"] for step in json.loads(out)["steps"]] == ["finished"] * 7
