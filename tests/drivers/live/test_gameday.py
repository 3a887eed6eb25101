"""`twin gameday` and `twin restore` on a real API server, with the roles that we ship."""

import io
import json
import signal
import threading

import pytest

from tests.cluster.control_plane import until
from tests.drivers.live import shop
from tests.drivers.live.days import CORDON, HOLD
from tests.drivers.live.shop import NODES, PASSWORD
from tests.drivers.live.web_server import Shop
from tests.files import files_with, write
from twin.drivers.cli.main import main
from twin.drivers.live.gameday import day
from twin.drivers.live.gameday.following import Follower
from twin.reports.folder import read_run, read_runs

# Without kubelets, only a pod that no node takes is as settled as it will get.
NOWHERE = {"nodeSelector": {"pool": "none"}}
STEPS = [
    {"taint": {"selector": "pool=general", "taint": "repair=now:NoSchedule"}},
    {"label": {"node": "n2", "label": "pool=spare"}},
    {"scale": {"workload": "Deployment/idle", "replicas": 2}},
    {"drain": {"node": "n4"}},
    {"uncordon": {"node": "n3"}},
    {"failNode": {"node": "n4"}},
]


@pytest.fixture(scope="module")
def plane(start_control_plane):
    plane = shop.open_shop(start_control_plane)
    plane.create(shop.node("n4"))
    idle = shop.workload("idle", 0)
    idle["spec"]["template"]["spec"] |= NOWHERE
    plane.create(idle)
    plane.create(shop.service("web"))
    return plane


@pytest.mark.parametrize("count", range(1, len(STEPS) + 1), ids=[next(iter(s)) for s in STEPS])
def test_killed_after_each_step_and_restored(game, count):
    process = game.start(STEPS[:count])
    process.kill()
    process.communicate()
    assert shop.state(game.plane)[0] != game.before[0]

    assert main(["restore", str(game.out)]) == 0

    assert game.as_before
    assert main(["restore", str(game.out)]) == 0
    assert files_with(game.out, PASSWORD) == []
    if "failNode" in STEPS[count - 1]:
        assert game.kubelets.asked == ["crash n4", "recover n4"]


