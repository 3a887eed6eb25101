"""Preemption over time; the choice of victims is also held against the real scheduler."""

from tests.twin.scheduler.bench import Bench
from tests.twin.scheduler.objects import avoiding, budget, node, pod

HALF, WHOLE = {"cpu": "2"}, {"cpu": "4"}


def victims(bench):
    return [(row.name, row.detail) for row in bench.events("terminating")]


def test_preemptor_waits_for_its_victim_and_nobody_takes_its_place():
    bench = Bench(node("a"), pod("x", "a", requests=HALF), pod("y", "a", requests=HALF))
    bench.create(pod("api", requests=WHOLE, priority=10))
    assert victims(bench) == [("x", "PreemptionByScheduler"), ("y", "PreemptionByScheduler")]
    assert bench["api"].nominated_node == "a"
    assert bench.cause("api") == "it preempts x, y to make room on a"

    bench.remove("x").create(pod("small", requests=HALF))
    assert bench["api"].unschedulable.endswith("a terminating pod on the nominated node.")
    assert not bench["small"].node
    assert bench.remove("y")["api"].node == "a"


def test_budget_outweighs_priority_but_does_not_forbid():
    guarded = [node("a"), pod("db", "a", "db", WHOLE), budget("db", 1)]
    other = [node("b"), pod("web", "b", requests=WHOLE, priority=5)]
    api = pod("api", requests=WHOLE, priority=10)
    assert victims(Bench(*guarded, *other).create(api))[0][0] == "web"
    assert victims(Bench(*guarded).create(api))[0][0] == "db"


def test_anti_affinity_of_a_nominated_pod_holds_already():
    bench = Bench(node("a"), pod("x", "a", requests=WHOLE))
    bench.create(pod("api", requests=HALF, priority=10, affinity=avoiding("web")))
    assert "existing pods anti-affinity" in bench.create(pod("web", app="web"))["web"].unschedulable


def test_preemptor_looks_elsewhere_once_its_nominated_node_has_died():
    pods = pod("x", "a", requests=WHOLE), pod("y", "b", requests=WHOLE, priority=1)
    bench = Bench(node("a"), node("b"), *pods).create(pod("api", requests=WHOLE, priority=10))
    assert bench.lose_node("a")["api"].nominated_node == "b"


def test_more_important_preemptor_takes_over_a_nomination():
    bench = Bench(node("a"), pod("x", "a", requests=WHOLE))
    bench.create(pod("api", requests=WHOLE, priority=10))
    bench.create(pod("dns", requests=WHOLE, priority=20)).remove("x")
    assert (bench["dns"].node, bench["api"].node, bench["api"].nominated_node) == ("a", "", "")


def test_budget_that_one_preemption_used_up_steers_the_next():
    guarded = [pod(f"db-{name}", name, "db", WHOLE) for name in "ab"]
    nodes = map(node, "abc")
    bench = Bench(*nodes, *guarded, budget("db", 1), pod("web", "c", requests=WHOLE, priority=5))
    for name in ("api-1", "api-2"):
        bench.create(pod(name, requests=WHOLE, priority=10))
    assert [name[:2] for name, _ in victims(bench)] == ["db", "we"]


def test_preemptors_that_avoid_each_other_choose_different_nodes():
    cheap = [pod(f"x{i}", "a", requests=HALF) for i in range(2)]
    bench = Bench(node("a"), node("b"), *cheap, pod("y", "b", requests=WHOLE, priority=5))
    apart = {"app": "api", "requests": HALF, "priority": 10, "affinity": avoiding("api")}
    bench.create(pod("api-1", **apart), pod("api-2", **apart))
    assert [bench[name].nominated_node for name in ("api-1", "api-2")] == ["a", "b"]
