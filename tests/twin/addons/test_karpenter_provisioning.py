"""Which machines Karpenter launches for Pending pods, and when it launches none."""

import pytest

from tests.twin import builders as b
from tests.twin.addons import pools as p
from twin.errors import InputError

NODE = p.machine("a1")
CPU = "karpenter.k8s.aws/instance-cpu"


def grow(*objects, replicas=1, steps=(), profile="assumeNone: [pdb]", **pod):
    """Scale `web` up from none beside a node that has no room for it."""
    web = b.deployment("web", 0, **{"cpu": "5"} | pod)
    cluster = [*NODE, *(objects or [p.node_pool()]), web]
    return b.play(cluster, {"steps": [*steps, p.scaling(replicas)]}, profile=profile)


def test_a_machine_comes_after_the_batch_and_boots_as_the_claims_did():
    story = grow()
    assert p.launched(story) == ["m6i.2xlarge a"]
    launch = story.time("launched")
    assert launch == pytest.approx(1.1, abs=0.1)
    assert story.time("created", "general-new-1") == pytest.approx(launch + 40)
    assert story.time("ready", "general-new-1") == pytest.approx(launch + 60)
    assert story.verdict == "PASS"


def test_a_batch_is_packed_onto_one_machine():
    assert p.launched(grow(replicas=3)) == ["m6i.4xlarge a"]


def test_pods_that_keep_apart_get_a_machine_each():
    assert p.launched(grow(replicas=3, affinity=b.apart("web"))) == ["m6i.2xlarge a"] * 3


def test_a_preference_is_a_requirement_until_it_cannot_be_met():
    term = b.apart("web")["podAntiAffinity"]["requiredDuringSchedulingIgnoredDuringExecution"][0]
    preferred = [{"weight": 1, "podAffinityTerm": term}]
    apart = {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}
    assert len(p.launched(grow(replicas=2, affinity=apart))) == 2
    assert p.launched(grow(affinity=b.preferring("nowhere"))) == ["m6i.2xlarge a"]


def test_daemon_sets_count_first():
    agent = b.workload("DaemonSet", "agent", cpu="3500m")
    assert p.launched(grow(p.node_pool(), agent)) == ["m6i.4xlarge a"]


def test_hard_spread_opens_the_zones_that_have_no_node():
    pool = p.node_pool(template={"requirements": [p.requirement(b.ZONE, "a", "b", "c")]})
    spread = {"maxSkew": 1, "topologyKey": b.ZONE, "whenUnsatisfiable": "DoNotSchedule"}
    spread["labelSelector"] = {"matchLabels": {"app": "web"}}
    story = grow(pool, replicas=3, topologySpreadConstraints=[spread])
    assert sorted(p.launched(story)) == [f"m6i.2xlarge {zone}" for zone in "abc"]
    assert story.verdict == "PASS"


def test_the_heavier_pool_wins_unless_its_taint_is_not_tolerated():
    taint = {"key": "own", "effect": "NoSchedule"}
    pools = p.node_pool(), p.node_pool("heavy", {"taints": [taint]}, weight=10)
    assert grow(*pools).rows("launched")[0].name == "general-new-1"
    tolerant = grow(*pools, tolerations=[{"key": "own", "operator": "Exists"}])
    assert tolerant.rows("launched")[0].name == "heavy-new-1"


def test_a_pod_chooses_among_the_values_that_its_pool_allows():
    pool = p.node_pool(template={"requirements": [p.requirement("team", "red", "blue")]})
    assert grow(pool, nodeSelector={"team": "blue"}).verdict == "PASS"
    refused = grow(pool, nodeSelector={"team": "green"})
    assert refused.verdict == "FAIL"
    assert "no NodePool can make a node that suits it" in p.causes(refused)


@pytest.mark.parametrize(("limit", "machines"), [("11", 0), ("12", 1), ("20", 2)])
def test_limits_count_the_nodes_that_are_there(limit, machines):
    story = grow(p.node_pool(limits={"cpu": limit}), replicas=3, affinity=b.apart("web"))
    assert len(p.launched(story)) == machines
    assert "NodePool general is at its limit of cpu" in p.causes(story)
    assert story.verdict == "FAIL"


def test_a_pool_that_bounds_the_size_refuses_a_larger_pod():
    small = p.requirement(CPU, "5", operator="Lt")
    story = grow(p.node_pool(template={"requirements": [small]}))
    assert (story.verdict, p.launched(story)) == ("FAIL", [])
    assert "allows no machine that is large enough" in p.causes(story)


GPU = {"container": {"resources": {"requests": {"nvidia.com/gpu": "1"}}}}
LISTED = "machineTypes: [{name: g5.xlarge, cpu: 4, memory: 16Gi, resources: {nvidia.com/gpu: 1}}]"


