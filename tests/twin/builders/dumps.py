"""Builds objects as a dump of a running cluster has them: with a status, and with times."""

from tests.paths import DISRUPTIONS
from tests.twin.builders.manifests import item, owned, pod_spec, tolerating

GAME_DAY = DISRUPTIONS / "game-day/cluster.json.gz"
BORN = "2026-01-01T00:00:00Z"


def at(seconds):
    """The timestamp so many seconds after `BORN`."""
    return f"2026-01-01T00:{seconds // 60:02}:{seconds % 60:02}Z"


def ago(seconds):
    """The timestamp so many seconds before time zero, in a cluster that holds `NOW`."""
    return at(300 - seconds)


def found_pod(name, on, owner=None, labels=None, ready=True, state=None, status=None, **spec):
    """A running pod with its status, as in a dump. `owner` is `(apiVersion, kind, name)`."""
    meta = {"uid": name, "creationTimestamp": BORN, "labels": labels or {"app": name.split("-")[0]}}
    running = {"state": {"running": {"startedAt": BORN}}}
    found = {
        "phase": "Running",
        "startTime": BORN,
        "conditions": [{"type": "Ready", "status": str(ready), "lastTransitionTime": BORN}],
        "containerStatuses": [{"name": "main", "ready": ready, **(state or running)}],
        **(status or {}),
    }
    spec = {"tolerations": tolerating(300), **spec}
    pod = item("v1", "Pod", name, meta, spec=pod_spec(nodeName=on, **spec), status=found)
    return owned(pod, *owner) if owner else pod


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
