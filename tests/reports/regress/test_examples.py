"""The shipped workflow and CronJob are valid, and their commands work."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

from tests.cluster.control_plane import until
from tests.reports.regress.clusters import EXAMPLES, find, shop
from twin.drivers.cli.main import main

NIGHTLY = EXAMPLES / "nightly"


@pytest.fixture(scope="module")
def account(start_control_plane, tmp_path_factory):
    """An API server with the CronJob applied, and a kubeconfig of the CronJob's account."""
    plane = start_control_plane()
    files = "-f", EXAMPLES / "rbac" / "read.yaml", "-f", NIGHTLY / "cronjob.yaml"
    plane.kubectl("apply", "--validate=strict", "--warnings-as-errors", *files)
    for node in find(shop(), "Node", "a"):
        plane.create(
            {**node, "metadata": {key: node["metadata"][key] for key in ("name", "labels")}}
        )
    config = yaml.safe_load(plane.kubeconfig.read_text())
    token = plane.kubectl("create", "token", "nightly", "-n", "k8s-twin").strip()
    for user in config["users"]:
        user["user"] = {"token": token}
    path = tmp_path_factory.mktemp("account") / "kubeconfig"
    path.write_text(yaml.safe_dump(config))
    return plane, path


def test_actionlint_accepts_the_workflow_and_not_a_broken_one(actionlint, tmp_path):
    workflow = NIGHTLY / "github-workflow.yaml"
    broken = tmp_path / "broken.yaml"
    broken.write_text(workflow.read_text().replace("inputs.update", "inputs.updat"))

    assert subprocess.run([actionlint, workflow], check=False).returncode == 0
    assert subprocess.run([actionlint, broken], check=False).returncode == 1


def test_workflows_commands_write_a_baseline_and_a_summary(account, tmp_path):
    steps = yaml.safe_load((NIGHTLY / "github-workflow.yaml").read_text())["jobs"]["regress"][
        "steps"
    ]
    scripts = [step["run"] for step in steps if step.get("name") in {"Take a snapshot", "Rehearse"}]
    (tmp_path / "nightly").mkdir()
    for name in ("scenarios", "waivers.yaml"):
        (tmp_path / "nightly" / name).symlink_to(NIGHTLY / name)
    variables = {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "KUBECONFIG_READ": account[1].read_text(),
        "RUNNER_TEMP": str(tmp_path),
        "GITHUB_STEP_SUMMARY": str(tmp_path / "summary.md"),
        "UPDATE": "",
    }

    script = "\n".join(scripts)
    subprocess.run(["bash", "-ec", script], cwd=tmp_path, env=os.environ | variables, check=True)

    assert (tmp_path / "summary.md").read_text().startswith("## PASS: Wrote the baseline")
    assert (tmp_path / "nightly/baseline/baseline.json").is_file()
    assert (tmp_path / "report/report.html").is_file()


def test_cronjobs_pod_is_admitted_and_its_command_works_with_its_rights(account, tmp_path):
    plane, kubeconfig = account
    plane.start_controllers("job")
    plane.kubectl("create", "job", "tonight", "--from=cronjob/nightly", "-n", "k8s-twin")
    (pod,) = until(lambda: plane.get("/api/v1/namespaces/k8s-twin/pods")["items"])
    (container,) = pod["spec"]["containers"]
    folders = {"/scenarios": NIGHTLY / "scenarios", "/data": tmp_path}
    assert folders.keys() <= {mount["mountPath"] for mount in container["volumeMounts"]}
    argv = container["command"][1:]
    for mount, folder in folders.items():
        argv = [str(folder) + w[len(mount) :] if w.startswith(mount) else w for w in argv]

    assert main([*argv, "--kubeconfig", str(kubeconfig)]) == 0

    assert (tmp_path / "baseline/baseline.json").is_file()
    assert (tmp_path / "report/junit.xml").is_file()
