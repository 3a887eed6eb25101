"""How Karpenter replaces and removes nodes: drift, consolidation, expiry, and its drain."""

import pytest

from tests.twin import builders as b
from tests.twin.addons import pools as p
from tests.twin.addons.installs import network

DRIFT, CONSOLIDATE = "steps: [driftNodes: {}]", "steps: [consolidate: {}]"
PROTECTED = "karpenter.sh/do-not-disrupt"
FULL = b.deployment("web", 2, cpu="3")


def budgets(*each, **rules):
    return p.node_pool(disruption={"budgets": list(each), "consolidateAfter": "0s", **rules})


def test_a_drifted_node_is_drained_only_once_its_replacement_is_ready():
    story = b.play([*p.machine("a1"), p.node_pool(), b.deployment("web", cpu="3")], DRIFT)
    ready, evicted = story.time("ready", "general-new-1"), story.time("terminating")
    assert story.time("tainted", "a1", p.DISRUPTED) == story.time("launched")
    assert ready < evicted < ready + 6
    # It waits for the node and not for the pod, so a single replica still goes dark.
    assert "dark" in story.codes
    assert story.time("finished", "1") == story.time("deleted", "a1")


@pytest.mark.parametrize(("nodes", "together"), [("1", False), ("100%", True)])
def test_a_budget_says_how_many_go_at_once(nodes, together):
    story = b.play([*p.machines("a1", "a2"), budgets({"nodes": nodes}), FULL], DRIFT)
    first, second = story.times("tainted", detail=p.DISRUPTED)
    assert (first == second) == together
    assert sorted(p.deleted_nodes(story)) == ["a1", "a2"]


def test_a_node_that_is_not_ready_uses_the_budget_up():
    steps = [{"failNode": {"node": "a3"}}, {"wait": "2m"}, {"driftNodes": {}}]
    story = b.play([*p.machines("a1", "a2", "a3"), p.node_pool()], {"steps": steps})
    assert "allow 1 node(s) at once, and 1 are not Ready" in story.rows("failed", "3")[0].cause


def test_a_budget_for_another_reason_does_not_count():
    pool = budgets({"nodes": "0", "reasons": ["Underutilized"]})
    assert p.deleted_nodes(b.play([*p.machine("a1"), pool, b.deployment("web")], DRIFT)) == ["a1"]


@pytest.mark.parametrize(("duration", "begins"), [("8h", [3 * 3600]), ("24h", [])])
def test_a_scheduled_budget_holds_until_its_window_ends(duration, begins):
    pool = budgets({"nodes": "0", "schedule": "0 0 * * *", "duration": duration})
    story = b.play([*p.machine("a1"), pool, b.FIVE_HOURS_LATER], DRIFT)
    assert story.times("tainted", detail=p.DISRUPTED) == pytest.approx(begins, abs=1)
    assert story.verdict == ("PASS" if begins else "FAIL")


def test_a_do_not_disrupt_pod_holds_up_its_node_and_is_named():
    held = b.deployment("batch", cpu="3", annotations={PROTECTED: "true"})
    story = b.play([*p.machines("a1", "a2"), p.node_pool(), held], DRIFT)
    (finding,) = [each for each in story.judgement.findings if each.severity == "error"]
    assert (finding.workload, finding.category) == ("default/Deployment/batch", "do-not-disrupt")
    assert len(p.deleted_nodes(story)) == 1


def test_do_not_disrupt_with_a_duration_ends():
    held = b.deployment("batch", annotations={PROTECTED: "2h"})
    story = b.play([*p.machine("a1"), p.node_pool(), held], DRIFT)
    assert story.time("tainted", "a1", p.DISRUPTED) == pytest.approx(7200, abs=20)


@pytest.mark.parametrize(
    "held",
    [
        [b.deployment("web", annotations={PROTECTED: "true"})],
        [b.deployment("web"), b.budget("web", maxUnavailable=0)],
    ],
)
def test_the_termination_grace_period_overrides_what_blocks_a_drift(held):
    cluster = [*p.machine("a1", claim={"terminationGracePeriod": "10m"}), p.node_pool(), *held]
    story = b.play(cluster, DRIFT)
    (forced,) = story.rows("terminating", "Deployment/web")
    assert forced.reason == "DrainForced"
    assert forced.time_ms / 1000 == pytest.approx(story.times("evictionBlocked")[0] + 570, abs=1)
    assert "drain-forced" in story.codes
    assert p.deleted_nodes(story) == ["a1"]


