"""A game day whose steps and commands misbehave ends as it began, or names what is left."""

import base64
import gzip
import json
import select
import signal
import socket

import psutil
import pytest

from tests.cluster.control_plane import until
from tests.drivers.live import shop
from tests.drivers.live.days import CORDON
from tests.drivers.live.shop import NODES, PASSWORD
from tests.drivers.live.web_server import Shop
from tests.files import files_with
from twin.drivers.cli.main import main
from twin.drivers.live import lock

CRASH, RECOVER = {"failNode": {"node": "n4"}}, {"recoverNode": {"node": "n4"}}
SECOND = {"failNode": {"node": "n5", "mode": "partition"}}
HANG = "echo $$ > pid; trap '' TERM; sleep 600"


@pytest.fixture(scope="module")
def plane(start_control_plane):
    plane = shop.open_shop(start_control_plane)
    plane.create(shop.node("n4"))
    plane.create(shop.node("n5"))
    plane.create(shop.service("web"))
    return plane


def command(game, timeout="3s", *, crash="$switch $@", recover="$switch $@"):
    script = game.script("fault", f"if [ $1 = recover ]; then {recover}; else {crash}; fi")
    return "--fault-command", f"{script} {{action}} {{node}}", "--fault-timeout", timeout


def hanging(game):
    """Return the hanging command's processes, once it runs."""
    file = game.folder / "pid"
    parent = psutil.Process(int(until(lambda: file.exists() and file.read_text().strip())))
    return [parent, *until(parent.children)]


def gone(processes):
    return not any(p.is_running() and p.status() != psutil.STATUS_ZOMBIE for p in processes)


def cordoned(game, node="n1"):
    return game.plane.get(f"{NODES}/{node}")["spec"].get("unschedulable")


@pytest.mark.parametrize(
    ("crash", "why"),
    [
        (HANG, "did not return within 3 s"),
        (f"echo {PASSWORD}; $switch $@; exit 255", "exited 255"),
        ("true", "n4 did not fail: its kubelet still reports"),
    ],
    ids=["hangs", "fails", "does nothing"],
)
def test_fault_that_goes_wrong_stops_the_day(game, capsys, crash, why):
    steps = [CORDON, CRASH, {"at": "1m"} | SECOND]

    assert game.play(steps, *command(game, crash=crash)) == 1

    stored = game.stored
    assert game.outcomes == ["finished", "failed", "notStarted"]
    assert why in stored.judgement.steps[1].cause
    assert "Stopping: step 2 (failNode) failed" in capsys.readouterr().err
    assert [e for e in stored.run.timeline if e.event in ("crashed", "notServing")] == []
    assert game.as_before
    assert [path.name for path in files_with(game.out, PASSWORD)] == []


@pytest.mark.parametrize(
    "recover", [HANG, "exit 1", "true"], ids=["hangs", "fails", "does nothing"]
)
def test_no_second_node_is_cut_off_while_the_first_is_not_back(game, capsys, recover):
    steps = [
        CORDON,
        {"cordon": {"node": "n4"}},
        CRASH,
        {"at": "5s"} | RECOVER,
        {"at": "6s"} | SECOND,
    ]

    assert game.play(steps, *command(game, "2s", recover=recover)) == 4

    said = capsys.readouterr().err
    assert game.outcomes == ["finished"] * 3 + ["failed", "notStarted"]
    assert (game.kubelets.down, cordoned(game), cordoned(game, "n4")) == (["n4"], None, True)
    left = [line for line in said.splitlines() if line.startswith("error: not restored")]
    assert [line.split(": ")[2] for line in left] == ["Node/n4 is still down", "Node/n4"]
    assert "recovered" not in said
    assert game.plane.get(lock.PATH)["spec"]["holderIdentity"]
    assert main(["restore", str(game.out), *game.good_command]) == 0
    assert game.as_before


def test_refused_step_stops_the_day_unless_it_was_forecast(game):
    game.plane.create(shop.pod("short-lived", nodeName="n5") | {"status": shop.READY})
    steps = [CORDON, {"at": "3s", "deletePod": {"pod": "short-lived"}}, SECOND]
    process = game.spawn(steps)
    until(lambda: cordoned(game))
    game.plane.request("DELETE", f"{shop.PODS}/short-lived")

    assert process.wait() == 1
    assert game.outcomes == ["finished", "failed", "notStarted"]
    assert (
        "step 2 (deletePod) failed"
        in game.stored.judgement.findings[0].summary + game.stored.judgement.findings[0].cause
    )
    assert (game.kubelets.asked, game.as_before) == ([], True)

    game.play([{"untaint": {"node": "n1", "taint": "absent"}}, CORDON])
    assert game.outcomes == ["failed", "finished"]


