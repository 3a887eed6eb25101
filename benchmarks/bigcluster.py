#!/usr/bin/env python3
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
import json
import random
import sys
from collections.abc import Iterator

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
SHAPES = ("basic", "anti-affinity", "spread")
REPLICAS = 10
BORN, READY = "2026-01-01T00:00:00Z", "2026-01-01T00:00:12Z"
TOLERATIONS = [
    {
        "key": f"node.kubernetes.io/{key}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    }
    for key in ("not-ready", "unreachable")
]


def item(api: str, kind: str, name: str, meta: dict | None = None, **body: object) -> dict:
    metadata = {"name": name, "uid": f"{kind}-{name}", "creationTimestamp": BORN}
    scope = {} if kind in ("Node", "Namespace") else {"namespace": "default"}
    return {"apiVersion": api, "kind": kind, "metadata": metadata | scope | (meta or {}), **body}


def owned_by(kind: str, name: str) -> dict:
    owner = {"apiVersion": "apps/v1", "kind": kind, "name": name, "uid": f"{kind}-{name}"}
    return {"ownerReferences": [owner | {"controller": True}]}


def node(i: int) -> dict:
    room = {"cpu": "16", "memory": "64Gi", "pods": "110"}
    status = {
        "capacity": room,
        "allocatable": room,
        "conditions": [{"type": "Ready", "status": "True"}],
        "nodeInfo": {"kubeletVersion": "v1.34.3"},
    }
    labels = {HOST: f"node-{i}", ZONE: "abc"[i % 3]}
    return item("v1", "Node", f"node-{i}", {"labels": labels}, spec={}, status=status)


def pod_spec(app: str, shape: str, cpu: str, unsatisfiable: str) -> dict:
    container = {
        "name": "main",
        "image": f"registry.example/{app}:1",
        "resources": {"requests": {"cpu": cpu, "memory": "512Mi"}},
        "readinessProbe": {"httpGet": {"path": "/", "port": 8080}, "periodSeconds": 5},
    }
    spec = {
        "containers": [container],
        "tolerations": TOLERATIONS,
        "automountServiceAccountToken": False,
    }
    own = {"labelSelector": {"matchLabels": {"app": app}}}
    if shape == "anti-affinity":
        terms = {"requiredDuringSchedulingIgnoredDuringExecution": [own | {"topologyKey": HOST}]}
        spec["affinity"] = {"podAntiAffinity": terms}
    if shape == "spread":
        rule = {"maxSkew": 1, "topologyKey": ZONE, "whenUnsatisfiable": unsatisfiable}
        spec["topologySpreadConstraints"] = [own | rule]
    return spec


def deployment(index: int, nodes: int, callees: list[int] | None) -> Iterator[dict]:
    app, replica_set = f"app-{index}", f"app-{index}-5d8f7c"
    spec = pod_spec(app, SHAPES[index % 3], f"{100 + 50 * (index * 7 % 11)}m", "ScheduleAnyway")
    labels = {"app": app}
    if callees is not None and index == 0:
        labels["k8s-app"] = "kube-dns"
    elif callees is not None:
        env = [{"name": f"URL_{i}", "value": f"http://app-{i}:80"} for i in callees]
        spec["containers"][0]["env"] = env
        if index % 10 == 1:
            backend = {"service": {"name": app, "port": {"number": 80}}}
            yield item("networking.k8s.io/v1", "Ingress", app, spec={"defaultBackend": backend})
    hashed = labels | {"pod-template-hash": "5d8f7c"}
    for kind, name, own, meta in (
        ("Deployment", app, labels, {}),
        ("ReplicaSet", replica_set, hashed, owned_by("Deployment", app)),
    ):
        template = {"metadata": {"labels": own}, "spec": spec}
        body = {"replicas": REPLICAS, "selector": {"matchLabels": own}, "template": template}
        yield item("apps/v1", kind, name, meta | {"labels": own}, spec=body)
    yield item(
        "v1", "Service", app, spec={"selector": labels, "ports": [{"port": 80, "targetPort": 8080}]}
    )
    yield item(
        "policy/v1",
        "PodDisruptionBudget",
        app,
        spec={"selector": {"matchLabels": labels}, "maxUnavailable": 2},
    )
    conditions = [
        {"type": kind, "status": "True", "lastTransitionTime": when}
        for kind, when in (
            ("PodScheduled", BORN),
            ("Initialized", BORN),
            ("ContainersReady", READY),
            ("Ready", READY),
        )
    ]
    running = {
        "name": "main",
        "ready": True,
        "started": True,
        "restartCount": 0,
        "state": {"running": {"startedAt": BORN}},
    }
    status = {
        "phase": "Running",
        "startTime": BORN,
        "conditions": conditions,
        "containerStatuses": [running],
    }
    for i in range(REPLICAS):
        meta = {"labels": hashed} | owned_by("ReplicaSet", replica_set)
        bound = spec | {"nodeName": f"node-{(index * REPLICAS + i) % nodes}"}
        yield item("v1", "Pod", f"{replica_set}-{i}", meta, spec=bound, status=status)


def cluster(
    nodes: int, pods_per_node: int, pending: int, shape: str, group: int, calls: int = 0
) -> Iterator[dict]:
    yield item("v1", "Namespace", "default")
    yield from map(node, range(nodes))
    count, draws = nodes * pods_per_node // REPLICAS, random.Random(1)
    for index in range(count):
        # Each calls the next, so that every Service is called, and others but never itself.
        steps = [1, *draws.sample(range(2, count - 1), calls - 1)] if calls else []
        callees = [1 + (index - 1 + step) % (count - 1) for step in steps]
        yield from deployment(index, nodes, callees or None)
    for i in range(pending):
        app = f"new-{i // group}"
        spec = pod_spec(app, shape, f"{100 + 50 * (i // group % 11)}m", "DoNotSchedule")
        yield item(
            "v1",
            "Pod",
            f"{app}-{i % group}",
            {"labels": {"app": app}},
            spec=spec,
            status={"phase": "Pending"},
        )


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
    items = ",\n".join(map(json.dumps, cluster(**vars(parser.parse_args()))))
    sys.stdout.write(f'{{"apiVersion": "v1", "kind": "List", "items": [\n{items}\n]}}\n')


if __name__ == "__main__":
    main()