@pytest.mark.parametrize("pod", [GPU, {"nodeSelector": {"kubernetes.io/arch": "arm64"}}])
def test_a_type_that_the_twin_does_not_know_is_a_doubt(pod):
    story = grow(**pod)
    assert story.verdict == "UNKNOWN"
    assert "machineTypes" in story.run.doubts[0].remedy


def test_a_profile_lists_more_types():
    story = grow(profile=LISTED, **GPU)
    assert (story.verdict, p.launched(story)) == ("PASS", ["g5.xlarge a"])


def test_a_pool_of_known_types_alone_leaves_no_doubt():
    family = p.requirement("karpenter.k8s.aws/instance-family", "m6i")
    assert grow(p.node_pool(template={"requirements": [family]}), **GPU).verdict == "FAIL"


@pytest.mark.parametrize(
    ("seen", "larger"), [("n2-standard-4", "n2-standard-8"), ("Standard_D4s_v5", "Standard_D8s_v5")]
)
def test_other_clouds_have_families_too(seen, larger):
    cluster = [
        *p.machine("a1", labels={p.TYPE: seen}),
        p.node_pool(),
        b.deployment("web", 0, cpu="5"),
    ]
    assert p.launched(b.play(cluster, {"steps": [p.scaling(1)]})) == [f"{larger} a"]


def test_a_start_up_taint_stays_until_the_nodes_add_ons_serve():
    taint = {"key": "node.cilium.io/agent-not-ready", "effect": "NoSchedule"}
    agent = b.workload("DaemonSet", "ebs-csi-node", tolerations=[{"operator": "Exists"}])
    profile = "behaviors: [{workload: DaemonSet/ebs-csi-node, readyAfter: 3m}]"
    story = grow(p.node_pool(template={"startupTaints": [taint]}), agent, profile=profile)
    assert len(p.launched(story)) == 1
    assert story.time("scheduled", "Deployment/web") > story.time("created", "general-new-1") + 180
    assert story.verdict == "PASS"


def test_nothing_is_launched_while_karpenter_is_down():
    system = b.node("c1", cpu="1"), p.controller("karpenter", "c1"), p.node_pool()
    for_good = grow(*system, steps=[{"failNode": {"node": "c1"}}])
    assert "Karpenter would add a node, but is down" in p.causes(for_good)
    outage = {"at": 0, "failNode": {"node": "c1", "for": "3m"}}
    web = b.deployment("web", 0, cpu="5")
    back = b.play([*NODE, *system, web], {"steps": [outage, {"at": 1} | p.scaling(1)]})
    assert 180 < back.time("launched") < 200


@pytest.mark.parametrize(
    ("groups", "machines"), [("[]", 0), (f"[{{selector: {p.POOL}=general, max: 2}}]", 1)]
)
def test_the_profiles_groups_bound_a_pool(groups, machines):
    story = grow(replicas=2, affinity=b.apart("web"), profile=f"nodeGroups: {groups}")
    assert (len(p.launched(story)), story.verdict) == (machines, "FAIL")


def long_pending():
    pod = b.pod("stuck", cpu="5")
    pod["metadata"] |= {"uid": "stuck", "creationTimestamp": b.BORN}
    return pod | {"status": {"phase": "Pending"}}


def test_a_pod_that_the_real_karpenter_declined_gets_no_machine_and_casts_doubt():
    cluster = [p.node_pool(), long_pending(), b.FIVE_HOURS_LATER]
    assert p.launched(b.play([*NODE, *cluster], "steps: []")) == []
    story = grow(*cluster)
    assert "has left default/stuck Pending" in story.run.doubts[0].summary


def test_a_claim_that_was_booting_in_the_snapshot_takes_the_rest_of_its_time():
    _, claim = p.machine("a2", "2xlarge")
    claim["metadata"]["creationTimestamp"], claim["status"] = b.ago(30), {}
    story = b.play([*NODE, p.node_pool(), claim, b.NOW], "steps: []")
    assert story.time("created", "general-new-1") == pytest.approx(10)


def test_a_pool_with_replicas_keeps_that_many_nodes():
    story = b.play(
        [*NODE, p.node_pool(replicas=1)], "steps: [failNode: {node: a1, mode: terminate}]"
    )
    assert len(p.launched(story)) == 1


def test_a_pool_with_replicas_past_the_limit_is_refused():
    cluster = [*NODE, p.node_pool(replicas=5_000_000)]
    with pytest.raises(InputError, match="NodePool general, the run adds 5,000,000 nodes"):
        b.play(cluster, "steps: [failNode: {node: a1, mode: terminate}]")


