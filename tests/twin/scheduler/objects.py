"""Builders of Kubernetes objects, which default whatever a story does not mention."""

from twin.drivers.inputs.snapshot.building import SnapshotBuilder
from twin.model.meta import HOSTNAME, ZONE
from twin.model.podspec import PREFERRED, REQUIRED

DRIVER = "disk.example.com"


def item(api, kind, name, namespace=None, labels=None, **body):
    metadata = {"name": name, "labels": labels or {}}
    if namespace:
        metadata["namespace"] = namespace
    return {"apiVersion": api, "kind": kind, "metadata": metadata, **body}


def snapshot_of(objects, version="v1.34.3", collected=()):
    builder = SnapshotBuilder()
    for raw in objects:
        builder.add(raw, raw["kind"])
    for kind in collected:
        builder.collected(kind)
    return builder.build(version=version)


def node(name, cpu="4", memory="8Gi", zone=None, labels=None, extra=None, **spec):
    room = {"cpu": cpu, "memory": memory, "pods": "110", **(extra or {})}
    labels = {HOSTNAME: name, **({ZONE: zone} if zone else {}), **(labels or {})}
    conditions = [{"type": "Ready", "status": "True"}]
    status = {"capacity": room, "allocatable": room, "conditions": conditions}
    return item("v1", "Node", name, labels=labels, spec=spec, status=status)


def pod(name, on=None, app=None, requests=None, claims=(), port=None, started=0, **spec):
    """A pod `on` a node is Running and Ready, since second `started` of the day."""
    container = {"name": "main", "image": "app", "resources": {"requests": requests or {}}}
    if port:
        container["ports"] = [{"containerPort": port, "hostPort": port}]
    volumes = [
        {"name": f"data-{index}", "persistentVolumeClaim": {"claimName": claim}}
        for index, claim in enumerate(claims)
    ]
    spec = {"containers": [container], "volumes": volumes, **spec}
    raw = item("v1", "Pod", name, "default", {"app": app} if app else {}, spec=spec)
    if on:
        spec["nodeName"] = on
        raw["status"] = {
            "phase": "Running",
            "startTime": f"2026-01-01T00:{started // 60:02}:{started % 60:02}Z",
            "conditions": [{"type": "Ready", "status": "True"}],
        }
    return raw


def term(app, key=HOSTNAME):
    return {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": key}


def avoiding(app, key=HOSTNAME):
    return {"podAntiAffinity": {REQUIRED: [term(app, key)]}}


def seeking(app, key=HOSTNAME):
    return {"podAffinity": {REQUIRED: [term(app, key)]}}


def preferring(kind, app, key, weight):
    return {kind: {PREFERRED: [{"weight": weight, "podAffinityTerm": term(app, key)}]}}


def spread(app, key=ZONE, when="DoNotSchedule", **fields):
    return [{**term(app, key), "maxSkew": 1, "whenUnsatisfiable": when, **fields}]


def within(key, *values):
    rule = {"key": key, "operator": "In", "values": list(values)}
    return {"nodeSelectorTerms": [{"matchExpressions": [rule]}]}


def budget(app, min_available):
    spec = {"selector": {"matchLabels": {"app": app}}, "minAvailable": min_available}
    return item("policy/v1", "PodDisruptionBudget", app, "default", spec=spec)


def storage_class(name, provisioner=DRIVER, mode="WaitForFirstConsumer", zones=()):
    fields = {"provisioner": provisioner, "volumeBindingMode": mode}
    if zones:
        fields["allowedTopologies"] = [
            {"matchLabelExpressions": [{"key": ZONE, "values": list(zones)}]}
        ]
    return item("storage.k8s.io/v1", "StorageClass", name, **fields)


def csi_node(name, limit):
    driver = {"name": DRIVER, "nodeID": name, "allocatable": {"count": limit}}
    driver["topologyKeys"] = [ZONE]
    return item("storage.k8s.io/v1", "CSINode", name, spec={"drivers": [driver]})


def claim(name, storage_class="", size="1Gi", mode="ReadWriteOnce", volume=None):
    spec = {
        "accessModes": [mode],
        "storageClassName": storage_class,
        "resources": {"requests": {"storage": size}},
    }
    raw = item("v1", "PersistentVolumeClaim", name, "default", spec=spec)
    raw["status"] = {"phase": "Bound" if volume else "Pending"}
    if volume:
        spec["volumeName"] = volume
        raw["metadata"]["annotations"] = {"pv.kubernetes.io/bind-completed": "yes"}
    return raw


def volume(name, storage_class="", size="1Gi", mode="ReadWriteOnce", reach=None, labels=None):
    spec = {
        "accessModes": [mode],
        "storageClassName": storage_class,
        "capacity": {"storage": size},
        "csi": {"driver": DRIVER, "volumeHandle": name},
    }
    if reach:
        spec["nodeAffinity"] = {"required": reach}
    status = {"phase": "Available"}
    return item("v1", "PersistentVolume", name, labels=labels, spec=spec, status=status)


def bound(name, mode="ReadWriteOnce", **fields):
    """Return a claim and its volume."""
    disk = volume(f"pv-{name}", mode=mode, **fields)
    disk["spec"]["claimRef"] = {"namespace": "default", "name": name}
    disk["status"] = {"phase": "Bound"}
    return [claim(name, mode=mode, volume=f"pv-{name}"), disk]
