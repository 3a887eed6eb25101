"""`twin plan` finds quick batches that hold, and says what blocks the rest."""

from dataclasses import replace
from pathlib import Path

import pytest

from benchmarks import bigcluster
from tests.command_line import VERDICTS
from tests.drivers.studies import clusters as c
from tests.twin import builders as b
from twin.drivers.simulated.rehearse import rehearse
from twin.drivers.studies.nodes import chosen_nodes
from twin.drivers.studies.plan.batching import in_name_order
from twin.drivers.studies.plan.planning import PlanOptions, plan
from twin.drivers.studies.plan.scripts import NodeBatch, Scripts
from twin.drivers.studies.runner import Runner
from twin.errors import InputError
from twin.reports.render.formats import render
from twin.reports.studies.plan import plan_brief
from twin.scenarios.format import Scenario
from twin.scenarios.loading import parse_scenario_file

SLOW = "behaviors: [{selector: app=web, readyAfter: 40s}]"
POOL = "eks.amazonaws.com/nodegroup"


@pytest.fixture
def planned(study, cli, tmp_path):
    """Plans, and checks that `twin run` gives the plan's verdict."""

    def run(items, *flags, setting=None, assume=("--assume-none=pdb",)):
        inputs = "--snapshot", c.write(tmp_path / "cluster.json", items), "--runs=2", *assume
        if setting:
            (tmp_path / "setting.yaml").write_text(setting)
            flags += ("--scenario", tmp_path / "setting.yaml")
        code, found = study("plan", *inputs, *flags, "--out", tmp_path / "out")
        again, _ = cli("run", tmp_path / "out" / "plan.yaml", *inputs)
        assert VERDICTS.get(again) == found["scenarioVerdict"]
        return code, found

    return run


def test_plan_for_100_nodes_beats_fixed_batches_and_holds_on_other_seeds(tmp_path):
    prepared = c.prepared_of(
        c.write(tmp_path / "big.json", bigcluster.cluster(100, 30, 0, "basic", 100))
    )
    terms, store = PlanOptions(), prepared.base.store

    found = plan(Runner(prepared), terms, seeds=[1])

    nodes = chosen_nodes(store)
    assert sorted(name for batch in found.batches for name in batch) == sorted(store.nodes.keys())
    unseen = rehearse(
        prepared, parse_scenario_file(found.scenario.encode(), "plan.yaml").fill(), [101, 102]
    )
    assert unseen.verdict == "PASS"
    slowest_ms = max(run.ended_ms for run, _ in unseen.runs)
    # Sizes under 34 make four batches or more; from 34 on, 35 is the quickest, apart or rolling.
    assert slowest_ms < 4 * terms.maintenance_ms
    scripts = Scripts(store, Scenario(), terms.maintenance_ms, terms.drain_timeout_ms)
    order = tuple(sorted(store.nodes.keys()))
    for fixed in (
        scripts.batched(in_name_order(nodes, 35)),
        scripts.scenario([NodeBatch(order, 35)]),
    ):
        assert slowest_ms < rehearse(prepared, fixed, [101]).worst.run.ended_ms


def test_replicas_without_a_budget_are_kept_in_different_batches(planned):
    items = [*c.nodes(6), c.workload("web", 2, c.apart("web"))]

    code, found = planned(items, setting=SLOW)

    # Of two batches, the second would hold both: its own replica, and the one that moved.
    assert (code, len(found["batches"])) == (0, 3)
    assert found["duration"]["maxSeconds"] < 0.6 * found["oneAtATime"]["minSeconds"]


def test_expectations_make_more_batches_and_surge_nodes_fewer(planned):
    items = [*c.nodes(6), c.workload("web", 5, cpu="5"), c.budget("web", maxUnavailable=2)]
    setting = "expect: [{workload: deploy/web, recoversWithin: 1m}]"

    assert len(planned(items, setting=setting)[1]["batches"]) == 6
    code, found = planned(items, "--surge=2", setting=setting)
    assert (code, len(found["batches"])) == (0, 2)


def test_blocked_nodes_come_last_with_what_to_clear(planned):
    stuck = [c.workload("web", 2, c.apart("web")), c.budget("web", minAvailable=2)]

    code, found = planned([*c.nodes(5), *stuck])

    (blocker,) = found["blockers"]
    assert (code, blocker["id"]) == (1, "drain-blocked:default/Deployment/web")
    assert found["batches"][-2:] == [[name] for name in sorted(blocker["nodes"])]
    assert found["duration"]["verdict"] == "PASS"


def test_upgrade_takes_its_nodes_in_the_order_given(tmp_path):
    prepared = c.prepared_of(c.write(tmp_path / "cluster.json", [*c.nodes(3), c.workload("web")]))

    def upgrading(*order):
        return c.scenario(steps=[{"upgradeNodes": {"selector": c.ZONE, "order": order}}])

    timeline = rehearse(prepared, upgrading("n2"), [1]).worst.run.timeline

    assert [event.name for event in timeline if event.event == "cordoned"] == ["n2", "n0", "n1"]
    with pytest.raises(InputError, match='order: "n7" is not among its nodes'):
        rehearse(prepared, upgrading("n7"), [1])


def test_a_doubt_is_never_a_safe_plan(planned):
    code, found = planned([*c.nodes(4), c.workload("web", 4, c.spread("web"))], assume=())

    assert (code, found["verdict"]) == (3, "UNKNOWN")


