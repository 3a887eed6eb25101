"""The answer is the same wherever the runs are made, and an interrupted study resumes."""

import json
import os
import signal
import subprocess
import sys
from contextlib import ExitStack

import pytest

from tests.cluster.control_plane import until
from tests.command_line import TWIN
from tests.drivers.studies import clusters as c
from tests.drivers.studies.planted import WEAKNESSES, plant
from tests.paths import DISRUPTIONS
from twin.drivers.studies.distributed import Dask
from twin.drivers.studies.executors import InProcess, Processes
from twin.drivers.studies.results import code_digest
from twin.drivers.studies.runner import Runner
from twin.drivers.studies.search.hunting import Budget, search
from twin.drivers.studies.sweep import sweep
from twin.reports.render.formats import render
from twin.reports.studies.sweep_brief import sweep_brief
from twin.scenarios.loading import read_scenario_file

GAME_DAY = DISRUPTIONS / "game-day" / "cluster.json.gz"
PATIENCE_S = 180
SWEEP = "sweep", "node-failure", "--each=node", "--snapshot", GAME_DAY


@pytest.fixture(scope="module")
def prepared(tmp_path_factory):
    return plant(tmp_path_factory.mktemp("planted"), WEAKNESSES["one replica"])[1]


def swept(prepared, executor, meter=None):
    try:
        runner, file = Runner(prepared, executor, meter=meter), read_scenario_file("node-failure")
        return render(
            sweep_brief(sweep(runner, file, each="node", seeds=[1, 2], count_spare=True)), "json"
        )
    finally:
        executor.shutdown()


class KillsHalfway:
    label, total = "", None

    def __init__(self, process):
        self._process, self._done = process, 0

    @property
    def done(self):
        return self._done

    @done.setter
    def done(self, value):
        self._done = value
        if value >= self.total / 2:
            self._process.kill()


@pytest.fixture
def dask(tmp_path):
    """A scheduler and two workers on loopback: its address, and the workers' processes."""
    with ExitStack() as stack:

        def start(program, *argv, hash_seed=0):
            command = sys.executable, "-m", f"distributed.cli.{program}", "--host=127.0.0.1"
            quiet = "--no-dashboard", "--dashboard-address=127.0.0.1:0"
            env = os.environ | {"PYTHONHASHSEED": str(hash_seed), "TMPDIR": str(tmp_path)}
            process = subprocess.Popen(
                [*command, *quiet, *argv], env=env, stderr=subprocess.DEVNULL
            )
            stack.callback(process.wait)
            stack.callback(process.kill)
            return process

        file = tmp_path / "scheduler.json"
        start("dask_scheduler", "--port=0", f"--scheduler-file={file}")
        flags = f"--scheduler-file={file}", "--no-nanny", "--nthreads=2"
        workers = [start("dask_worker", *flags, hash_seed=number) for number in (1, 2)]
        until(lambda: file.exists() and file.read_text().endswith("}"), PATIENCE_S)
        yield json.loads(file.read_text())["address"], workers


def test_one_process_several_and_dask_with_a_worker_killed_give_one_answer(prepared, dask):
    address, workers = dask
    alone = swept(prepared, InProcess(prepared))
    assert json.loads(alone)["verdict"] == "FAIL"
    assert swept(prepared, Processes(prepared, 3)) == alone

    executor = Dask(prepared, address)
    until(lambda: executor.workers == 2, PATIENCE_S)
    assert swept(prepared, executor, KillsHalfway(workers[0])) == alone
    assert workers[0].wait() == -signal.SIGKILL


def test_a_search_takes_the_same_course_on_any_number_of_workers(prepared):
    processes = Processes(prepared, 2)
    several = search(Runner(prepared, processes), budget=Budget(60))
    processes.shutdown()

    assert several.failures
    assert several == search(Runner(prepared), budget=Budget(60))


