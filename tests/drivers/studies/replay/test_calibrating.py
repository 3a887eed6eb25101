"""Calibration must find what the containers of real recordings were told to do."""

import json
from dataclasses import replace

import pytest

from tests.paths import DISRUPTIONS
from twin.drivers.cli.main import main
from twin.drivers.studies.replay.calibrating import Check, improves
from twin.drivers.studies.replay.recordings import read_recording
from twin.engine.config import Settings
from twin.engine.spans import NEVER
from twin.events import Event
from twin.reports.calibrate.fitting import Error, fit
from twin.reports.calibrate.sampling import RealRun
from twin.run import Initial, Run
from twin.scenarios.loading import load_profile


def fitted(case):
    snapshot = [str(DISRUPTIONS / case / "cluster.json.gz")]
    runs = [read_recording(path, snapshot) for path in sorted((DISRUPTIONS / case).glob("real-*"))]
    values = fit([run.real_run for run in runs], Settings()).values
    return {(each.workload.rpartition("/")[2], each.field): each.value for each in values}


def test_start_up_and_shutdown_times_are_those_of_the_containers():
    found = fitted("game-day")
    for key, seconds in {
        ("web", "ready_after"): 8,
        ("db", "ready_after"): 12,
        ("checkout", "ready_after"): 15,
        ("db", "stop_after"): 5,
        # Its preStop hook takes three seconds, and is not the container's.
        ("web", "stop_after"): 0,
    }.items():
        assert found[key] == pytest.approx((seconds * 1000, seconds * 1000), abs=1500), key
    assert found["", "node_monitor_grace_period_ms"] == 50_000
    assert 0 < found["", "controller_latency"].high_ms < 500


def test_container_that_ignores_sigterm_never_stops():
    events = [
        Event(0, "Pod", "shop", "web-1", "Deployment/web", "a1", "terminating", "Deleted"),
        Event(30_400, "Pod", "shop", "web-1", "Deployment/web", "a1", "failed"),
    ]
    assert [each.value for each in fit([real_run(events)], Settings()).values] == [NEVER]


def real_run(events):
    return RealRun(Run("live", None, Initial(), events, 60_000, "duration"), {})


def node(time_ms, event, reason=""):
    return Event(time_ms, "Node", "", "a1", "", "a1", event, reason=reason)


def gap(time_ms, seconds):
    return Event(time_ms, "Cluster", "", "", "", "", "gap", seconds)


@pytest.mark.parametrize(
    ("events", "grace_ms"),
    [
        pytest.param([node(0, "lastHeartbeat"), node(20_050, "unready")], 20_000, id="first tick"),
        pytest.param([node(0, "lastHeartbeat"), node(24_800, "unready")], 20_000, id="last tick"),
        pytest.param([node(0, "crashed"), node(17_000, "unready")], 20_000, id="no heartbeats"),
        pytest.param([node(0, "crashed"), node(41_000, "unready")], 50_000, id="as known"),
        pytest.param(
            [node(0, "crashed", "HeartbeatsStopped"), node(47_500, "unready")],
            None,
            id="circular",
        ),
        pytest.param(
            [node(0, "lastHeartbeat"), gap(1000, "30"), node(40_000, "unready")],
            None,
            id="across a gap",
        ),
        pytest.param(
            [gap(0, "unknown"), node(1000, "lastHeartbeat"), node(40_000, "unready")],
            None,
            id="after a gap of unknown length",
        ),
    ],
)
def test_grace_period(events, grace_ms):
    settings = fit([real_run(events)], Settings()).settings
    assert settings.get("node_monitor_grace_period_ms") == grace_ms


def test_old_default_grace_period_is_found():
    assert fitted("node-crash-v1-31")["", "node_monitor_grace_period_ms"] == 40_000


def test_pods_of_a_dead_node_are_no_samples():
    recording = read_recording(DISRUPTIONS / "out-of-service" / "real-1")
    run = replace(recording.run, traffic=[])
    assert all(each.field != "stop_after" for each in fit([RealRun(run, {})], Settings()).values)