def test_pods_leave_in_four_waves_and_those_that_tolerate_the_taint_stay():
    critical = {"priorityClassName": "system-node-critical"}
    cluster = [
        *p.machine("a1"),
        p.node_pool(),
        b.workload("DaemonSet", "fourth", **critical),
        b.deployment("third", **critical),
        b.workload("DaemonSet", "second"),
        b.deployment("first"),
        b.workload("DaemonSet", "staying", tolerations=[{"operator": "Exists"}]),
    ]
    story = b.play(cluster, "steps: [deleteNode: {node: a1}]")
    evicted = [row for row in story.rows("terminating") if row.reason == "Drained"]
    assert [row.owner.partition("/")[2] for row in evicted] == [
        "first",
        "second",
        "third",
        "fourth",
    ]
    assert len({row.time_ms for row in evicted}) == 4
    assert [
        f.id for f in story.judgement.findings if "DaemonSet" in f.id and f.severity != "info"
    ] == []


def test_a_machine_is_terminated_only_once_its_disks_are_detached():
    cluster = [*p.machine("a1"), p.node_pool(), b.DISKS, b.stateful_set("db", 1, b.OWN_DISKS)]
    story = b.play(
        cluster, {"steps": [{"driftNodes": {}}], "settings": {"volumeDetachLatency": 40}}
    )
    evicted = story.time("terminating", "db-0")
    assert story.time("deleted", "a1") > evicted + 40
    assert story.time("ready", "db-0") < evicted + 120


def test_a_replacement_that_never_starts_leaves_the_old_node_alone():
    steps = [{"stopAddon": {"addon": "amazon-vpc-cni"}}, {"at": 1, "driftNodes": {}}]
    story = b.play(
        [*p.machine("a1"), p.node_pool(), network("aws-node"), b.deployment("web")],
        {"steps": steps},
    )
    assert story.time("untainted", "a1", p.DISRUPTED) == pytest.approx(story.time("launched") + 600)
    assert story.rows("terminating", "Deployment/web") == []
    assert "has not started" in story.rows("failed", "2")[0].cause


@pytest.mark.parametrize(
    ("change", "replaced"),
    [
        (p.node_pool(labels={"team": "red"}), ["a1", "b1"]),
        (p.node_pool(template={"requirements": [p.requirement(b.ZONE, "b")]}), ["a1"]),
        (p.node_pool(limits={"cpu": "99"}, weight=5), []),
    ],
)
def test_a_changed_pool_drifts_the_nodes_that_no_longer_match(tmp_path, change, replaced):
    cluster = [*p.machines("a1", "b1"), p.node_pool(), FULL]
    rollout = b.rehearse_change(tmp_path, cluster, change, "steps: []").rollout
    assert sorted(p.deleted_nodes(b.Story(*rollout))) == replaced


def test_expiry_heeds_no_budget_and_waits_for_no_replacement():
    nodes = p.machines("a1", "a2", claim={"expireAfter": "310m"})
    story = b.play([*nodes, budgets({"nodes": "0"}), FULL, b.FIVE_HOURS_LATER], "duration: 30m")
    assert story.times("tainted", detail=p.DISRUPTED) == pytest.approx([600, 600], abs=15)
    assert max(story.times("terminating")) < min(story.times("created", "general-new-1"))
    assert story.verdict == "FAIL"


@pytest.mark.parametrize(
    ("rules", "left"),
    [({}, 1), ({"consolidationPolicy": "WhenEmpty"}, 2), ({"consolidateAfter": "Never"}, 3)],
)
def test_consolidation_follows_the_pools_policy(rules, left):
    pool = budgets({"nodes": "100%"}, **rules)
    cluster = [*p.machines("a1", "a2", "a3", size="large"), pool, b.deployment("web", 2)]
    story = b.play(cluster, CONSOLIDATE)
    assert 3 - len(p.deleted_nodes(story)) + len(p.launched(story)) == left


def test_a_node_waits_for_consolidate_after_and_for_validation():
    cluster = [
        *p.machine("a1"),
        budgets({"nodes": "1"}, consolidateAfter="5m"),
        b.deployment("web"),
    ]
    story = b.play(cluster, {"steps": [p.scaling(0), {"consolidate": {}}]})
    assert story.time("tainted", "a1", p.DISRUPTED) == pytest.approx(315, abs=1)


