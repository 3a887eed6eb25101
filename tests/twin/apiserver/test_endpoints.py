"""A Service's requests reach only the pods that have its target port."""

import pytest

from tests.twin import builders as b

HTTP = [{"name": "http", "containerPort": 8080}]
TRAFFIC = {"duration": 30, "traffic": [{"service": "web", "rate": 10}]}


def cluster(ports, target):
    service = b.service("web")
    service["spec"]["ports"][0]["targetPort"] = target
    return [*b.TWO_NODES, b.deployment("web", 2, container={"ports": ports}), service]


def retarget(target):
    patch = {"spec": {"ports": [{"port": 80, "targetPort": target}]}}
    return {"at": 5, "patch": {"object": "svc/web", "patch": patch}}


def redeclare(ports):
    container = {"name": "main", "ports": [{"$patch": "replace"}, *ports]}
    return {"at": 5, **b.patch_web(template={"spec": {"containers": [container]}})}


CHANGES = [
    pytest.param(HTTP, 8080, retarget("http"), "PASS", id="from the number to its name"),
    pytest.param(HTTP, "http", retarget(8080), "PASS", id="from the name to its number"),
    pytest.param(HTTP, "http", retarget("htp"), "FAIL", id="a name that no pod has"),
    pytest.param(HTTP, "http", retarget(9090), "FAIL", id="a number that no pod declares"),
    pytest.param([], 8080, retarget(9090), "UNKNOWN", id="the old number was not declared either"),
    pytest.param(HTTP, "http", redeclare([{"containerPort": 8080}]), "FAIL", id="the name goes"),
    pytest.param(HTTP, 8080, redeclare([{"containerPort": 9090}]), "FAIL", id="the pods move"),
    pytest.param(
        HTTP, "http", redeclare([HTTP[0] | {"containerPort": 90}]), "PASS", id="the name follows"
    ),
    pytest.param(HTTP, 9090, redeclare([{"containerPort": 90}]), "PASS", id="never declared"),
]


@pytest.mark.parametrize(("ports", "target", "step", "verdict"), CHANGES)
def test_requests_fail_once_the_target_port_is_gone(ports, target, step, verdict):
    story = b.play(cluster(ports, target), TRAFFIC | {"steps": [step]})
    assert (story.failed_requests > 100) == (verdict == "FAIL")
    assert story.verdict == verdict


@pytest.mark.parametrize(("ports", "target", "step", "verdict"), CHANGES)
def test_the_verdict_needs_no_traffic(ports, target, step, verdict):
    assert b.play(cluster(ports, target), {"steps": [step]}).verdict == verdict
