"""The GitHub Action is valid, and its script gives each verdict its outcome."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.paths import ROOT
from tests.twin import builders as b

ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["id"]: step for step in ACTION["runs"]["steps"]}
EXAMPLE = (ROOT / "examples/pull-request/github-workflow.yaml").read_text()
ODD_NAME = "-my $(touch ran) 'change'; *.yaml"
CLONES = b.deployment("new") | {"apiVersion": "apps.kruise.io/v1alpha1", "kind": "CloneSet"}


@pytest.fixture
def lint(actionlint, tmp_path):
    """Lints a workflow in a repository that has the action where the example checks it out."""
    for folder in (".git", ".github/workflows", ".k8s-twin"):
        (tmp_path / folder).mkdir(parents=True)
    shutil.copy(ROOT / "action.yml", tmp_path / ".k8s-twin")

    def run(workflow):
        (tmp_path / ".github/workflows/check.yaml").write_text(workflow)
        argv = actionlint, "-shellcheck", actionlint.with_name("shellcheck")
        done = subprocess.run(argv, cwd=tmp_path, capture_output=True, text=True, check=False)
        return done.stdout + done.stderr

    return run


def test_the_example_uses_only_what_the_action_has(lint):
    assert lint(EXAMPLE) == ""
    assert 'input "file" is not defined' in lint(EXAMPLE.replace("files:", "file:"))
    assert '"page" is not defined' in lint(EXAMPLE.replace("outputs.report", "outputs.page"))


def test_the_actions_own_steps_pass_as_a_workflow(lint):
    """actionlint does not look into the steps of a composite action."""
    inputs = {name: {"type": "string"} for name in ACTION["inputs"]}
    outputs = {name: each["value"] for name, each in ACTION["outputs"].items()}
    job = {"runs-on": "ubuntu-latest", "outputs": outputs, "steps": list(STEPS.values())}
    lifted = json.dumps({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"audit": job}})

    assert lint(lifted) == ""
    assert "SC2086" in lint(lifted.replace('\\"$SOURCE\\"', "$SOURCE"))
    assert '"file" is not defined' in lint(lifted.replace("inputs.files", "inputs.file"))
    assert not any("${{" in step["run"] for step in STEPS.values())


def test_the_manual_lists_every_input_and_output():
    manual = (ROOT / "docs/github-action.md").read_text()
    assert [n for n in (*ACTION["inputs"], *ACTION["outputs"]) if f"`{n}`" not in manual] == []


@pytest.fixture
def audit(tmp_path):
    """Runs the audit's step as a runner does. Returns its exit code, outputs and summary."""
    web = b.deployment("web", 2, affinity=b.apart("web"))
    objects = [*b.THREE_NODES, web, b.service("web"), b.budget("web", maxUnavailable=1)]
    (tmp_path / "the cluster.json").write_text(json.dumps(objects))
    (tmp_path / "profile.yaml").write_text("assumeNone: [pdb]")
    (tmp_path / "same.yaml").write_text(json.dumps(b.service("web")))

    def run(change, twin=None, **given):
        (tmp_path / ODD_NAME).write_text(json.dumps(change))
        values = {f"inputs.{name}": each.get("default") for name, each in ACTION["inputs"].items()}
        files = f"same.yaml\r\n\n  {ODD_NAME}\n"
        given = {"snapshot": "the cluster.json", "files": files, "profile": "profile.yaml"} | given
        values |= {f"inputs.{name.replace('_', '-')}": value for name, value in given.items()}
        values["steps.install.outputs.twin"] = twin or str(Path(sys.executable).with_name("twin"))
        env = {
            name: re.sub(r"\$\{\{ (.*) \}\}", lambda found: values[found[1]], text)
            for name, text in STEPS["audit"]["env"].items()
        }
        output, summary = tmp_path / "output", tmp_path / "summary"
        output.write_text("")
        summary.write_text("earlier\n")
        env |= {"GITHUB_OUTPUT": output, "GITHUB_STEP_SUMMARY": summary, "RUNNER_TEMP": tmp_path}
        argv = "bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", STEPS["audit"]["run"]
        done = subprocess.run(argv, cwd=tmp_path, env={**os.environ, **env}, check=False)
        assert not (tmp_path / "ran").exists()
        outputs = dict(line.split("=", 1) for line in output.read_text().splitlines())
        return done.returncode, outputs, summary.read_text()

    return run


@pytest.mark.parametrize(
    ("change", "inputs", "code", "verdict"),
    [
        (b.budget("web", maxUnavailable="50%"), {"namespace": "default"}, 0, "PASS"),
        (b.budget("web", maxUnavailable=0), {"fail_on_unknown": "false"}, 1, "FAIL"),
        (CLONES, {}, 3, "UNKNOWN"),
        (CLONES, {"fail_on_unknown": "false"}, 0, "UNKNOWN"),
    ],
)
def test_each_verdict_sets_the_outputs_and_the_jobs_outcome(audit, change, inputs, code, verdict):
    found, outputs, summary = audit(change, **inputs)

    assert (found, outputs["verdict"]) == (code, verdict)
    assert re.match(rf"earlier\n#+ .*{verdict}", summary)
    assert "<html" in Path(outputs["report"]).read_text()
    assert json.loads(Path(outputs["json"]).read_text())["verdict"] == verdict


def test_a_bad_manifest_fails_the_job_and_says_why(audit):
    code, outputs, summary = audit(b.deployment("web", "many"), fail_on_unknown="false")

    assert (code, outputs) == (2, {"verdict": "ERROR"})
    assert "spec.replicas" in summary


@pytest.mark.parametrize("inputs", [{"snapshot": " \n"}, {"files": ""}, {"fail_on_unknown": "no"}])
def test_a_bad_input_fails_the_job_before_twin_starts(audit, inputs):
    assert audit({}, twin="true", **inputs) == (2, {"verdict": "ERROR"}, "earlier\n")


@pytest.mark.parametrize(("program", "code"), [("true", 4), ("false", 1)])
def test_a_program_that_says_nothing_gives_no_verdict(audit, program, code):
    assert audit({}, twin=program)[:2] == (code, {"verdict": "ERROR"})
