"""When pods are tried, retried and bound."""

from collections import Counter
from itertools import pairwise

import pytest

from tests.twin.scheduler.bench import Bench
from tests.twin.scheduler.objects import avoiding, item, node, pod, seeking, spread
from twin.drivers.inputs.snapshot.decoding import decode
from twin.engine.spans import HOUR_MS, MINUTE_MS
from twin.model.meta import ZONE
from twin.model.node import NO_SCHEDULE, Taint
from twin.run import QueueRow
from twin.scheduler.cluster import survey_base
from twin.scheduler.scoring import sample_size

WHOLE = {"cpu": "4"}


def test_pod_is_bound_within_fifty_milliseconds():
    (scheduled,) = Bench(node("a")).create(pod("web")).events("scheduled")
    assert 10 <= scheduled.time_ms <= 50


def test_bindings_are_paced_at_fifty_a_second_after_a_burst_of_a_hundred():
    bench = Bench(node("a"), node("b")).create(*(pod(f"web-{i}") for i in range(200)))
    times = [row.time_ms for row in bench.events("scheduled")]
    assert times[99] < 70
    assert 2000 <= times[199] <= 2050


def test_higher_priority_goes_first_whatever_the_order_of_arrival():
    bench = Bench(node("a")).create(pod("x", requests=WHOLE), pod("y", requests=WHOLE, priority=5))
    assert (bench["x"].node, bench["y"].node) == ("", "a")


def test_gated_pod_is_counted_apart_and_waits_for_its_last_gate():
    bench = Bench(node("a")).create(pod("job", schedulingGates=[{"name": "x"}, {"name": "y"}]))
    bench.api.release_gate(bench["job"], "x")
    assert bench.settle().scheduler.queue_rows == [QueueRow(0, 0, 0, 0, 1)]
    bench.api.release_gate(bench["job"], "y")
    assert bench.settle()["job"].node == "a"
    assert bench.scheduler.queue_rows[-1][1:] == (0, 0, 0, 0)


def test_run_without_pending_pods_builds_no_cache():
    bench = Bench(node("a"), pod("web", on="a")).remove("web")
    assert survey_base not in bench.base._derived


def test_unschedulable_pod_costs_nothing_until_a_change_can_help_it():
    bench = Bench(node("a"), node("b", cpu="1"), pod("big", "a", requests=WHOLE), pod("x", "b"))
    fired = bench.create(pod("web", requests=WHOLE)).clock.fired
    bench.wait(24 * HOUR_MS).remove("x").change_node("b", taints=(Taint("k", NO_SCHEDULE),))
    assert bench.clock.fired == fired
    assert bench.remove("big")["web"].node == "a"


def test_room_freed_by_a_drain_is_offered_only_once_the_node_is_uncordoned():
    bench = Bench(node("a"), pod("big", "a", requests=WHOLE)).create(pod("web", requests=WHOLE))
    fired = bench.clock.fired
    assert bench.change_node("a", unschedulable=True).remove("big").clock.fired == fired
    assert bench.change_node("a", unschedulable=False)["web"].node == "a"


@pytest.mark.parametrize(
    ("cluster", "wanted", "change"),
    [
        pytest.param(
            [node("a", unschedulable=True)],
            {},
            lambda bench: bench.change_node("a", unschedulable=False),
            id="uncordon",
        ),
        pytest.param(
            [node("a", taints=[{"key": "k", "effect": "NoSchedule"}])],
            {},
            lambda bench: bench.change_node("a", taints=()),
            id="untaint",
        ),
        pytest.param(
            [node("a")],
            {"nodeSelector": {"disk": "ssd"}},
            lambda bench: bench.put(node("a", labels={"disk": "ssd"})),
            id="label",
        ),
        pytest.param(
            [node("z", cpu="1")], {"requests": WHOLE}, lambda b: b.put(node("a")), id="node"
        ),
        pytest.param(
            [node("a"), pod("x", "a", port=80)], {"port": 80}, lambda b: b.remove("x"), id="port"
        ),
        pytest.param(
            [node("a"), pod("x", "a", "web")],
            {"affinity": avoiding("web")},
            lambda bench: bench.remove("x"),
            id="rival leaves",
        ),
        pytest.param(
            [node("a")],
            {"affinity": seeking("db")},
            lambda bench: bench.create(pod("db", app="db")),
            id="companion arrives",
        ),
    ],
)
def test_helpful_change_wakes_the_pod_at_once(cluster, wanted, change):
    bench = Bench(*cluster).create(pod("web", **wanted))
    assert not bench["web"].node
    assert change(bench)["web"].node == "a"
    assert bench.clock.now_ms < 1000


