"""A stand-in for metrics-server on loopback, which reports the CPU use that a test gives it."""

import json
import ssl
import threading
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

from tests.cluster.control_plane import LOOPBACK, ControlPlane, until

GROUP, VERSION = "metrics.k8s.io", "v1beta1"
PREFIX = f"/apis/{GROUP}/{VERSION}"
PODS = {"name": "pods", "kind": "PodMetrics", "namespaced": True, "verbs": ["list"]}


class MetricsApi(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self) -> None:
        super().__init__((LOOPBACK, 0), _Handler)
        # The PodMetrics to answer with, and the requests so far, by label selector.
        self.items: dict[str, list[dict]] = {}
        self.asked: Counter[str] = Counter()


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True
    server: MetricsApi

    def do_GET(self) -> None:
        url = urlsplit(self.path)
        if url.path == PREFIX:
            body = {"kind": "APIResourceList", "groupVersion": f"{GROUP}/{VERSION}"}
            body |= {"apiVersion": "v1", "resources": [PODS]}
        elif url.path.endswith("/pods"):
            selector = parse_qs(url.query).get("labelSelector", [""])[0]
            self.server.asked[selector] += 1
            body = {"kind": "PodMetricsList", "apiVersion": f"{GROUP}/{VERSION}"}
            body |= {"items": self.server.items.get(selector, [])}
        else:
            self.send_error(404)
            return
        text = json.dumps(body).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(text)))
        self.end_headers()
        self.wfile.write(text)

    def log_message(self, *_: object) -> None:
        """Keep the requests out of the test's output."""


@contextmanager
def serving_metrics(plane: ControlPlane) -> Iterator[MetricsApi]:
    """Serve until the block ends, as an aggregated API of the control plane."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(plane.dir / "apiserver.crt", plane.dir / "apiserver.key")
    with MetricsApi() as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            _register(plane, server.server_port)
            yield server
        finally:
            server.shutdown()


def _register(plane: ControlPlane, port: int) -> None:
    # Endpoints may not be on loopback, but the name that a Service stands for may.
    name = {"namespace": "default", "name": "metrics"}
    external = {"type": "ExternalName", "externalName": LOOPBACK}
    plane.create({"apiVersion": "v1", "kind": "Service", "metadata": name, "spec": external})
    spec = {"group": GROUP, "version": VERSION, "service": name | {"port": port}}
    spec |= {"insecureSkipTLSVerify": True, "groupPriorityMinimum": 100, "versionPriority": 100}
    head = {"apiVersion": "apiregistration.k8s.io/v1", "kind": "APIService"}
    plane.create(head | {"metadata": {"name": f"{VERSION}.{GROUP}"}, "spec": spec})

    def available() -> bool:
        status = plane.get(f"/apis/{head['apiVersion']}/apiservices/{VERSION}.{GROUP}")["status"]
        return any(condition["status"] == "True" for condition in status.get("conditions", ()))

    until(available, what="the metrics API")
