"""Builds small clusters from manifests; the twin places their pods."""

import json

from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.simulated.prepared import prepare
from twin.model.meta import HOSTNAME, ZONE
from twin.scenarios.loading import load_profile, parse_scenario_file

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def item(api, kind, name, namespace=None, **body):
    metadata = {"name": name} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **body}


def node(name, zone="a", labels=None, ready="True", cpu="8", **spec):
    room = {"cpu": cpu, "memory": "32Gi", "pods": "110"}
    status = {"allocatable": room, "conditions": [{"type": "Ready", "status": ready}]}
    made = item("v1", "Node", name, spec=spec, status=status)
    made["metadata"]["labels"] = {HOSTNAME: name, ZONE: zone, **(labels or {})}
    return made


def nodes(number, **options):
    return [node(f"n{i}", "abc"[i % 3], **options) for i in range(number)]


def own(name):
    return {"matchLabels": {"app": name}}


def apart(name):
    term = {"labelSelector": own(name), "topologyKey": HOSTNAME}
    anti = {"requiredDuringSchedulingIgnoredDuringExecution": [term]}
    return {"affinity": {"podAntiAffinity": anti}}


def spread(name, key=HOSTNAME):
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [rule | {"labelSelector": own(name)}]}


def workload(name, replicas=3, pod=None, kind="Deployment", cpu="100m", namespace=None, **spec):
    container = {
        "name": "main",
        "image": f"registry.example/{name}:1",
        "resources": {"requests": {"cpu": cpu, "memory": "64Mi"}},
        "readinessProbe": {"httpGet": {"path": "/", "port": 8080}, "periodSeconds": 1},
    }
    pod_spec = {"containers": [container], **(pod or {})}
    template = {"metadata": {"labels": {"app": name}}, "spec": pod_spec}
    spec |= {"selector": own(name), "template": template}
    spec |= {} if kind == "DaemonSet" else {"replicas": replicas}
    return item("apps/v1", kind, name, namespace, spec=spec)


def budget(name, **spec):
    spec = {"selector": own(name), **(spec or {"maxUnavailable": 1})}
    return item("policy/v1", "PodDisruptionBudget", name, spec=spec)


def service(name, namespace=None):
    spec = {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]}
    return item("v1", "Service", name, namespace, spec=spec)


def write(path, items):
    path.write_text(json.dumps({"apiVersion": "v1", "kind": "List", "items": list(items)}))
    return str(path)


def prepared_of(path, assume_none=("pdb",)):
    return prepare(read_snapshot([str(path)]), load_profile(None).assuming_none(assume_none))


def scenario(**body):
    return parse_scenario_file(json.dumps(body).encode(), "test.yaml").fill()