def test_ctrl_c_keeps_the_finished_runs_and_a_rerun_resumes(tmp_path, study):
    argv = *SWEEP, "--runs=60", "--out", tmp_path
    results = tmp_path / "results.jsonl"
    with subprocess.Popen(
        [*TWIN, *argv, "--jobs=2"],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler),
    ) as process:
        until(lambda: results.exists() and results.read_text().count("\n") > 10, PATIENCE_S)
        os.killpg(process.pid, signal.SIGINT)
        shown, said = process.communicate()
    assert (process.returncode, "Traceback" in said) == (130, False)
    assert not shown.startswith("PASS")
    kept = results.read_text()
    assert 10 < kept.count("\n") < 240

    assert study(*argv) == study(*argv[:-2])
    # A header, the run that counts spare nodes, and each target on each seed once.
    assert results.read_text().startswith(kept)
    assert results.read_text().count("\n") == 2 + 4 * 60


@pytest.mark.parametrize("what", ["snapshot", "profile", "parameter", "applied file", "change"])
def test_results_of_other_inputs_are_never_reused(tmp_path, study, what):
    def inputs(other):
        def unless(name, usual, changed):
            return changed if other and what == name else usual

        def scaling(file, name):
            patch = c.item("apps/v1", "Deployment", name, spec={"replicas": unless(file, 3, 1)})
            return c.write(tmp_path / f"{file}.json", [patch])

        web = c.workload("web", unless("snapshot", 3, 1), c.apart("web"))
        others = [c.workload(name, 3, c.apart(name)) for name in ("api", "db")]
        snapshot = c.write(tmp_path / "cluster.json", [*c.nodes(4), web, *others])
        grace = unless("profile", "50s", "5m")
        (tmp_path / "profile.yaml").write_text(f"settings: {{nodeMonitorGracePeriod: {grace}}}")
        body = {
            "params": {"node": None, "limit": None},
            "steps": [
                {"apply": {"file": scaling("applied file", "api")}},
                {"at": 60, "failNode": {"node": "${node}"}},
            ],
            "expect": [{"workload": "deploy/web", "minServing": 1, "recoversWithin": "${limit}"}],
        }
        (tmp_path / "s.yaml").write_text(json.dumps(body))
        flags = "--profile", tmp_path / "profile.yaml", "-f", scaling("change", "db"), "--seed=1"
        limit = f"--set=limit={unless('parameter', '8m', '1m')}"
        return "sweep", tmp_path / "s.yaml", "--each=node", "--snapshot", snapshot, limit, *flags

    assert study(*inputs(other=False), "--out", tmp_path / "out")[0] == 0
    resumed = study(*inputs(other=True), "--out", tmp_path / "out")

    assert resumed[0] == 1
    assert resumed == study(*inputs(other=True))


def test_a_line_cut_short_is_made_again_and_a_newer_format_is_refused(tmp_path, study, cli):
    argv = *SWEEP, "--seed=1", "--out", tmp_path
    whole, results = study(*argv), tmp_path / "results.jsonl"
    results.write_text(results.read_text()[:-50])
    assert study(*argv) == whole

    results.write_text('{"format": 2, "inputs": ""}\n')
    code, said = cli(*argv)
    assert (code, "newer k8s-twin" in said) == (2, True)


@pytest.mark.parametrize("file", ["simulation.py", "reports/words.py", "drivers/cli/main.py"])
def test_a_change_to_any_layer_is_another_build(tmp_path, monkeypatch, file):
    # As in a checkout, the outer layers are links.
    for layer in ("reports", "drivers/cli", "twin"):
        (tmp_path / layer).mkdir(parents=True)
    for layer in ("reports", "drivers"):
        (tmp_path / "twin" / layer).symlink_to(tmp_path / layer)
    monkeypatch.setattr("twin.errors.__file__", str(tmp_path / "twin" / "errors.py"))
    digests = set()
    for source in ("old", "new"):
        (tmp_path / "twin" / file).write_text(source)
        digests.add(code_digest.__wrapped__())
    assert len(digests) == 2
