"""Containers that need another Service in order to start or to answer."""

import pytest

from tests.twin import builders as b


def test_failure_cascades_to_containers_that_need_the_service():
    story = b.play(
        [
            *b.nodes("a1", "b1"),
            b.deployment("db", affinity=b.preferring("a1")),
            b.service("db"),
            b.deployment("web", affinity=b.preferring("b1")),
        ],
        """
        behaviors: [{selector: app=web, needs: [db]}, {selector: app=db, readyAfter: 40s}]
        steps: [drain: {node: a1}]""",
    )
    (lost,) = story.rows("notServing", "Deployment/web")
    assert "Service default/db" in lost.cause
    assert story.time("ready", "Deployment/web") == pytest.approx(
        story.time("ready", "Deployment/db"), abs=1.1
    )


def test_init_container_waits_for_the_service_that_it_needs():
    web = b.deployment("web", initContainers=[{"name": "wait", "image": "wait:1"}])
    steps = [
        {"scale": {"workload": "deploy/db", "replicas": 0}},
        {"at": 10, "deletePod": {"selector": "app=web"}},
        {"at": 100, "scale": {"workload": "deploy/db", "replicas": 1}},
    ]
    scenario = {"steps": steps, "behaviors": [{"container": "wait", "needs": ["db"]}]}
    story = b.play([*b.THREE_NODES, web, b.deployment("db"), b.service("db")], scenario)
    assert 100 < story.time("ready", "Deployment/web") < 106
