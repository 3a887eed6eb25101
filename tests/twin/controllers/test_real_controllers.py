"""The twin's autoscaler and Job controller decide as the real ones do.

No other controller runs on either side, so the pods stay as they are given.
"""

import dataclasses
import random
import time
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

GATES = "--feature-gates=HPAConfigurableTolerance=true"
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
    """The periods outlast the test, so that no result depends on how fast it runs."""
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
    gates = {"name": "kube-controller-manager", "args": [GATES]}
    manager = b.found_pod("kube-controller-manager", "a1", container=gates)
    manager["metadata"]["namespace"] = "kube-system"
    found = [manager, b.node("a1"), b.node("a2", ready="Unknown"), *map(b.service, all_cases)]
    for path in (
        "api/v1/pods",
        "apis/apps/v1/deployments",
        "apis/autoscaling/v2/horizontalpodautoscalers",
    ):
        listed = plane.get(f"/{path}")
        head = {"apiVersion": listed["apiVersion"], "kind": listed["kind"].removesuffix("List")}
        found += [each | head for each in listed["items"]]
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
    traffic = TrafficModel(world, behaviors)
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
        return f"{now - timedelta(seconds=seconds):%Y-%m-%dT%H:%M:%SZ}"

    objects = [each for name, case in all_cases.items() for each in objects_of(name, case, ago)]
    with ThreadPoolExecutor(8) as pool:
        list(pool.map(plane.create, objects))
    plane.request("DELETE", "/api/v1/namespaces/default/pods?labelSelector=state%3Dterminating")
    world, usage = twin_of(plane, all_cases, now)
    with serving_metrics(plane) as metrics:
        for target in world.store.deployments:
            samples = usage.samples(world.store.selected("default", target.spec.selector))
            items = [pod_metrics(key, sample, ago(0)) for key, sample in samples.items()]
            metrics.items[f"app={target.name}"] = items
        flags = [GATES, "--kube-api-qps=1000", "--kube-api-burst=1000"]
        flags += ["--horizontal-pod-autoscaler-sync-period=1s"]
        flags += ["--concurrent-horizontal-pod-autoscaler-syncs=20"]
        flags += ["--horizontal-pod-autoscaler-downscale-stabilization=0s"]
        plane.start_controllers("horizontal-pod-autoscaler-controller", flags)
        asks = {f"app={name}": SYNCS * len(METRICS[case[1]]) for name, case in all_cases.items()}
        until(lambda: all(metrics.asked[key] > count for key, count in asks.items()), 120)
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


def test_resumed_job_meets_its_old_deadline_only_if_it_had_started(plane):
    seconds, path = 4, "/apis/batch/v1/namespaces/default/jobs"
    plane.start_controllers("job-controller")
    jobs = {
        name: b.workload(
            "Job",
            name,
            {"activeDeadlineSeconds": seconds, "suspend": suspend},
            restartPolicy="Never",
        )
        for name, suspend in (("fresh", True), ("started", False))
    }

    def wait_for(name, *conditions):
        def found():
            shown = plane.get(f"{path}/{name}")["status"].get("conditions", ())
            return {(c["type"], c["status"]) for c in shown} & set(conditions)

        return until(found, what=f"{conditions} of {name}")

    plane.request("POST", path, jobs["fresh"])
    wait_for("fresh", ("Suspended", "True"))
    plane.request("POST", path, jobs["started"])
    until(lambda: plane.get(f"{path}/started")["status"].get("startTime"))
    plane.request("PATCH", f"{path}/started", {"spec": {"suspend": True}})
    wait_for("started", ("Suspended", "True"))
    time.sleep(seconds)
    real = {}
    for name in jobs:
        plane.request("PATCH", f"{path}/{name}", {"spec": {"suspend": False}})
        resumed = ("Suspended", "False")
        real[name] = resumed not in wait_for(name, resumed, ("FailureTarget", "True"))

    def suspend(at, name, value):
        return {"at": at, "patch": {"object": f"Job/{name}", "patch": {"spec": {"suspend": value}}}}

    steps = [suspend(1, "started", True), *(suspend(10, name, False) for name in jobs)]
    story = b.play([*b.TWO_NODES, *map(b.stored, jobs.values())], {"steps": steps, "duration": 12})
    ours = {name: bool(story.rows("jobFailed", f"Job/{name}")) for name in jobs}
    assert ours == real == {"fresh": False, "started": True}
