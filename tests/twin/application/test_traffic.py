"""Requests that fail because pods are overloaded or do not answer yet."""

import pytest

from tests.twin import builders as b


def test_survivors_overload_past_their_capacity():
    story = b.play(
        [b.node("a1"), b.deployment("web", 3), b.service("web")],
        """
        duration: 30s
        behaviors: [{selector: app=web, capacity: 100}]
        traffic: [{service: web, rate: 270}]
        steps: [{at: 10s, scale: {workload: deploy/web, replicas: 2}}]""",
    )
    assert story.run.traffic[5].failures == 0
    assert story.run.traffic[20].failures == pytest.approx(70)


def test_pod_without_a_readiness_probe_gets_requests_before_it_answers():
    web = b.deployment("web", 2, container={"readinessProbe": None})
    story = b.play(
        [b.node("a1"), web, b.service("web")],
        """
        behaviors: [{selector: app=web, readyAfter: 20s}]
        traffic: [{service: web, rate: 30}]
        steps: [scale: {workload: deploy/web, replicas: 3}]""",
    )
    assert story.failed_requests == pytest.approx(10 * 19, abs=15)
