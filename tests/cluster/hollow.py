"""Stands in for the kubelets of many nodes, in one process: renews leases and reports pods.

Arguments: the cluster's folder and its version. A node is silent while its folder holds `off`.
A pod is Ready as soon as it is bound, and answers HTTP on port 8080 of its address.
"""

import heapq
import json
import random
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from datetime import UTC, datetime
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from tests.cluster.client import Client
from tests.cluster.control_plane import ApiError

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
RENEWAL_SECONDS, JITTER = 10, 0.04
RESOURCES = {"cpu": "2", "memory": "8Gi", "pods": "110"}
POD_CONDITIONS = ("PodScheduled", "Initialized", "ContainersReady", "Ready")


def _now(timespec: str = "seconds") -> str:
    return datetime.now(UTC).isoformat(timespec=timespec).replace("+00:00", "Z")


def _true(condition: str) -> dict:
    return {"type": condition, "status": "True", "lastTransitionTime": _now()}


class _Answer(BaseHTTPRequestHandler):
    def do_GET(self) -> None:
        self.send_response_only(200)
        self.end_headers()


class HollowNodes:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._nodes = json.loads((folder / "nodes.json").read_text())

    def register(self, version: str) -> None:
        api = Client(self._folder)
        for name, facts in self._nodes.items():
            labels = {"kubernetes.io/hostname": name, "topology.kubernetes.io/zone": facts["zone"]}
            status = {
                "capacity": RESOURCES,
                "conditions": [{**_true("Ready"), "lastHeartbeatTime": _now()}],
                "nodeInfo": {"kubeletVersion": f"v{version}"},
            }
            node = {"metadata": {"name": name, "labels": labels}, "status": status}
            api.call("POST", "/api/v1/nodes", node)
            spec = {"holderIdentity": name, "leaseDurationSeconds": 4 * RENEWAL_SECONDS}
            # The controller never counts a renewal as later than a lease without a time.
            spec["renewTime"] = _now("microseconds")
            api.call("POST", LEASES, {"metadata": {"name": name}, "spec": spec})

    def renew_leases(self) -> None:
        api = Client(self._folder)
        due = sorted(
            (time.monotonic() + random.uniform(0, RENEWAL_SECONDS), n) for n in self._nodes
        )
        while True:
            at, name = due[0]
            time.sleep(max(0, at - time.monotonic()))
            if self._is_on(name):
                api.call("PATCH", f"{LEASES}/{name}", {"spec": {"renewTime": _now("microseconds")}})
            heapq.heapreplace(due, (at + RENEWAL_SECONDS * random.uniform(1, 1 + JITTER), name))

    def report_pods(self) -> None:
        api, started = Client(self._folder), Counter()
        for change, pod in Client(self._folder).watch("/api/v1/pods"):
            meta, node = pod["metadata"], pod["spec"].get("nodeName")
            if change == "DELETED" or node not in self._nodes or not self._is_on(node):
                continue
            path = f"/api/v1/namespaces/{meta['namespace']}/pods/{meta['name']}"
            with suppress(ApiError):
                if "deletionTimestamp" in meta:
                    api.call("DELETE", path, {"gracePeriodSeconds": 0})
                elif pod["status"]["phase"] == "Pending":
                    started[node] += 1
                    address = f"10.78.{self._nodes[node]['index']}.{started[node] % 250 + 1}"
                    api.call("PATCH", f"{path}/status", {"status": _running(pod, address)})

    def _is_on(self, node: str) -> bool:
        return not (self._folder / node / "off").exists()


def _running(pod: dict, address: str) -> dict:
    running = {"ready": True, "started": True, "state": {"running": {"startedAt": _now()}}}
    containers = pod["spec"]["containers"]
    return {
        "phase": "Running",
        "podIP": address,
        "startTime": _now(),
        "conditions": [_true(condition) for condition in POD_CONDITIONS],
        "containerStatuses": [
            {"name": c["name"], "image": c["image"], **running} for c in containers
        ],
    }


if __name__ == "__main__":
    nodes = HollowNodes(Path(sys.argv[1]))
    nodes.register(sys.argv[2])
    threading.Thread(target=nodes.renew_leases).start()
    threading.Thread(target=nodes.report_pods).start()
    # This process is in the cluster's network namespace, where all pods' addresses are local.
    ThreadingHTTPServer(("", 8080), _Answer).serve_forever()
