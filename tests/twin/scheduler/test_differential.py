"""The twin against the real kube-scheduler, pod by pod, on seeded random clusters.

TWIN_DIFFERENTIAL_SEEDS=FIRST-LAST tries other clusters, TWIN_DIFFERENTIAL_VERSION another release.
"""

import json
import os
import re
import time
from collections import Counter, defaultdict

import pytest

from tests.cluster.binaries import DEFAULT_VERSION
from tests.cluster.control_plane import until
from tests.twin.scheduler import objects as o
from tests.twin.scheduler.bench import Bench
from tests.twin.scheduler.random_clusters import Draw, priority_classes
from twin.drivers.inputs.scheduler_config import read_scheduler_config
from twin.engine.config import Config
from twin.engine.spans import MINUTE_MS
from twin.model.meta import SELECTED_NODE
from twin.model.podspec import REQUIRED
from twin.scheduler.binder import Binder
from twin.scheduler.cluster import Cluster
from twin.scheduler.explain import explain
from twin.scheduler.plugins.volume_binding import late_claims
from twin.start.base import Base
from twin.world import World

FIRST, LAST = map(int, os.environ.get("TWIN_DIFFERENTIAL_SEEDS", "1-6").split("-"))
VERSION = os.environ.get("TWIN_DIFFERENTIAL_VERSION", DEFAULT_VERSION)
PODS_PER_CLUSTER = 30
PODS = "/api/v1/namespaces/default/pods"
CLAIMS = "/api/v1/namespaces/default/persistentvolumeclaims"
VOLUMES = "/api/v1/persistentvolumes"
STORAGE = "/apis/storage.k8s.io/v1"
CAPACITIES = f"{STORAGE}/namespaces/default/csistoragecapacities"
FIXED = (
    "/api/v1/nodes",
    "/api/v1/namespaces/default/services",
    "/apis/policy/v1/namespaces/default/poddisruptionbudgets",
    *(f"{STORAGE}/{kind}" for kind in ("storageclasses", "csinodes", "csidrivers")),
    CAPACITIES,
)
AT_ONCE = {"gracePeriodSeconds": 0}


@pytest.fixture(scope="module")
def plane(start_control_plane):
    off = "--disable-admission-plugins=TaintNodesByCondition,StorageObjectInUseProtection"
    plane = start_control_plane(api_flags=[off], version=VERSION)
    for priority_class in priority_classes():
        plane.create(priority_class)
    return plane


def listed(plane, *paths):
    pages = [plane.get(path) for path in paths]
    return [
        {**raw, "apiVersion": page["apiVersion"], "kind": page["kind"].removesuffix("List")}
        for page in pages
        for raw in page["items"]
    ]


def clear(plane):
    plane.stop("kube-scheduler")
    for path in (PODS, CLAIMS, VOLUMES, *FIXED):
        plane.request("DELETE", path, AT_ONCE)


class SchedulerLog:
    def __init__(self, plane):
        self._path = plane.log("kube-scheduler")
        self._start = 0

    def first_attempt(self, name):
        """Return the failure message or the chosen node, and the scores."""
        lines = until(lambda: self._lines_until_outcome(name), 30, f"an attempt at {name}")
        self._start = self._path.stat().st_size
        scores = defaultdict(Counter)
        for line in lines:
            if found := re.search(r'Plugin scored.* plugin="(.*)" node="(.*)" score=(\d+)', line):
                scores[found[2]][found[1]] = int(found[3])
        if failed := re.search(r' err=(".*")$', lines[-1]):
            return json.loads(failed[1]), None, {}
        return None, re.search(r' node="(.*?)"', lines[-1])[1], dict(scores)

    def _lines_until_outcome(self, name):
        with self._path.open() as file:
            file.seek(self._start)
            lines = [line for line in file if f'pod="default/{name}"' in line and line[-1] == "\n"]
        for index, line in enumerate(lines):
            if re.search(
                "Unable to schedule|Error scheduling|AssumePodVolumes|Attempting to bind", line
            ):
                return lines[: index + 1]
        return None


