"""Random changes to random clusters: the cache stays true, and no pod is forgotten."""

import json
import os
import random

import pytest
from msgspec.structs import replace

from tests.twin.scheduler import objects as o
from tests.twin.scheduler.bench import Bench
from tests.twin.scheduler.random_clusters import APPS, PRIORITIES, Draw, priority_classes
from twin.drivers.inputs.scheduler_config import read_scheduler_config
from twin.model.meta import ZONE
from twin.model.node import NO_SCHEDULE, Taint
from twin.model.pod import SUCCEEDED
from twin.scheduler import (
    resource_scores,
    scheduler,
    scoring,
    spread_scores,
    streak,
    topology_counts,
    waiting_line,
)
from twin.scheduler.cluster import Cluster
from twin.scheduler.explain import explain
from twin.scheduler.filtering import Filtering
from twin.scheduler.plugin import Hint
from twin.scheduler.queueing_hints import QueueingHints
from twin.scheduler.victims import Lineups

SEEDS = range(int(os.environ.get("TWIN_CHURN_SEEDS", "12")))


def disturb(bench, draw, chance, step):
    api, nodes = bench.api, list(bench.store.nodes)
    pods = [pod for pod in bench.store.pods if not pod.terminal]
    node, pod = chance.choice(nodes), chance.choice(pods)
    app = chance.choice(APPS)
    match chance.randrange(20):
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
        case 9:
            bench.put(o.budget(app, chance.randrange(3)))
        case 10:
            bench.put(o.item("v1", "Service", "web", "default", spec={"selector": {"app": app}}))
        case 11 if pod.node:
            api.update_status(pod, replace(pod, ready=not pod.ready))
        case 12 | 13 | 14 | 15 | 16:
            # Pods alike share most of what the scheduler keeps.
            requests = {"cpu": chance.choice(["300m", "900m"])}
            rank = chance.choice(["low", "high", "top"])
            bench.submit(o.pod(f"new-{step}", None, app, requests, priorityClassName=rank))
        case _:
            bench.submit(draw.newcomer(f"new-{step}"))


def random_bench(seed, tmp_path):
    draw, chance = Draw(seed), random.Random(seed)
    header = {"apiVersion": "kubescheduler.config.k8s.io/v1", "kind": "KubeSchedulerConfiguration"}
    (tmp_path / "config.json").write_text(json.dumps(header | draw.config))
    config = read_scheduler_config(tmp_path / "config.json")
    for resident in draw.residents:
        resident["spec"]["priority"] = PRIORITIES[resident["spec"]["priorityClassName"]]
    version = chance.choice(["v1.31.0", "v1.34.3"])
    bench = Bench(*priority_classes(), *draw.objects, config=config, version=version)
    return bench, config, draw, chance


@pytest.mark.parametrize("seed", SEEDS)
def test_no_pod_stays_pending_that_could_be_placed(seed, tmp_path, monkeypatch):
    monkeypatch.setattr(waiting_line, "_CROWD", seed % 2)
    bench, config, draw, chance = random_bench(seed, tmp_path)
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


def forgetful(pod, cluster, profile):
    """Filter with nothing kept from earlier attempts."""
    nodes = cluster.nodes
    for memo in (
        nodes.by_labels,
        nodes.by_taints,
        cluster.topology.by_template,
        cluster.room.floor,
    ):
        memo.clear()
    cluster.derived(Lineups)._reset(None, None)
    return Filtering(pod, cluster, profile)


@pytest.mark.parametrize("seed", SEEDS)
def test_what_is_kept_between_attempts_changes_no_decision(seed, tmp_path, monkeypatch):
    def timeline():
        bench, _, draw, chance = random_bench(seed, tmp_path)
        bench.put(*(o.node(f"small-{i}", cpu="1", zone="abc"[i % 3]) for i in range(6)))
        for step in range(120):
            disturb(bench, draw, chance, step)
            if step % 16 == 0:
                replica = draw.newcomer("replica")
                names = (replica["metadata"] | {"name": f"replica-{step}-{i}"} for i in range(5))
                bench.submit(*(replica | {"metadata": metadata} for metadata in names))
            bench.wait(chance.randrange(100))
        return bench.settle().world.history.timeline

    # Scores are kept only where a sample is a small part of the cluster.
    monkeypatch.setattr(scoring, "sample_size", lambda nodes, percentage: 3)
    keeping = timeline()
    monkeypatch.setattr(scheduler, "Filtering", forgetful)
    monkeypatch.setattr(streak, "Filtering", forgetful)
    monkeypatch.setattr(streak.Streak, "try_next", lambda *_: False)
    monkeypatch.setattr(resource_scores, "_MAX_SIZES", 0)
    monkeypatch.setattr(topology_counts, "_FEW_ROWS", 0)
    monkeypatch.setattr(spread_scores, "_FEW_ZONES", 0)
    assert keeping == timeline()
    assert any(row.event == "scheduled" for row in keeping)


@pytest.mark.parametrize("version", ["v1.31.0", "v1.32.0", "v1.34.3"])
def test_room_goes_to_the_same_pods_as_if_all_were_retried(version, monkeypatch):
    sizes = {"web": "1", "api": "1500m", "batch": "2", "shy": "1"}

    def pending():
        chance, bench = random.Random(version), Bench(version=version)
        for i in range(8):
            bench.put(o.node(f"node-{i}", zone="abc"[i % 3]))
            bench.create(o.pod(f"big-{i}", None, chance.choice(APPS), {"cpu": "4"}))
        for i in range(45):
            app = chance.choice([*sizes, *["web"] * 5])
            affinity = o.avoiding("db", ZONE) if app == "shy" else {}
            bench.create(o.pod(f"{app}-{i}", None, app, {"cpu": sizes[app]}, affinity=affinity))
        for i in range(5):
            bench.wait(15_000)
            bench.put(o.node(f"new-{i}", zone="a")) if i % 2 else bench.remove(f"big-{i}")
        return {pod.name for pod in bench.store.pods.on("")}

    def retry_all(hints, row, _):
        if row is not None:
            hints.hint_all(Hint.HELPFUL)

    in_turn = pending()
    monkeypatch.setattr(QueueingHints, "_on_room", retry_all)
    assert in_turn == pending()
    assert 10 < len(in_turn) < 40
