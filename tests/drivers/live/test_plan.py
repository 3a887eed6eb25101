"""Every action has a live handler or a refusal, and the plan says what each step needs and does."""

import json

import pytest

from tests.twin.builders import budget, deployment, nodes, pod, prepared_of, stateful_set
from twin.drivers.live.commands import Command, Commands
from twin.drivers.live.gameday.handlers import HANDLERS
from twin.drivers.live.gameday.plan import check_playable, make_plan
from twin.drivers.live.gameday.preview import plan_lines
from twin.drivers.simulated.rehearse import rehearse
from twin.errors import InputError
from twin.scenarios import actions as a
from twin.scenarios.format import Scenario
from twin.scenarios.loading import load_scenario
from twin.scenarios.steps import Step

GIVEN = Commands(60, Command(("true",), "."), Command(("true",), "."))
NODE = "get nodes, patch nodes"
# A step; its line in the plan; a word of what cannot be undone; the permissions that it needs.
PLAYABLE = [
    ({"failNode": {"node": "a1"}}, "a1 (crash)", "memory", ""),
    ({"failNode": {"node": "a1", "mode": "partition"}}, "a1 (partition)", "evicted", ""),
    ({"recoverNode": {"node": "a1"}}, "a1", "", ""),
    ({"taint": {"node": "a1", "taint": "k=v:NoSchedule"}}, "a1 k=v:NoSchedule", "", NODE),
    ({"taint": {"node": "a1", "taint": "k:NoExecute"}}, "a1 k:NoExecute", "evicted", NODE),
    ({"untaint": {"node": "a1", "taint": "k"}}, "a1 k", "", NODE),
    ({"label": {"node": "a1", "label": "k-"}}, "a1 k-", "", NODE),
    ({"cordon": {"zone": "a"}}, "a1", "", NODE),
    ({"uncordon": {"node": "a1"}}, "a1", "", NODE),
    ({"drain": {"node": "a1"}}, "a1", "evicted", f"{NODE}, create pods/eviction"),
    ({"releaseGate": {"pod": "db-0"}}, "default/db-0", "gate", "get pods, patch pods"),
    ({"deletePod": {"selector": "app=db"}}, "default/db-0", "gone", "get pods, delete pods"),
    ({"killContainer": {"pod": "db-0"}}, "default/db-0", "memory", "get pods, get pods/exec"),
    (
        {"scale": {"workload": "sts/db", "replicas": 2}},
        "default/StatefulSet/db to 2",
        "claims",
        "get statefulsets, patch statefulsets",
    ),
    (
        {"rolloutRestart": {"workload": "sts/db"}},
        "default/StatefulSet/db",
        "replaced",
        "get statefulsets, patch statefulsets",
    ),
    (
        {"patch": {"object": "pod/db-0", "patch": {"metadata": {"labels": {"k": "v"}}}}},
        "default/Pod/db-0",
        "spec",
        "get pods, patch pods",
    ),
    (
        {"apply": {"file": "more.json"}},
        "default/Deployment/web and default/Pod/new",
        "",
        "get deployments, patch deployments, get pods, create pods, delete pods",
    ),
    ({"delete": {"object": "pod/db-0"}}, "default/Pod/db-0", "gone", "get pods, delete pods"),
    (
        {"delete": {"object": "pdb/web"}},
        "default/PodDisruptionBudget/web",
        "",
        "get poddisruptionbudgets, create poddisruptionbudgets, delete poddisruptionbudgets",
    ),
    (
        {"upgradeNodes": {"node": "a1", "replace": False}},
        "a1 in place, rehearsed again before it begins",
        "maintenance",
        f"{NODE}, create pods/eviction",
    ),
    ({"wait": "90s"}, "90 s", "", ""),
    ({"wait": "settled"}, "until settled", "", ""),
]


@pytest.fixture(scope="module")
def prepared():
    web = [deployment("web"), budget("web", maxUnavailable=1)]
    return prepared_of([*nodes("a1"), *web, stateful_set("db")])


