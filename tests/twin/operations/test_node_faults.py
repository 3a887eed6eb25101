"""A node's graceful shutdown."""

import pytest

from tests.twin import builders as b


def test_graceful_shutdown_ends_pods_at_once_so_they_are_replaced():
    story = b.play(
        [*b.nodes("a1", "b1"), b.web_on("a1")],
        "{settings: {shutdownGracePeriod: 30s}, steps: [failNode: {node: a1, mode: shutdown}]}",
    )
    assert story.time("failed", "Deployment/web", "Terminated") < 1
    assert story.time("ready", "Deployment/web") < 5
    assert story.time("crashed") < 2


@pytest.mark.parametrize(("stop_after", "turn"), [("7s", 7), ("never", 20)])
def test_critical_pods_go_once_the_others_have_and_the_power_follows(stop_after, turn):
    dns = b.deployment("dns", affinity=b.ON_A1, priorityClassName="system-cluster-critical")
    scenario = {
        "settings": {"shutdownGracePeriod": "30s", "shutdownGracePeriodCriticalPods": "10s"},
        "behaviors": [
            {"selector": "app=web", "stopAfter": stop_after},
            {"selector": "app=dns", "stopAfter": "3s"},
        ],
        "steps": [{"failNode": {"node": "a1", "mode": "shutdown", "for": "60s"}}],
    }
    story = b.play([*b.TWO_NODES, b.web_on("a1"), dns], scenario)
    assert story.time("failed", "Deployment/web") == pytest.approx(turn, abs=0.5)
    assert story.time("failed", "Deployment/dns") == pytest.approx(turn + 3, abs=0.5)
    assert story.time("crashed") == pytest.approx(turn + 4, abs=0.5)
    assert story.time("recovered") - story.time("crashed") == pytest.approx(60)
