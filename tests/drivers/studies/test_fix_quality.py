"""`twin fix` proposes only what an SRE would apply, and credits it only for what it causes."""

import re

import pytest
import yaml

from tests.twin import builders as b
from tests.twin.addons.rollouts import HASH, found, referring, rollout
from tests.twin.controllers.autoscalers import autoscaler
from twin.drivers.simulated.prepared import settle
from twin.drivers.studies.fix.choosing import find_fix
from twin.drivers.studies.runner import Runner

WEB = "default/Deployment/web"
CRASH = {"steps": [{"failNode": {"node": "a1"}}]}
DRAIN = {"steps": [{"drain": {"node": "a1", "timeout": "5m"}}]}
ZONES = b.nodes("a1", "b1", "c1")


def fixed(objects, scenario):
    return find_fix(Runner(settle(b.prepared_of(objects))), b.scenario_of(scenario), [1, 2])


def changes(fix):
    return [f"{each.object.rpartition('/')[2]}: {each.change}" for each in fix.amendments]


def test_pods_that_share_a_node_get_a_hard_spread_though_a_restart_would_part_them():
    fix = fixed([*ZONES, b.web_pod(1, "a1"), b.web_pod(2, "a1")], CRASH)

    assert changes(fix) == ["web: spread its pods over nodes, as a hard rule"]
    assert (fix.proven, fix.restart_helps) == (True, (WEB,))


def test_pods_that_share_a_zone_get_a_spread_over_zones():
    objects = [*b.nodes("a1", "a2", "b1", "c1"), b.web_pod(1, "a1"), b.web_pod(2, "a2")]

    fix = fixed(objects, {"steps": [{"failNode": {"zone": "a"}}]})

    assert (changes(fix), fix.proven) == (["web: spread its pods over zones, as a hard rule"], True)


def test_an_edit_is_not_credited_with_what_its_restart_does():
    nodes = [b.node(name, labels={"rack": name[0]}) for name in ("a1", "a2", "b1", "c1", "d1")]
    objects = [*nodes, b.web_pod(1, "a1"), b.web_pod(2, "a2")]

    fix = fixed(objects, {"steps": [{"failNode": {"selector": "rack=a"}}]})

    assert not any(each.restarts_pods for each in fix.amendments)


@pytest.mark.parametrize(
    "web",
    [
        b.deployment("web", affinity=b.ON_A1, container={"image": "docker.io/library/postgres:16"}),
        b.deployment("web", 1, {"strategy": {"type": "Recreate"}}, affinity=b.ON_A1),
    ],
    ids=["database", "recreates"],
)
def test_a_singleton_gets_no_second_replica(web):
    fix = fixed([*ZONES, web], CRASH)

    (unfixed,) = fix.unfixed
    assert (changes(fix), unfixed.withheld[:16]) == ([], "a second replica")
    assert not any("replicas" in text for each in unfixed.rejected for text in each.changes)


def test_a_singleton_may_still_leave_a_dead_node_sooner():
    web = b.deployment("web", affinity=b.ON_A1, container={"image": "redis"})
    scenario = CRASH | {"expect": [{"workload": "deploy/web", "recoversWithin": "2m"}]}

    assert "tolerationSeconds" in changes(fixed([*ZONES, web], scenario))[0]


def test_what_an_operator_owns_is_not_edited():
    owner = {"apiVersion": "monitoring.coreos.com/v1", "kind": "Prometheus", "name": "k8s"}
    objects = [b.deployment("web", affinity=b.ON_A1), b.budget("web", maxUnavailable=0)]
    for each in objects:
        each["metadata"]["ownerReferences"] = [owner | {"controller": True}]

    (unfixed,) = fixed([*ZONES, *objects], CRASH).unfixed

    assert (unfixed.rejected, "Prometheus k8s" in unfixed.finding.fix) == ((), True)


def test_a_budget_that_openshift_would_put_back_is_not_edited():
    objects = [b.deployment("web", 2, affinity=b.ON_A1), b.budget("web", maxUnavailable=0)]
    for each in objects:
        each["metadata"]["namespace"] = "openshift-console"

    (unfixed,) = fixed([*ZONES, *objects], DRAIN).unfixed

    assert all(each.changes[0].startswith("Node/") for each in unfixed.rejected)
    assert "undoes any edit" in unfixed.finding.fix


