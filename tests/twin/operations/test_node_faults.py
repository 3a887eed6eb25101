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
    assert story.time("crashed") == pytest.approx(31)
