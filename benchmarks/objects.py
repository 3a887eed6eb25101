"""The objects of the synthetic clusters, as `kubectl get -o json` would print them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice

ZONE, HOST = "topology.kubernetes.io/zone", "kubernetes.io/hostname"
DEFAULT = "default"
BORN, READY = "2026-01-01T00:00:00Z", "2026-01-01T00:00:12Z"
REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
TOLERATIONS = [
    {
        "key": f"node.kubernetes.io/{key}",
        "operator": "Exists",
        "effect": "NoExecute",
        "tolerationSeconds": 300,
    }
    for key in ("not-ready", "unreachable")
]
STORAGE_CLASS, DISK_DRIVER = "gp", "ebs.csi.aws.com"
_HASH = "5d8f7c"


def listing(items: Iterable[dict]) -> str:
    lines = ",\n".join(map(json.dumps, items))
    return f'{{"apiVersion": "v1", "kind": "List", "items": [\n{lines}\n]}}\n'


def item(
    api: str, kind: str, name: str, namespace: str = "", meta: dict | None = None, **body: object
) -> dict:
    metadata = {"name": name, "uid": _uid(kind, name, namespace), "creationTimestamp": BORN}
    scope = {"namespace": namespace} if namespace else {}
    return {"apiVersion": api, "kind": kind, "metadata": metadata | scope | (meta or {}), **body}


def _uid(kind: str, name: str, namespace: str) -> str:
    return f"{kind}-{name}" if namespace in ("", DEFAULT) else f"{kind}-{namespace}-{name}"


def zone_of(node: int) -> str:
    return "abc"[node % 3]


def node(number: int, cpu: str = "16", labels: dict | None = None) -> dict:
    room = {"cpu": cpu, "memory": "64Gi", "pods": "110"}
    status = {
        "capacity": room,
        "allocatable": room,
        "conditions": [{"type": "Ready", "status": "True"}],
        "nodeInfo": {"kubeletVersion": "v1.34.3"},
    }
    name = f"node-{number}"
    meta = {"labels": {HOST: name, ZONE: zone_of(number)} | (labels or {})}
    return item("v1", "Node", name, "", meta, spec={}, status=status)


def namespace(name: str, labels: dict | None = None) -> dict:
    meta = {"labels": {"kubernetes.io/metadata.name": name} | (labels or {})}
    return item("v1", "Namespace", name, "", meta)


def priority_class(name: str, value: int) -> dict:
    return item("scheduling.k8s.io/v1", "PriorityClass", name, value=value)


def storage_class() -> dict:
    fields = {"provisioner": DISK_DRIVER, "volumeBindingMode": "WaitForFirstConsumer"}
    return item("storage.k8s.io/v1", "StorageClass", STORAGE_CLASS, **fields)


def container(image: str, cpu: str, memory: str = "256Mi", port: int = 80) -> dict:
    return {
        "name": "main",
        "image": image,
        "resources": {"requests": {"cpu": cpu, "memory": memory}},
        "readinessProbe": {"httpGet": {"path": "/", "port": port}, "periodSeconds": 5},
    }


def pod_spec(app: str, cpu: str = "500m", **more: object) -> dict:
    return {"containers": [container(f"r.example/{app}:1", cpu)], "tolerations": TOLERATIONS} | more


def calling(spec: dict, hosts: dict[str, str]) -> dict:
    """Return the spec with each host's URL in the variable of that name."""
    env = [{"name": name, "value": f"http://{host}:80"} for name, host in hosts.items()]
    return spec | {"containers": [spec["containers"][0] | {"env": env}]}


def one_of(key: str, value: str) -> list[dict]:
    return [{"key": key, "operator": "In", "values": [value]}]


def one_to_a_node(selector: dict, **more: object) -> dict:
    term = {"labelSelector": selector, "topologyKey": HOST} | more
    return {"podAntiAffinity": {REQUIRED: [term]}}


def spread(app: str, key: str, unsatisfiable: str) -> dict:
    own = {"labelSelector": {"matchLabels": {"app": app}}}
    return own | {"maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": unsatisfiable}


class Hosts:
    """Hands out the nodes in turn, so that all get as many pods."""

    def __init__(self, nodes: int) -> None:
        self.every = range(nodes)
        self._turns = cycle(self.every)

    def take(self, count: int) -> list[int]:
        return list(islice(self._turns, count))


