"""Clusters in a few words, and the story of a run on one."""

import json

from twin.drivers.inputs.snapshot.building import SnapshotBuilder
from twin.drivers.simulated.prepared import prepare
from twin.drivers.simulated.rehearse import run_judged
from twin.scenarios.loading import parse_profile, parse_scenario_file

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
BORN = "2026-01-01T00:00:00Z"


def at(seconds):
    return f"2026-01-01T00:{seconds // 60:02}:{seconds % 60:02}Z"


def item(api_version, kind, name, meta=None, **body):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, **(meta or {})},
        **body,
    }


def node(name, cpu="4", memory="8Gi", labels=None, version="v1.34.3", ready="True", **spec):
    """The first letter of its name is its zone."""
    status = {
        "allocatable": {"cpu": cpu, "memory": memory, "pods": "110"},
        "conditions": [{"type": "Ready", "status": ready}],
        "nodeInfo": {"kubeletVersion": version},
    }
    labels = {HOST: name, ZONE: name[0], **(labels or {})}
    return item("v1", "Node", name, {"labels": labels}, spec=spec, status=status)


def nodes(*names, **fields):
    return [node(name, **fields) for name in names]


def pod_spec(cpu="100m", container=None, **spec):
    main = {
        "name": "main",
        "image": "app:1",
        "resources": {"requests": {"cpu": cpu}},
        "readinessProbe": {"tcpSocket": {"port": 80}, "periodSeconds": 1},
        **(container or {}),
    }
    return {"containers": [main], **spec}


def workload(kind, name, own=None, annotations=None, **spec):
    labels = {"app": name}
    metadata = {"labels": labels, "annotations": annotations or {}}
    body = {"template": {"metadata": metadata, "spec": pod_spec(**spec)}, **(own or {})}
    if kind == "Job":
        return item("batch/v1", kind, name, spec=body)
    return item("apps/v1", kind, name, spec={"selector": {"matchLabels": labels}, **body})


def deployment(name, replicas=1, own=None, **spec):
    return workload("Deployment", name, {"replicas": replicas, **(own or {})}, **spec)


def stateful_set(name, replicas=1, own=None, **spec):
    return workload("StatefulSet", name, {"replicas": replicas, **(own or {})}, **spec)


def pod(name, labels=None, **spec):
    return item("v1", "Pod", name, {"labels": labels or {"app": name}}, spec=pod_spec(**spec))


def found_pod(name, on, owner=None, labels=None, ready=True, state=None, status=None, **spec):
    """A pod as a dump has it. `owner` is `(apiVersion, kind, name)`."""
    meta = {"uid": name, "creationTimestamp": BORN, "labels": labels or {"app": name.split("-")[0]}}
    if owner:
        keys = ("apiVersion", "kind", "name")
        meta["ownerReferences"] = [dict(zip(keys, owner, strict=True), controller=True)]
    running = {"state": {"running": {"startedAt": BORN}}}
    found = {
        "phase": "Running",
        "startTime": BORN,
        "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": BORN}],
        "containerStatuses": [{"name": "main", "ready": ready, **(state or running)}],
        **(status or {}),
    }
    spec = {"tolerations": tolerating(300), **spec}
    return item("v1", "Pod", name, meta, spec=pod_spec(nodeName=on, **spec), status=found)


def stored(manifest):
    """The object as a dump has it, so that nothing is settled before time zero."""
    return {**manifest, "metadata": {**manifest["metadata"], "uid": "u", "creationTimestamp": BORN}}


def service(name):
    return item("v1", "Service", name, spec={"selector": {"app": name}, "ports": [{"port": 80}]})


def budget(name, **limit):
    spec = {"selector": {"matchLabels": {"app": name}}, **limit}
    return item("policy/v1", "PodDisruptionBudget", name, spec=spec)


def tolerating(seconds):
    keys = ("node.kubernetes.io/unreachable", "node.kubernetes.io/not-ready")
    how = {"operator": "Exists", "effect": "NoExecute", "tolerationSeconds": seconds}
    return [{"key": key, **how} for key in keys]


def preferring(name):
    term = {"matchExpressions": [{"key": HOST, "operator": "In", "values": [name]}]}
    preferred = [{"weight": 100, "preference": term}]
    return {"nodeAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": preferred}}


def apart(app):
    term = {"labelSelector": {"matchLabels": {"app": app}}, "topologyKey": HOST}
    return {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}}


def prepared_of(objects, profile="assumeNone: [pdb]"):
    builder = SnapshotBuilder()
    for each in objects:
        builder.add(json.loads(json.dumps(each)))
    return prepare(builder.build(), parse_profile(profile.encode(), "profile.yaml"))


def scenario_of(text):
    text = text if isinstance(text, str) else json.dumps(text)
    return parse_scenario_file(text.encode(), "scenario.yaml").fill({}, "default")


def play(objects, scenario, seed=1, **profile):
    return Story(*run_judged(prepared_of(objects, **profile), scenario_of(scenario), seed))


class Story:
    def __init__(self, run, judgement):
        self.run, self.judgement = run, judgement
        self.verdict = judgement.verdict
        self.codes = {finding.code for finding in judgement.findings}
        self.assumptions = " ".join(run.assumptions)

    def rows(self, event, subject="", detail=None):
        """The events of an owner (`Deployment/web`), or of a pod, node or step by name."""
        return [
            row
            for row in self.run.timeline
            if row.event == event
            and subject in ("", row.owner, row.name)
            and detail in (None, row.detail)
        ]

    def times(self, event, subject="", detail=None):
        return [row.time_ms / 1000 for row in self.rows(event, subject, detail)]

    def time(self, event, subject="", detail=None):
        (only,) = self.times(event, subject, detail)
        return only

    @property
    def failed_requests(self):
        return sum(row.failures for row in self.run.traffic)
