"""Invariants of every run, over random clusters and steps."""

import os
from collections import Counter

from hypothesis import HealthCheck, given, reject, settings
from hypothesis import strategies as st

from tests.twin import builders as b
from twin.drivers.simulated.steps import Player
from twin.errors import InputError
from twin.model.pod import BY_EVICTION
from twin.model.quantity import amounts
from twin.reports.verdict.judge import judge
from twin.simulation import Simulation

NODES = ["a1", "a2", "b1", "b2", "c1"]
APPS = ["web", "db", "api"]
GATE = [{"name": "example.com/hold"}]

node_names, apps = st.sampled_from(NODES), st.sampled_from(APPS)
shapes = st.fixed_dictionaries(
    {
        "replicas": st.integers(1, 5),
        "cpu": st.sampled_from(["100m", "700m", "1500m"]),
        "seconds": st.sampled_from([0, 20, 300]),
        "apart": st.booleans(),
        "gated": st.sampled_from([False, False, False, True]),
        "urgent": st.booleans(),
        "least": st.none() | st.integers(0, 4),
    }
)


def on_node(verb, **fields):
    return st.fixed_dictionaries({verb: st.fixed_dictionaries({"node": node_names, **fields})})


def on_pods(verb, **fields):
    chosen = {"selector": apps.map("app={}".format), "count": st.just(1), **fields}
    return st.fixed_dictionaries({verb: st.fixed_dictionaries(chosen)})


owners = st.sampled_from(["deploy/web", "sts/db", "deploy/api"])
actions = st.one_of(
    on_node("drain", timeout=st.just("2m")),
    on_node("failNode", mode=st.sampled_from(["crash", "partition", "shutdown"])),
    on_node("recoverNode"),
    on_node("uncordon"),
    on_node("deleteNode"),
    on_node("upgradeNodes", drainTimeout=st.just("1m"), replace=st.booleans()),
    on_node(
        "taint",
        taint=st.sampled_from(["k:NoExecute", "node.kubernetes.io/out-of-service:NoExecute"]),
    ),
    on_pods("deletePod", force=st.booleans()),
    on_pods("killContainer"),
    on_pods("releaseGate"),
    st.builds(lambda w, n: {"scale": {"workload": w, "replicas": n}}, owners, st.integers(0, 6)),
    st.builds(lambda w: {"rolloutRestart": {"workload": w}}, owners | st.just("ds/agent")),
)
steps = st.lists(
    st.builds(lambda at, a: {"at": at, **a}, st.integers(0, 150), actions), min_size=1, max_size=7
)


def cluster_of(shapes_by_app):
    yield from b.nodes(*NODES, cpu="3")
    yield b.item("scheduling.k8s.io/v1", "PriorityClass", "urgent", value=100)
    yield b.workload("DaemonSet", "agent")
    yield b.service("web")
    for app, shape in zip(APPS, shapes_by_app, strict=True):
        yield (b.stateful_set if app == "db" else b.deployment)(
            app,
            shape["replicas"],
            cpu=shape["cpu"],
            tolerations=b.tolerating(shape["seconds"]),
            affinity=b.apart(app) if shape["apart"] else {},
            schedulingGates=GATE if shape["gated"] else [],
            priorityClassName="urgent" if shape["urgent"] else "",
        )
        if shape["least"] is not None:
            yield b.budget(app, minAvailable=shape["least"])


def watch_invariants(store, least_by_app):
    def check(old, new):
        if new is None:
            return
        assert not (new.gates and new.node), "a gated pod was bound"
        if new.node and not (old and old.node) and new.node in store.nodes:
            used = Counter()
            for other in store.pods.on(new.node):
                used.update(other.template.requests if other.occupies else {})
            room = amounts(store.nodes[new.node].allocatable)
            assert all(used[name] <= room[name] for name in used), "a node was overfilled"
        if old and new.uid != old.uid:
            raise AssertionError("a pod was created over one of the same name")
        if old and old.ready and not old.terminating and new.disruption == BY_EVICTION:
            app = new.labels["app"]
            left = sum(p.ready and p.active for p in store.pods if p.labels["app"] == app)
            assert left >= (least_by_app[app] or 0), "an eviction broke a budget"

    store.pods.watch(check)


@settings(
    max_examples=int(os.environ.get("TWIN_EXAMPLES", 150)),
    derandomize=True,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
@given(st.tuples(shapes, shapes, shapes), steps, st.integers(1, 99))
def test_invariants_hold_in_random_runs(shapes_by_app, steps, seed):
    prepared = b.prepared_of(cluster_of(shapes_by_app))
    slow = {"namespace": "default", "readyAfter": "0s..20s", "stopAfter": "0s..10s"}
    traffic = [{"service": "web", "rate": 10}]
    scenario = b.scenario_of({"steps": steps, "behaviors": [slow], "traffic": traffic})
    simulation = Simulation(prepared.base, scenario.config(prepared.profile), seed)
    store = simulation.world.store
    watch_invariants(store, {app: s["least"] for app, s in zip(APPS, shapes_by_app, strict=True)})
    before = list(prepared.base.store.pods)
    Player(simulation, scenario, seed).start()
    try:
        run = simulation.run()
    except InputError:
        # A step's selector matched no pod, which is bad input and not a run.
        reject()

    assert run.ended_because == "settled"
    assert list(prepared.base.store.pods) == before, "the run changed its base"
    assert [e.time_ms for e in run.timeline] == sorted(e.time_ms for e in run.timeline)
    existing = {pod.name for pod in before}
    for event in run.timeline:
        if event.kind == "Pod" and event.event == "created":
            assert event.name not in existing, "a StatefulSet ordinal exists twice"
            existing.add(event.name)
        elif event.kind == "Pod":
            assert event.name in existing
            existing -= {event.name} if event.event == "deleted" else set()
    assert existing == {pod.name for pod in store.pods}
    for pod in store.pods:
        if (
            pod.active
            and pod.node in store.nodes
            and simulation.kubelets.machines[pod.node].connected
        ):
            assert pod.ready and pod.serving, "a pod on a healthy node never came up"  # noqa: PT018
    for deployment in store.deployments:
        active = [p for p in store.pods if p.workload == deployment.ref and p.active]
        assert len(active) >= deployment.spec.replicas - deployment.spec.replicas // 4
    assert judge(run, scenario).verdict in ("PASS", "FAIL")
