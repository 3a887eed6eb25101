"""Every action has a handler on the twin, and a step finds its targets or says why not."""

import json

import pytest

from tests.twin.builders import deployment, nodes, play, pod, prepared_of, scenario_of
from twin.drivers.cli.main import main
from twin.drivers.simulated.handlers import HANDLERS
from twin.drivers.simulated.steps import Player
from twin.engine.config import Config
from twin.errors import InputError
from twin.scenarios import actions as a
from twin.scenarios.format import Scenario
from twin.scenarios.steps import Step
from twin.simulation import Simulation

CLUSTER = [*nodes("a1", "b1"), deployment("web", 2)]
DELETE_A1 = {"deleteNode": {"node": "a1"}}


def ends(story):
    return [row.event for row in story.run.timeline if row.kind == "Step"][1::2]


def test_the_table_covers_exactly_the_actions():
    assert set(HANDLERS) == set(a.ACTIONS.values())


@pytest.mark.parametrize(
    ("parent", "fields"),
    [(a.Action, {}), (a.NodeAction, {"node": "a1"}), (a.Cordon, {"node": "a1"})],
)
def test_action_without_a_handler_is_not_recorded_as_finished(parent, fields):
    class Unhandled(parent):
        verb = "unhandled"

    simulation = Simulation(prepared_of(CLUSTER).base, Config(), 1)
    Player(simulation, Scenario(steps=(Step(action=Unhandled(**fields)),)), 1).start()
    with pytest.raises(KeyError, match="Unhandled"):
        simulation.run()
    assert [row for row in simulation.world.history.timeline if row.kind == "Step"] == []


def test_missing_handler_is_an_internal_error(tmp_path, monkeypatch, capsys):
    cluster = tmp_path / "cluster.json"
    cluster.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": CLUSTER}))
    monkeypatch.delitem(HANDLERS, a.Drain)
    assert main(["run", "drain", "--set", "node=a1", "--snapshot", str(cluster)]) == 4
    assert "internal error" in capsys.readouterr().err


@pytest.mark.parametrize("verb", ["apply", "delete"])
def test_file_needs_a_name(verb):
    with pytest.raises(InputError, match=rf"{verb}\.file: is empty"):
        scenario_of({"steps": [{verb: {"file": ""}}]})


def test_target_that_has_gone_fails_only_its_step():
    cordons = [{"cordon": {"node": name}} for name in ("a1", "b1")]
    story = play(CLUSTER, {"steps": [DELETE_A1, *cordons]})
    assert ends(story) == ["finished", "failed", "finished"]
    assert story.rows("failed", "2")[0].cause == 'not found: no node "a1"'
    assert story.rows("cordoned", "b1")


@pytest.mark.parametrize("spec", [{}, {"priority": 0}])
def test_pod_can_be_relabelled_whether_or_not_it_states_its_priority(spec):
    solo = {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "solo"},
        "spec": {"nodeName": "a1", "containers": [{"name": "main", "image": "solo:1"}], **spec},
        "status": {"phase": "Running"},
    }
    relabel = {"object": "Pod/solo", "patch": {"metadata": {"labels": {"tier": "new"}}}}
    assert ends(play([*CLUSTER, solo], {"steps": [{"patch": relabel}]})) == ["finished"]


def test_node_that_has_gone_can_still_be_copied():
    story = play(CLUSTER, {"steps": [DELETE_A1, {"addNode": {"like": "a1"}}]})
    assert ends(story) == ["finished", "finished"]


def test_step_may_name_what_another_creates_first():
    add, cordon = {"addNode": {"like": "a1", "node": "a2"}}, {"cordon": {"node": "a2"}}
    for steps in ([add, cordon], [{"at": "5s", **cordon}, {"at": "1s", **add}]):
        assert ends(play(CLUSTER, {"steps": steps})) == ["finished", "finished"]
    with pytest.raises(InputError, match=r'step 1: cordon\.node: no node "a2"'):
        play(CLUSTER, {"steps": [cordon, add]})


@pytest.mark.parametrize("seed", range(1, 4))
def test_release_gate_picks_among_the_gated_pods(seed):
    free = [pod(f"free-{i}", {"app": "job"}) for i in range(5)]
    held = pod("held", {"app": "job"}, schedulingGates=[{"name": "example.com/go"}])
    steps = [{"releaseGate": {"selector": "app=job", "count": 1}}]
    story = play([*nodes("a1"), *free, held], {"steps": steps}, seed)
    assert [row.name for row in story.rows("ungated")] == ["held"]


ADD_LIKE_A1 = {"at": "1m", "addNode": {"like": "a1"}}


@pytest.mark.parametrize(
    ("target", "outage"),
    [
        ({"zone": "a"}, True),
        ({"zoneOf": "a1"}, True),
        ({"selector": "topology.kubernetes.io/zone in (a,c)"}, True),
        ({"nodesOf": 1}, True),
        ({"node": "a1"}, False),
        ({"zone": "a", "count": 1}, False),
        ({"selector": "topology.kubernetes.io/zone=a,kubernetes.io/hostname"}, False),
    ],
)
def test_no_machine_starts_in_a_zone_that_a_step_failed_by_name(target, outage):
    story = play(CLUSTER, {"steps": [{"cordon": {"zone": "a"}}, {"failNode": target}, ADD_LIKE_A1]})
    assert bool(story.rows("failed", "3")) is outage


@pytest.mark.parametrize(
    "steps",
    [
        [{"failNode": {"zone": "a", "for": "30s"}}],
        [{"failNode": {"zone": "a"}}, {"at": "30s", "recoverNode": {"node": "a1"}}],
    ],
)
def test_a_zone_starts_machines_again_once_it_is_back(steps):
    story = play(CLUSTER, {"steps": [*steps, ADD_LIKE_A1]})
    assert story.rows("created", "a1-new-1")


@pytest.mark.parametrize(
    "steps",
    [
        [{"failNode": {"zone": "a", "mode": "terminate", "for": "30s"}}],
        [
            {"failNode": {"zone": "a", "mode": "terminate"}},
            {"at": "30s", "recoverNode": {"zone": "a"}},
        ],
    ],
)
def test_a_zone_comes_back_without_its_terminated_machines(steps):
    story = play(CLUSTER, {"steps": [*steps, ADD_LIKE_A1]})
    assert story.rows("created", "a1-new-1")
    assert not story.rows("recovered")
    assert {step.outcome for step in story.judgement.steps} == {"finished"}


def test_terminated_machine_cannot_be_recovered():
    story = play(CLUSTER, "steps: [failNode: {node: a1, mode: terminate}, recoverNode: {node: a1}]")
    assert "does not come back" in story.rows("failed", "2")[0].cause
