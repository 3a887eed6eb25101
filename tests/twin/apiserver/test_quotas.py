"""A ResourceQuota counts the pods that are there now."""

import pytest

from tests.twin import builders as b


def created(story, name):
    return len(story.rows("created", f"Deployment/{name}"))


@pytest.mark.parametrize("hard", [{"pods": "4"}, {"count/pods": "4"}, {"requests.cpu": "400m"}])
def test_quota_stops_at_its_limit_and_frees_what_deleted_pods_used(hard):
    quota = b.item("v1", "ResourceQuota", "team", spec={"hard": hard})
    cluster = [*b.TWO_NODES, b.deployment("web", 1), b.deployment("api", 1), quota]
    steps = [b.scale_web(3), {"wait": "5s"}, b.scale("deploy/api", 5), {"wait": "5s"}]

    full = b.play(cluster, {"steps": steps})
    freed = b.play(cluster, {"steps": [*steps, b.scale_web(1)]})

    assert (created(full, "web"), created(full, "api")) == (2, 0)
    assert created(freed, "api") == 2


def test_pods_outside_its_scope_do_not_count():
    spec = {"hard": {"pods": "2"}, "scopes": ["NotBestEffort"]}
    idle = b.deployment("idle", 3, container={"resources": {}})
    cluster = [*b.TWO_NODES, b.deployment("web", 1), idle]

    story = b.play(
        [*cluster, b.item("v1", "ResourceQuota", "team", spec=spec)], {"steps": [b.scale_web(4)]}
    )

    assert created(story, "web") == 1
