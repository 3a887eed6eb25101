"""Random changes to random clusters: the cache stays true, and no pod is forgotten."""

import json
import os
import random

import pytest
from msgspec.structs import replace

from tests.twin.scheduler import objects as o
from tests.twin.scheduler.bench import Bench
from tests.twin.scheduler.random_clusters import PRIORITIES, Draw, priority_classes
from twin.drivers.inputs.scheduler_config import read_scheduler_config
from twin.model.meta import ZONE
from twin.model.node import NO_SCHEDULE, Taint
from twin.model.pod import SUCCEEDED
from twin.scheduler.cluster import Cluster
from twin.scheduler.explain import explain


def disturb(bench, draw, chance, step):
    api, nodes = bench.api, list(bench.store.nodes)
    pods = [pod for pod in bench.store.pods if not pod.terminal]
    node, pod = chance.choice(nodes), chance.choice(pods)
    match chance.randrange(14):
        case 0:
            api.update_node(replace(node, spec=replace(node.spec, unschedulable=step % 3 == 0)))
        case 1:
            api.update_node(node.with_taints([Taint("dedicated", NO_SCHEDULE)] * (step % 2)))
        case 2:
            api.update_node(node.with_metadata(labels=node.labels | {ZONE: chance.choice("abc")}))
        case 3 if len(nodes) > 2:
            api.delete_node(node.name)
        case 4:
            bench.put(o.node(f"node-{chance.randrange(10)}", zone=chance.choice("abc")))
        case 5:
            api.delete_pod(pod)
        case 6:
            for leaving in [other for other in pods if other.terminating][:2]:
                api.remove_pod(leaving)
        case 7 if pod.node:
            api.update_status(pod, replace(pod, phase=SUCCEEDED))
        case 8:
            api.update_pod(pod, {"app": chance.choice(["web", "db"])}, api.spec_of(pod))
        case _:
            bench.submit(draw.newcomer(f"new-{step}"))


@pytest.mark.parametrize("seed", range(int(os.environ.get("TWIN_CHURN_SEEDS", "12"))))
def test_no_pod_stays_pending_that_could_be_placed(seed, tmp_path):
    draw, chance = Draw(seed), random.Random(seed)
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    (tmp_path / "config.json").write_text(json.dumps(header | draw.config))
    config = read_scheduler_config(tmp_path / "config.json")
    for resident in draw.residents:
        resident["spec"]["priority"] = PRIORITIES[resident["spec"]["priorityClassName"]]
    version = chance.choice(["v1.31.0", "v1.34.3"])
    bench = Bench(*priority_classes(), *draw.objects, config=config, version=version)

    for step in range(90):
        disturb(bench, draw, chance, step)
        # Some changes land while pods are still being tried or bound.
        if chance.random() < 0.5:
            bench.wait(chance.randrange(30))
            continue
        fresh = Cluster(bench.settle().world)
        for pod in bench.store.pods.on(""):
            answer = explain(pod, fresh, config)
            assert answer.message, f"step {step}: {pod.name} fits on {answer.best}"
            useful = [key for key in answer.victims if not bench.store.pods[key].terminating]
            assert not useful, f"step {step}: {pod.name} could preempt {useful}"

    kept, _ = bench.settle().scheduler._cache()
    fresh = Cluster(bench.world)
    for pod in bench.store.pods:
        ours, theirs = explain(pod, kept, config), explain(pod, fresh, config)
        assert (ours.message, ours.nodes) == (theirs.message, theirs.nodes)