def test_error_falls_on_unseen_runs_and_the_given_profile_is_kept(tmp_path, capsys):
    case, given, out = DISRUPTIONS / "game-day", tmp_path / "given.yaml", tmp_path / "profile.yaml"
    given.write_text(
        "owners: {Kafka: StatefulSet}\n"
        "behaviors:\n"
        "- {selector: app=web, readyAfter: 40s}\n"
        "- {workload: default/StatefulSet/db, readyAfter: 1s, capacity: 50}\n"
    )
    runs = [str(case / "real-1"), "--check", str(case / "real-2")]
    flags = ["--snapshot", str(case / "cluster.json.gz"), "--profile", str(given), "-o", "json"]

    assert main(["calibrate", *runs, *flags, "--out", str(out)]) == 0

    (check,) = json.loads(capsys.readouterr().out)["checks"]
    assert check["run"] == runs[-1]
    assert check["after"]["disagreements"] == 0 < check["before"]["disagreements"]
    assert check["after"]["meanSeconds"] < check["before"]["meanSeconds"]
    profile = load_profile(out)
    (db,) = (each for each in profile.behaviors if each.workload == "default/StatefulSet/db")
    assert (profile.owners, db.capacity_per_second) == ({"Kafka": "StatefulSet"}, 50)
    assert db.ready_after.low_ms > 10_000


def test_one_run_gives_no_error_figure(tmp_path, capsys):
    run = str(DISRUPTIONS / "game-day" / "real-1")
    assert main(["calibrate", run, "--out", str(tmp_path / "profile.yaml")]) == 0
    assert "The error is unknown" in capsys.readouterr().out
    assert main(["calibrate", run, "--check", run, "--out", str(tmp_path / "profile.yaml")]) == 2


def test_known_profile_is_recovered_from_a_twins_run_and_the_run_replays(tmp_path):
    case, known, run = DISRUPTIONS / "game-day", tmp_path / "known.yaml", tmp_path / "run"
    known.write_text("settings: {nodeMonitorGracePeriod: 20s}")
    flags = ["--snapshot", str(case / "cluster.json.gz"), "--profile", str(known), "--seed", "1"]
    main(["run", str(case / "scenario.yaml"), *flags, "--out", str(run)])

    assert main(["calibrate", str(run), "--out", str(known), "-o", "markdown"]) == 0

    profile = load_profile(known)
    (db,) = (each for each in profile.behaviors if each.workload == "default/StatefulSet/db")
    assert profile.settings["node_monitor_grace_period_ms"] == pytest.approx(20_000, abs=5000)
    assert (*db.ready_after, *db.stop_after) == pytest.approx((12e3, 12e3, 5e3, 5e3), abs=1200)
    assert main(["replay", str(run)]) == 0


@pytest.mark.parametrize(
    ("after", "better"),
    [
        (Error(1.0, 9, 1), False),
        (Error(0.95, 1, 1), False),
        (Error(0.9, 9, 1), True),
        (Error(0.1, 1, 2), False),
        (Error(3.0, 9, 0), True),
    ],
)
def test_fewer_disagreements_are_better_and_then_a_smaller_error(after, better):
    assert improves([Check("run", Error(1.0, 5, 1), after)]) is better


def test_a_fit_that_is_no_better_is_not_recommended_nor_replaces_its_profile(tmp_path, capsys):
    case, profile = DISRUPTIONS / "game-day", tmp_path / "profile.yaml"
    command = ["calibrate", case / "real-1", "--check", case / "real-2", "--out", profile]
    command = [*map(str, command), "--snapshot", str(case / "cluster.json.gz")]
    assert main([*command, "-o", "json"]) == 0
    out, err = capsys.readouterr()
    assert (json.loads(out)["recommended"], "Use it with" in err) == (True, True)

    profile.write_text(mine := "# Mine.\n" + profile.read_text())
    assert main([*command, "--profile", str(profile)]) == 0
    out, err = capsys.readouterr()
    assert (out.split(":")[0], "Use it with" in err) == ("Not recommended", False)
    assert profile.read_text() == mine
