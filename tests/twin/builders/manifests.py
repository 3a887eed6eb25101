"""Builds nodes and manifests, with a default for whatever a test does not mention."""

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"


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


def cron_job(name, schedule, job, **spec):
    """Each run is a copy of the Job."""
    spec |= {"schedule": schedule, "jobTemplate": {"spec": job["spec"]}}
    return item("batch/v1", "CronJob", name, spec=spec)


def pod(name, labels=None, **spec):
    return item("v1", "Pod", name, {"labels": labels or {"app": name}}, spec=pod_spec(**spec))


def service(name):
    return item("v1", "Service", name, spec={"selector": {"app": name}, "ports": [{"port": 80}]})


def budget(name, **limit):
    spec = {"selector": {"matchLabels": {"app": name}}, **limit}
    return item("policy/v1", "PodDisruptionBudget", name, spec=spec)


def owned(manifest, api_version, kind, name):
    """The same object, with that one as its controller."""
    owner = {"apiVersion": api_version, "kind": kind, "name": name, "controller": True}
    return manifest | {"metadata": manifest["metadata"] | {"ownerReferences": [owner]}}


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
# The spec of a claim on that class, and the fields that give each pod of a StatefulSet one.
DISK_CLAIM = {"accessModes": ["ReadWriteOnce"], "storageClassName": "disks", **ONE_GIB}
OWN_DISKS = {"volumeClaimTemplates": [{"metadata": {"name": "data"}, "spec": DISK_CLAIM}]}


def web_on(name):
    """The Deployment `web`, whose one pod prefers that node."""
    return deployment("web", affinity=preferring(name), tolerations=tolerating(300))
