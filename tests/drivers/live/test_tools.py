"""Game days that call the team's own tools, by `via` or `--maintenance-command`."""

import json
import threading

import pytest

from tests.cluster.control_plane import until
from tests.drivers.live import shop
from tests.drivers.live.days import CORDON
from tests.drivers.live.shop import NODES, PASSWORD
from tests.files import files_with, write
from twin.drivers.cli.main import main

CHAOS = "/apis/chaos.example.com/v1/namespaces/default/outages"
OUTAGE = {
    "apiVersion": "chaos.example.com/v1",
    "kind": "Outage",
    "metadata": {"name": "cut-{node}", "finalizers": ["chaos.example.com/heal"]},
    "spec": {"node": "{node}", "token": PASSWORD},
}


@pytest.fixture(scope="module")
def plane(start_control_plane):
    plane = shop.open_shop(start_control_plane)
    plane.create(shop.node("n4"))
    shop.define(plane, OUTAGE["apiVersion"], "Outage", "outages")
    return plane


@pytest.fixture
def game(game):
    game.good_command, game.kubelets.start_pods = [], True
    return game


def events(game, *names):
    return [(e.name, e.event) for e in game.stored.run.timeline if e.event in names]


def test_command_stands_for_a_partition_and_its_undo_ends_it(game, capsys):
    game.script("cut", '$switch partition "$1"')
    via = {
        "command": f"./cut {{node}} {PASSWORD}",
        "undo": f"{game.kubelets.switch} recover {{node}}",
    }
    step = {"failNode": {"node": "n4", "mode": "partition", "for": "7s"}, "via": via}

    assert game.play([step]) == 0

    assert "by running: ./cut '{node}'" in capsys.readouterr().out
    assert game.kubelets.asked == ["partition n4", "recover n4"]
    assert events(game, "partitioned", "recovered") == [("n4", "partitioned"), ("n4", "recovered")]
    assert (game.as_before, files_with(game.out, PASSWORD)) == (True, [])
    again = [str(game.out / "inputs" / "scenario.yaml"), *game.cluster, "--dry-run"]
    assert main(["gameday", *again]) == 2
    assert "play the original" in capsys.readouterr().err


def test_undos_run_newest_first_after_a_kill_and_need_the_scenario_without_a_folder(game, capsys):
    game.script("note", 'echo "$@" >> notes')
    steps = [
        {"wait": "1ms"},
        *(
            {
                "label": {"node": node, "label": "pool=general"},
                "via": {"command": "./note do {node}", "undo": "./note undo {node}"},
            }
            for node in ("n1", "n2")
        ),
    ]
    process = game.start(steps, "--fault-timeout", "2s")
    process.kill()

    assert main(["restore", *game.cluster]) == 4
    assert "step 3's command for n2: its undo is not known" in capsys.readouterr().err
    assert main(["restore", *game.cluster, "--scenario", str(game.folder / "s.json")]) == 0

    assert (game.folder / "notes").read_text().split("\n") == [
        "do n1",
        "do n2",
        "undo n2",
        "undo n1",
        "",
    ]
    assert game.as_before


def kubectl(game):
    return (
        f"{game.plane.bin}/kubectl --kubeconfig {game.plane.kubeconfig} --cache-dir {game.folder}"
    )


@pytest.mark.parametrize(
    ("action", "command", "untouched"),
    [
        ({"deletePod": {"selector": "app=web", "count": 1}}, "true {pod}", "default/web-"),
        ({"killContainer": {"selector": "app=web"}}, "true", "default/Deployment/web"),
        ({"scale": {"workload": "deploy/web", "replicas": 3}}, "true", "default/Deployment/web"),
        (CORDON, "true", "n1"),
        ({"addNode": {"like": "n1"}}, "true", "a new node"),
    ],
)
def test_tool_without_effect_stops_the_day(game, action, command, untouched):
    assert game.play([action | {"via": {"command": command, "timeout": "1s"}}, CORDON]) == 1
    assert f"no visible effect on {untouched}" in game.stored.judgement.steps[0].cause
    assert game.outcomes == ["failed", "notStarted"]


def test_tool_that_cannot_be_checked_is_no_pass(game):
    assert (
        game.play([{"label": {"node": "n1", "label": "pool=general"}, "via": {"command": "true"}}])
        == 3
    )


def test_next_step_waits_for_a_tool_that_strikes_late(game, capsys):
    game.script("strike", f"(sleep 3; {kubectl(game)} delete pod -n $1 $2) &")
    via = {"command": "./strike {namespace} {pod}"}

    assert game.play([{"deletePod": {"selector": "app=web", "count": 1}, "via": via}, CORDON]) == 0

    assert [event for _, event in events(game, "deleted", "cordoned")] == ["deleted", "cordoned"]
    assert "has no undo" in capsys.readouterr().err


def test_cordon_that_an_undo_leaves_is_named(game, capsys):
    game.play([CORDON | {"via": {"command": f"{kubectl(game)} cordon {{node}}", "undo": "true"}}])
    game.plane.kubectl("uncordon", "n1")
    assert "left      Node/n1: cordon not as before" in capsys.readouterr().err