def test_control_plane_and_nodes_out_of_service_are_left_alone(planned):
    masters = [c.node(f"m{i}", labels={c.CONTROL_PLANE: ""}) for i in range(3)]
    others = [c.node("down", ready="Unknown"), c.node("cordoned", unschedulable=True)]
    items = [*masters, *others, *c.nodes(2), c.workload("web", 2)]

    _, found = planned(items)
    _, named = planned(items, "-l", c.CONTROL_PLANE)

    assert sorted(name for batch in found["batches"] for name in batch) == ["n0", "n1"]
    assert [each["name"] for each in found["skipped"]] == ["cordoned", "down", "m0", "m1", "m2"]
    assert named["batches"] == [["m0"], ["m1"], ["m2"]]


def test_nodes_without_a_hostname_label_are_batched_by_a_label_of_the_plan(planned):
    nodes = c.nodes(4)
    for node in nodes:
        del node["metadata"]["labels"][c.HOSTNAME]

    code, found = planned([*nodes, c.workload("web", 4), c.budget("web")])

    assert (code, len(found["batches"])) == (0, 2)


def test_where_a_provider_picks_the_order_it_gives_limits(planned):
    items = [*c.nodes(6), c.workload("web", 6, c.apart("web"))]
    setting = "expect: [{workload: deploy/web, minReady: 3}]"

    code, found = planned(items, "--provider=gke", setting=setting)

    assert (code, found["limits"]) == (0, {"maxSurge": 1, "maxUnavailable": 1})
    assert found["duration"]["maxSeconds"] < found["oneAtATime"]["minSeconds"]


def test_surge_nodes_are_up_at_the_start_and_left_out_where_they_do_harm():
    prepared = c.prepared_of(Path(__file__).with_name("inputs") / "cold-surge.json.gz")
    scripts = Scripts(prepared.base.store, Scenario(), 60_000, 60_000, ["n1"])

    drained_alone = rehearse(prepared, scripts.batched((("n1",),), whole=False), [1])
    found = plan(Runner(prepared), PlanOptions(surge=1), seeds=[1])

    assert drained_alone.verdict == "PASS"
    assert (found.verdict, found.blocked, found.surge) == ("PASS", [], 0)
    assert "uses no surge node" in render(plan_brief(found))


def test_surge_nodes_add_no_blocker_to_a_plan_that_fails_anyway():
    cold = Path(__file__).with_name("inputs") / "cold-surge.json.gz"
    prepared = c.prepared_of(cold)
    given = c.scenario(expect=[{"workload": "deploy/filler", "minReady": "100%"}])

    with_surge, without = (
        plan(Runner(prepared), PlanOptions(surge=n), given, seeds=[1]) for n in (1, 0)
    )

    assert without.verdict == "FAIL"
    assert set(with_surge.blocked) <= set(without.blocked)


def test_a_drain_that_fails_is_a_blocker_though_its_finding_is_ignored(planned, tmp_path):
    (tmp_path / "profile.yaml").write_text("ignore: [{finding: drain-blocked, reason: known}]")
    stuck = [c.workload("web", 2, c.apart("web")), c.budget("web", minAvailable=2)]

    code, found = planned([*c.nodes(4), *stuck], assume=("--profile", tmp_path / "profile.yaml"))

    assert (code, found["scenarioVerdict"], len(found["blockedNodes"])) == (1, "PASS", 2)
    assert found["summary"] == "plan: 2 of 4 nodes cannot be drained safely, even alone"


def test_a_node_that_an_operator_may_let_go_is_unknown_and_comes_last(planned):
    budget = b.owned(c.budget("web", minAvailable=1), "example.com/v1", "Store", "web")
    code, found = planned([*c.nodes(3), c.workload("web", 1), budget])

    assert (code, found["summary"]) == (
        3,
        "plan: the twin cannot tell if 1 of 3 nodes can be drained",
    )
    assert (len(found["batches"][-1]), found["duration"]["verdict"]) == (1, "PASS")


def test_a_blocker_fails_the_plan_even_if_its_order_holds(tmp_path):
    stuck = [c.workload("web", 2, c.apart("web")), c.budget("web", minAvailable=2)]
    blocked, clear = (
        plan(Runner(c.prepared_of(c.write(tmp_path / "c.json", items))), PlanOptions(), seeds=[1])
        for items in ([*c.nodes(3), *stuck], [*c.nodes(3), c.workload("web", 2), c.budget("web")])
    )

    brief = plan_brief(replace(blocked, rehearsal=clear.rehearsal))

    assert (clear.verdict, brief.verdict) == ("PASS", "FAIL")
    assert "holds only in that order" in render(brief)


@pytest.mark.parametrize("command", [("plan",), ("sweep", "drain", "--each=node"), ("explain",)])
@pytest.mark.parametrize("pooled", [True, False])
def test_tables_of_nodes_show_zone_and_pool(cli, tmp_path, command, pooled):
    nodes = c.nodes(2)
    nodes[0]["metadata"]["labels"] |= {POOL: "blue"} if pooled else {}
    zone = nodes[0]["metadata"]["labels"][c.ZONE]
    cluster = c.write(tmp_path / "cluster.json", [*nodes, c.workload("web", 2), c.budget("web")])
    argv = (
        *command,
        "deploy/web" if command == ("explain",) else "--seed=1",
        "--snapshot",
        cluster,
    )

    table, document = (cli(*argv, "-o", output)[1] for output in ("markdown", "json"))

    assert ("| Zone |" in table, "| Pool |" in table) == (True, pooled)
    assert f"| n0 | {zone} |" + " blue |" * pooled in table
    assert f'"zone":"{zone}","pool":"{"blue" * pooled}"' in "".join(document.split())