@pytest.mark.parametrize(("spot", "cheaper"), [(False, ["m6i.large a"]), (True, [])])
def test_a_node_is_replaced_by_a_cheaper_one_but_not_spot_by_spot(spot, cheaper):
    cluster = [*p.machine("a1", "4xlarge", spot=spot), p.node_pool(), b.deployment("web")]
    assert p.launched(b.play(cluster, CONSOLIDATE)) == cheaper


def test_nothing_is_consolidated_unless_a_step_or_a_change_asks(tmp_path):
    cluster = [*p.machines("a1", "a2"), budgets({"nodes": "1"}, consolidateAfter="Never")]
    assert p.deleted_nodes(b.play([*p.machines("a1", "a2"), p.node_pool()], "duration: 1h")) == []
    rollout = b.rehearse_change(tmp_path, cluster, budgets({"nodes": "1"}), "steps: []").rollout
    assert len(p.deleted_nodes(b.Story(*rollout))) == 2


@pytest.mark.parametrize(("gates", "repaired"), [("NodeRepair=true", ["a1"]), ("", [])])
def test_a_hung_node_is_replaced_only_with_node_repair(gates, repaired):
    karpenter = p.controller("karpenter", "c1", env=[{"name": "FEATURE_GATES", "value": gates}])
    cluster = [*p.machine("a1"), p.node_pool(), b.node("c1"), karpenter]
    story = b.play(cluster, b.CRASHING_A1)
    assert p.deleted_nodes(story) == repaired
    assert all(time > 1800 for time in story.times("deleted", "a1"))


@pytest.mark.parametrize(
    ("budget", "early"),
    [
        ({"maxUnavailable": 0}, False),
        ({"minAvailable": "100%"}, False),
        ({"minAvailable": 1}, True),
    ],
)
def test_no_machine_is_launched_ahead_for_a_pod_that_can_never_be_evicted(budget, early):
    cluster = [*p.machine("a1", spot=True), p.node_pool(), p.web(), b.budget("web", **budget)]
    story = p.recovering(cluster, [{"reclaimNodes": {}}])
    assert (story.time("launched") < 120) == early


def test_the_nodes_grace_period_cuts_a_pods_longer_one_short():
    node = p.machine("a1", claim={"terminationGracePeriod": "2m"})
    cluster = [*node, p.node_pool(), b.stateful_set("db", terminationGracePeriodSeconds=3600)]
    slow = [{"selector": "app=db", "stopAfter": "never"}]
    story = p.recovering(cluster, [{"driftNodes": {}}], workload="StatefulSet/db", behaviors=slow)
    took = story.time("deleted", "db-0") - story.time("terminating", "db-0")
    assert (took, story.verdict) == (pytest.approx(120, abs=1), "PASS")


def test_a_pool_with_replicas_is_replaced_one_for_one():
    pool = p.node_pool(labels={p.TYPE: "m6i.xlarge"}, replicas=2)
    story = p.recovering([*p.machines("a1", "b1"), pool, p.web(2)], [{"driftNodes": {}}])
    assert (len(p.launched(story)), sorted(p.deleted_nodes(story))) == (2, ["a1", "b1"])
    assert story.time("ready", "general-new-1") < min(story.times("terminating"))
    assert story.verdict == "PASS"


def test_nodes_that_a_cron_job_leaves_empty_are_no_loop():
    job = b.workload("Job", "tick", restartPolicy="Never", cpu="3")
    cluster = [*p.machine("a1"), p.node_pool(), p.web(), b.cron_job("t", "*/3 * * * *", job)]
    brief = [{"selector": "app=tick", "exitAfter": "30s"}]
    story = p.recovering(cluster, [{"consolidate": {}}, {"wait": "1h"}], behaviors=brief)
    assert len(p.deleted_nodes(story)) > 10
    assert not story.run.doubts


def test_a_pod_that_names_a_draining_node_is_in_an_eviction_loop():
    cluster = [*p.machine("a1"), p.node_pool(), p.web(2, cpu="1", nodeName="a1")]
    story = b.play(cluster, {"steps": [{"deleteNode": {"node": "a1"}}]})
    assert "keeps losing the pods that it creates" in " ".join(story.run.unsettled)
