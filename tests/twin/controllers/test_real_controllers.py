"""The twin's autoscaler, Job and StatefulSet controllers decide as the real ones do.

Each real controller runs alone, without kubelets. Whatever could run out during a test is set far
longer than the test, so that no result depends on how fast the machine is.
"""

import dataclasses
import itertools
import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.cluster.control_plane import until
from tests.cluster.metrics_api import serving_metrics
from tests.twin import builders as b
from twin.application.behaviors import Behaviors
from twin.application.cpu_usage import WINDOW_MS, CpuUsage
from twin.application.traffic import TrafficModel
from twin.controllers.horizontalpodautoscaler import HorizontalController
from twin.drivers.inputs.snapshot.building import SnapshotBuilder
from twin.engine.config import Behavior, Config, Traffic
from twin.start.base import Base
from twin.world import World

GATES = "--feature-gates=HPAConfigurableTolerance=true,MaxUnavailableStatefulSet=true"
UNTHROTTLED = ("--kube-api-qps=1000", "--kube-api-burst=1000")
PODS = "/api/v1/namespaces/default/pods"
JOBS = "/apis/batch/v1/namespaces/default/jobs"
SETS = "/apis/apps/v1/namespaces/default/statefulsets"
SYNCS = 5
DRAWN = 40

# For each state of a pod: its node, phase and readiness, and the seconds since its start and since
# its readiness changed.
STATES = {
    "ready": ("a1", "Running", True, 3600, 3590),
    "just ready": ("a1", "Running", True, 60, 2),
    "starting": ("a1", "Running", False, 60, 60),
    "never ready": ("a1", "Running", False, 3600, 3600),
    "turned unready": ("a1", "Running", False, 3600, 100),
    "on a dead node": ("a2", "Running", False, 3600, 100),
    "pending": ("a1", "Pending", False, 5, 5),
    "failed": ("a1", "Failed", False, 3600, 100),
    "terminating": ("a1", "Running", True, 3600, 3590),
}


def container(name, cpu=None, limit=None, **fields):
    amounts = {"requests": cpu, "limits": limit}
    resources = {key: {"cpu": value} for key, value in amounts.items() if value}
    return {"name": name, "image": "app:1", "resources": resources, **fields}


MAIN, BARE = container("main", "100m"), container("main")
SPECS = {
    "plain": {"containers": [MAIN]},
    "limit": {"containers": [container("main", "100m", "100m")]},
    "no request": {"containers": [BARE]},
    "second container": {"containers": [MAIN, container("logs", "50m")]},
    "second container without request": {"containers": [MAIN, container("logs")]},
    "init container": {"containers": [MAIN], "initContainers": [container("init", "1")]},
    "init container without request": {"containers": [MAIN], "initContainers": [container("init")]},
    "sidecar": {
        "containers": [MAIN],
        "initContainers": [container("proxy", "100m", restartPolicy="Always")],
    },
    "sidecar without request": {
        "containers": [MAIN],
        "initContainers": [container("proxy", restartPolicy="Always")],
    },
    "pod-level request": {"containers": [BARE], "resources": {"requests": {"cpu": "200m"}}},
    "pod-level memory": {
        "containers": [MAIN, container("logs")],
        "resources": {"requests": {"memory": "1Gi"}},
    },
}


def metric(name=None, **target):
    kind = "AverageValue" if "averageValue" in target else "Utilization"
    source = {"name": "cpu", "target": {"type": kind, **target}}
    if name:
        return {"type": "ContainerResource", "containerResource": source | {"container": name}}
    return {"type": "Resource", "resource": source}


METRICS = {
    "50%": [metric(averageUtilization=50)],
    "150%": [metric(averageUtilization=150)],
    "60m": [metric(averageValue="60m")],
    "50% of main": [metric("main", averageUtilization=50)],
    "60m of main": [metric("main", averageValue="60m")],
    "50% and 90m": [metric(averageUtilization=50), metric(averageValue="90m")],
    "50%, and a container that is not there": [
        metric(averageUtilization=50),
        metric("gone", averageUtilization=50),
    ],
}


def rules(*limits, **fields):
    policies = [{"type": kind, "value": value, "periodSeconds": 1800} for kind, value in limits]
    return {"policies": policies, **fields}


def both_ways(*limits, **fields):
    return {"scaleUp": rules(*limits, **fields), "scaleDown": rules(*limits, **fields)}


