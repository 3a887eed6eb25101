"""A provider's upgrade of a node pool."""

import pytest

from tests.twin import builders as b
from tests.twin.addons.installs import network
from twin.drivers.simulated.rehearse import run_judged
from twin.scenarios.loading import load_scenario


def upgrade_pools(preset, objects, **params):
    scenario = load_scenario("pool-upgrade", {"preset": preset, **params})
    return b.Story(*run_judged(b.prepared_of(objects), scenario, 1))


def upgrade(preset, objects, **params):
    return upgrade_pools(preset, [*b.nodes("a1", "b1", "c1"), *objects], **params)


@pytest.mark.parametrize("preset", ["eks", "gke", "in-place"])
def test_upgrade_keeps_a_budgeted_workload_up(preset):
    web = [b.deployment("web", 3, affinity=b.apart("web")), b.budget("web", maxUnavailable=1)]
    story = upgrade(preset, [*web, b.workload("DaemonSet", "agent")])
    assert story.verdict == "PASS"
    assert story.rows("finished", "1")
    replaced = [row.name for row in story.rows("deleted", detail="replaced")]
    assert replaced == ([] if preset == "in-place" else ["a1", "b1", "c1"])
    assert min(w.min_serving for w in story.judgement.workloads if "web" in w.workload) == 2


@pytest.mark.parametrize(
    ("preset", "event", "minutes"),
    [("aks", "failed", 31.5), ("eks", "failed", 15), ("gke", "finished", 60)],
)
def test_provider_fails_or_forces_a_blocked_drain(preset, event, minutes):
    story = upgrade(
        preset,
        [b.deployment("web", 3), b.budget("web", minAvailable=3)],
        selector="kubernetes.io/hostname=a1",
    )
    assert story.time(event, "1") == pytest.approx(90 + minutes * 60, abs=40)


@pytest.mark.parametrize("respected", [True, False])
def test_do_not_disrupt_holds_an_upgrade_where_it_applies(respected):
    web = b.deployment("web", 3, annotations={"karpenter.sh/do-not-disrupt": "true"})
    story = upgrade("eks", [web], respectDoNotDisrupt=str(respected).lower())
    assert bool(story.rows("failed", "1")) is respected


def test_forced_upgrade_names_the_budget_that_it_broke():
    upgrade = {"node": "a1", "maxSurge": 1, "drainTimeout": "1h", "onTimeout": "force"}
    story = b.play(
        [*b.SPREAD_WEB, b.budget("web", maxUnavailable=0)], {"steps": [{"upgradeNodes": upgrade}]}
    )
    (finding,) = story.judgement.findings
    assert (finding.code, finding.severity) == ("drain-forced", "warning")
    assert finding.objects == ("default/PodDisruptionBudget/web",)


def test_upgrade_pauses_between_a_drain_and_the_nodes_end():
    story = b.play(b.SPREAD_WEB, {"steps": [{"upgradeNodes": {"node": "a1", "pause": "1m"}}]})
    assert 60 <= story.time("deleted", "a1") - story.time("deleted", "Deployment/web") <= 62


@pytest.mark.parametrize(("value", "ends"), [("3h", True), ("true", False)])
def test_do_not_disrupt_with_a_duration_holds_only_that_long(value, ends):
    web = b.deployment("web", 3, annotations={"karpenter.sh/do-not-disrupt": value})
    step = {"upgradeNodes": {"node": "a1", "respectDoNotDisrupt": True}}
    story = b.play([*b.THREE_NODES, web], {"steps": [step]})
    if ends:
        assert story.time("finished", "1") == pytest.approx(3 * 3600 + 90, abs=30)
    else:
        (finding,) = story.judgement.of("error")
        assert finding.category == "do-not-disrupt"
        assert story.rows("evictionBlocked")[0].name in finding.cause


TOLERANT = [
    b.deployment("web", 3, tolerations=[{"operator": "Exists"}], affinity=b.ON_A1),
    b.budget("web", maxUnavailable=1),
]


@pytest.mark.parametrize(
    ("preset", "codes"),
    [("eks", {"drain-blocked"}), ("gke", {"drain-forced"}), ("in-place", set())],
)
def test_pods_that_come_back_hold_up_only_a_provider(preset, codes):
    story = upgrade(preset, TOLERANT, selector="kubernetes.io/hostname=a1")
    assert {f.code for f in story.judgement.findings if f.category == "tolerates-cordon"} == codes
    assert bool(story.rows("failed", "1")) is (preset == "eks")


def test_pod_that_arrives_during_a_providers_drain_is_evicted_too():
    late = b.deployment("late", 0, tolerations=[{"operator": "Exists"}], affinity=b.ON_A1)
    steps = [
        {"upgradeNodes": {"node": "a1", "drainTimeout": "5m"}},
        {"at": "5s", "scale": {"workload": "deploy/late", "replicas": 1}},
    ]
    slow = [{"selector": "app=web", "stopAfter": "20s"}]
    story = b.play([*b.SPREAD_WEB, late], {"steps": steps, "behaviors": slow})
    assert story.rows("terminating", "Deployment/late")[0].reason == "Drained"


def test_node_that_has_gone_meanwhile_is_passed_over():
    steps = [{"upgradeNodes": {"zone": "a"}}, {"at": "10s", "deleteNode": {"node": "a2"}}]
    story = b.play(b.THREE_NODES, {"steps": steps})
    assert story.rows("finished", "1")
    assert [row.name for row in story.rows("created")] == ["a1-new-1"]


