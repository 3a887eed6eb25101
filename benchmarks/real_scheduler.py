"""Times the real kube-scheduler on a `bigcluster --pods-per-node 0` file, on loopback."""

import json
import re
import ssl
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPSConnection
from pathlib import Path

from tests.cluster.control_plane import LOOPBACK, ControlPlane, free_port

LONGEST_SECONDS = 600
CONNECTIONS = 8


def bound_per_second(cluster: Path) -> float:
    """The objects are created first; then a scheduler with no client rate limit starts."""
    items = [i for i in json.loads(cluster.read_text())["items"] if i["kind"] in ("Node", "Pod")]
    pods = sum(item["kind"] == "Pod" for item in items)
    # In memory where there is such a place, so that etcd's disk does not set the pace.
    memory = Path("/dev/shm")
    with tempfile.TemporaryDirectory(dir=memory if memory.is_dir() else None) as folder:
        plane = ControlPlane(Path(folder), ["--disable-admission-plugins=TaintNodesByCondition"])
        try:
            plane.start()
            with ThreadPoolExecutor(CONNECTIONS) as pool:
                shares = [items[i::CONNECTIONS] for i in range(CONNECTIONS)]
                list(pool.map(lambda share: _create(plane, share), shares))
            port = free_port()
            flags = [f"--secure-port={port}", f"--bind-address={LOOPBACK}"]
            flags.append("--authorization-always-allow-paths=/metrics")
            plane.start_scheduler({"clientConnection": {"qps": 10_000, "burst": 10_000}}, flags)
            samples = [(time.monotonic(), 0.0)]
            while samples[-1][1] < pods and samples[-1][0] - samples[0][0] < LONGEST_SECONDS:
                time.sleep(0.5)
                # An answer that is missed takes back no binding.
                bound = max(_bound(port), samples[-1][1])
                samples.append((time.monotonic(), bound))
        finally:
            plane.stop()
    began = max(when for when, bound in samples if not bound)
    ended, bound = samples[-1]
    return bound / (ended - began)


def _create(plane: ControlPlane, items: list[dict]) -> None:
    with plane.connect() as connection:
        for item in items:
            del item["metadata"]["uid"]
            path = "/api/v1/nodes" if item["kind"] == "Node" else "/api/v1/namespaces/default/pods"
            plane.send(connection, "POST", path, item)


def _bound(port: int) -> float:
    # The scheduler makes up its own certificate.
    trust = ssl.create_default_context()
    trust.check_hostname, trust.verify_mode = False, ssl.CERT_NONE
    connection = HTTPSConnection(LOOPBACK, port, timeout=30, context=trust)
    try:
        connection.request("GET", "/metrics")
        text = connection.getresponse().read().decode()
    except OSError:
        return 0
    finally:
        connection.close()
    found = re.search(r"^scheduler_pod_scheduling_attempts_count (\S+)$", text, re.MULTILINE)
    return float(found[1]) if found else 0
