"""The real control plane and cluster do what the other tests rely on."""

import json
import shlex

import pytest

from tests.cluster.control_plane import ApiError, until
from tests.cluster.image import IMAGE

WEB = {
    "apiVersion": "apps/v1",
    "kind": "Deployment",
    "metadata": {"name": "web", "namespace": "default"},
    "spec": {
        "selector": {"matchLabels": {"app": "web"}},
        "template": {
            "metadata": {"labels": {"app": "web"}},
            "spec": {"containers": [{"name": "main", "image": IMAGE}]},
        },
    },
}


def test_control_plane_makes_pods_tries_to_place_them_and_keeps_them_over_a_restart(control_plane):
    def conditions():
        pods = control_plane.get("/api/v1/pods")["items"]
        return [condition for pod in pods for condition in pod["status"].get("conditions", [])]

    control_plane.create(WEB)
    (scheduled,) = until(conditions)
    assert scheduled["reason"] == "Unschedulable"

    control_plane.restart_api_server()
    assert conditions() == [scheduled]
    with pytest.raises(ApiError, match="403"):
        control_plane.request("GET", "/api/v1/pods", user="reader")


def test_container_restarts_when_the_fault_command_reboots_its_node(start_cluster):
    cluster = start_cluster("a:1")
    cluster.kubectl("apply", "-f", "-", stdin=json.dumps(WEB))
    cluster.kubectl("rollout", "status", "deployment/web", "--timeout=60s")

    for action in ("crash", "recover"):
        command = cluster.fault_command.format(action=action, node="a1")
        cluster.exec(*shlex.split(command), check=True)

    restarts = "jsonpath={.items[0].status.containerStatuses[0].restartCount}"
    assert until(lambda: cluster.kubectl("get", "pods", "-o", restarts) == "1")