@pytest.mark.parametrize("seed", range(FIRST, LAST + 1))
def test_twin_decides_as_the_real_scheduler(plane, seed):
    clear(plane)
    draw = Draw(seed)
    for raw in draw.objects:
        if raw["kind"] == "CSIStorageCapacity":
            plane.request("POST", CAPACITIES, raw)
        else:
            plane.create(raw)
    # A scheduler that starts now has seen everything before it tries its first pod.
    plane.start_scheduler(draw.config, ["--vmodule=schedule_one=10,binder=4,default_binder=3"])
    config = read_scheduler_config(plane.dir / "scheduler.json")
    log, fixed = SchedulerLog(plane), listed(plane, *FIXED)
    pods = {raw["metadata"]["name"]: raw for raw in listed(plane, PODS)}
    storage = listed(plane, CLAIMS, VOLUMES)

    for index in range(PODS_PER_CLUSTER):
        name = f"new-{index}"
        created = plane.create(draw.newcomer(name))
        snapshot = o.snapshot_of([*fixed, *storage, *pods.values(), created], f"v{VERSION}")
        world = World(Base(snapshot), Config(), seed)
        cluster, pod = Cluster(world), world.store.pods[f"default/{name}"]
        twin = explain(pod, cluster, config)
        message, chosen, scores = log.first_attempt(name)

        assert twin.message == message, name
        fitting = {node: answer for node, answer in twin.nodes.items() if not answer.reasons}
        assert set(fitting) == set(scores or filter(None, [chosen])), name
        assert {node: Counter(fitting[node].scores) for node in scores} == scores, name
        assert chosen in (twin.best or [None]), name

        if chosen and late_claims(pod, cluster):
            # Without a PV controller it is never bound, but it keeps its room.
            Binder(world, config, print).start(pod, cluster, cluster.nodes.row_of[chosen])
            storage = await_volume_choices(plane, world, pod)
            pods[name] = created | {"spec": created["spec"] | {"nodeName": chosen}}
            continue
        if chosen:
            until(lambda name=name: plane.get(f"{PODS}/{name}")["spec"].get("nodeName"))
        victims = await_victims(plane, name, twin) if twin.victims else []
        plane.request("DELETE", f"{PODS}/{name}", AT_ONCE)
        for raw in draw.residents:
            if raw["metadata"]["name"] in victims:
                plane.request("DELETE", f"{PODS}/{raw['metadata']['name']}", AT_ONCE)
                plane.create(raw)


def await_victims(plane, name, twin):
    def terminating():
        metadata = (raw["metadata"] for raw in plane.get(PODS)["items"])
        return sorted(f"default/{own['name']}" for own in metadata if "deletionTimestamp" in own)

    nominated = until(lambda: plane.get(f"{PODS}/{name}")["status"].get("nominatedNodeName"))
    assert nominated == twin.nominated_node, name
    until(lambda: len(terminating()) >= len(twin.victims), 20, f"{twin.victims} to be preempted")
    assert terminating() == twin.victims, name
    return [key.removeprefix("default/") for key in twin.victims]


def await_volume_choices(plane, world, pod):
    """Return the claims and volumes, once the real scheduler has chosen as the twin did."""
    late = [world.store.claims[key] for key in pod.template.claims(pod.name) if "/late-" in key]
    twin = {c.name: c.spec.volume_name or c.metadata.annotations[SELECTED_NODE] for c in late}

    def chosen():
        storage, real = listed(plane, CLAIMS, VOLUMES), {}
        for raw in storage:
            name, annotations = raw["metadata"]["name"], raw["metadata"].get("annotations", {})
            if "claimRef" in raw["spec"]:
                real[raw["spec"]["claimRef"]["name"]] = name
            elif SELECTED_NODE in annotations:
                real[name] = annotations[SELECTED_NODE]
        return twin.keys() <= real.keys() and (storage, real)

    storage, real = until(chosen, what=f"volumes for {pod.name}")
    assert twin.items() <= real.items(), pod.name
    return storage


def test_twin_sleeps_through_the_changes_that_the_real_scheduler_misses(plane):
    """Each pod is kept out by one other, which then leaves: is it retried at once?"""
    two_terms = {"podAntiAffinity": {REQUIRED: [o.term("two"), o.term("none")]}}
    stories = {
        "own": ({}, {"affinity": o.avoiding("own")}),
        "two": ({}, {"affinity": two_terms}),
        "theirs": ({"affinity": o.avoiding("theirs")}, {}),
        "spread": ({}, {"topologySpreadConstraints": o.spread("spread")}),
    }
    cluster = [o.node("a", zone="a"), o.node("b", zone="b", unschedulable=True)]
    cluster += [o.pod(f"old-{app}", "a", app, **old) for app, (old, _) in stories.items()]
    pods = [o.pod(app, None, app, **new) for app, (_, new) in stories.items()]
    bench = Bench(*cluster, version=f"v{VERSION}").create(*pods)
    clear(plane)
    for raw in cluster + pods:
        plane.create(raw)
    plane.start_scheduler()
    for app in stories:
        until(lambda app=app: plane.get(f"{PODS}/{app}")["status"].get("conditions"))

    for app in stories:
        stays = app == "spread"
        plane.request("DELETE", f"{PODS}/old-{app}", None if stays else AT_ONCE)
        (bench.api.delete_pod if stays else bench.api.remove_pod)(bench[f"old-{app}"])
    twin = {app for app in stories if bench.wait(MINUTE_MS)[app].node}

    def bound():
        return {app for app in stories if plane.get(f"{PODS}/{app}")["spec"].get("nodeName")}

    until(lambda: twin <= bound(), 20, f"{twin} to be bound")
    time.sleep(3)
    assert bound() == twin
    assert all(bench.settle()[app].node for app in stories)