FREELY = ("Pods", 100)
BEHAVIORS = {
    "none": None,
    "most of two": both_ways(("Pods", 1), ("Percent", 50)),
    "least of two": both_ways(("Pods", 2), ("Percent", 30), selectPolicy="Min"),
    "disabled": both_ways(FREELY, selectPolicy="Disabled"),
    "windows": both_ways(FREELY, stabilizationWindowSeconds=600),
    "tolerant up": {"scaleUp": rules(FREELY, tolerance="0.7"), "scaleDown": rules(FREELY)},
    "tolerant down": {"scaleUp": rules(FREELY), "scaleDown": rules(FREELY, tolerance="700m")},
}


def cases():
    """Each is a pod spec, metrics, a behavior, the pods' states, and the requests a second."""
    ready = ["ready"] * 3
    table = [(spec, "50%", "none", ready, 450) for spec in SPECS]
    table += [("second container without request", m, "none", ready, 450) for m in METRICS]
    for rate in (60, 250):
        table += [("plain", "50%", behavior, ready, rate) for behavior in BEHAVIORS]
        table += [("plain", "50%", "none", [*ready, state, state], rate) for state in STATES]
    draw = random.Random(1)
    for _ in range(DRAWN):
        states = ["ready", *draw.choices([*ready * 2, *STATES], k=draw.randint(0, 4))]
        behavior = draw.choice(["none"] * 4 + list(BEHAVIORS))
        choices = draw.choice(list(SPECS)), draw.choice(list(METRICS)), behavior
        table.append((*choices, states, draw.randint(10, 500)))
    return {f"case{number}": case for number, case in enumerate(table)}


def stamp(moment):
    return f"{moment:%Y-%m-%dT%H:%M:%SZ}"


def objects_of(name, case, ago):
    spec, metrics, behavior, states, _ = case
    meta, labels = {"namespace": "default"}, {"app": name}
    replicas = sum(state not in ("failed", "terminating") for state in states)
    template = {"metadata": {"labels": labels}, "spec": SPECS[spec]}
    wanted = {"replicas": replicas, "selector": {"matchLabels": labels}, "template": template}
    yield b.item("apps/v1", "Deployment", name, meta, spec=wanted)
    scaling = {"metrics": METRICS[metrics], "behavior": BEHAVIORS[behavior], "maxReplicas": 12}
    scaling["scaleTargetRef"] = {"apiVersion": "apps/v1", "kind": "Deployment", "name": name}
    yield b.item("autoscaling/v2", "HorizontalPodAutoscaler", name, meta, spec=scaling)
    for number, state in enumerate(states):
        node, phase, ready, started, changed = STATES[state]
        condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": ago(changed)}
        status = {"phase": phase, "startTime": ago(started), "conditions": [condition]}
        own = meta | {"labels": labels | {"state": state.replace(" ", "-")}}
        placed = SPECS[spec] | {"nodeName": node}
        yield b.item("v1", "Pod", f"{name}-{number}", own, spec=placed, status=status)


def twin_of(plane, all_cases, now):
    """Return a world with the API server's own objects, and what its pods use."""
    builder = SnapshotBuilder()
    manager = b.static_pod("kube-controller-manager", "a1", args=[GATES])
    found = [manager, b.node("a1"), b.node("a2", ready="Unknown"), *map(b.service, all_cases)]
    autoscalers = "/apis/autoscaling/v2/horizontalpodautoscalers"
    found += plane.items(PODS, "/apis/apps/v1/deployments", autoscalers)
    for each in found:
        builder.add(each)
    settings = {
        "horizontal_pod_autoscaler_sync_period_ms": 1000,
        "horizontal_pod_autoscaler_downscale_stabilization_ms": 0,
    }
    config = Config(
        (Behavior(container="main", cpu_per_request_millicores=1),),
        settings,
        traffic=tuple(Traffic(f"default/{name}", case[-1]) for name, case in all_cases.items()),
    )
    world = World(Base(dataclasses.replace(builder.build(), taken_at=now)), config, 1)
    behaviors = Behaviors(world)
    traffic = TrafficModel(world, behaviors, lambda node: True)
    HorizontalController(world, traffic, behaviors)
    return world, CpuUsage(world, traffic, behaviors)


def pod_metrics(key, sample, timestamp):
    containers = [{"name": name, "usage": {"cpu": f"{cpu}m"}} for name, cpu in sample.items()]
    head = {"metadata": {"name": key.partition("/")[2]}, "containers": containers}
    return head | {"timestamp": timestamp, "window": f"{WINDOW_MS}ms"}


@pytest.fixture(scope="module")
def plane(start_control_plane):
    return start_control_plane(api_flags=[GATES])


