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


def with_ports(*ports):
    patch = {"spec": {"ports": [{"$patch": "replace"}, *ports]}}
    return {"at": 5, "patch": {"object": "svc/web", "patch": patch}}


@pytest.mark.parametrize(
    ("port", "without_traffic"),
    [
        ({"port": 81, "targetPort": 8080}, "UNKNOWN"),
        ({"port": 81, "targetPort": 9090}, "FAIL"),
        ({"port": 80, "targetPort": 8080, "protocol": "UDP"}, "FAIL"),
    ],
)
def test_clients_go_on_calling_a_port_that_the_service_loses(port, without_traffic):
    steps = {"steps": [with_ports(port)]}
    assert b.play(cluster(HTTP, 8080), TRAFFIC | steps).failed_requests > 240
    assert b.play(cluster(HTTP, 8080), steps).verdict == without_traffic


def test_a_port_that_is_added_in_front_takes_no_traffic():
    ports = [{"name": "a", "port": 9}, {"name": "b", "port": 80, "targetPort": 8080}]
    story = b.play(cluster(HTTP, 8080), TRAFFIC | {"steps": [with_ports(*ports)]})
    assert (story.verdict, story.failed_requests) == ("PASS", 0)


def test_traffic_passes_over_a_first_port_that_never_worked():
    *rest, service = cluster(HTTP, 8080)
    service["spec"]["ports"].insert(0, {"name": "m", "port": 9, "targetPort": "metrics"})
    assert b.play([*rest, service], TRAFFIC).failed_requests == 0


@pytest.mark.parametrize("target", ["http", 8080])
@pytest.mark.parametrize(
    ("ports", "verdict"), [(HTTP, "PASS"), ([{"name": "web", "containerPort": 9090}], "FAIL")]
)
def test_a_new_selector_needs_pods_that_have_the_port(target, ports, verdict):
    other = b.deployment("other", container={"ports": ports})
    assert b.play([*cluster(HTTP, target), other], {"steps": [b.RESELECT_WEB]}).verdict == verdict