def test_change_that_the_real_scheduler_misses_waits_for_its_flush():
    bench = Bench(
        node("a", zone="a"), node("b", zone="b", unschedulable=True), pod("x", "a", "web")
    )
    bench.create(pod("web", app="web", topologySpreadConstraints=spread("web")))
    bench.api.delete_pod(bench["x"])
    assert bench.settle()["web"].node == "a"
    assert 5 * MINUTE_MS < bench.clock.now_ms < 5.6 * MINUTE_MS


@pytest.mark.parametrize(
    ("version", "least_ms", "most_ms"), [("v1.32.0", 1000, 2100), ("v1.34.0", 0, 200)]
)
def test_only_older_schedulers_sit_out_a_back_off_when_idle(version, least_ms, most_ms):
    bench = Bench(node("a", unschedulable=True), version=version).create(pod("web"))
    assert bench.change_node("a", unschedulable=False)["web"].node == "a"
    assert least_ms <= bench.clock.now_ms <= most_ms


def test_nothing_is_bound_while_the_control_plane_is_down():
    bench = Bench(node("a"))
    bench.world.control_plane_up = False
    assert not bench.create(pod("web"))["web"].node
    bench.world.control_plane_up = True
    bench.scheduler.resume()
    assert bench.settle()["web"].node == "a"


def test_pod_deleted_before_its_binding_gives_its_room_back():
    bench = Bench(node("a"))
    bench.submit(pod("first", requests=WHOLE), pod("second", requests=WHOLE))
    while not bench["second"].unschedulable:
        bench.wait(1)
    assert not bench["first"].node
    assert bench.remove("first")["second"].node == "a"


@pytest.mark.parametrize(("nodes", "size"), [(100, 100), (500, 230), (5000, 500), (9000, 450)])
def test_sample_shrinks_with_the_cluster(nodes, size):
    assert sample_size(nodes, 0) == size


