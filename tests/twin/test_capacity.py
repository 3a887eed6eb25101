"""Capacity that comes and goes: node groups, autoscalers, upgrades and gate controllers."""

import pytest

from tests.twin.builders import (
    Story,
    apart,
    budget,
    deployment,
    item,
    node,
    nodes,
    play,
    pod,
    prepared_of,
    service,
    workload,
)
from twin.drivers.simulated.rehearse import run_judged
from twin.scenarios.loading import load_scenario

POOL = nodes("a1", "a2", labels={"pool": "general"})
GROUP = "nodeGroups: [{{selector: pool=general, max: {}, bootTime: 90s, replaceAfter: 3m}}]"
GROW = "steps: [scale: {workload: deploy/web, replicas: 8}]"


@pytest.mark.parametrize(("limit", "added", "verdict"), [(10, 2, "PASS"), (3, 1, "FAIL")])
def test_group_grows_for_pending_pods_up_to_its_limit(limit, added, verdict):
    story = play([*POOL, deployment("web", 4, cpu="2")], GROW, profile=GROUP.format(limit))
    assert story.times("created", detail="")[4:] == pytest.approx([95] * added, abs=5.1)
    assert story.verdict == verdict


def test_group_does_not_grow_for_gated_pods():
    held = deployment("web", 0, cpu="2", schedulingGates=[{"name": "example.com/hold"}])
    story = play([*POOL, held], GROW, profile=GROUP.format(10))
    assert {row.kind for row in story.rows("created")} == {"Pod"}
    assert story.run.queues[-1][1:] == (0, 0, 0, 8)


def test_group_replaces_a_dead_node():
    story = play(
        [*POOL, deployment("web", 2, affinity=apart("web"))],
        "steps: [failNode: {node: a1}]",
        profile=GROUP.format(2),
    )
    assert story.time("deleted", "a1") == pytest.approx(story.time("unready", "a1") + 180)
    assert story.rows("ready", "Deployment/web")[0].node == "a1-new-1"


@pytest.mark.parametrize(
    ("profile", "verdict"),
    [("{}", "UNKNOWN"), ("nodeGroups: []", "FAIL"), (GROUP.format(9), "PASS")],
)
def test_pending_is_unknown_under_an_autoscaler_that_nobody_described(profile, verdict):
    cluster = [*POOL, deployment("web", 2, cpu="2"), deployment("cluster-autoscaler", cpu="0")]
    assert play(cluster, GROW, profile=profile).verdict == verdict


def autoscaled(replicas, rate, **spec):
    metric = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 20,
        "metrics": [{"type": "Resource", "resource": metric}],
        **spec,
    }
    autoscaler = item("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)
    story = play(
        [node("a1"), deployment("web", replicas), service("web"), autoscaler],
        {
            "behaviors": [{"selector": "app=web", "cpuPerRequest": "1m"}],
            "traffic": [{"service": "web", "rate": rate}],
        },
    )
    return [(int(row.detail), row.time_ms / 1000) for row in story.rows("desired")]


def test_autoscaler_at_most_doubles_at_each_sync():
    counts, times = zip(*autoscaled(2, 500), strict=True)
    assert counts == (4, 8, 10)
    assert times[2] - times[0] == pytest.approx(30, abs=0.1)


def test_autoscaler_scales_down_only_after_its_window():
    ((count, time),) = autoscaled(8, 100)
    assert count == 2
    assert 300 <= time <= 331


def test_autoscaler_ignores_a_change_within_its_tolerance():
    assert autoscaled(4, 215) == []


def test_autoscaler_follows_its_policies():
    slow = {"scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}]}}
    counts, times = zip(*autoscaled(2, 200, behavior=slow), strict=True)
    assert counts == (3, 4)
    assert 60 <= times[1] - times[0] <= 75.1


def upgrade(preset, objects, **params):
    scenario = load_scenario("pool-upgrade", {"preset": preset, **params})
    return Story(*run_judged(prepared_of([*nodes("a1", "b1", "c1"), *objects]), scenario, 1))


@pytest.mark.parametrize("preset", ["eks", "gke", "in-place"])
def test_upgrade_keeps_a_budgeted_workload_up(preset):
    web = [deployment("web", 3, affinity=apart("web")), budget("web", maxUnavailable=1)]
    story = upgrade(preset, [*web, workload("DaemonSet", "agent")])
    assert story.verdict == "PASS"
    assert story.rows("finished", "1")
    replaced = [row.name for row in story.rows("deleted", detail="replaced")]
    assert replaced == ([] if preset == "in-place" else ["a1", "b1", "c1"])
    assert min(w.min_serving for w in story.judgement.workloads if "web" in w.workload) == 2


@pytest.mark.parametrize(
    ("preset", "event", "minutes"), [("eks", "failed", 15), ("gke", "finished", 60)]
)
def test_provider_fails_or_forces_a_blocked_drain(preset, event, minutes):
    story = upgrade(
        preset,
        [deployment("web", 3), budget("web", minAvailable=3)],
        selector="kubernetes.io/hostname=a1",
    )
    assert story.time(event, "1") == pytest.approx(90 + minutes * 60, abs=40)


@pytest.mark.parametrize("respected", [True, False])
def test_do_not_disrupt_holds_an_upgrade_where_it_applies(respected):
    web = deployment("web", 3, annotations={"karpenter.sh/do-not-disrupt": "true"})
    story = upgrade("eks", [web], respectDoNotDisrupt=str(respected).lower())
    assert bool(story.rows("failed", "1")) is respected


def queue(rule, *jobs):
    rule = f"gateRules: [{{gate: example.com/queue, selector: queue=q, quota: {{cpu: 2}}{rule}}}]"
    steps = [
        {"at": i, "scale": {"workload": f"deploy/{n}", "replicas": r}}
        for i, (n, r) in enumerate(jobs)
    ]
    steps.append({"at": 60, "scale": {"workload": f"deploy/{jobs[0][0]}", "replicas": 0}})
    cluster = [deployment(name, 0, cpu="1") for name, _ in jobs]
    for each in cluster:
        each["spec"]["template"]["metadata"]["labels"] = {
            "app": each["metadata"]["name"],
            "queue": "q",
        }
    return play([node("a1", cpu="16"), *cluster], {"steps": steps}, profile=rule)


def test_gates_lift_singly_as_quota_frees():
    story = queue("", ("first", 1), ("second", 2))
    assert story.times("ungated", "Deployment/second") == pytest.approx([1, 60], abs=1.5)


def test_group_is_released_whole_or_not_at_all():
    story = queue(", groupBy: app", ("first", 1), ("second", 2))
    assert story.times("ungated", "Deployment/second") == pytest.approx([60, 60], abs=1.5)


def test_descheduler_moves_a_pod_that_relabelling_left_behind():
    cluster = [
        node("a1", labels={"disk": "ssd"}),
        node("b1"),
        deployment("db", nodeSelector={"disk": "ssd"}),
        pod("bare"),
    ]
    relabel = "label: {node: a1, label: disk-}, label: {node: b1, label: disk=ssd}"
    assert not play(cluster, f"steps: [{relabel}]").rows("terminating")
    story = play(cluster, f"steps: [{relabel}, deschedule: {{}}]")
    assert [row.node for row in story.rows("ready", "Deployment/db")] == ["b1"]
