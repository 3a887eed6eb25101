"""Puts a real HAProxy outside the nodes, in front of a Service, as a cloud's balancer stands.

It sends each connection once to a node's nodePort, and checks each node's healthCheckNodePort.
"""

import json
import random
import shutil
import time

from tests.cluster.binaries import UnavailableError
from tests.cluster.containers import seconds
from tests.cluster.realcluster import API, Cluster


def start(cluster: Cluster, settings: dict) -> None:
    """Return when the checks have settled, and the Service's status names the balancer."""
    if not shutil.which("haproxy"):
        raise UnavailableError("haproxy is not installed: run `apt-get install haproxy`")
    service = f"service/{settings['service']}"
    spec = json.loads(cluster.kubectl("get", service, "-o", "json"))["spec"]
    config = cluster.dir / "haproxy.cfg"
    config.write_text(_config(settings, spec, cluster.nodes))
    cluster.spawn("balancer", f"haproxy -db -f {config}", network="control")
    status = {"status": {"loadBalancer": {"ingress": [{"ip": API, "ipMode": "Proxy"}]}}}
    cluster.kubectl("patch", service, "--subresource=status", "-p", json.dumps(status))
    # The random part keeps the checks from having the same phase in each run.
    time.sleep(seconds(settings["inter"]) * (settings["fall"] + random.random()))


def _config(settings: dict, spec: dict, nodes: dict[str, dict]) -> str:
    port = spec["ports"][0]
    checks = " ".join(f"{key} {settings[key]}" for key in ("inter", "fall", "rise"))
    servers = "".join(
        f"server {name} 10.77.0.{facts['index'] + 1}:{port['nodePort']}\n"
        for name, facts in nodes.items()
    )
    return f"""global
        maxconn 1000
        listen nodes
        bind {API}:{port["port"]}
        mode tcp
        balance roundrobin
        retries 0
        timeout connect {settings["timeout"]}
        timeout check {settings["timeout"]}
        timeout client 10s
        timeout server 10s
        option httpchk GET /healthz
        default-server check port {spec["healthCheckNodePort"]} {checks}
        {servers}"""