@pytest.mark.parametrize("kind", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_signal_restores_and_meanwhile_the_lock_keeps_others_out(game, kind, capsys):
    process = game.start([CORDON])
    try:
        assert main([*game.argv([CORDON]), "--out", str(game.folder / "second")]) == 2
        assert "another game day holds the lock" in capsys.readouterr().err
        assert main(["restore", str(game.out)]) == 2
    finally:
        process.send_signal(kind)
        output = process.communicate()[0]
    assert process.returncode == 128 + kind, output
    assert game.as_before
    assert read_run(game.out).run.ended_because == "interrupted"


@pytest.mark.parametrize(("failed", "code"), [([], 130), (["the load's pod"], 4)])
def test_ctrl_c_before_the_first_step_does_not_hide_a_failed_restore(
    game, monkeypatch, failed, code
):
    restore = day.restore

    def restoring(*arguments):
        restoration = restore(*arguments)
        restoration.failed.extend(failed)
        return restoration

    monkeypatch.setattr(day, "restore", restoring)
    monkeypatch.setattr(
        day.health, "check_as_forecast", lambda *_: signal.raise_signal(signal.SIGINT)
    )
    assert (main(game.argv([CORDON])), game.as_before) == (code, True)


def test_ctrl_c_during_the_restore_lets_it_finish_and_exits_130(game, monkeypatch):
    restore = day.restore
    monkeypatch.setattr(
        day, "restore", lambda *given: signal.raise_signal(signal.SIGINT) or restore(*given)
    )
    assert (game.play([CORDON]), game.as_before) == (130, True)


def test_forecast_and_real_run_hit_the_same_targets(game, monkeypatch):
    game.plane.create(shop.pod("held", schedulingGates=[{"name": "example.com/go"}], **NOWHERE))
    steps = [
        {"cordon": {"selector": "pool=general", "count": 2}},
        {"scale": {"workload": "Deployment/idle", "replicas": 2}},
        {"wait": "settled"},
        {"deletePod": {"selector": "app=idle", "count": 1}},
        {"releaseGate": {"pod": "held"}},
        {"untaint": {"node": "n1", "taint": "absent"}},
    ]
    monkeypatch.setattr("sys.stdin", io.StringIO("test\n"))

    main(game.argv(steps, "--runs", "4", confirm=()))

    real, *twins = (each.run for each in [read_run(game.out), *read_runs(game.out / "forecast")])
    started = [
        next(e.detail for e in run.timeline if e.event == "started") for run in [real, *twins]
    ]
    assert (len(started), len(set(started)), len(started[0].split())) == (5, 1, 3)
    ends = [e.event for e in real.timeline if e.kind == "Step" and e.event != "started"]
    assert ends == ["finished"] * 5 + ["failed"]
    assert [e.name for e in real.timeline if e.event == "ungated"] == ["held"]
    assert game.as_before
    assert files_with(game.out, PASSWORD) == []


def test_objects_are_applied_patched_restarted_and_deleted(game):
    game.plane.create(shop.budget("idle", maxUnavailable=1))
    items = [shop.workload("fresh", 0), shop.budget("idle", maxUnavailable=2)]
    write(game.folder / "more.json", {"apiVersion": "v1", "kind": "List", "items": items})
    steps = [
        {"apply": {"file": "more.json"}},
        {"patch": {"object": "deploy/idle", "patch": {"spec": {"minReadySeconds": 3}}}},
        {"rolloutRestart": {"workload": "deploy/fresh"}},
        {"delete": {"object": "pdb/idle"}},
        {"scale": {"workload": "Service/web", "replicas": 2}},
    ]
    game.before = shop.state(game.plane)

    # The role that we ship leaves it to its user to allow creating and deleting.
    main(game.argv(steps, "--seed", "1", "--kubeconfig", str(game.plane.kubeconfig)))

    as_before = game.as_before
    game.plane.request("DELETE", "/apis/policy/v1/namespaces/default/poddisruptionbudgets/idle")
    outcomes = [step.outcome for step in read_run(game.out).judgement.steps]
    assert outcomes == ["finished"] * 4 + ["failed"]
    assert as_before


def test_rollouts_that_would_outrun_the_revision_history_are_refused(game, capsys):
    brief = shop.workload("brief", 0)
    brief["spec"]["revisionHistoryLimit"] = 1
    game.plane.create(brief)
    until(lambda: game.plane.get(f"{shop.APPS}/replicasets?labelSelector=app%3Dbrief")["items"])
    relabel = {"spec": {"template": {"metadata": {"labels": {"track": "next"}}}}}
    steps = [
        {"patch": {"object": "deploy/brief", "patch": relabel}},
        {"scale": {"workload": "deploy/brief", "replicas": 0}},
        {"rolloutRestart": {"workload": "deploy/brief"}},
    ]
    assert main(game.argv(steps, "--seed", "1")) == 2
    assert "raise its revisionHistoryLimit to 2" in capsys.readouterr().err


def test_drain_is_held_by_a_budget(game):
    game.plane.create(shop.budget("web", minAvailable=2))
    path = "/apis/policy/v1/namespaces/default/poddisruptionbudgets/web"
    until(lambda: game.plane.get(path)["status"]["currentHealthy"] == 2)
    node = shop.pods_of(game.plane, "web")[0]["spec"]["nodeName"]

    code = main(game.argv([{"drain": {"node": node, "timeout": "1s", "force": True}}]))

    game.plane.request("DELETE", path)
    stored = read_run(game.out)
    assert (code, stored.judgement.steps[0].outcome) == (1, "failed")
    assert {e.detail for e in stored.run.timeline if e.event == "evictionBlocked"} == {"web"}
    assert game.as_before


def test_failing_requests_abort_the_day(game, capsys):
    with Shop() as server:

        def fail_once_cordoned():
            until(lambda: game.plane.get(f"{NODES}/n1")["spec"].get("unschedulable"))
            server.shutdown()
            server.server_close()

        threading.Thread(target=fail_once_cordoned, daemon=True).start()
        code = main(
            game.argv(
                [CORDON, HOLD],
                traffic=[{"service": "web", "rate": 10, "url": server.url, "timeout": "2s"}],
                abort=[{"service": "web", "maxErrorRate": "50%", "window": "1s"}],
            )
        )
    run = read_run(game.out).run
    assert (code, run.ended_because) == (1, "aborted"), capsys.readouterr().err
    assert sum(row.failures for row in run.traffic) > 0
    assert game.as_before


def test_error_of_our_own_restores(game, monkeypatch):
    def crash(self, *_):
        if self.player.done:
            raise ZeroDivisionError

    monkeypatch.setattr(Follower, "_over", crash)
    assert main(game.argv([CORDON])) == 4
    assert "unschedulable" in (game.out / "journal.jsonl").read_text()
    assert game.as_before


def test_dry_run_shows_the_plan_and_changes_nothing(game, capsys):
    node = shop.pods_of(game.plane, "web")[0]["spec"]["nodeName"]
    version = game.plane.get(f"{NODES}/{node}")["metadata"]["resourceVersion"]
    main(game.argv([{"drain": {"node": node, "force": True}}], "--dry-run", confirm=()))
    shown = capsys.readouterr().out
    for words in (
        "Forecast",
        f"drain {node}",
        "cannot be undone",
        "Blast radius",
        "Deployment/web",
    ):
        assert words in shown
    assert game.plane.get(f"{NODES}/{node}")["metadata"]["resourceVersion"] == version


def test_workload_that_comes_to_a_target_while_we_ask_stops_the_day(game, monkeypatch, capsys):
    class Slow:
        def readline(self):
            game.plane.create(shop.pod("late", nodeName="n4") | {"status": shop.READY})
            return "test\n"

    monkeypatch.setattr("sys.stdin", Slow())
    assert main(game.argv([{"drain": {"node": "n4"}}], "--seed", "1", confirm=())) == 2
    assert "default/Pod/late has come to a target" in capsys.readouterr().err
    assert game.as_before


def test_host_that_was_down_before_is_neither_failed_nor_recovered(game):
    unknown = {"conditions": [{"type": "Ready", "status": "Unknown"}]}
    game.plane.create(shop.node("off") | {"status": unknown})
    main(game.argv([{"failNode": {"node": "off"}}], "--seed", "1", duration="2s"))
    game.plane.request("DELETE", f"{NODES}/off")
    assert read_run(game.out).judgement.steps[0].outcome == "finished"
    assert game.kubelets.asked == []


def test_wrong_answer_changes_nothing(game, monkeypatch, capsys):
    monkeypatch.setattr("sys.stdin", io.StringIO("yes\n"))
    assert main(game.argv([CORDON], confirm=())) == 2
    assert "not confirmed" in capsys.readouterr().err
    assert not game.out.exists()


@pytest.mark.parametrize(
    ("step", "scenario", "reason"),
    [
        ({"addNode": {"like": "n1"}}, {}, "provider"),
        ({"deleteNode": {"node": "n2"}}, {}, "cannot be put back"),
        ({"failNode": {"node": "n2", "mode": "shutdown"}}, {}, "crash and partition"),
        ({"delete": {"object": "PriorityClass/system-node-critical"}}, {}, "may not get"),
        (
            {
                "patch": {
                    "object": "deploy/web",
                    "patch": {"metadata": {"annotations": {"note": "x"}}},
                }
            },
            {},
            "may be a secret",
        ),
        ({"killContainer": {"pod": "host"}}, {}, "shares its process namespace"),
        (CORDON, {"expect": [{"workload": "deploy/web", "minReady": 3}]}, "already fails"),
        (CORDON, {"abort": [{"workload": "deploy/web", "minServing": 3}]}, "already fails"),
    ],
)
def test_refused_before_anything_starts(game, capsys, step, scenario, reason):
    if "killContainer" in step:
        game.plane.create(shop.pod("host", hostPID=True, nodeName="n3") | {"status": shop.READY})
    assert main(game.argv([CORDON, step], "--seed", "1", **scenario)) == 2
    assert reason in capsys.readouterr().err.splitlines()[-1]
    assert (game.as_before, game.out.exists()) == (True, False)


@pytest.mark.parametrize(
    ("argv", "reason"),
    [
        (["drain", "--set", "node=n1", "--yes"], "--yes needs --context"),
        (["node-failure", "--set", "node=n1"], "give --fault-command"),
        (["crash-loop", "--set", "selector=app=web"], "add a killContainer step"),
    ],
)
def test_refused_without_a_cluster(capsys, argv, reason):
    assert main(["gameday", *argv]) == 2
    assert reason in capsys.readouterr().err


def test_losing_sight_stops_the_day_and_restores_once_the_cluster_is_back(game):
    process = game.start([CORDON], "--max-gap", "1s")
    try:
        game.plane.stop_api_server()
        assert any(line.startswith("Stopping: no sight") for line in process.stdout)
    finally:
        game.plane.start_api_server()
        output = process.communicate()[0]
    assert process.returncode == 1, output
    assert json.loads((game.out / "run.json").read_text())["endedBecause"] == "lostSight"
    assert game.as_before