def test_a_budget_for_the_whole_namespace_leaves_out_the_pods_that_have_their_own():
    wide = b.item(
        "policy/v1", "PodDisruptionBudget", "all", spec={"selector": {}, "maxUnavailable": 1}
    )
    apps = [b.deployment(name, 3, affinity=b.apart(name)) for name in ("web", "api", "other")]
    own = [b.budget(name, maxUnavailable=1) for name in ("web", "api")]

    fix = fixed([*ZONES, b.node("d1"), *apps, *own, wide], DRAIN)

    (rule,) = yaml.safe_load(fix.files["fix.yaml"])["spec"]["selector"]["matchExpressions"]
    assert (fix.proven, rule) == (
        True,
        {"key": "app", "operator": "NotIn", "values": ["api", "web"]},
    )


def test_of_two_like_budgets_one_goes_and_the_other_must_protect_the_pods():
    second = b.budget("web", maxUnavailable=2)
    second["metadata"]["name"] = "second"
    objects = [b.deployment("web", 2, affinity=b.ON_A1), b.budget("web", maxUnavailable=2), second]

    fix = fixed([*ZONES, *objects], DRAIN | {"behaviors": [{"readyAfter": 10}]})

    assert fix.proven
    assert changes(fix) == [
        "second: leave out the pods that are also under web",
        "web: maxUnavailable 2 → 1",
    ]
    assert "delete it" in fix.amendments[0].caveat


def test_as_many_nodes_are_added_as_the_loss_of_any_zone_takes():
    nodes = b.nodes("a1", "a2", "b1", "b2", "c1", "c2")
    scenario = {"steps": [{"failNode": {"zone": "a"}}]}
    scenario["expect"] = [{"workload": "deploy/web", "recoversWithin": "10m"}]

    fix = fixed([*nodes, b.deployment("web", 6, cpu="3")], scenario)

    # Six of the nodes must be left, whichever zone is lost.
    assert re.fullmatch(r"provide 3 more nodes(\W+(and )?1 like ..){3}", fix.amendments[0].change)
    assert (fix.proven, fix.files["more-nodes.yaml"].count("kind: Node")) == (True, 3)


def test_one_root_cause_is_mended_though_another_keeps_the_entry_points_finding():
    front = b.service("front")
    front["spec"]["type"] = "LoadBalancer"
    objects = [
        *ZONES,
        b.deployment("front", 2, nodeSelector={b.ZONE: "b"}),
        b.deployment("api", affinity=b.ON_A1),
        b.deployment("cache", affinity=b.ON_A1, container={"image": "redis"}),
        front,
        *map(b.service, ("api", "cache")),
    ]
    behaviors = [{"workload": "deploy/front", "calls": ["api", "cache"]}]
    behaviors.append({"workload": "deploy/api", "readyAfter": 30})

    fix = fixed(objects, CRASH | {"behaviors": behaviors})

    assert {each.object for each in fix.amendments} == {"default/Deployment/api"}
    left = {(each.finding.code, each.finding.workload) for each in fix.unfixed}
    assert left == {(code, "default/Deployment/cache") for code in ("customer-impact", "dark")}


def test_what_another_zones_loss_costs_customers_does_not_reject_an_unrelated_fix():
    front = b.service("front")
    front["spec"]["type"] = "LoadBalancer"
    objects = [
        *b.nodes("a1", "b1"),
        b.deployment("front", affinity=b.ON_A1),
        b.deployment("cache", affinity=b.preferring("b1"), container={"image": "redis"}),
        b.deployment("report", affinity=b.ON_A1),
        front,
        b.service("cache"),
    ]
    behaviors = [{"workload": "deploy/front", "calls": ["cache"]}]

    fix = fixed(objects, {"steps": [{"failNode": {"zone": "a"}}], "behaviors": behaviors})

    assert {each.object.rpartition("/")[2] for each in fix.amendments} == {"front", "report"}


def test_a_rollout_is_the_users_own_and_gets_a_replica():
    fix = fixed([*ZONES, rollout(replicas=1, affinity=b.ON_A1)], CRASH)

    assert (fix.proven, fix.amendments[-1].object) == (True, "default/Rollout/web")
    assert fix.before.findings[0].fix.startswith("run 2 or more replicas on different nodes, under")


