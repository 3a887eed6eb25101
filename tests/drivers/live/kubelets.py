"""Stands in for the kubelets of a control plane's nodes: quick heartbeats, and Ready pods."""

import threading
from contextlib import suppress
from datetime import UTC, datetime
from http.client import HTTPException

from tests.cluster.control_plane import ApiError
from tests.drivers.live import shop

LEASES = "/apis/coordination.k8s.io/v1/namespaces/kube-node-lease/leases"
# A node is silent while its file exists. The script's arguments are an action and a node.
SWITCH = """#!/bin/sh
cd "$(dirname "$0")"
echo "$1 $2" >> switch.log
if [ "$1" = recover ]; then rm -f "$2.off"; else touch "$2.off"; fi
"""


class Kubelets:
    def __init__(self, plane, *nodes):
        self._plane, self._nodes, self._over = plane, nodes, threading.Event()
        self.folder = plane.dir / "hosts"
        self.folder.mkdir()
        self.switch, self.log = self.folder / "switch", self.folder / "switch.log"
        self.switch.write_text(SWITCH)
        self.switch.chmod(0o755)
        # Whether new pods become Ready.
        self.start_pods = False
        for name in nodes:
            spec = {"leaseDurationSeconds": 4, "renewTime": _now()}
            plane.request("POST", LEASES, {"metadata": {"name": name}, "spec": spec})

    def __enter__(self):
        threading.Thread(target=self._run, daemon=True).start()
        return self

    def __exit__(self, *_):
        self._over.set()

    @property
    def down(self):
        return sorted(path.stem for path in self.folder.glob("*.off"))

    @property
    def asked(self):
        return self.log.read_text().splitlines() if self.log.exists() else []

    def _run(self):
        while not self._over.wait(0.5):
            with suppress(OSError, HTTPException, ApiError), self._plane.connect() as connection:

                def send(method, path, body=None):
                    return self._plane.send(connection, method, path, body)

                for name in set(self._nodes) - set(self.down):
                    send("PATCH", f"{LEASES}/{name}", {"spec": {"renewTime": _now()}})
                for pod in send("GET", shop.PODS)["items"] if self.start_pods else ():
                    if pod["spec"].get("nodeName") and pod["status"]["phase"] == "Pending":
                        path = f"{shop.PODS}/{pod['metadata']['name']}/status"
                        send("PATCH", path, {"status": shop.READY})


def _now():
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ")