@pytest.fixture
def scenario_with(tmp_path):
    def load(*steps):
        more = {"apiVersion": "v1", "kind": "List", "items": [deployment("web"), pod("new")]}
        (tmp_path / "more.json").write_text(json.dumps(more))
        (tmp_path / "s.json").write_text(json.dumps({"duration": "2m", "steps": steps}))
        return load_scenario(str(tmp_path / "s.json"), {}, "default")

    return load


def planned(prepared, scenario):
    check_playable(scenario, GIVEN)
    forecast = rehearse(prepared, scenario, [1])
    plan = make_plan(scenario, forecast.worst.run, GIVEN)
    return plan, list(plan_lines(plan, (), forecast))


def test_the_table_covers_exactly_the_actions():
    assert set(HANDLERS) == set(a.ACTIONS.values())


@pytest.mark.parametrize("parent", [a.NodeAction, a.Cordon])
def test_action_without_a_handler_is_not_played_as_another(parent):
    class Unhandled(parent):
        verb = "unhandled"

    with pytest.raises(KeyError, match="Unhandled"):
        check_playable(Scenario(steps=(Step(action=Unhandled(node="a1")),)), GIVEN)


@pytest.mark.parametrize(("step", "line", "lost", "permissions"), PLAYABLE)
def test_plan_of_each_action(prepared, scenario_with, step, line, lost, permissions):
    plan, lines = planned(prepared, scenario_with(step))
    assert lines[1] == f"  1. first: {next(iter(step))} {line}"
    assert lost in lines[2]
    assert ("cannot be undone" in lines[2]) == bool(lost)
    needed = dict.fromkeys(plan.steps[0].permissions(prepared.base.store))
    assert ", ".join(map(str, needed)).replace(" in default", "") == permissions


def test_pod_that_an_earlier_step_creates_is_planned_by_its_workload(prepared, scenario_with):
    restart = {"rolloutRestart": {"workload": "deploy/web"}}
    steps = [restart, {"wait": "settled"}, {"deletePod": {"selector": "app=web"}}]
    _, lines = planned(prepared, scenario_with(*steps))
    assert "  3. then: deletePod a new pod of default/Deployment/web" in lines


@pytest.mark.parametrize(
    ("step", "reason"),
    [
        ({"upgradeNodes": {"node": "a1"}}, "provider's API"),
        ({"upgradeNodes": {"node": "a1", "replace": False}}, "--maintenance-command"),
        ({"upgradeNodes": {"node": "a1", "replace": False, "onTimeout": "force"}}, "a provider"),
        ({"failNode": {"node": "a1"}, "via": {"command": "true"}}, "give via an undo"),
        ({"deschedule": {}}, "needs a descheduler"),
        ({"failNode": {"node": "a1", "mode": "shutdown"}}, "crash and partition"),
        ({"failNode": {"node": "a1", "mode": "terminate"}}, "crash and partition"),
        ({"reclaimNodes": {}}, "provider's API"),
        ({"recoverNode": {"node": "a1"}}, "--fault-command"),
        ({"killContainer": {"pod": "db-0", "exitCode": 1}}, "remove exitCode"),
        ({"patch": {"object": "deploy/web", "patch": {"x": "redacted-0a1b2c"}}}, "the original"),
        ({"delete": {"object": "Ingress/web"}}, "does not model Ingress/web"),
        ({"delete": {"object": "ConfigMap/web"}}, "what may be a secret"),
    ],
)
def test_refusal_names_the_step_and_the_reason(scenario_with, step, reason):
    with pytest.raises(InputError, match=rf"step 2.*cannot be played live: .*{reason}"):
        check_playable(scenario_with({"wait": "1s"}, step), Commands(60))


def test_steps_share_the_nodes_that_the_forecast_picked(prepared, scenario_with):
    pick = {"selector": "kubernetes.io/hostname", "count": "1%"}
    plan, _ = planned(prepared, scenario_with({"cordon": pick}, {"uncordon": {"nodesOf": 1}}))
    (node,) = plan.nodes
    assert [step.nodes for step in plan.steps] == [[node], [node]]