def test_fault_counts_from_when_it_lands_and_until_the_node_is_back(game):
    late = 'setsid sh -c "sleep 3; $switch $*" &\ntrue'
    game.play(
        [{"failNode": {"node": "n4", "for": "7s"}}],
        *command(game, "20s", crash=late),
        duration="15s",
    )
    run = game.stored.run
    crashed, recovered = (e.time_ms for e in run.timeline if e.event in ("crashed", "recovered"))
    assert crashed > 2500
    assert recovered >= crashed + 7000
    assert (game.outcomes, run.doubts, game.as_before) == (["finished"], (), True)


def test_fault_that_is_too_short_to_be_seen_is_no_pass(game):
    brief = {"failNode": {"node": "n4", "for": "1s"}}
    assert game.play([brief], *command(game), duration="7s") == 3
    assert "n4 was not seen to fail" in game.stored.judgement.findings[0].summary


def test_ctrl_c_undoes_without_waiting_for_a_command_that_hangs(game):
    process = game.spawn([CORDON, CRASH], *command(game, "10m", crash=f"$switch $@; {HANG}"))
    processes = hanging(game)

    process.send_signal(signal.SIGINT)

    until(lambda: not (cordoned(game) or game.kubelets.down))
    assert gone(processes)
    assert any(line.startswith("watching n4") for line in process.stdout)
    process.kill()
    process.wait()
    assert main(["restore", str(game.out), "--fault-timeout", "2s"]) == 0
    assert game.as_before


def test_command_ends_with_a_killed_game_day(game):
    process = game.spawn([CRASH], *command(game, crash=f"{HANG}; $switch $@"))
    processes = hanging(game)
    process.kill()

    until(lambda: gone(processes))

    assert main(["restore", str(game.out)]) == 0
    assert (game.kubelets.asked, game.as_before) == (["recover n4"], True)


def test_fault_that_lands_during_the_restore_is_recovered_too(game):
    # As on a host that ssh has reached, this goes on when the command is ended.
    remote = f"until grep -qs recover {game.kubelets.log}; do sleep 0.1; done; sleep 2; $switch $*"
    process = game.spawn([CRASH], *command(game, "12s", crash=f'setsid sh -c "{remote}" &\n{HANG}'))
    hanging(game)
    process.kill()
    process.wait()

    assert main(["restore", str(game.out)]) == 0

    assert game.kubelets.asked == ["recover n4", "crash n4", "recover n4"]
    assert game.as_before


def test_restore_from_an_empty_folder(game, capsys, monkeypatch, tmp_path_factory):
    secret = ["--fault-command", f"{game.good_command[1]} {PASSWORD}", "--fault-timeout", "2s"]
    process = game.start([CORDON, {"label": {"node": "n2", "label": "pool-"}}, CRASH], *secret)
    monkeypatch.chdir(tmp_path_factory.mktemp("empty"))
    assert main(["restore", *game.cluster]) == 2
    assert "still running" in capsys.readouterr().err
    process.kill()
    copy = game.plane.get(lock.PATH)["metadata"]["annotations"]["k8s-twin/journal"]
    assert PASSWORD.encode() not in gzip.decompress(base64.b64decode(copy))

    assert main(["restore", *game.cluster]) == 4
    (left,) = (line for line in capsys.readouterr().err.splitlines() if "not restored" in line)
    assert "Node/n4 is still down" in left
    assert "give --fault-command" in left
    assert not cordoned(game)

    assert main(["restore", *game.cluster, *game.good_command]) == 0
    assert game.as_before
    assert main(["restore", *game.cluster]) == 0


def test_nothing_changes_once_the_lock_is_gone(game):
    process = game.start([CORDON])
    game.plane.request("DELETE", lock.PATH)
    assert "someone has removed the lock" in process.communicate()[0]
    assert game.as_before


