"""What was done must come back out of real watch events, and the twin must then agree with them."""

from dataclasses import replace

import pytest

from tests.drivers.live.watches import watch
from tests.paths import DISRUPTIONS
from twin.drivers.cli.main import main
from twin.drivers.simulated.rehearse import rehearse
from twin.drivers.studies.replay.recordings import read_recording
from twin.reports.calibrate.fitting import fit
from twin.reports.compare.comparison import Side, compare
from twin.scenarios.loading import load_scenario


def watched(case):
    bare = read_recording(
        DISRUPTIONS / case / "real-1", [str(DISRUPTIONS / case / "cluster.json.gz")]
    )
    timeline = sorted(watch(case)[0].take(), key=lambda event: event.time_ms)
    return replace(bare, run=replace(bare.run, timeline=timeline, traffic=[]))


@pytest.mark.parametrize(
    "case",
    [
        *("game-day", "drain-one-at-a-time", "drain-single-replica", "drain-zonal-volume"),
        *("node-crash", "zone-outage-spread", "out-of-service"),
        *("noexecute-tolerations", "noexecute-cancelled", "noexecute-two-taints"),
    ],
)
def test_replay_finds_the_steps_that_were_played_and_agrees(case):
    recording = watched(case)
    scenario = recording.scenario(fit([recording.real_run], recording.settings))
    played = load_scenario(DISRUPTIONS / case / "scenario.yaml")

    def deeds(steps):
        return [(s.action.verb, getattr(s.action, "taint", None)) for s in steps]

    if all(step.action.node for step in played.steps):
        assert deeds(scenario.steps) == deeds(played.steps)
        assert [s.action.node for s in scenario.steps] == [s.action.node for s in played.steps]
        for found, real in zip(scenario.steps, played.steps, strict=True):
            assert found.at_ms == pytest.approx(real.at_ms, abs=8000)
    twin = Side("twin", [each.run for each in rehearse(recording.prepared, scenario).runs])
    assert compare(twin, [Side("real", [recording.run])]).agrees


@pytest.mark.parametrize(
    ("case", "mode"), [("node-partition-heals", "partition"), ("node-crash", "crash")]
)
def test_partition_is_told_from_a_crash_by_pods_that_ran_on(case, mode):
    assert watched(case).derived.steps[0].action.mode == mode


def test_drain_that_left_pods_behind_is_given_up():
    (step,) = watched("drain-blocked").derived.steps
    assert (step.action.verb, step.action.timeout_ms is not None) == ("drain", True)


def test_replay_writes_a_scenario_that_runs_again(tmp_path):
    case, out = DISRUPTIONS / "drain-one-at-a-time", tmp_path / "replay"
    flags = ["--snapshot", str(case / "cluster.json.gz"), "--seed", "1"]
    assert main(["replay", str(case / "real-1"), *flags, "--out", str(out)]) == 0
    again = ["run", str(out / "inputs" / "scenario.yaml"), *flags, "--out", str(tmp_path / "again")]
    main(again)
    assert (tmp_path / "again" / "timeline.csv").read_text() == (out / "timeline.csv").read_text()


def test_replay_of_a_bare_timeline_asks_for_the_snapshot(capsys):
    assert main(["replay", str(DISRUPTIONS / "node-crash" / "real-1")]) == 2
    assert "--snapshot" in capsys.readouterr().err
