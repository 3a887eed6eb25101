"""The resource scores that are kept are those that the plugins would give afresh."""

import random

import numpy as np
import pytest

from tests.twin.scheduler.bench import Bench
from tests.twin.scheduler.objects import node, pod
from twin.drivers.inputs.snapshot.decoding import decode
from twin.scheduler.cluster import Cluster
from twin.scheduler.config import SchedulerProfile
from twin.scheduler.plugins.balanced_allocation import BalancedAllocation
from twin.scheduler.plugins.node_resources_fit import NodeResourcesFit
from twin.scheduler.resource_scores import ResourceScores
from twin.scheduler.scoring import scores_by_plugin

GPU, DISK = "example.com/gpu", "ephemeral-storage"
# Some differ only in what another kind of pod does not request, but is scored on.
REQUESTS = [
    {},
    {"cpu": "0", "memory": "0"},
    {"cpu": "1"},
    {"cpu": "2"},
    {"cpu": "1", "memory": "200Mi"},
    {"cpu": "1", GPU: "1"},
    {"cpu": "1", DISK: "1Gi"},
]


@pytest.mark.parametrize("strategy", ["LeastAllocated", "MostAllocated"])
def test_scores_hold_while_pods_come_and_go_on_nodes_of_few_sizes(strategy):
    resources = "cpu", "memory", GPU, DISK
    fit = NodeResourcesFit(strategy, tuple((name, 1) for name in resources))
    profile = SchedulerProfile(scores=((fit, 2), (BalancedAllocation(resources), 1)))
    extra = {GPU: "2", DISK: "4Gi"}
    bench = Bench(*(node(f"n{i}", cpu=str(3 + i % 2), extra=extra) for i in range(12)))
    pods = [bench.api.admit(decode(pod("p", requests=each))) for each in REQUESTS]
    cluster, kept, chance, placed = Cluster(bench.world), ResourceScores(), random.Random(1), []
    for step in range(1500):
        if len(placed) > chance.randrange(30):
            cluster.room.take(*placed.pop(chance.randrange(len(placed))), -1)
        else:
            placed.append((chance.choice(pods).template, chance.randrange(12)))
            cluster.room.take(*placed[-1], 1)
        # Sizes of pod that are new come late, when much is kept already.
        asking, rows = chance.choice(pods[: 3 + step // 200]), np.array(chance.sample(range(12), 4))
        fresh = sum(scores_by_plugin(asking, cluster, profile, rows).values())
        assert kept.of(asking.template, cluster, profile, rows).tolist() == fresh.tolist()
