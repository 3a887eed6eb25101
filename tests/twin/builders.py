"""Builds small clusters and scenarios for tests, runs them, and queries the timeline."""

import json

from tests.paths import DISRUPTIONS
from twin.drivers.inputs.manifests.reading import read_manifests
from twin.drivers.inputs.snapshot.building import SnapshotBuilder
from twin.drivers.simulated.prepared import prepare
from twin.drivers.simulated.rehearse import rehearse, run_judged
from twin.scenarios.loading import parse_profile, parse_scenario_file

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
BORN = "2026-01-01T00:00:00Z"
GAME_DAY = DISRUPTIONS / "game-day/cluster.json.gz"


def at(seconds):
    """The timestamp so many seconds after `BORN`."""
    return f"2026-01-01T00:{seconds // 60:02}:{seconds % 60:02}Z"


def ago(seconds):
    """The timestamp so many seconds before time zero, in a cluster that holds `NOW`."""
    return at(300 - seconds)


def item(api_version, kind, name, meta=None, **body):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, **(meta or {})},
        **body,
    }


def node(name, cpu="4", memory="8Gi", labels=None, version="v1.34.3", ready="True", **spec):
    """A node whose zone is the first letter of its name: `a1` is in zone `a`."""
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
    """`own` holds fields of the workload's spec, and `spec` those of its pods' spec."""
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
    """A running pod with its status, as in a dump. `owner` is `(apiVersion, kind, name)`."""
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


def static_pod(program, on, labels=None, **container):
    """The mirror of a static pod in kube-system, whose container is named after the program."""
    container = {"name": program, **container}
    forever = [{"operator": "Exists"}]
    spec = {"container": container, "tolerations": forever}
    found = found_pod(f"{program}-{on}", on, ("v1", "Node", on), labels or {"tier": "own"}, **spec)
    found["metadata"]["namespace"] = "kube-system"
    found["metadata"]["annotations"] = {"kubernetes.io/config.mirror": "m"}
    found["status"]["containerStatuses"][0]["name"] = container["name"]
    return found


def stored(manifest):
    """Add a uid and a creation time, so that the twin takes it for a dump and not a manifest."""
    return {**manifest, "metadata": {**manifest["metadata"], "uid": "u", "creationTimestamp": BORN}}


def terminating(pod, seconds, **metadata):
    """The same pod, deleted so many seconds ago with a grace period of 30 s."""
    deletion = {"deletionTimestamp": ago(seconds - 30), "deletionGracePeriodSeconds": 30}
    return pod | {"metadata": pod["metadata"] | deletion | metadata}


def lease(name, seconds, namespace="kube-node-lease", duration=40):
    """A Lease that was last renewed so many seconds ago."""
    spec = {"renewTime": ago(seconds), "leaseDurationSeconds": duration}
    return item("coordination.k8s.io/v1", "Lease", name, {"namespace": namespace}, spec=spec)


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


TWO_NODES = nodes("a1", "b1")
THREE_NODES = nodes("a1", "a2", "b1")
ON_A1 = preferring("a1")
SPREAD_WEB = [*THREE_NODES, deployment("web", 3, affinity=apart("web")), service("web")]
FRAGILE_JOB = workload("Job", "j", {"backoffLimit": 0}, restartPolicy="Never", affinity=ON_A1)
ONE_GIB = {"resources": {"requests": {"storage": "1Gi"}}}
DISKS = item(
    "storage.k8s.io/v1",
    "StorageClass",
    "disks",
    provisioner="disk.example.com",
    volumeBindingMode="WaitForFirstConsumer",
)

# Time zero is a snapshot's newest timestamp. These put it five minutes or five hours after `BORN`.
NOW = item("v1", "Namespace", "x", {"uid": "x", "creationTimestamp": ago(0)})
FIVE_HOURS_LATER = item(
    "v1", "Namespace", "x", {"uid": "x", "creationTimestamp": "2026-01-01T05:00:00Z"}
)

CRASH_LOOPING = {
    "restartCount": 9,
    "state": {"waiting": {"reason": "CrashLoopBackOff"}},
    "lastState": {"terminated": {"exitCode": 1}},
}
TIMED_LABELS = {"app": "web", "pod-template-hash": "5d"}


def web_on(name):
    """The Deployment `web`, whose one pod prefers that node."""
    return deployment("web", affinity=preferring(name), tolerations=tolerating(300))


def web_pod(number, on, **fields):
    """A dumped pod of the Deployment `web`."""
    labels = {"app": "web", "pod-template-hash": "abc"}
    owner = ("apps/v1", "ReplicaSet", "web-abc")
    return found_pod(f"web-abc-{number}", on, owner, labels, **fields)


def timed_pod(name, on, ready_at=0, **fields):
    """A dumped pod of `web`, whose Ready condition last changed `ready_at` s after it started."""
    owner = ("apps/v1", "ReplicaSet", "web-5d")
    found = found_pod(f"web-5d-{name}", on, owner, TIMED_LABELS, **fields)
    found["status"]["conditions"][0]["lastTransitionTime"] = at(ready_at)
    return found


def crash_looping_pod(name, on):
    last = {"exitCode": 1, "startedAt": at(600), "finishedAt": at(604)}
    state = CRASH_LOOPING | {"restartCount": 7, "lastState": {"terminated": last}}
    return timed_pod(name, on, 604, ready=False, state=state)


# Single steps.
DRAIN_A1 = {"drain": {"node": "a1", "timeout": "10m"}}
DRAIN_A1_AT_5S = {"at": 5, "drain": {"node": "a1"}}
RESELECT_WEB = {"patch": {"object": "svc/web", "patch": {"spec": {"selector": {"app": "other"}}}}}


def patch_web(**spec):
    return {"patch": {"object": "deploy/web", "patch": {"spec": spec}}}


def scale_web(replicas):
    return {"scale": {"workload": "deploy/web", "replicas": replicas}}


# Whole scenarios.
CRASHING_A1 = "steps: [failNode: {node: a1}]"


def draining_a1(timeout):
    return f"steps: [drain: {{node: a1, timeout: {timeout}}}]"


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


def rehearse_change(folder, objects, change, scenario):
    """Rehearse on seed 1, as `-f` does. `change` is a manifest, or the text of a file of them."""
    path = folder / "change.yaml"
    path.write_text(change if isinstance(change, str) else json.dumps(change))
    manifests = read_manifests([path], "default")
    return rehearse(prepared_of(objects), scenario_of(scenario), [1], manifests)


class Story:
    """A run and its judgement, with queries on the timeline. Times are in seconds."""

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
