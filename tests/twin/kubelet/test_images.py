"""Image pulls."""

import pytest

from tests.twin import builders as b


def test_image_is_pulled_once_a_node_and_one_at_a_time():
    story = b.play(
        [
            *b.nodes("a1", "b1"),
            b.deployment("web", 2, affinity=b.preferring("a1")),
            b.deployment("api", container={"image": "api:1"}, affinity=b.preferring("a1")),
        ],
        "{behaviors: [{namespace: default, pullTime: 30s}], steps: [drain: {node: a1}]}",
    )
    first, second = story.times("ready", "Deployment/web")
    assert second - first < 2
    assert sorted([first, story.time("ready", "Deployment/api")]) == pytest.approx(
        [31, 61], abs=1.5
    )