def test_day_has_not_settled_while_its_requests_fail(game):
    with Shop() as server:
        traffic = [{"service": "web", "rate": 10, "url": server.url}]
        process = game.spawn([CORDON, {"wait": "settled"}, SECOND], traffic=traffic)
        until(lambda: cordoned(game))
        server.shutdown()
    file = game.out / "traffic.csv"
    until(lambda: len(file.read_text().splitlines()) > 9)
    process.send_signal(signal.SIGINT)
    process.wait()

    assert game.outcomes == ["finished", "running", "notStarted"]
    assert (
        "requests to default/web are failing"
        in json.loads((game.out / "run.json").read_text())["unsettled"]
    )


def hosts_story(game):
    events = game.stored.run.timeline
    return [(e.name, e.event, e.time_ms) for e in events if e.event in ("crashed", "recovered")]


def test_slow_recovery_moves_the_later_faults_and_keeps_their_length(game):
    slow = 'setsid sh -c "sleep 5; $switch $*" &\ntrue'
    steps = [CRASH, {"at": "5s"} | RECOVER]
    steps += [
        {"at": "6s", "failNode": {"node": "n5"}},
        {"at": "13s", "recoverNode": {"node": "n5"}},
    ]

    game.play(
        steps,
        *command(game, "20s", recover=f"if [ $2 = n4 ]; then {slow}; else $switch $@; fi"),
        duration="23s",
    )

    assert game.kubelets.asked == ["crash n4", "recover n4", "crash n5", "recover n5"]
    *_, (_, _, crashed_ms), (_, _, recovered_ms) = hosts_story(game)
    assert recovered_ms - crashed_ms > 6000
    assert game.as_before


def test_fault_that_lands_after_its_recovery_stops_the_day(game):
    remote = f"until grep -qs recover {game.kubelets.log}; do sleep 0.1; done; sleep 2; $switch $*"
    flags = command(game, "10s", crash=f'setsid sh -c "{remote}" &\ntrue')

    assert game.play([CRASH, RECOVER, SECOND], *flags) == 1

    assert game.kubelets.asked[:3] == ["recover n4", "crash n4", "recover n4"]
    assert (game.outcomes[1:], game.as_before) == (["failed", "notStarted"], True)


def test_folder_of_a_restored_day_does_not_undo_the_next_one(game, capsys):
    game.start([CORDON]).kill()
    assert main(["restore", *game.cluster]) == 0
    stale, game.out = game.out, game.folder / "next"
    process = game.start([CORDON])

    assert main(["restore", str(stale)]) == 2

    assert "another game day holds the lock" in capsys.readouterr().err
    assert cordoned(game)
    process.terminate()
    process.wait()
    assert main(["restore", str(stale)]) == 0


def test_day_killed_before_its_first_step_is_not_hidden_by_an_earlier_journal(game, capsys):
    game.play([CORDON])
    (game.folder / "slow.py").write_text("import time\ntime.sleep(600)\n")
    process = game.spawn([CORDON], traffic=[{"service": "web", "rate": 1, "locustfile": "slow.py"}])
    until(lambda: not game.as_before)
    process.kill()

    assert main(["restore", str(game.out)]) == 2
    assert "give --context alone" in capsys.readouterr().err
    assert (main(["restore", *game.cluster]), game.as_before) == (0, True)


def test_write_that_hangs_holds_up_no_other_undo(game):
    with socket.create_server(("127.0.0.1", 0)) as mute:
        hook = {
            "name": "mute.example.com",
            "clientConfig": {"url": f"https://127.0.0.1:{mute.getsockname()[1]}"},
            "rules": [
                {
                    "apiGroups": [""],
                    "apiVersions": ["v1"],
                    "operations": ["DELETE"],
                    "resources": ["pods"],
                }
            ],
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
        }
        process = game.spawn(
            [CORDON, {"at": "4s", "deletePod": {"selector": "app=web", "count": 1}}]
        )
        until(lambda: cordoned(game))
        hooks = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
        game.plane.request("POST", hooks, {"metadata": {"name": "mute"}, "webhooks": [hook]})
        with mute.accept()[0] as held:
            process.send_signal(signal.SIGINT)
            until(lambda: not cordoned(game))
            held.recv(2**16)
            # The API server has not given up on the webhook yet, and the lock waits for that.
            assert not select.select([held], [], [], 0)[0]
            assert game.plane.get(lock.PATH)
    process.wait()
    game.plane.request("DELETE", f"{hooks}/mute")
    assert game.as_before