@pytest.mark.parametrize(
    ("objects", "kind"),
    [([rollout(replicas=2)], "Rollout"), ([referring(), b.deployment("web", 0)], "Deployment")],
)
def test_a_rollout_is_spread_where_its_template_is(objects, kind):
    fix = fixed([*ZONES, *objects, *found("abc", "abc")], CRASH)

    written = yaml.safe_load(fix.files["fix.yaml"])
    (spread,) = written["spec"]["template"]["spec"]["topologySpreadConstraints"]
    assert (fix.proven, written["kind"], spread["matchLabelKeys"]) == (True, kind, [HASH])


@pytest.mark.parametrize("old", [0, "100%"])
@pytest.mark.parametrize(("least", "new"), [(2, ["50%"]), (4, ["75%"]), (6, ["5"]), (1, [])])
def test_a_budget_leaves_room_at_the_autoscalers_minimum(old, least, new):
    scaler = autoscaler(minReplicas=least, maxReplicas=6)
    objects = [b.deployment("web", 6, affinity=b.ON_A1), b.budget("web", minAvailable=old), scaler]

    fix = fixed([*ZONES, *objects], DRAIN | {"behaviors": [{"readyAfter": 30}]})

    assert [each.rpartition(" ")[2] for each in changes(fix) if "minAvailable" in each] == new


@pytest.mark.parametrize(("strict", "left"), [(2, "web"), (3, "strict")])
def test_of_overlapping_budgets_the_strictest_that_allows_an_eviction_stays(strict, left):
    second = b.budget("web", minAvailable=strict)
    second["metadata"]["name"] = "strict"
    web = b.deployment("web", 3, affinity=b.apart("web"))

    fix = fixed([*ZONES, b.node("d1"), web, b.budget("web", maxUnavailable=3), second], DRAIN)

    assert changes(fix)[0].startswith(f"{left}: leave out")


RECREATES = b.deployment("web", 1, {"strategy": {"type": "Recreate"}}, affinity=b.ON_A1)


@pytest.mark.parametrize("services", [[], [b.service("web")]])
def test_recreate_alone_keeps_the_rollout_edit_and_its_caveat(services):
    restart = {"steps": [{"rolloutRestart": {"workload": "deploy/web"}}]}
    restart["behaviors"] = [{"readyAfter": 60}]

    (amendment,) = fixed([*ZONES, RECREATES, *services], restart).amendments

    assert amendment.caveat == "check that two versions may run at once"


def test_a_server_that_recreates_may_get_a_second_replica():
    web = b.deployment("web", 1, {"strategy": {"type": "Recreate"}})
    objects = [*ZONES, web, b.service("web")]
    (pod,) = b.prepared_of(objects).base.pods_of(WEB)

    fix = fixed(objects, {"steps": [{"failNode": {"node": pod.node}}]})

    assert changes(fix) == ["web: replicas 1 → 2"]


def test_an_autoscaler_that_cannot_add_a_pod_leaves_a_singleton_one():
    web = b.deployment("web", affinity=b.ON_A1, container={"image": "postgres:16"})

    fix = fixed([*ZONES, web, autoscaler(minReplicas=1, maxReplicas=1)], CRASH)

    assert fix.unfixed[0].finding.fix.startswith("it cannot simply run twice")


@pytest.mark.parametrize(("skew", "change"), [(3, "web: maxSkew 3 → 1"), (1, "web: restart it")])
def test_a_hard_spread_is_tightened_or_else_applied_again(skew, change):
    rule = {"maxSkew": skew, "topologyKey": b.HOST, "whenUnsatisfiable": "DoNotSchedule"}
    rule["labelSelector"] = {"matchLabels": {"app": "web"}}
    pods = [b.web_pod(1, "a1"), b.web_pod(2, "a1")]
    for pod in pods:
        pod["spec"]["topologySpreadConstraints"] = [rule]

    fix = fixed([*ZONES, *pods], CRASH)

    assert (fix.proven, [each[: len(change)] for each in changes(fix)]) == (True, [change])
    assert ("maxSkew: 1" in fix.before.findings[0].fix) == (skew > 1)


def test_a_budget_paces_a_rollouts_restart():
    web = rollout({"canary": {"maxUnavailable": "100%"}}, 2)
    scenario = {"steps": [{"rolloutRestart": {"workload": "Rollout/web"}}]}

    assert changes(fixed([*ZONES, web], scenario)) == ["web: add it, with maxUnavailable: 1"]