@pytest.mark.parametrize("replace", [True, False])
def test_upgrade_starts_no_machine_in_a_zone_that_is_down(replace):
    steps = [
        {"upgradeNodes": {"node": "a1", "replace": replace}},
        {"at": "10s", "failNode": {"zone": "a"}},
    ]
    story = b.play(b.THREE_NODES, {"steps": steps})
    assert "is down" in story.rows("failed", "1")[0].cause
    assert not story.rows("created") + story.rows("recovered")


def test_upgrade_fails_if_a_node_is_never_ready_again():
    steps = [
        {"upgradeNodes": {"zone": "a", "replace": False}},
        {"at": "90.5s", "failNode": {"node": "a1"}},
    ]
    story = b.play(b.THREE_NODES, {"steps": steps})
    assert story.time("failed", "1") == pytest.approx(90 + 15 * 60, abs=10)
    assert not story.rows("cordoned", "a2")


def pool(name, *nodes):
    return b.nodes(*nodes, labels={"agentpool": name})


def test_aks_reimages_the_old_nodes_and_removes_its_surge_node():
    story = upgrade_pools("aks", [*pool("user", "a1", "a2"), b.deployment("web", 2, cpu="3")])
    steps = {"created", "cordoned", "uncordoned", "deleted"}
    rows = [(e.name, e.event) for e in story.run.timeline if e.kind == "Node" and e.event in steps]
    assert rows == [
        ("a1-new-1", "created"),
        *((name, event) for name in ("a1", "a2") for event in ("cordoned", "uncordoned")),
        ("a1-new-1", "cordoned"),
        ("a1-new-1", "deleted"),
    ]
    assert not story.rows("unschedulable")


@pytest.mark.parametrize("preset", ["aks", "eks"])
def test_each_pool_has_its_own_surge_node(preset):
    apps = [b.deployment(name, nodeSelector={"agentpool": name}) for name in ("system", "user")]
    story = upgrade_pools(preset, [*pool("system", "a1"), *pool("user", "a2"), *apps])
    assert story.rows("finished", "1")
    assert not story.rows("unschedulable")


DISK_IN_A = [
    b.DISKS,
    b.item("v1", "PersistentVolumeClaim", "data", spec=b.DISK_CLAIM),
    b.stateful_set(
        "db",
        affinity=b.ON_A1,
        volumes=[{"name": "d", "persistentVolumeClaim": {"claimName": "data"}}],
    ),
]
ONLY_IN_A = [b.deployment("db", 2, cpu="1500m", nodeSelector={b.ZONE: "a"})]
ANYWHERE = [b.deployment("web", 2)]
ACROSS_ZONES = pool("user", "a1", "b1")
SMALL_A2 = b.node("a2", cpu="2", labels={"agentpool": "other"})


@pytest.mark.parametrize(
    ("preset", "params", "objects", "stranded"),
    [
        ("aks", {}, [*ACROSS_ZONES, *DISK_IN_A], True),
        ("aks", {}, [*ACROSS_ZONES, *ONLY_IN_A], True),
        ("aks", {}, [*ACROSS_ZONES, SMALL_A2, *ONLY_IN_A], True),
        ("aks", {}, [*pool("user", "a1", "a2", "b1"), *DISK_IN_A], False),
        ("aks", {}, [*pool("a", "a1"), *pool("b", "b1"), *DISK_IN_A], False),
        ("aks", {"maxSurge": 2}, [*ACROSS_ZONES, *DISK_IN_A], False),
        ("eks", {"surgeInEachZone": False}, [*ACROSS_ZONES, *DISK_IN_A], True),
        ("eks", {}, [*ACROSS_ZONES, *DISK_IN_A], False),
        ("gke", {}, [*ACROSS_ZONES, *DISK_IN_A], False),
    ],
)
def test_new_node_in_another_zone_strands_only_what_has_no_other_room(
    preset, params, objects, stranded
):
    story = upgrade_pools(preset, [*objects, *ANYWHERE], **params)
    doubted = [f.workload for f in story.judgement.findings if f.code == "surge-zone"]
    assert [ref.rpartition("/")[2] for ref in doubted] == (["db"] if stranded else [])


def test_surge_nodes_of_any_zone_are_spread_over_the_zones():
    story = upgrade_pools("aks", pool("user", "a1", "a2", "b1"), maxSurge=2)
    assert [row.name for row in story.rows("created")] == ["a1-new-1", "b1-new-2"]


def test_drain_waits_until_the_new_nodes_network_is_up():
    steps = [{"upgradeNodes": {"node": "a1", "maxSurge": 1}}]
    slow = [{"selector": "k8s-app=calico-node", "readyAfter": "2m"}]
    story = b.play([*b.TWO_NODES, network()], {"steps": steps, "behaviors": slow})
    assert story.time("cordoned", "a1") >= story.time("ready", "a1-new-1") > 90 + 120


@pytest.mark.parametrize("seed", range(1, 6))
def test_a_provider_lets_the_kubelet_report_its_disks_before_the_machine_goes(seed):
    cluster = [b.node("a1"), b.DISKS, b.stateful_set("db", 1, b.OWN_DISKS)]
    story = b.play(cluster, "steps: [upgradeNodes: {node: a1, maxSurge: 1}]", seed)
    assert story.time("ready", "db-0") < story.time("terminating", "db-0") + 60
