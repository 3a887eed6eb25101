"""The Deployment controller: pausing, scaling in mid-rollout, and rollouts found under way."""

from collections import Counter

import pytest

from tests.twin import builders as b

STUCK = {"spec": {"template": {"spec": {"nodeSelector": {"pool": "none"}}}}}
STRATEGY = {"strategy": {"rollingUpdate": {"maxSurge": 3, "maxUnavailable": 2}}}


def test_resuming_a_deployment_starts_its_rollout():
    nowhere = b.patch_web(template={"spec": {"nodeSelector": {"pool": "none"}}})
    steps = [
        b.patch_web(paused=True),
        nowhere,
        b.scale_web(1),
        {"wait": "5s"},
        b.patch_web(paused=False),
    ]
    assert "rollout-stuck" in b.play([*b.TWO_NODES, b.deployment("web", 2)], {"steps": steps}).codes


@pytest.mark.parametrize("paused", [False, True], ids=["rolling", "paused"])
@pytest.mark.parametrize(("replicas", "old", "new"), [(15, 11, 7), (4, 4, 3), (0, 0, 0)])
def test_scaling_in_mid_rollout_is_shared_by_size(paused, replicas, old, new):
    steps = [
        {"patch": {"object": "deployment/web", "patch": STUCK}},
        {"at": "20s", "patch": {"object": "deployment/web", "patch": {"spec": {"paused": paused}}}},
        {"at": "30s", "scale": {"workload": "deployment/web", "replicas": replicas}},
    ]
    story = b.play([*b.nodes("a1"), b.deployment("web", 10, STRATEGY)], {"steps": steps})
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


def test_recreate_that_is_found_under_way_waits_for_the_old_pods():
    revision = {"annotations": {"deployment.kubernetes.io/revision": "1"}}
    web = b.deployment("web", own={"strategy": {"type": "Recreate"}}, container={"image": "app:2"})
    web["metadata"] |= revision
    old = b.workload("ReplicaSet", "web", {"replicas": 0})
    old["metadata"] |= revision | {"name": "web-abc"}
    old = b.owned(old, "apps/v1", "Deployment", "web")
    cluster = [
        *b.TWO_NODES,
        b.NOW,
        b.stored(web),
        b.stored(old),
        b.terminating(b.web_pod(0, "a1"), 10),
    ]
    story = b.play(cluster, "steps: []")
    assert story.time("created") == pytest.approx(20.3, abs=0.2)
    assert story.time("rolloutStarted", detail="found") == 0


@pytest.mark.parametrize(
    ("stuck_before", "step", "verdict"),
    [(False, {"wait": 1}, "PASS"), (False, b.DRAIN_A1, "FAIL"), (True, b.DRAIN_A1, "PASS")],
)
def test_rollout_found_under_way_must_finish_unless_it_was_stuck(stuck_before, step, verdict):
    spec = {"container": {"image": "app:2"}, "nodeSelector": {b.HOST: "a1"}}
    labels, owner = {"app": "web", "pod-template-hash": "def"}, ("apps/v1", "ReplicaSet", "web-def")
    new = b.found_pod("web-def-1", "a1", owner, labels, ready=not stuck_before, **spec)
    cluster = [
        *b.TWO_NODES,
        b.stored(b.deployment("web", 2, **spec)),
        b.web_pod(1, "b1"),
        b.web_pod(2, "b1"),
        new,
    ]
    story = b.play([b.FIVE_HOURS_LATER, *cluster], {"steps": [step]})
    assert (story.verdict, "rollout-stuck" in story.codes) == (verdict, step is b.DRAIN_A1)