def test_each_search_starts_where_the_last_one_stopped():
    # Later nodes are larger, so the best of a sample is its last.
    nodes = [node(f"n{i:03}", cpu=f"{1000 + 40 * i}m", memory="1Ti") for i in range(200)]
    bench = Bench(*nodes).create(*(pod(f"p{i}", requests={"cpu": "900m"}) for i in range(6)))
    halves = [int(bench[f"p{i}"].node[1:]) // 100 for i in range(6)]
    assert halves == [0, 1, 0, 1, 0, 1]


def test_ties_are_even_and_follow_the_seed():
    base = Bench(node("a"), node("b"), node("c")).base
    twice = [Bench(base=base, seed=i // 2).create(pod("web"))["web"].node for i in range(180)]
    assert all(a == b for a, b in list(pairwise(twice))[::2])
    assert min(Counter(twice[::2])[name] for name in "abc") > 18


def test_a_node_that_does_not_exist_can_be_tried_without_adding_it():
    bench = Bench(node("a", zone="a"), pod("x", "a", "web"))
    bench.create(pod("web", affinity=avoiding("web", "topology.kubernetes.io/zone")))
    with bench.scheduler.trial() as trial:
        room = {"cpu": 8000, "memory": 2**33, "pods": 10}
        rows = [trial.add(decode(node("new", zone=zone)), room) for zone in "ab"]
        assert trial.feasible(bench["web"])[rows].tolist() == [False, True]
    assert bench.create(pod("big", requests={"cpu": "5"}))["big"].unschedulable.startswith("0/1 ")


def retried_in_vain(bench):
    return [key for key, entry in bench.scheduler._queue.entries.items() if entry.failures > 1]


def test_freed_room_goes_to_the_oldest_of_a_crowd_and_the_rest_are_not_retried():
    crowd = [pod(f"web-{i}", requests={"cpu": "1"}) for i in range(60)]
    bench = Bench(node("a"), pod("big", "a", requests=WHOLE)).create(*crowd).remove("big")
    assert [bench[f"web-{i}"].node for i in range(5)] == ["a"] * 4 + [""]
    assert bench.remove("web-0")["web-4"].node == "a"
    assert not retried_in_vain(bench)


@pytest.mark.parametrize("deleted", [0, 3])
def test_freed_room_passes_over_those_who_cannot_take_it(deleted):
    residents = pod("big", "a", requests=WHOLE), pod("db", "a", "db")
    shy = [pod(f"shy-{i}", requests=WHOLE, affinity=avoiding("db")) for i in range(25)]
    bench = Bench(node("a"), *residents).create(*shy).create(pod("web", requests=WHOLE))
    for name in ["big", *(f"shy-{i}" for i in range(deleted))]:
        bench.api.remove_pod(bench[name])
    assert bench.settle()["web"].node == "a"


@pytest.mark.parametrize(
    "change",
    [lambda bench: bench.change_node("b", unschedulable=False), lambda bench: bench.put(node("c"))],
    ids=["uncordoned", "added"],
)
def test_node_that_becomes_usable_is_filled_without_retrying_the_whole_crowd(change):
    crowd = [pod(f"web-{i}", requests={"cpu": "160m"}) for i in range(100)]
    nodes = node("a", cpu="100m"), node("b", unschedulable=True)
    bench = change(Bench(*nodes).create(*crowd))
    assert [bool(bench[f"web-{i}"].node) for i in range(100)] == [True] * 25 + [False] * 75
    assert not retried_in_vain(bench)


def crowd_of(count, **spec):
    return [pod(f"web-{i}", app="web", requests=WHOLE, **spec) for i in range(count)]


@pytest.mark.parametrize("version", ["v1.31.0", "v1.34.0"])
@pytest.mark.parametrize(
    "free",
    [lambda bench, name: bench.remove(f"on-{name}"), lambda bench, name: bench.put(node(name * 2))],
    ids=["freed", "added"],
)
def test_pod_of_another_size_keeps_its_place_in_a_crowd(free, version):
    full = [each for n in "ab" for each in (node(n), pod(f"on-{n}", n, requests=WHOLE))]
    first, *rest = crowd_of(20)
    bench = Bench(*full, version=version).create(first).create(pod("db", requests={"cpu": "3"}))
    free(bench.create(*rest), "a")
    assert free(bench, "b")["db"].node


def test_pod_that_cannot_use_one_node_keeps_its_place_for_the_next():
    full = [each for n in "ab" for each in (node(n), pod(f"on-{n}", n, requests=WHOLE))]
    shy = pod("shy", requests=WHOLE, affinity=avoiding("db"))
    bench = Bench(*full, pod("db", "a", "db")).create(shy).create(*crowd_of(20))
    assert bench.remove("on-a").remove("on-b")["shy"].node == "b"


@pytest.mark.parametrize("version", ["v1.32.0", "v1.34.0"])
def test_any_deletion_wakes_a_pod_that_some_node_had_no_room_for(version):
    # The hint of InterPodAffinity misses this deletion, but that of NodeResourcesFit does not.
    guard = pod("guard", "a", requests=WHOLE, affinity=avoiding("web", ZONE))
    nodes = [node(name, cpu=cpu, zone="z") for name, cpu in zip("abc", "644", strict=True)]
    bench = Bench(*nodes, guard, version=version).create(*crowd_of(20)).remove("guard")
    assert len(bench.events("scheduled")) == 3
    assert bench.clock.now_ms < MINUTE_MS


def test_crowd_does_not_wait_for_the_flush_because_its_first_pod_backs_off():
    bench = Bench(node("a", cpu="12"), pod("big", "a", requests={"cpu": "12"}), version="v1.32.0")
    bench.create(*crowd_of(20)).api.remove_pod(bench["big"])
    bench.put(item("v1", "Service", "web", "default", spec={"selector": {"app": "web"}}))
    assert len(bench.events("scheduled")) == 3
    assert bench.clock.now_ms < MINUTE_MS


def test_pod_that_waits_for_a_rival_to_leave_keeps_its_place_in_a_crowd():
    nodes = [node(name, zone="z") for name in "ab"]
    residents = pod("big", "a", requests=WHOLE), pod("db", "b", "db", WHOLE)
    shy = pod("shy", requests=WHOLE, affinity=avoiding("db", ZONE))
    bench = Bench(*nodes, *residents).create(shy)
    assert bench.create(*crowd_of(20)).remove("big").remove("db")["shy"].node == "b"