@dataclass
class App:
    """Makes one workload's objects. Its pods are Ready, one on each of `nodes`."""

    name: str
    spec: dict
    nodes: Sequence[int] = ()
    namespace: str = DEFAULT
    more_labels: dict = field(default_factory=dict)
    # The containers that a webhook has added to its pods.
    injected: Sequence[dict] = ()

    @property
    def labels(self) -> dict:
        return {"app": self.name} | self.more_labels

    def item(self, api: str, kind: str, **body: object) -> dict:
        return item(api, kind, self.name, self.namespace, **body)

    def service(self, **spec: object) -> dict:
        whole = {"selector": {"app": self.name}, "ports": [{"port": 80}]} | spec
        return self.item("v1", "Service", spec=whole)

    def budget(self, max_unavailable: int = 1, selector: dict | None = None) -> dict:
        selector = selector or {"matchLabels": {"app": self.name}}
        spec = {"selector": selector, "maxUnavailable": max_unavailable}
        return self.item("policy/v1", "PodDisruptionBudget", spec=spec)

    def ingress(self, **spec: object) -> dict:
        backend = {"service": {"name": self.name, "port": {"number": 80}}}
        return self.item("networking.k8s.io/v1", "Ingress", spec={"defaultBackend": backend} | spec)

    def autoscaler(self) -> dict:
        target = {"type": "Utilization", "averageUtilization": 70}
        spec = {
            "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": self.name},
            "minReplicas": len(self.nodes),
            "maxReplicas": 4 * len(self.nodes),
            "metrics": [{"type": "Resource", "resource": {"name": "cpu", "target": target}}],
        }
        return self.item("autoscaling/v2", "HorizontalPodAutoscaler", spec=spec)

    def deployment(self, *beside: dict) -> Iterator[dict]:
        """Yield it and its ReplicaSet, then `beside`, then its pods."""
        labels, hashed = self.labels, self.labels | {"pod-template-hash": _HASH}
        spec, name = {"replicas": len(self.nodes)}, f"{self.name}-{_HASH}"
        own = self.item(
            "apps/v1", "Deployment", meta={"labels": labels}, spec=spec | self._template(labels)
        )
        meta, spec = _owned_by(own) | {"labels": hashed}, spec | self._template(hashed)
        replica_set = item("apps/v1", "ReplicaSet", name, self.namespace, meta, spec=spec)
        yield from (own, replica_set, *beside)
        yield from (self._pod(replica_set, index) for index in range(len(self.nodes)))

    def stateful_set(self, *beside: dict, disks_in: str = ZONE) -> Iterator[dict]:
        """Each pod has a disk, which is tied to its zone or to its node."""
        modes = {"accessModes": ["ReadWriteOnce"], "storageClassName": STORAGE_CLASS}
        request, bound = modes | {"resources": {"requests": {"storage": "1Gi"}}}, {"phase": "Bound"}
        spec = {"replicas": len(self.nodes), "serviceName": self.name} | self._template(self.labels)
        spec["volumeClaimTemplates"] = [{"metadata": {"name": "data"}, "spec": request}]
        own = self.item("apps/v1", "StatefulSet", spec=spec)
        yield from (own, *beside)
        for index, host in enumerate(self.nodes):
            claim = f"data-{self.name}-{index}"
            volume = _uid("pv", claim, self.namespace)
            place = one_of(disks_in, zone_of(host) if disks_in == ZONE else f"node-{host}")
            disk = modes | {
                "capacity": {"storage": "1Gi"},
                "csi": {"driver": DISK_DRIVER, "volumeHandle": volume.removeprefix("pv-")},
                "claimRef": {"namespace": self.namespace, "name": claim},
                "nodeAffinity": {"required": {"nodeSelectorTerms": [{"matchExpressions": place}]}},
            }
            yield item("v1", "PersistentVolume", volume, spec=disk, status=bound)
            meta = {"annotations": {"pv.kubernetes.io/bind-completed": "yes"}}
            body = {"spec": request | {"volumeName": volume}, "status": bound}
            yield item("v1", "PersistentVolumeClaim", claim, self.namespace, meta, **body)
            mounted = {"name": "data", "persistentVolumeClaim": {"claimName": claim}}
            yield self._pod(own, index, volumes=[mounted])

    def daemon_set(self) -> Iterator[dict]:
        own = self.item("apps/v1", "DaemonSet", spec=self._template(self.labels))
        yield own
        for index, host in enumerate(self.nodes):
            terms = [{"matchFields": one_of("metadata.name", f"node-{host}")}]
            pinned = {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}}
            yield self._pod(own, index, affinity=pinned)

    def job(self) -> Iterator[dict]:
        active = len(self.nodes)
        spec = {"parallelism": active, "completions": 3 * active}
        spec |= self._template({"job-name": self.name})
        own = self.item("batch/v1", "Job", spec=spec, status={"active": active, "startTime": BORN})
        yield own
        yield from (self._pod(own, index) for index in range(active))

    def cron_job(self, schedule: str) -> dict:
        spec = {"schedule": schedule, "jobTemplate": {"spec": {"template": {"spec": self.spec}}}}
        return self.item("batch/v1", "CronJob", spec=spec)

    def _template(self, labels: dict) -> dict:
        template = {"metadata": {"labels": labels}, "spec": self.spec}
        return {"selector": {"matchLabels": labels}, "template": template}

    def _pod(self, owner: dict, index: int, **more: object) -> dict:
        meta = owner["spec"]["template"]["metadata"] | _owned_by(owner)
        containers = [*self.spec["containers"], *self.injected]
        spec = self.spec | {"containers": containers, "nodeName": f"node-{self.nodes[index]}"}
        name, status = f"{owner['metadata']['name']}-{index}", _running(containers)
        return item("v1", "Pod", name, self.namespace, meta, spec=spec | more, status=status)


def _owned_by(owner: dict) -> dict:
    kind = {key: owner[key] for key in ("apiVersion", "kind")}
    name = {key: owner["metadata"][key] for key in ("name", "uid")}
    return {"ownerReferences": [kind | name | {"controller": True}]}


def _running(containers: list[dict]) -> dict:
    since = {"PodScheduled": BORN, "Initialized": BORN, "ContainersReady": READY, "Ready": READY}
    state = {"running": {"startedAt": BORN}}
    running = {"ready": True, "started": True, "restartCount": 0, "state": state}
    return {
        "phase": "Running",
        "startTime": BORN,
        "conditions": [
            {"type": kind, "status": "True", "lastTransitionTime": when}
            for kind, when in since.items()
        ],
        "containerStatuses": [{"name": each["name"]} | running for each in containers],
    }
