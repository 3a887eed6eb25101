"""A Deployment whose replica count changes while it has several ReplicaSets in use."""

from collections import Counter

import pytest

from tests.twin.builders import deployment, nodes, play, workload

STUCK = {"spec": {"template": {"spec": {"nodeSelector": {"pool": "none"}}}}}
STRATEGY = {"strategy": {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 2}}}


@pytest.mark.parametrize("paused", [False, True], ids=["rolling", "paused"])
@pytest.mark.parametrize(("replicas", "old", "new"), [(15, 11, 7), (4, 4, 3), (0, 0, 0)])
def test_scaling_in_mid_rollout_is_shared_by_size(paused, replicas, old, new):
    steps = [
        {"patch": {"object": "deployment/web", "patch": STUCK}},
        {"at": "20s", "patch": {"object": "deployment/web", "patch": {"spec": {"paused": paused}}}},
        {"at": "30s", "scale": {"workload": "deployment/web", "replicas": replicas}},
    ]
    story = play([*nodes("a1"), deployment("web", 10, STRATEGY)], {"steps": steps})
    # The rollout stalls at 8 old pods and 5 new ones, which no node will take.
    made = Counter(
        row.name in {s.name for s in story.rows("scheduled")} for row in story.rows("created")
    )
    gone = Counter(bool(row.node) for row in story.rows("terminating"))
    sizes = 10 + made[True] - gone[True], made[False] - gone[False]
    if replicas == 4 and not paused:
        # The rollout then goes on, as far as maxUnavailable lets it.
        old, new = 2, 4
    assert sizes == (old, new)


def test_seeds_differ_in_the_node_that_a_daemon_set_updates_first():
    cluster = [*nodes("a1", "b1", "c1"), workload("DaemonSet", "agent")]
    steps = "steps: [rolloutRestart: {workload: DaemonSet/agent}]"
    first = {play(cluster, steps, seed).rows("terminating")[0].node for seed in range(1, 11)}
    assert first == {"a1", "b1", "c1"}
