"""What a step picks, and what happens if a scenario names something that does not exist."""

import pytest

from tests.twin import builders as b
from twin.drivers.simulated.handlers import HANDLERS
from twin.drivers.simulated.targets import Search
from twin.errors import InputError
from twin.scenarios.addons import catalog
from twin.start.installed import installed


@pytest.mark.parametrize(
    ("scenario", "message"),
    [
        ("steps: [drain: {node: a2}]", r'step 1: drain.node: no node "a2"; use "a1"'),
        ("steps: [failNode: {selector: pool=x}]", 'no node matches "pool=x"'),
        ("steps: [deletePod: {selector: app=wbe}]", 'nearest label is "app=web"'),
        ("steps: [scale: {workload: deploy/wbe, replicas: 1}]", 'use "default/Deployment/web"'),
        (
            "steps: [addNode: {like: a1}, cordon: {node: zz}]",
            r'step 2: cordon.node: no node "zz"',
        ),
        ("steps: [cordon: {selector: kubernetes.io/hostname, count: 3}]", "only 2 match"),
        ("steps: [killContainer: {selector: app=web, container: mian}]", 'use "main"'),
        ("steps: [apply: {file: missing.yaml}]", "no file"),
        ("behaviors: [{selector: app=wbe, exitAfter: 1s}]", r"behaviors\[0\].selector: no pod"),
        ("behaviors: [{selector: app=web, container: x, exitAfter: 1s}]", 'no container "x"'),
        ("behaviors: [{selector: app=web, needs: [db]}]", 'no Service "default/db"'),
        ("traffic: [{service: wbe, rate: 1}]", 'no Service "default/wbe"; use "default/web"'),
        ("expect: [{workload: deploy/wbe, minReady: 1}]", "web"),
        ("expect: [{selector: app=wbe, minReady: 1}]", "app=wbe"),
    ],
)
def test_naming_what_does_not_exist_is_bad_input(scenario, message):
    with pytest.raises(InputError, match=message):
        b.play([*b.TWO_NODES, b.deployment("web", 2), b.service("web")], scenario)


TEN_NODES = b.nodes(*(f"a{number}" for number in range(10)))
KARPENTERS = {"karpenter.sh/nodepool": "general", "karpenter.sh/capacity-type": "spot"}
POOLS = [
    b.node("a1", labels=KARPENTERS),
    b.node("a2", labels={"cloud.google.com/gke-nodepool": "base"}),
    b.node("a3", labels={"cloud.google.com/gke-spot": "true"}),
    b.deployment("karpenter", container={"image": "public.ecr.aws/karpenter/controller:1"}),
]
GENERAL = b.item("karpenter.sh/v1", "NodePool", "general", spec={})


def targets(story):
    return [step.targets for step in story.judgement.steps]


def found(objects, step):
    """Return the step's targets, without playing it."""
    base, action = b.prepared_of(objects).base, b.scenario_of({"steps": [step]}).steps[0].action
    search = Search(base.store, base.store, installed(base, catalog()), {}, "default", 1, 1)
    return HANDLERS[type(action)].find(search, action)


@pytest.mark.parametrize(
    ("step", "wanted"),
    [
        ({"reclaimNodes": {}}, ["a1", "a3"]),
        ({"reclaimNodes": {"node": "a2"}}, ["a2"]),
        ({"driftNodes": {}}, ["a1"]),
        ({"consolidate": {}}, ["a1", "a2", "a3"]),
        ({"consolidate": {"nodePool": "base"}}, ["a2"]),
        ({"stopAddon": {"addon": "karpenter"}}, ["default/Deployment/karpenter"]),
    ],
)
def test_pools_spot_nodes_and_add_ons_are_recognised(step, wanted):
    assert found([*POOLS, GENERAL], step) == wanted


@pytest.mark.parametrize(
    ("objects", "step", "message"),
    [
        (b.TWO_NODES, {"reclaimNodes": {"count": 1}}, "no node is labelled as a spot node"),
        (b.TWO_NODES, {"driftNodes": {}}, "use upgradeNodes"),
        (POOLS, {"driftNodes": {}}, 'no NodePool "general".*kubectl get nodepools'),
        (POOLS, {"driftNodes": {"nodePool": "genral"}}, 'nodePool: .*use "general"'),
        (POOLS, {"consolidate": {"nodePool": "bsae"}}, 'use "base"'),
        (POOLS, {"stopAddon": {"addon": "karpentr"}}, 'addon: .*use "karpenter"'),
        (POOLS, {"stopAddon": {"addon": "cluster-autoscaler"}}, "use one of karpenter"),
    ],
)
def test_what_the_cluster_lacks_is_bad_input(objects, step, message):
    with pytest.raises(InputError, match=message):
        b.play(objects, {"steps": [step]})


@pytest.mark.parametrize(("count", "picked"), [("1%", 1), ("25%", 3), ("30%", 3), ("100%", 10)])
def test_a_percentage_is_rounded_up(count, picked):
    steps = [
        {"deletePod": {"selector": "app=web", "count": count}},
        {"cordon": {"zone": "a", "count": count}},
    ]
    story = b.play([*TEN_NODES, b.deployment("web", 10)], {"steps": steps})
    assert [len(names) for names in targets(story)] == [picked, picked]


def test_a_step_acts_on_the_nodes_that_an_earlier_one_picked():
    pick = {"zone": "a", "count": 3}
    steps = [{"cordon": pick}, {"uncordon": {"nodesOf": 1}}, {"drain": {"nodesOf": 2, "count": 1}}]
    story = b.play(TEN_NODES, {"steps": steps})
    first, second, (third,) = targets(story)
    assert first == second
    assert third in first
    assert "nodesOf" not in story.assumptions

    redrawn = b.play(TEN_NODES, {"steps": [{"cordon": pick}, {"uncordon": pick}]})
    assert targets(redrawn)[1] != targets(redrawn)[0] == first
    assert "write `nodesOf: 1` in step 2" in redrawn.assumptions


def test_nodes_of_a_step_fail_a_later_one_only_if_none_is_left():
    again = "cordon: {nodesOf: 1}"
    steps = f"cordon: {{zone: a}}, deleteNode: {{node: a1}}, {again}, deleteNode: {{nodesOf: 1}}"
    story = b.play(b.THREE_NODES, f"steps: [{steps}, {again}]")
    assert targets(story)[2] == ("a2",)
    assert [row.name for row in story.rows("failed")] == ["5"]


def test_nodes_of_a_step_that_has_not_begun_are_bad_input():
    with pytest.raises(InputError, match="nodesOf: step 1 has not begun"):
        b.play(TEN_NODES, "steps: [{at: 2m, cordon: {zone: a}}, {at: 1m, drain: {nodesOf: 1}}]")
