"""A command has its `--out` to itself."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.paths import DISRUPTIONS
from tests.twin import builders as b
from twin.drivers.cli.inputs import ClusterFlags
from twin.reports.folder import read_run, staged

CLUSTER = ("--snapshot", b.GAME_DAY, "--seed", 1)
REAL = DISRUPTIONS / "drain-zonal-volume/real-1"
TOLD = "error: o: another run is writing there; wait for it, or choose another\n"


@pytest.mark.parametrize(
    "command",
    [
        ("run", "idle", *CLUSTER),
        ("sweep", "node-failure", "--each", "zone", *CLUSTER),
        ("audit", *CLUSTER),
        ("regress", "idle", "--baseline", "nightly", *CLUSTER),
        ("compare", REAL, REAL),
        ("record", "--kubeconfig", "none"),
        ("demo",),
    ],
    ids=lambda command: command[0],
)
def test_a_folder_that_another_run_is_writing_is_refused_and_left_alone(twin, command):
    with staged(Path("o")) as folder, ThreadPoolExecutor(1) as other:
        (folder / "first").write_text("whole")
        assert other.submit(twin, *command, "--out", "o").result() == (2, "", TOLD)
    assert Path("o/first").read_text() == "whole"


def test_the_folder_is_held_from_before_the_cluster_is_read(twin, monkeypatch):
    load, told = ClusterFlags.load_prepared, []

    def race(flags):
        monkeypatch.setattr(ClusterFlags, "load_prepared", load)
        with ThreadPoolExecutor(1) as other:
            told.append(other.submit(twin, "run", "idle", *CLUSTER[:3], 2, "--out", "o").result())
        return load(flags)

    monkeypatch.setattr(ClusterFlags, "load_prepared", race)
    Path("o/.twin-writing-left/new").mkdir(parents=True)
    assert twin("run", "idle", *CLUSTER, "--out", "o")[0] == 0
    assert told == [(2, "", TOLD)]
    assert read_run("o").run.seed == 1
    assert not list(Path("o").glob(".twin-writing-*"))


def test_a_refused_command_leaves_no_folder(twin):
    assert twin("run", "idle", "--snapshot", "none", "--out", "runs/o")[0] == 2
    assert not Path("runs").exists()