def test_autoscalers_reach_the_same_counts_in_as_many_steps(plane):
    now, all_cases = datetime.now(UTC).replace(microsecond=0), cases()

    def ago(seconds):
        return stamp(now - timedelta(seconds=seconds))

    objects = [each for name, case in all_cases.items() for each in objects_of(name, case, ago)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(plane.create, objects))
    plane.request("DELETE", f"{PODS}?labelSelector=state%3Dterminating")
    world, usage = twin_of(plane, all_cases, now)
    with serving_metrics(plane) as metrics:
        for target in world.store.deployments:
            samples = usage.samples(world.store.selected("default", target.spec.selector))
            items = [pod_metrics(key, sample, ago(0)) for key, sample in samples.items()]
            metrics.items[f"app={target.name}"] = items
        flags = [GATES, *UNTHROTTLED, "--horizontal-pod-autoscaler-sync-period=1s"]
        flags += ["--horizontal-pod-autoscaler-cpu-initialization-period=30m"]
        flags += ["--concurrent-horizontal-pod-autoscaler-syncs=20"]
        flags += ["--horizontal-pod-autoscaler-downscale-stabilization=0s"]
        plane.start_controllers("horizontal-pod-autoscaler-controller", flags)
        asks = {f"app={name}": SYNCS * len(METRICS[case[1]]) for name, case in all_cases.items()}
        until(lambda: all(metrics.asked[key] > count for key, count in asks.items()), 300)
        plane.stop("kube-controller-manager")

    real = {
        each["metadata"]["name"]: (each["spec"]["replicas"], each["metadata"]["generation"] - 1)
        for each in plane.get("/apis/apps/v1/deployments")["items"]
    }
    writes = Counter()
    world.store.deployments.watch(lambda _, new: writes.update([new.name]))
    world.clock.run(SYNCS * 1000)
    ours = {each.name: (each.spec.replicas, writes[each.name]) for each in world.store.deployments}
    assert [(all_cases[n], real[n], ours[n]) for n in all_cases if real[n] != ours[n]] == []
    scaled = sum(bool(steps) for _, steps in real.values())
    assert len(real) / 3 < scaled < len(real) * 3 / 4


def show_running(plane, pod, since, ready=True, **status):
    """Write the pod's status, as its kubelet would."""
    condition = {"type": "Ready", "status": str(ready), "lastTransitionTime": stamp(since)}
    state = {"name": "main", "ready": ready, "state": {"running": {"startedAt": stamp(since)}}}
    status |= {"phase": "Running", "conditions": [condition], "containerStatuses": [state]}
    plane.request("PATCH", f"{PODS}/{pod['metadata']['name']}/status", {"status": status})


def pods_of(plane, name):
    return plane.items(f"{PODS}?labelSelector=app%3D{name}")


def job_status(plane, name):
    status = plane.get(f"{JOBS}/{name}")["status"]
    return status | {each["type"]: each["status"] for each in status.get("conditions", ())}


@pytest.mark.parametrize("had_started", [False, True])
def test_resumed_job_meets_its_old_deadline_only_if_it_had_started(plane, had_started):
    plane.start_controllers("job-controller")
    name = f"resumed-{int(had_started)}"
    own = {"activeDeadlineSeconds": 600, "suspend": not had_started}
    job = b.workload("Job", name, own, restartPolicy="Never")
    plane.request("POST", JOBS, job)
    until(lambda: {"startTime", "Suspended"} & job_status(plane, name).keys())
    plane.request("PATCH", f"{JOBS}/{name}", {"spec": {"suspend": True}})
    until(lambda: "Suspended" in job_status(plane, name))
    if "startTime" in job_status(plane, name):
        # This stands for an hour's wait.
        earlier = {"startTime": stamp(datetime.now(UTC) - timedelta(hours=1))}
        plane.request("PATCH", f"{JOBS}/{name}/status", {"status": earlier})
    plane.request("PATCH", f"{JOBS}/{name}", {"spec": {"suspend": False}})
    ends = {("Suspended", "False"), ("FailureTarget", "True")}
    until(lambda: any(job_status(plane, name).get(kind) == value for kind, value in ends))

    steps = [
        {"at": at, "patch": {"object": f"Job/{name}", "patch": {"spec": {"suspend": value}}}}
        for at, value in ((1, True), (3600, False))
    ]
    story = b.play([*b.TWO_NODES, b.stored(job)], {"steps": steps, "duration": 3660})
    assert bool(story.rows("jobFailed")) == ("FailureTarget" in job_status(plane, name))
    assert bool(story.rows("jobFailed")) == had_started


