"""Print a synthetic cluster of any size, as `kubectl get -o json` would, for benchmarks.

  bigcluster 5000                           150,000 running pods in Deployments of ten
  bigcluster 5000 --pods-per-node 0 --pending 10000 --shape spread
  bigcluster 667 --calls 5                  2,001 Services that call five others each

Nodes node-0, node-1, ... alternate between zones a, b and c. Every Deployment has a Service and a
PDB; a third have host anti-affinity and a third a soft zone spread. 30 pods fill two thirds of a
node's CPU. With --calls, every tenth Service is behind an Ingress, the first Deployment is cluster
DNS, and the calls are drawn at random, so that they are full of cycles.
"""

import argparse
import random
import sys
from collections.abc import Iterator

from benchmarks import objects as o

SHAPES = ("basic", "anti-affinity", "spread")
REPLICAS = 10


def pod_spec(app: str, shape: str, cpu: str, unsatisfiable: str) -> dict:
    spec = {
        "containers": [o.container(f"registry.example/{app}:1", cpu, "512Mi", 8080)],
        "tolerations": o.TOLERATIONS,
        "automountServiceAccountToken": False,
    }
    if shape == "anti-affinity":
        spec["affinity"] = o.one_to_a_node({"matchLabels": {"app": app}})
    if shape == "spread":
        spec["topologySpreadConstraints"] = [o.spread(app, o.ZONE, unsatisfiable)]
    return spec


def deployment(index: int, nodes: int, callees: list[int]) -> Iterator[dict]:
    name, hosts = f"app-{index}", [(index * REPLICAS + i) % nodes for i in range(REPLICAS)]
    spec = pod_spec(name, SHAPES[index % 3], f"{100 + 50 * (index * 7 % 11)}m", "ScheduleAnyway")
    app = o.App(name, spec, hosts)
    if callees and index == 0:
        app.more_labels["k8s-app"] = "kube-dns"
    elif callees:
        app.spec = o.calling(spec, {f"URL_{i}": f"app-{i}" for i in callees})
        if index % 10 == 1:
            yield app.ingress()
    service = app.service(selector=app.labels, ports=[{"port": 80, "targetPort": 8080}])
    yield from app.deployment(service, app.budget(2, {"matchLabels": app.labels}))


def cluster(
    nodes: int, pods_per_node: int, pending: int, shape: str, group: int, calls: int = 0
) -> Iterator[dict]:
    yield o.item("v1", "Namespace", "default")
    yield from map(o.node, range(nodes))
    count, draws = nodes * pods_per_node // REPLICAS, random.Random(1)
    for index in range(count):
        # Each calls the next, so that every Service is called, and others but never itself.
        steps = [1, *draws.sample(range(2, count - 1), calls - 1)] if calls else []
        callees = [1 + (index - 1 + step) % (count - 1) for step in steps]
        yield from deployment(index, nodes, callees)
    for i in range(pending):
        app = f"new-{i // group}"
        spec = pod_spec(app, shape, f"{100 + 50 * (i // group % 11)}m", "DoNotSchedule")
        name, meta = f"{app}-{i % group}", {"labels": {"app": app}}
        yield o.item("v1", "Pod", name, o.DEFAULT, meta, spec=spec, status={"phase": "Pending"})


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("nodes", type=int)
    parser.add_argument("--pods-per-node", type=int, default=30)
    parser.add_argument("--pending", type=int, default=0, help="bare pods to schedule")
    parser.add_argument("--group", type=int, default=100, help="pending pods per template")
    parser.add_argument("--calls", type=int, default=0, help="of each Deployment")
    parser.add_argument("--shape", choices=SHAPES, default="basic", help="of the pending pods")
    sys.stdout.write(o.listing(cluster(**vars(parser.parse_args()))))


if __name__ == "__main__":
    main()
