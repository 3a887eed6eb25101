"""The HorizontalPodAutoscaler controller: its rate, stabilization window and tolerance."""

import pytest

from tests.twin import builders as b


def autoscaled(replicas, rate, **spec):
    metric = {"name": "cpu", "target": {"type": "Utilization", "averageUtilization": 50}}
    spec = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "web"},
        "maxReplicas": 20,
        "metrics": [{"type": "Resource", "resource": metric}],
        **spec,
    }
    autoscaler = b.item("autoscaling/v2", "HorizontalPodAutoscaler", "web", spec=spec)
    story = b.play(
        [b.node("a1"), b.deployment("web", replicas), b.service("web"), autoscaler],
        {
            "behaviors": [{"selector": "app=web", "cpuPerRequest": "1m"}],
            "traffic": [{"service": "web", "rate": rate}],
        },
    )
    return [(int(row.detail), row.time_ms / 1000) for row in story.rows("desired")]


def test_autoscaler_at_most_doubles_at_each_sync():
    counts, times = zip(*autoscaled(2, 500), strict=True)
    assert counts == (4, 8, 10)
    assert times[2] - times[0] == pytest.approx(30, abs=0.1)


def test_autoscaler_scales_down_only_after_its_window():
    ((count, time),) = autoscaled(8, 100)
    assert count == 2
    assert 300 <= time <= 331


def test_autoscaler_ignores_a_change_within_its_tolerance():
    assert autoscaled(4, 215) == []


def test_autoscaler_follows_its_policies():
    slow = {"scaleUp": {"policies": [{"type": "Pods", "value": 1, "periodSeconds": 60}]}}
    counts, times = zip(*autoscaled(2, 200, behavior=slow), strict=True)
    assert counts == (3, 4)
    assert 60 <= times[1] - times[0] <= 75.1
