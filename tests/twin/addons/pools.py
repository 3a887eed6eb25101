"""Builds clusters whose nodes come from Karpenter, Cluster Autoscaler or a provider."""

import json

from tests.twin import builders as b

POOL, TYPE, CAPACITY = (
    "karpenter.sh/nodepool",
    "node.kubernetes.io/instance-type",
    "karpenter.sh/capacity-type",
)
DISRUPTED = "karpenter.sh/disrupted:NoSchedule"
SIZES = {"large": 2, "xlarge": 4, "2xlarge": 8, "4xlarge": 16}


def requirement(key, *values, operator="In"):
    return {"key": key, "operator": operator, "values": list(values)}


def node_pool(name="general", template=None, labels=None, **spec):
    """`template` holds fields of the template's spec, and `spec` those of the pool's."""
    whole = {"metadata": {"labels": labels or {}}, "spec": {"requirements": [], **(template or {})}}
    whole["spec"]["nodeClassRef"] = {"group": "karpenter.k8s.aws", "kind": "Class", "name": "c"}
    return b.item("karpenter.sh/v1", "NodePool", name, spec={"template": whole, **spec})


def machine(name, size="xlarge", pool="general", spot=False, labels=None, claim=None, **spec):
    """A node of Karpenter's, with its NodeClaim: it registered after 40 s, and started in 20 s."""
    own = {POOL: pool, TYPE: f"m6i.{size}", CAPACITY: "spot" if spot else "on-demand"}
    cpus = SIZES[size]
    node = b.node(name, str(cpus), f"{4 * cpus}Gi", own | (labels or {}), **spec)
    node["metadata"]["finalizers"] = ["karpenter.sh/termination"]
    conditions = [
        {"type": kind, "status": "True", "lastTransitionTime": b.at(seconds)}
        for kind, seconds in (("Registered", 40), ("Initialized", 60))
    ]
    meta = {"uid": name, "creationTimestamp": b.BORN, "labels": node["metadata"]["labels"]}
    status = {"nodeName": name, "conditions": conditions}
    spec = {"expireAfter": "Never", **(claim or {})}
    return [
        node,
        b.item("karpenter.sh/v1", "NodeClaim", f"c-{name}", meta, spec=spec, status=status),
    ]


def machines(*names, **fields):
    return [each for name in names for each in machine(name, **fields)]


def controller(name, on, **container):
    """The one pod of an autoscaler, which can run only on that node."""
    labels = {"app": name, "app.kubernetes.io/name": name, "pod-template-hash": "a"}
    owner = ("apps/v1", "ReplicaSet", f"{name}-a")
    spec = {"container": container, "cpu": "0", "nodeSelector": {b.HOST: on}}
    return b.found_pod(f"{name}-a-1", on, owner, labels, **spec)


def group_nodes(*names, group="workers", **fields):
    return b.nodes(*names, labels={"eks.amazonaws.com/nodegroup": group}, **fields)


def status(**sizes):
    """Cluster Autoscaler's status, with the least and the greatest size of each group."""
    groups = [
        {"name": f"eks-{name}-1a2b", "health": {"minSize": least, "maxSize": most}}
        for name, (least, most) in sizes.items()
    ]
    data = {"status": json.dumps({"autoscalerStatus": "Running", "nodeGroups": groups})}
    meta = {"namespace": "kube-system"}
    return b.item("v1", "ConfigMap", "cluster-autoscaler-status", meta, data=data)


def scaling(replicas, name="web"):
    return b.scale(f"deploy/{name}", replicas)


def recovering(objects, steps, within="10m", workload="Deployment/web", **scenario):
    """Play the steps, where the verdict is only whether the workload recovers in time."""
    expect = [{"workload": workload, "recoversWithin": within}]
    return b.play(objects, {"steps": steps, "expect": expect, "defaults": False, **scenario})


def web(replicas=1, **pod):
    """Each of its pods fills a node."""
    return b.deployment("web", replicas, **{"cpu": "3"} | pod)


def launched(story):
    """The type and zone of each machine that was launched."""
    return [row.detail for row in story.rows("launched")]


def deleted_nodes(story):
    return [row.name for row in story.rows("deleted") if row.kind == "Node"]


def causes(story):
    return " ".join(f"{each.summary} {each.cause}" for each in story.judgement.findings)