def test_the_daemons_of_a_node_that_a_change_added_are_not_rolled_afterwards(tmp_path):
    owner = ("apps/v1", "DaemonSet", "agent")
    daemon = b.found_pod("agent-1", "a1", owner, {"app": "agent", "controller-revision-hash": "r"})
    cluster = [*NODE, p.node_pool(), b.stored(b.workload("DaemonSet", "agent")), daemon]
    rehearsal = b.rehearse_change(tmp_path, cluster, b.deployment("web", cpu="5"), "steps: []")
    assert [row.event for row in rehearsal.rollout.run.timeline].count("launched") == 1
    assert rehearsal.runs[0].run.timeline == []


@pytest.mark.parametrize(("outage", "verdict"), [({}, "FAIL"), ({"for": "3m"}, "PASS")])
def test_a_new_node_takes_no_pod_until_karpenter_has_registered_it(outage, verdict):
    home = [b.node("s1", cpu="1"), p.controller("karpenter", "s1")]
    steps = [{"at": 0} | p.scaling(2), {"at": 10, "failNode": {"node": "s1"} | outage}]
    story = p.recovering([*home, *NODE, p.node_pool(), p.web()], steps)
    assert story.verdict == verdict
    assert story.time("tainted", "general-new-1") < 180
    assert ("Karpenter would add a node, but is down" in p.causes(story)) == (verdict == "FAIL")


def test_a_node_that_dies_before_it_is_ready_is_not_counted_on():
    steps = [{"at": 0} | p.scaling(3), {"at": 50, "failNode": {"zone": "a"}}]
    story = p.recovering([*p.machines("a1", "b1"), p.node_pool(), p.web(2)], steps, "30m")
    assert p.launched(story) == ["m6i.xlarge a", "m6i.xlarge b", "m6i.xlarge b"]
    assert story.verdict == "PASS"


@pytest.mark.parametrize(("agent", "verdict"), [("logs", "UNKNOWN"), ("cilium", "PASS")])
def test_a_start_up_taint_of_an_empty_pool_needs_its_agent(agent, verdict):
    taint = {"key": "node.cilium.io/agent-not-ready", "effect": "NoExecute"}
    pools = p.node_pool(limits={"cpu": "4"}), p.node_pool("extra", {"startupTaints": [taint]})
    daemons = b.workload("DaemonSet", agent, tolerations=[{"operator": "Exists"}])
    assert grow(*pools, daemons).verdict == verdict


@pytest.mark.parametrize(("name", "verdict"), [("typo", "UNKNOWN"), ("second", "PASS")])
def test_a_change_to_a_node_class_that_the_snapshot_lacks_is_a_doubt(tmp_path, name, verdict):
    changed = p.node_pool()
    changed["spec"]["template"]["spec"]["nodeClassRef"]["name"] = name
    second = b.item("karpenter.k8s.aws/v1", "EC2NodeClass", "second", spec={"role": "x"})
    cluster = [*NODE, b.stored(p.node_pool()), b.stored(second), p.web()]
    scenario = {"steps": [p.scaling(2)], "defaults": False}
    scenario["expect"] = [{"workload": "Deployment/web", "recoversWithin": "10m"}]
    rehearsal = b.rehearse_change(tmp_path, cluster, changed, scenario)
    assert rehearsal.verdict == verdict
    assert ("Class/typo" in str(rehearsal.findings)) == (name == "typo")


@pytest.mark.parametrize(
    ("labels", "launches"),
    [
        ({b.ZONE: "b"}, ["m6i.2xlarge b"]),
        ({p.TYPE: "m6i.4xlarge"}, ["m6i.4xlarge a"]),
        ({p.TYPE: "m6i.xlarge"}, []),
    ],
)
def test_a_label_of_the_template_is_a_requirement(labels, launches):
    story = grow(p.node_pool(labels=labels))
    assert (p.launched(story), story.run.doubts) == (launches, ())


def test_a_pool_that_rules_out_on_demand_launches_spot():
    spot = p.requirement(p.CAPACITY, "on-demand", operator="NotIn")
    assert grow(p.node_pool(template={"requirements": [spot]})).verdict == "PASS"


@pytest.mark.parametrize(("categories", "verdict"), [("cmr", "FAIL"), ("cg", "UNKNOWN")])
def test_ordinary_categories_have_no_gpu(categories, verdict):
    allowed = p.requirement("karpenter.k8s.aws/instance-category", *categories)
    gpu = {"resources": {"requests": {"nvidia.com/gpu": "1"}}}
    assert grow(p.node_pool(template={"requirements": [allowed]}), container=gpu).verdict == verdict