@pytest.mark.parametrize("policy", ["Never", "OnFailure"])
def test_sidecars_restart_fails_a_job_only_under_on_failure(plane, policy):
    plane.start_controllers("job-controller")
    name = policy.lower()
    proxy = container("proxy", restartPolicy="Always")
    job = b.workload("Job", name, {"backoffLimit": 0}, restartPolicy=policy, initContainers=[proxy])
    plane.request("POST", JOBS, job)
    (pod,) = until(lambda: pods_of(plane, name))
    restarted = [{"name": "proxy", "restartCount": 1}]
    show_running(plane, pod, datetime.now(UTC), initContainerStatuses=restarted)
    until(lambda: (status := job_status(plane, name)).get("ready") or "FailureTarget" in status)

    kill = {"at": 5, "killContainer": {"selector": f"app={name}", "container": "proxy"}}
    story = b.play([*b.TWO_NODES, job], {"steps": [kill], "duration": 60})
    assert bool(story.rows("jobFailed")) == ("FailureTarget" in job_status(plane, name))
    assert bool(story.rows("jobFailed")) == (policy == "OnFailure")


SET_COUNTS = ("observedGeneration", "replicas", "readyReplicas", "updatedReplicas")
NEW_IMAGE = {"spec": {"template": {"spec": b.pod_spec(container={"image": "app:2"})}}}


def replaced_in_rollout(plane, name, policy, unready, new_turn_ready):
    """Return a dump of a set of four, and the ordinals that a rollout replaces within minutes."""
    own = {"podManagementPolicy": policy, "minReadySeconds": 3600}
    own["updateStrategy"] = {"rollingUpdate": {"maxUnavailable": 2}}
    spec = {"nodeName": "a1", "terminationGracePeriodSeconds": 0}
    plane.request("POST", SETS, b.stateful_set(name, 4, own, **spec))
    path, yesterday = f"{SETS}/{name}", datetime.now(UTC) - timedelta(days=1)

    def settled(generation, since):
        """Start the new pods, if they are to. Return all pods once the controller has seen them."""
        status, pods = plane.get(path)["status"], pods_of(plane, name)
        starting = [pod for pod in pods if since and pod["status"]["phase"] == "Pending"]
        for pod in starting:
            show_running(plane, pod, since)
        ready = sum(c["status"] == "True" for p in pods for c in p["status"].get("conditions", ()))
        revisions = [pod["metadata"]["labels"]["controller-revision-hash"] for pod in pods]
        updated = revisions.count(status.get("updateRevision"))
        seen = [status.get(key, 0) for key in SET_COUNTS] == [generation, len(pods), ready, updated]
        # In order, a new pod that is not yet available holds up those above it.
        held_up = policy == "OrderedReady" and 0 < updated < len(pods)
        return pods if seen and not starting and (len(pods) == 4 or held_up) else None

    old = until(lambda: settled(1, yesterday))
    if unready is not None:
        show_running(plane, old[unready], yesterday, ready=False)
    dump = [*until(lambda: settled(1, None)), plane.get(path)]
    plane.request("PATCH", path, NEW_IMAGE)
    new = until(lambda: settled(2, new_turn_ready and datetime.now(UTC)))
    left = {pod["metadata"]["uid"] for pod in new}
    return dump, [i for i, pod in enumerate(old) if pod["metadata"]["uid"] not in left]


@pytest.mark.parametrize("gate", ["false", "true"])
def test_rollouts_of_stateful_sets_replace_the_same_pods(plane, gate):
    flag = f"--feature-gates=MaxUnavailableStatefulSet={gate}"
    plane.start_controllers("statefulset-controller", [flag, *UNTHROTTLED])
    version = plane.get("/version")["gitVersion"]
    manager = b.static_pod("kube-controller-manager", "a1", args=[flag])
    table = list(itertools.product(("OrderedReady", "Parallel"), (None, 0, 3), (False, True)))
    names = [f"db-{gate}{number}" for number in range(len(table))]
    with ThreadPoolExecutor(4) as pool:
        runs = list(pool.map(lambda n, case: replaced_in_rollout(plane, n, *case), names, table))

    real, ours = {}, {}
    for name, case, (dump, real[case]) in zip(names, table, runs, strict=True):
        scenario = {
            "behaviors": [{"image": "app:2", "readyAfter": "1s" if case[2] else "never"}],
            "steps": [{"patch": {"object": f"sts/{name}", "patch": NEW_IMAGE}}],
            "duration": "5m",
        }
        story = b.play([b.node("a1", version=version), manager, *dump], scenario)
        ours[case] = [i for i in range(4) if story.rows("terminating", f"{name}-{i}")]
    assert ours == real
    assert real["Parallel", None, False] == ([2, 3] if gate == "true" else [3])
