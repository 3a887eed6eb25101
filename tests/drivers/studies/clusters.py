"""The builders as studies need them: numbered nodes with more room, and a snapshot on disk."""

from tests import files
from tests.twin import builders as b
from twin.drivers.inputs.cluster import read_snapshot
from twin.drivers.simulated.prepared import prepare
from twin.model.meta import HOSTNAME, ZONE
from twin.scenarios.loading import load_profile

CONTROL_PLANE = "node-role.kubernetes.io/control-plane"


def item(api, kind, name, namespace=None, **body):
    return b.item(api, kind, name, namespace and {"namespace": namespace}, **body)


def node(name, zone="a", labels=None, cpu="8", **fields):
    return b.node(name, cpu, "32Gi", {ZONE: zone, **(labels or {})}, **fields)


def nodes(number, **options):
    return [node(f"n{i}", "abc"[i % 3], **options) for i in range(number)]


def own(name):
    return {"matchLabels": {"app": name}}


def apart(name):
    return {"affinity": b.apart(name)}


def preferring(node):
    return {"affinity": b.preferring(node)}


def spread(name, key=HOSTNAME):
    rule = {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "DoNotSchedule"}
    return {"topologySpreadConstraints": [rule | {"labelSelector": own(name)}]}


def workload(name, replicas=3, pod=None, kind="Deployment", cpu="100m", namespace=None, **spec):
    """Each has an image of its own. `pod` holds fields of its pods' spec."""
    container = {
        "image": f"registry.example/{name}:1",
        "resources": {"requests": {"cpu": cpu, "memory": "64Mi"}},
        "readinessProbe": {"httpGet": {"path": "/", "port": 8080}, "periodSeconds": 1},
    }
    spec |= {} if kind == "DaemonSet" else {"replicas": replicas}
    made = b.workload(kind, name, spec, container=container, **(pod or {}))
    return item("apps/v1", kind, name, namespace, spec=made["spec"])


def budget(name, **limit):
    return b.budget(name, **(limit or {"maxUnavailable": 1}))


def service(name, namespace=None):
    spec = {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]}
    return item("v1", "Service", name, namespace, spec=spec)


def write(path, items):
    return str(files.write(path, files.listing(*items)))


def prepared_of(path, assume_none=("pdb",)):
    return prepare(read_snapshot([str(path)]), load_profile(None).assuming_none(assume_none))


def scenario(**body):
    return b.scenario_of(body)
