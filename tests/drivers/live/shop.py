"""A small cluster on a real control plane. It has no kubelets, so the tests write the statuses."""

import yaml

from tests.cluster.control_plane import ApiError, until
from tests.paths import ROOT

PASSWORD = "correct-horse-battery"
NODES = "/api/v1/nodes"
PODS = "/api/v1/namespaces/default/pods"
APPS = "/apis/apps/v1/namespaces/default"
WEB = f"{APPS}/deployments/web"
DEFINITIONS = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions"
READY = {"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]}


def node(name, **spec):
    room = {"cpu": "4", "memory": "8Gi", "pods": "110"}
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {"kubernetes.io/hostname": name, "pool": "general"}},
        "spec": spec,
        "status": {
            "capacity": room,
            "allocatable": room,
            "conditions": [{"type": "Ready", "status": "True"}],
        },
    }


def template(name, password=PASSWORD):
    container = {
        "name": "main",
        "image": "shop:1",
        "args": [f"--password={password}"],
        "env": [{"name": "PASSWORD", "value": password}],
    }
    return {
        "metadata": {"labels": {"app": name}, "annotations": {"shop/password": password}},
        # With no grace period, a pod goes without its kubelet's word.
        "spec": {"containers": [container], "terminationGracePeriodSeconds": 0},
    }


def workload(name, replicas, kind="Deployment", password=PASSWORD):
    return {
        "apiVersion": "apps/v1",
        "kind": kind,
        "metadata": {"name": name, "namespace": "default", "annotations": {"note": password}},
        "spec": {
            "replicas": replicas,
            "selector": {"matchLabels": {"app": name}},
            "template": template(name, password),
        },
    }


def pod(name, **spec):
    body = template(name)
    metadata = body["metadata"] | {"name": name, "namespace": "default"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": body["spec"] | spec}


def budget(name, **spec):
    return {
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": {"matchLabels": {"app": name}}, **spec},
    }


def service(name):
    return {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {"selector": {"app": name}, "ports": [{"port": 80}]},
    }


def open_shop(start_control_plane, *api_flags):
    """Nodes n1 to n3, of which n3 is cordoned and tainted; two pods of web; both roles bound."""
    off = "--disable-admission-plugins=TaintNodesByCondition"
    plane = start_control_plane(api_flags=[off, *api_flags])
    plane.start_controllers("deployment,replicaset,statefulset,disruption,garbagecollector")
    plane.start_scheduler()
    theirs = {"key": "theirs", "value": "1", "effect": "NoSchedule"}
    for each in (node("n1"), node("n2"), node("n3", unschedulable=True, taints=[theirs])):
        plane.create(each)
    plane.create(workload("web", 2))
    grant(plane, "read", "reader", "player")
    grant(plane, "gameday", "player")
    make_ready(plane, "web", 2)
    return plane


def grant(plane, role, *users):
    """Give the users one of the roles that we ship."""
    plane.create(yaml.safe_load((ROOT / "examples" / "rbac" / f"{role}.yaml").read_text()))
    bind(plane, f"twin-{role}", *users)


def bind(plane, role, *users):
    group = "rbac.authorization.k8s.io"
    plane.create(
        {
            "apiVersion": f"{group}/v1",
            "kind": "ClusterRoleBinding",
            "metadata": {"name": role},
            "roleRef": {"apiGroup": group, "kind": "ClusterRole", "name": role},
            "subjects": [{"apiGroup": group, "kind": "User", "name": user} for user in users],
        }
    )


def define(plane, api_version, kind, plural, scope="Namespaced"):
    """Add a custom kind that takes any fields. Return its definition's path, once it is served."""
    group, _, name = api_version.partition("/")
    schema = {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}}
    version = {"name": name, "served": True, "storage": True, "schema": schema}
    names = {"kind": kind, "plural": plural}
    spec = {"group": group, "scope": scope, "names": names, "versions": [version]}
    # A group that ends in k8s.io needs this annotation.
    approved = {"api-approved.kubernetes.io": "unapproved, for a test"}
    metadata = {"name": f"{plural}.{group}", "annotations": approved}
    plane.request("POST", DEFINITIONS, {"metadata": metadata, "spec": spec})

    def served():
        groups = plane.get("/apis")["groups"]
        if api_version not in (v["groupVersion"] for each in groups for v in each["versions"]):
            return False
        try:
            resources = plane.get(f"/apis/{api_version}")["resources"]
        except ApiError as error:
            # A new group can be listed a moment before it is served.
            if error.status != 404:
                raise
            return False
        return plural in (each["name"] for each in resources)

    until(served, what=f"{plural}.{group} to be served")
    return f"{DEFINITIONS}/{plural}.{group}"


def pods_of(plane, app):
    return plane.get(f"{PODS}?labelSelector=app%3D{app}")["items"]


def make_ready(plane, app, replicas):
    def placed():
        pods = pods_of(plane, app)
        return len(pods) == replicas and all(p["spec"].get("nodeName") for p in pods) and pods

    for each in until(placed, what=f"{replicas} pods of {app}"):
        plane.request("PATCH", f"{PODS}/{each['metadata']['name']}/status", {"status": READY})


def state(plane):
    """What a game day must leave as it found it."""
    nodes = {
        each["metadata"]["name"]: (
            each["spec"].get("unschedulable"),
            sorted((t["key"], t.get("value"), t["effect"]) for t in each["spec"].get("taints", ())),
            each["metadata"]["labels"],
        )
        for each in plane.get(NODES)["items"]
    }
    specs = {
        (path, each["metadata"]["name"]): each["spec"]
        for path in (
            f"{APPS}/deployments",
            f"{APPS}/statefulsets",
            "/apis/policy/v1/poddisruptionbudgets",
            "/apis/coordination.k8s.io/v1/namespaces/default/leases",
        )
        for each in plane.get(path)["items"]
    }
    return nodes, specs