def test_restore_watches_for_as_long_as_the_tool_may_take(game):
    late = (
        f"until grep -qs recover {game.kubelets.log}; do sleep 0.1; done; sleep 3; $switch crash $1"
    )
    game.script("cut", f'setsid sh -c "{late}" &')
    undo = f"{game.kubelets.switch} recover {{node}}"
    step = {
        "failNode": {"node": "n4"},
        "via": {"command": "./cut {node}", "undo": undo, "timeout": "12s"},
    }

    game.play([step], "--fault-timeout", "1s", duration="1s")

    assert (game.kubelets.asked, game.as_before) == (["recover n4", "crash n4", "recover n4"], True)


def test_resource_of_any_kind_is_created_and_is_gone_before_the_lock(game):
    plane, over = game.plane, threading.Event()

    def operate():
        while not over.wait(0.5):
            for outage in plane.get(CHAOS)["items"]:
                off, metadata = (
                    game.kubelets.folder / f"{outage['spec']['node']}.off",
                    outage["metadata"],
                )
                if "deletionTimestamp" in metadata:
                    off.unlink()
                    plane.request(
                        "PATCH", f"{CHAOS}/{metadata['name']}", {"metadata": {"finalizers": None}}
                    )
                else:
                    off.touch()

    write(game.folder / "outage.json", OUTAGE)
    step = {"failNode": {"node": "n4", "mode": "partition"}, "via": {"apply": "outage.json"}}
    threading.Thread(target=operate, daemon=True).start()
    try:
        game.play([step], "--kubeconfig", plane.kubeconfig, duration="7s")
    finally:
        over.set()

    assert (game.outcomes, events(game, "partitioned")) == (["finished"], [("n4", "partitioned")])
    assert (plane.get(CHAOS)["items"], game.as_before) == ([], True)
    assert files_with(game.out, PASSWORD) == []


@pytest.mark.parametrize(
    ("body", "reason"),
    [
        (OUTAGE, "may not get outages in default"),
        (OUTAGE | {"apiVersion": "absent.example.com/v1"}, "serves no Outage"),
        (OUTAGE | {"metadata": {"name": "a", "namespace": 12}}, "write metadata.namespace"),
        (OUTAGE | {"metadata": {"name": "a", "annotations": ["x"]}}, "write metadata.annotations"),
        (OUTAGE | {"metadata": {}}, "has no metadata.name"),
        (OUTAGE | {"spec": {"node": {"node": None}}}, 'write "{node}"'),
        (OUTAGE | {"spec": {"pod": "{pod}"}}, "cordon has no {pod}"),
    ],
)
def test_resource_is_refused_before_anything_starts(game, capsys, body, reason):
    write(game.folder / "outage.json", body)
    assert game.play([CORDON | {"via": {"apply": "outage.json"}}]) == 2
    assert reason in capsys.readouterr().err
    assert game.as_before


def upgrade(game, *nodes):
    selector = f"kubernetes.io/hostname in ({','.join(nodes)})"
    script = game.script("maintain", 'echo "$1" >> maintained; test ! -e "$1.broken"')
    fields = {"selector": selector, "order": nodes, "replace": False, "downFor": "10m"}
    return {"upgradeNodes": fields}, "--maintenance-command", f"{script} {{node}}"


def test_upgrade_pauses_while_its_next_node_would_fail(game):
    step, *flags = upgrade(game, "n1", "n2", "n3")
    game.script("maintain", 'echo "$1" >> maintained; until [ -e go ]; do sleep 0.1; done')
    process = game.spawn([step], *flags)
    maintained = game.folder / "maintained"
    until(maintained.exists)
    game.plane.create(shop.pod("bare", nodeName="n2") | {"status": shop.READY})
    (game.folder / "go").touch()

    pause = next(line for line in process.stdout if line.startswith("Pausing"))
    assert "before n2" in pause
    assert "default/Pod/bare" in pause
    assert maintained.read_text() == "n1\n"
    assert not game.plane.get(f"{NODES}/n2")["spec"].get("unschedulable")
    game.plane.request("DELETE", f"{shop.PODS}/bare")

    assert "Going on: n2" in process.communicate()[0]
    assert (maintained.read_text(), game.outcomes) == ("n1\nn2\nn3\n", ["finished"])
    assert json.loads((game.out / "run.json").read_text())["endedBecause"] == "settled"
    assert game.as_before


def test_failed_maintenance_lets_the_other_finish_and_nothing_else_begin(game, capsys):
    step, *flags = upgrade(game, "n4", "n3", "n2")
    step["upgradeNodes"] |= {"maxUnavailable": 2}
    fails = "until [ -e n3 ]; do sleep 0.1; done; exit 1"
    game.script(
        "maintain", f"touch $1; case $1 in n4) {fails};; esac; sleep 7; echo $1 >> maintained"
    )

    # The cordon is due while n3 is maintained, and well after n4 has been drained and has failed.
    assert game.play([step, {"at": "6s"} | CORDON], *flags, "--fault-timeout", "2s") == 1

    assert (game.folder / "maintained").read_text() == "n3\n"
    assert (game.outcomes, game.as_before) == (["failed", "notStarted"], True)
    assert "left      the unfinished maintenance of n4" in capsys.readouterr().err
