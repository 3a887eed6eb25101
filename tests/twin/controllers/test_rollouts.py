"""A rollout that was under way when the snapshot was taken."""

import pytest

from tests.twin import builders as b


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
