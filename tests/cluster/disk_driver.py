"""The least CSI driver that makes Kubernetes attach and detach disks on a real cluster.

The attach/detach controller, the scheduler and the kubelet around it are the real ones.
Its pods run this file, with the cluster's folder and one of:
  node NAME   the node plugin, which registers with the kubelet
  attacher    answers each VolumeAttachment after five seconds
"""

import signal
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

from tests.cluster.client import Client
from tests.cluster.control_plane import ApiError

DRIVER = "disk.lab.local"
DELAY_SECONDS = 5
# Each node has a script here that starts this file, so no recording names a path of the machine.
LAUNCHER = "/run/disk-driver"
ATTACHMENTS = "/apis/storage.k8s.io/v1/volumeattachments"


def manifests() -> list[dict]:
    """A PersistentVolume of the class `disk` then needs only `csi.driver` and a handle."""
    storage = {"apiVersion": "storage.k8s.io/v1"}
    return [
        {**storage, "kind": "CSIDriver", "metadata": {"name": DRIVER}, "spec": {}},
        {**storage, "kind": "StorageClass", "metadata": {"name": "disk"}, "provisioner": DRIVER},
        _workload("Deployment", "disk-csi-controller", "csi-attacher", "attacher"),
        _workload("DaemonSet", "disk-csi-node", "csi-driver", "node", "$(NODE)"),
    ]


def _workload(kind: str, name: str, image: str, *argv: str) -> dict:
    container = {
        "name": image,
        "image": f"lab.local/{image}:1",
        "command": ["chroot", "/host", LAUNCHER, *argv],
        "env": [{"name": "NODE", "valueFrom": {"fieldRef": {"fieldPath": "spec.nodeName"}}}],
        "volumeMounts": [{"name": "host", "mountPath": "/host"}],
    }
    pod = {"containers": [container], "volumes": [{"name": "host", "hostPath": {"path": "/"}}]}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod}
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": "kube-system"},
        "spec": {"selector": {"matchLabels": {"app": name}}, "template": template},
    }


def _text(number: int, value: str) -> bytes:
    """A protobuf string field of under 128 bytes."""
    return bytes([number << 3 | 2, len(value)]) + value.encode()


def _serve_node(name: str) -> None:
    import grpc

    socket = Path(f"/var/lib/kubelet/plugins_registry/{DRIVER}.sock")
    info = ("CSIPlugin", DRIVER, str(socket), "1.0.0")
    answers = {
        "GetInfo": b"".join(_text(number, value) for number, value in enumerate(info, 1)),
        "NodeGetInfo": _text(1, name),
    }

    class Plugin(grpc.GenericRpcHandler):
        def service(self, details):
            # To every other call, an empty message says that all is well.
            answer = answers.get(details.method.rpartition("/")[2], b"")
            return grpc.unary_unary_rpc_method_handler(lambda *_: answer)

    socket.unlink(missing_ok=True)
    server = grpc.server(ThreadPoolExecutor(4), [Plugin()])
    server.add_insecure_port(f"unix://{socket}")
    server.start()
    server.wait_for_termination()


def _attach_and_detach(folder: Path) -> None:
    def patch(path: str, body: dict) -> None:
        with suppress(ApiError):
            Client(folder).call("PATCH", path, body)

    seen = set()
    for change, item in Client(folder).watch(ATTACHMENTS):
        meta = item["metadata"]
        path, leaving = f"{ATTACHMENTS}/{meta['name']}", "deletionTimestamp" in meta
        if change == "DELETED" or (meta["uid"], leaving) in seen:
            continue
        seen.add((meta["uid"], leaving))
        if leaving:
            answer = path, {"metadata": {"finalizers": None}}
        else:
            patch(path, {"metadata": {"finalizers": ["external-attacher/disk-lab-local"]}})
            answer = f"{path}/status", {"status": {"attached": True}}
        threading.Timer(DELAY_SECONDS, patch, answer).start()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    if sys.argv[2] == "node":
        _serve_node(sys.argv[3])
    else:
        _attach_and_detach(Path(sys.argv[1]))
