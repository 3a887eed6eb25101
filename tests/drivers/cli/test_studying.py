"""What the study commands share: `twin run` as a sweep, and odd names in their reports."""

import gzip
import json
import multiprocessing
import os
import signal
import sys
from contextlib import suppress
from pathlib import Path

import pytest

from tests.twin import builders as b
from twin.drivers.studies.trials import Worker

HOSTILE = "=1|<script>alert(7)</script>"


def test_run_sweeps_a_scenario_with_each_unless_a_target_is_set(twin):
    Path("s.yaml").write_text(
        "each: node\nparams: {node: null, timeout: 5m}\n"
        'steps: [{drain: {node: "${node}", timeout: "${timeout}"}}]'
    )
    run = ("run", "s.yaml", "--snapshot", b.GAME_DAY, "--seed", 1, "-o", "json")
    assert json.loads(twin(*run, "--set", "timeout=4m")[1])["study"] == "sweep"
    assert json.loads(twin(*run, "--set", "node=a1")[1])["source"] == "twin"


@pytest.mark.parametrize(
    "command",
    [
        ("sweep", "node-failure", "--each", "node"),
        ("fix", "node-failure", "--set", f"node={HOSTILE}"),
        ("plan",),
    ],
    ids=lambda command: command[0],
)
def test_a_study_takes_names_as_the_snapshot_spells_them(twin, command):
    text = gzip.decompress(b.GAME_DAY.read_bytes()).decode()
    text = text.replace('"b1"', json.dumps(HOSTILE)).replace("checkout", "[red]checkout")
    Path("c.json").write_text(text)
    code, _, err = twin(*command, "--snapshot", "c.json", "--seed", 1, "--jobs", 1, "--out", "o")
    assert code in (0, 1), err
    page = Path("o/report.html").read_text()
    assert "[red]checkout" in page
    assert "<script>alert(7)" not in page


@pytest.mark.skipif(sys.platform != "linux", reason="only forked workers inherit the patch")
@pytest.mark.usefixtures("ctrl_c")
def test_ctrl_c_ends_the_workers_and_frees_the_folder(twin, monkeypatch):
    parent = os.getpid()

    def press(worker, trials):
        with suppress(FileExistsError):
            Path("pressed").touch(exist_ok=False)
            os.kill(parent, signal.SIGINT)
        signal.raise_signal(signal.SIGINT)

    sweep = ("sweep", "node-failure", "--each", "zone", "--snapshot", b.GAME_DAY, "--seed", 1)
    with monkeypatch.context() as patch:
        patch.setattr(Worker, "perform", press)
        code, _, err = twin(*sweep, "--jobs", 2, "--out", "o")
    assert (code, err.splitlines()[-1]) == (130, "interrupted")
    assert not multiprocessing.active_children()
    assert twin("run", "idle", "--snapshot", b.GAME_DAY, "--seed", 1, "--out", "o")[0] == 0
