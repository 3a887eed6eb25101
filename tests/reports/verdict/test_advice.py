"""A finding's fix asks only for what the workload lacks and can have."""

import msgspec
import pytest

from tests.twin import builders as b
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.simulated.prepared import prepare
from twin.drivers.simulated.rehearse import run_judged
from twin.graph import Graph

CRASH = {"steps": [{"failNode": {"node": "a1"}}]}
DRAIN = {"steps": [{"drain": {"node": "a1", "timeout": "2m"}}], "behaviors": [{"readyAfter": 40}]}
PINNED = {"nodeSelector": {b.ZONE: "a"}}
SOFT = {"maxSkew": 1, "topologyKey": b.HOST, "whenUnsatisfiable": "ScheduleAnyway"}
SOFT |= {"labelSelector": {"matchLabels": {"app": "web"}}}
DISK = {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
SCALER = {"scaleTargetRef": {"kind": "Deployment", "name": "web"}, "maxReplicas": 3}


def web(replicas=1, own=None, **spec):
    return b.deployment("web", replicas, own, affinity=b.ON_A1, **spec)


def claim(mode):
    spec = b.DISK_CLAIM | {"accessModes": [mode]}
    return [b.DISKS, b.item("v1", "PersistentVolumeClaim", "data", spec=spec)]


def owned(workload, api, kind, namespace="default"):
    owner = {"apiVersion": api, "kind": kind, "name": "k8s", "controller": True}
    meta = {"ownerReferences": [owner] if kind else [], "namespace": namespace}
    return workload | {"metadata": workload["metadata"] | meta}


def fix_of(objects, scenario, nodes=b.THREE_NODES):
    findings = b.play([*nodes, *objects], scenario).judgement.findings
    return next(each.fix for each in findings if each.severity == "error")


@pytest.mark.parametrize(
    ("objects", "scenario", "fix"),
    [
        (
            [web()],
            CRASH,
            "run 2 or more replicas on different nodes, under a PodDisruptionBudget with "
            "maxUnavailable: 1",
        ),
        (
            [web(), b.budget("web", maxUnavailable=1)],
            CRASH,
            "run 2 or more replicas on different nodes",
        ),
        (
            [web(container={"image": "redis:7"})],
            CRASH,
            "it cannot simply run twice: replicate it with Sentinel or an operator, or use a "
            "managed Redis; meanwhile shorten tolerationSeconds",
        ),
        (
            [web(container={"image": "redis:7"}, tolerations=b.tolerating(30))],
            CRASH,
            "it cannot simply run twice: replicate it with Sentinel or an operator, or use a "
            "managed Redis",
        ),
        (
            [web(1, {"strategy": {"type": "Recreate"}})],
            DRAIN,
            "it cannot simply run twice: give it leader election before a second replica",
        ),
        (
            [web(2, topologySpreadConstraints=[SOFT], **PINNED)],
            {"steps": [{"failNode": {"zone": "a", "for": "2m"}}]},
            "spread the replicas with a topologySpreadConstraint on topology.kubernetes.io/zone, "
            "set to DoNotSchedule",
        ),
        (
            [web(2), b.budget("web", maxUnavailable=2)],
            DRAIN,
            "its PodDisruptionBudget lets 2 pods go: set maxUnavailable: 1",
        ),
        (
            [web(2), b.budget("web", maxUnavailable=0)],
            DRAIN,
            "leave the budget room: set maxUnavailable: 1",
        ),
        (
            [web(2), b.budget("web", minAvailable=2)],
            DRAIN,
            "leave the budget room: add a replica, or set maxUnavailable: 1",
        ),
        (
            [owned(web(), "monitoring.coreos.com/v1", "Prometheus")],
            CRASH,
            "set spec.replicas in Prometheus k8s to 2 or more, on different nodes",
        ),
        (
            [owned(web(), "example.com/v1", "Widget"), b.budget("web", maxUnavailable=1)],
            CRASH,
            "run 2 or more replicas on different nodes; do that through Widget k8s, as its "
            "operator undoes other edits",
        ),
        (
            [owned(web(), "", "", "openshift-service-ca")],
            CRASH,
            "an OpenShift cluster operator owns it and undoes any edit: taint a dead node "
            "out-of-service, to move its pods at once",
        ),
    ],
)
def test_the_fix_fits_the_workload(objects, scenario, fix):
    assert fix_of(objects, scenario) == fix


@pytest.mark.parametrize(("mode", "twice"), [("ReadWriteOnce", False), ("ReadWriteMany", True)])
def test_only_a_shared_disk_lets_a_pod_run_twice(mode, twice):
    assert ("2 or more replicas" in fix_of([web(**DISK), *claim(mode)], DRAIN)) is twice


def test_a_database_as_a_sidecar_makes_no_singleton():
    app = web()
    app["spec"]["template"]["spec"]["containers"].append({"name": "cache", "image": "redis"})
    assert fix_of([app], CRASH).startswith("run 2 or more replicas")


def test_an_autoscaled_workload_is_told_its_autoscalers_setting():
    scaler = b.item("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=SCALER)
    assert fix_of([web(), scaler], CRASH).startswith("set its autoscaler's minReplicas to 2")


def test_a_singleton_on_a_spot_machine_is_told_to_leave_it():
    nodes = [b.node("a1", labels={"karpenter.sh/capacity-type": "spot"}), b.node("b1")]
    fix = fix_of([web(container={"image": "postgres:16"})], CRASH, nodes)
    assert fix.endswith("meanwhile shorten tolerationSeconds and keep it off spot nodes")


def test_a_preferred_spread_is_to_be_required():
    pods = [b.web_pod(n, "a1", topologySpreadConstraints=[SOFT]) for n in (1, 2)]
    assert fix_of(pods, CRASH) == "its spread over nodes is only preferred: make it required"


def test_the_why_names_a_replacement_that_went_to_a_dead_node():
    pods = [b.web_pod(1, "a2", affinity=b.ON_A1), b.web_pod(2, "b1", affinity=b.ON_A1)]
    steps = [{"at": 0, "failNode": {"node": "a1"}}, {"at": 10, "drain": {"node": "a2"}}]
    scenario = {"steps": steps, "expect": [{"workload": "deploy/web", "recoversWithin": "2m"}]}
    story = b.play([*b.THREE_NODES, *pods, b.budget("web", maxUnavailable=1)], scenario)
    finding = story.judgement.findings[0]
    assert "went to a1, which was down but not yet marked, and that cost 5 min" in finding.cause
    assert finding.fix.startswith("shorten tolerationSeconds from 300")


def test_the_why_names_both_a_crash_and_a_drain():
    pods = [b.web_pod(1, "a1"), b.web_pod(2, "a2")]
    steps = [{"at": 0, "failNode": {"node": "a1"}}, {"at": 100, "drain": {"node": "a2"}}]
    scenario = {"steps": steps, "behaviors": [{"readyAfter": 40}]}
    cause = b.play([*b.THREE_NODES, *pods], scenario).judgement.findings[0].cause
    assert "was on a1, which crashed" in cause
    assert "was evicted from a2 by the drain" in cause


def test_the_why_names_the_wait_for_a_slow_pod_to_go():
    db = b.stateful_set("db", affinity=b.ON_A1, terminationGracePeriodSeconds=90)
    scenario = {**DRAIN, "behaviors": [{"stopAfter": 60}]}
    scenario["expect"] = [{"workload": "sts/db", "recoversWithin": "10s"}]
    cause = b.play([*b.THREE_NODES, db], scenario).judgement.findings[0].cause
    assert "s for the old pod to go" in cause


def test_nothing_on_openshift_is_told_to_run_more_replicas(corpus):
    prepared = prepare(read_snapshot([corpus / "openshift-must-gather"]))
    node = next(each.name for each in prepared.base.store.nodes if each.is_control_plane)
    _, judgement = run_judged(prepared, b.scenario_of({"steps": [{"failNode": {"node": node}}]}), 1)
    fixes = [each.fix for each in judgement.findings if each.category == "single-replica"]
    assert any("undoes any edit" in fix for fix in fixes)
    assert not any("replicas" in fix for fix in fixes)


def test_a_stored_graph_keeps_its_setups_and_an_older_one_opens():
    graph = b.play([*b.THREE_NODES, web(), b.budget("web", minAvailable=1)], CRASH).run.graph
    assert msgspec.json.decode(msgspec.json.encode(graph), type=Graph) == graph
    assert msgspec.json.decode(b'{"dns": ""}', type=Graph).setups == {}


def test_a_run_describes_only_the_workloads_that_it_touched():
    other = b.deployment("other", affinity=b.preferring("b1"))
    graph = b.play([*b.THREE_NODES, web(), other], CRASH).run.graph
    assert list(graph.setups) == ["default/Deployment/web"]


def test_a_pod_that_was_starting_is_described_unless_nothing_can_blame_it():
    pods = [b.pod(name) | {"status": {"phase": "Pending"}} for name in ("fine", "mute", "web")]
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db", "controller": True}
    pods.append(b.pod("db-0") | {"status": {"phase": "Pending"}})
    pods[-1]["metadata"]["ownerReferences"] = [owner]
    mute = {"workload": "Pod/mute", "readyAfter": "never"}
    story = b.play([b.node("a1"), b.service("web"), *pods], {"behaviors": [mute]})
    assert {row.name for row in story.rows("ready")} == {"fine", "web", "db-0"}
    described = [ref.removeprefix("default/") for ref in story.run.graph.setups]
    assert described == ["Pod/mute", "Pod/web", "StatefulSet/db"]


def test_a_platform_controller_that_recreates_is_a_singleton_though_it_has_a_service():
    controller = web(1, {"strategy": {"type": "Recreate"}}, container={"image": "argo-rollouts:1"})
    objects = [controller, b.service("web")]
    findings = b.play([*b.THREE_NODES, *objects], CRASH).judgement.findings
    assert any("leader election" in each.fix for each in findings)
