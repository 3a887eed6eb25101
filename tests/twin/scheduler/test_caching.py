"""What the scheduler keeps from one pod to the next is dropped when it no longer holds."""

import numpy as np
from msgspec.structs import replace

from tests.twin.scheduler.bench import Bench
from tests.twin.scheduler.objects import avoiding, bound, budget, item, node, pod, within
from twin.model.meta import HOSTNAME
from twin.scheduler import scoring
from twin.scheduler.config import SchedulerConfig, SchedulerProfile
from twin.scheduler.plugin import Rejection
from twin.scheduler.plugins.node_name import NodeName
from twin.scheduler.plugins.node_resources_fit import NodeResourcesFit

WHOLE = {"cpu": "4"}


class RejectsNamesakes(NodeName):
    name = "RejectsNamesakes"

    def filter(self, pod, cluster):
        return [Rejection("namesake", np.array([pod.name in n for n in cluster.nodes.names]), True)]


class PrefersNamesakes(NodeResourcesFit):
    name = "PrefersNamesakes"

    def score(self, pod, cluster, rows):
        return np.array([pod.name in cluster.nodes.names[row] for row in rows]) * 100


def with_users(plugin, **parts):
    return SchedulerConfig((SchedulerProfile(installed=frozenset({plugin.name}), **parts),))


def test_users_filter_is_asked_about_each_pod_though_it_extends_a_built_in_one():
    config = with_users(RejectsNamesakes, filters=(RejectsNamesakes(),))
    bench = Bench(node("xy"), config=config).create(pod("x"), pod("z"), pod("y"))
    assert [bench[name].node for name in "xzy"] == ["", "xy", ""]
    assert bench.create(pod("v"), pod("xy"))["xy"].node == ""


def test_users_score_is_asked_about_each_pod_though_it_extends_a_built_in_one(monkeypatch):
    monkeypatch.setattr(scoring, "sample_size", lambda nodes, percentage: 3)
    config = with_users(PrefersNamesakes, scores=((PrefersNamesakes(), 1),))
    bench = Bench(*map(node, "abcdefghi"), config=config).create(*map(pod, "beh"))
    assert [bench[name].node for name in "beh"] == ["b", "e", "h"]


def test_new_service_spreads_the_next_pod():
    nodes = node("a", cpu="64"), node("b", cpu="8")
    web = {"app": "web", "requests": {"cpu": "1"}}
    bench = Bench(*nodes).create(*(pod(f"web-{i}", **web) for i in range(3)))
    assert {bench[f"web-{i}"].node for i in range(3)} == {"a"}
    bench.put(item("v1", "Service", "web", "default", spec={"selector": {"app": "web"}}))
    assert bench.create(pod("web-3", **web))["web-3"].node == "b"


def test_cordon_between_two_pods_alike_bars_the_second():
    bench = Bench(node("a", cpu="64"), node("b")).create(pod("x", requests={"cpu": "1"}))
    bench.change_node("a", unschedulable=True).create(pod("y", requests={"cpu": "1"}))
    assert (bench["x"].node, bench["y"].node) == ("a", "b")


def test_pods_alike_each_follow_their_own_claim():
    scratch = [{"name": "data", "ephemeral": {"volumeClaimTemplate": {"spec": {}}}}]
    disks = [each for n in "ab" for each in bound(f"{n}-data", reach=within(HOSTNAME, n))]
    bench = Bench(node("a"), node("b"), *disks).create(*(pod(n, volumes=scratch) for n in "ab"))
    assert [bench[name].node for name in "ab"] == ["a", "b"]


def test_replica_is_spread_though_it_follows_a_bare_pod_alike():
    bare, replica = (pod(name, app="web", requests={"cpu": "1"}) for name in ("bare", "replica"))
    owner = {"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web", "controller": True}
    replica["metadata"]["ownerReferences"] = [owner]
    template = {"metadata": {"labels": {"app": "web"}}, "spec": bare["spec"]}
    spec = {"selector": {"matchLabels": {"app": "web"}}, "template": template}
    replica_set = item("apps/v1", "ReplicaSet", "web", "default", spec=spec)
    bench = Bench(node("a", cpu="64"), node("b", cpu="8"), replica_set).create(bare, replica)
    assert bench["bare"].template is bench["replica"].template
    assert (bench["bare"].node, bench["replica"].node) == ("a", "b")


def test_anti_affinity_of_a_newcomer_bars_the_next_pod():
    bench = Bench(node("a")).create(pod("web-0", app="web")).remove("web-0")
    bench.create(pod("db", affinity=avoiding("web"))).create(pod("web-1", app="web"))
    assert "existing pods anti-affinity" in bench["web-1"].unschedulable


def preempting_once(*more):
    """The first preemptor looks at every node, and takes the least important pod, on c."""
    pods = (
        pod("db", "a", "db", WHOLE, priority=1),
        pod("web", "b", "web", WHOLE, priority=2),
        pod("batch", "c", requests=WHOLE),
    )
    return Bench(*map(node, "abc"), *pods, *more).create(pod("x", requests=WHOLE, priority=9))


def next_choice(bench):
    return bench.create(pod("y", requests=WHOLE, priority=9))["y"].nominated_node


def test_new_budget_steers_the_next_preemptor():
    assert next_choice(preempting_once()) == "a"
    assert next_choice(preempting_once().put(budget("db", 1))) == "b"


def test_unready_pod_on_another_node_steers_the_next_preemptor():
    bench = preempting_once(budget("db", 1), node("d", cpu="1"), pod("db-2", "d", "db"))
    bench.api.update_status(bench["db-2"], replace(bench["db-2"], ready=False))
    assert next_choice(bench) == "b"
