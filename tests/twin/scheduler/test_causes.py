"""The plain words that go with a failure, the doubts, and pods that are out of place."""

import pytest

from tests.twin.scheduler.bench import Bench
from tests.twin.scheduler.objects import avoiding, bound, node, pod, spread, within
from twin.model.meta import HOSTNAME
from twin.operations.descheduler import misplaced

GPU_ONLY = [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}]


@pytest.mark.parametrize(
    ("cluster", "wanted", "cause"),
    [
        ([node("a", cpu="400m")], {"requests": {"cpu": "500m"}}, "no node has 500m of CPU free"),
        (
            [node("a", unschedulable=True), node("b", cpu="1"), node("c", cpu="1")],
            {"requests": {"cpu": "2"}},
            "none of the 2 remaining nodes has 2 CPUs free",
        ),
        (
            [
                *(node("a", unschedulable=True), node("b"), node("c")),
                *(pod("x", "b", "web"), pod("y", "c", "web")),
            ],
            {"affinity": avoiding("web")},
            "its anti-affinity bars the 2 remaining nodes",
        ),
        (
            [node("a"), node("b", cpu="1"), pod("x", "a", port=80)],
            {"port": 80, "requests": {"cpu": "2"}},
            "its host port 80 is taken on 1 node, and 1 node does not have 2 CPUs free",
        ),
        ([node("a")], {"nodeSelector": {"k": "v"}}, "no node matches its node selector k=v"),
        (
            [node("a"), node("b", labels={"k": "v"}, taints=GPU_ONLY)],
            {"nodeSelector": {"k": "v"}},
            "it needs node selector k=v, and the only matching node is tainted gpu:NoSchedule",
        ),
        (
            [node("a"), node("b", unschedulable=True), *bound("d", reach=within(HOSTNAME, "b"))],
            {"claims": ["d"]},
            "it cannot leave its volume's node: claim d is on b, and that node is cordoned",
        ),
    ],
)
def test_cause_names_the_decisive_reason(cluster, wanted, cause):
    assert Bench(*cluster).create(pod("web", **wanted)).cause("web") == cause


def test_cause_names_the_dead_zone_that_a_spread_still_counts():
    bench = Bench(node("a1", zone="a"), node("b1", zone="b"), pod("x", "b1", "web")).lose_node("a1")
    bench.create(pod("web", app="web", topologySpreadConstraints=spread("web")))
    assert bench.cause("web") == "its hard zone spread still counts the dead zone a"


def test_label_keys_of_a_spread_count_though_an_older_cluster_stored_them_unmerged():
    old = pod("old", "a1", "web")
    new = pod("new", app="web", topologySpreadConstraints=spread("web", matchLabelKeys=["rev"]))
    new["metadata"]["labels"]["rev"], new["status"] = "2", {"phase": "Pending"}
    nodes = node("a1", zone="a"), node("b1", zone="b", unschedulable=True)
    assert Bench(*nodes, old, new, version="v1.31.0").settle()["new"].node == "a1"


@pytest.mark.parametrize(
    ("spec", "code", "placed"),
    [
        ({"schedulerName": "volcano"}, "unknown-scheduler", ""),
        ({"resourceClaims": [{"name": "gpu", "resourceClaimName": "x"}]}, "resource-claims", "a"),
    ],
)
def test_what_is_not_modelled_is_a_doubt_on_the_workload(spec, code, placed):
    assert not Bench(node("a"), pod("job", "a", **spec)).create(pod("other")).doubts
    bench = Bench(node("a")).create(pod("job", **spec))
    assert (bench.doubts[code].workload, bench["job"].node) == ("default/Pod/job", placed)
    assert bench.doubts[code].excuses


def test_misplaced_names_just_enough_pods():
    even = {"topologySpreadConstraints": spread("api")}
    bench = Bench(
        *(node("a", zone="a"), node("b", zone="b", taints=GPU_ONLY)),
        pod("ssd", "a", nodeSelector={"disk": "ssd"}),
        pod("plain", "b"),
        pod("fine", "a"),
        *(pod(f"db-{i}", "a", "db", affinity=avoiding("db")) for i in range(2)),
        *(pod(f"api-{i}", "a", "api", **even) for i in range(3)),
    )
    assert sorted(reason for _, reason in misplaced(bench.world)) == [
        "a no longer meets its node selector disk=ssd",
        *["it breaks its hard spread over topology.kubernetes.io/zone"] * 2,
        "it does not tolerate the taint gpu:NoSchedule of b",
        "its anti-affinity bars a",
    ]


def test_dead_zone_makes_no_pod_misplaced():
    pods = (pod(f"api-{i}", "a", "api", topologySpreadConstraints=spread("api")) for i in range(3))
    bench = Bench(node("a", zone="a"), node("b", zone="b"), *pods).lose_node("b")
    assert not list(misplaced(bench.world))
