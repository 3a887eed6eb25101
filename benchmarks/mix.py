"""A cluster shaped like production: Karpenter's nodes, the usual add-ons, and many teams.

Its nodes are four fifths full. When a zone is lost, pods are preempted and machines launched.
"""

from collections.abc import Iterator

from benchmarks import objects as o

NODES_PER_TEAM = 10
_SYSTEM, _POOL, _SERVICES = "kube-system", "general", 12
_PRIORITIES = {"batch": -10, "standard": 100, "customer": 1000, "platform": 1_000_000}
_PROXY = o.container("istio/proxyv2:1", "100m", port=15021) | {"name": "istio-proxy"}
_MESHED = {"istio-injection": "enabled"}
# The labels by which the twin knows each add-on. The last is a policy engine, with a webhook.
_ADD_ONS = {
    "kube-dns": {"k8s-app": "kube-dns"},
    "ingress-nginx": {"app.kubernetes.io/name": "ingress-nginx"},
    "karpenter": {"app.kubernetes.io/name": "karpenter"},
    "metrics-server": {"k8s-app": "metrics-server"},
    "ebs-csi-controller": {},
    "istiod": {},
    "policy": {},
}
_AGENTS = ("kube-proxy", "aws-node", "ebs-csi-node", "fluent-bit")


def mix(hosts: o.Hosts) -> Iterator[dict]:
    """Some of each, with add-ons, entry points and a graph of calls."""
    yield from _machines(hosts)
    yield from (o.priority_class(name, value) for name, value in _PRIORITIES.items())
    yield o.storage_class()
    yield from _add_ons(hosts)
    for team in range(max(1, len(hosts.every) // NODES_PER_TEAM)):
        yield o.namespace(name := f"team-{team}", _MESHED)
        yield o.item("v1", "ResourceQuota", "q", name, spec={"hard": {"requests.cpu": "200"}})
        yield from _services(name, hosts)
        yield from _background(name, hosts)


def _spec(name: str, priority: str, cpu: str = "500m", **more: object) -> dict:
    return o.pod_spec(name, cpu, priorityClassName=priority, priority=_PRIORITIES[priority], **more)


def _machines(hosts: o.Hosts) -> Iterator[dict]:
    node_class = {"group": "karpenter.k8s.aws", "kind": "EC2NodeClass", "name": "default"}
    template = {"spec": {"nodeClassRef": node_class, "requirements": []}}
    yield o.item("karpenter.sh/v1", "NodePool", _POOL, spec={"template": template})
    labels = {
        "kubernetes.io/os": "linux",
        "node.kubernetes.io/instance-type": "r6i.2xlarge",
        "karpenter.sh/nodepool": _POOL,
        "karpenter.sh/capacity-type": "on-demand",
    }
    for number in hosts.every:
        yield o.node(number, "8", labels) | {"spec": {"providerID": f"aws:///i-{number}"}}


def _add_ons(hosts: o.Hosts) -> Iterator[dict]:
    yield o.namespace(_SYSTEM)
    for name, labels in _ADD_ONS.items():
        # DNS and the ingress controller grow with the cluster.
        replicas = 3 + len(hosts.every) // 30 * (name in ("kube-dns", "ingress-nginx"))
        app = o.App(name, _spec(name, "platform", "200m"), hosts.take(replicas), _SYSTEM, labels)
        kind = "LoadBalancer" if name == "ingress-nginx" else "ClusterIP"
        yield from app.deployment(app.service(type=kind), app.budget())
    for name in _AGENTS:
        spec = _spec(name, "platform", "50m", tolerations=[{"operator": "Exists"}])
        yield from o.App(name, spec, hosts.every, _SYSTEM, {"k8s-app": name}).daemon_set()
    controller = {"controller": "k8s.io/ingress-nginx"}
    yield o.item("networking.k8s.io/v1", "IngressClass", "nginx", spec=controller)
    yield _webhook("MutatingWebhookConfiguration", "istiod")
    yield _webhook("ValidatingWebhookConfiguration", "policy")


def _webhook(kind: str, service: str) -> dict:
    rule = {"apiGroups": [""], "apiVersions": ["v1"], "resources": ["pods"]}
    hook = {
        "name": f"{service}.example.com",
        "failurePolicy": "Fail",
        "clientConfig": {"service": {"namespace": _SYSTEM, "name": service, "port": 80}},
        "namespaceSelector": {"matchLabels": _MESHED},
        "rules": [rule | {"operations": ["CREATE"]}],
    }
    return o.item("admissionregistration.k8s.io/v1", kind, service, webhooks=[hook])


def _services(team: str, hosts: o.Hosts) -> Iterator[dict]:
    """Customers reach the root of a tree of Services. Its leaves call two databases."""
    for number in range(_SERVICES):
        name = f"api-{number}"
        callees = [f"api-{each}" for each in (2 * number + 1, 2 * number + 2) if each < _SERVICES]
        # Every team depends on the first one's last Service.
        shared = [] if number else [f"api-{_SERVICES - 1}.team-0"]
        urls = enumerate([*(callees or [f"db-{number % 2}"]), *shared])
        spec = _spec(name, "standard" if number % 2 else "customer")
        spec = o.calling(spec, {f"URL_{index}": host for index, host in urls})
        if number % 3 == 0:
            spec["topologySpreadConstraints"] = [o.spread(name, o.ZONE, "ScheduleAnyway")]
        elif number % 3 == 1:
            spec["affinity"] = o.one_to_a_node({"matchLabels": {"app": name}})
        app = o.App(name, spec, hosts.take(5), team, injected=[_PROXY])
        yield from app.deployment(app.service(), app.budget(), app.autoscaler())
        if not number:
            yield app.ingress(ingressClassName="nginx")
    for name in ("db-0", "db-1"):
        app = o.App(name, _spec(name, "customer", "1"), hosts.take(3), team)
        yield from app.stateful_set(app.service(), app.budget())


def _background(team: str, hosts: o.Hosts) -> Iterator[dict]:
    for number in range(4):
        tool, worker, job = (f"{prefix}-{number}" for prefix in ("tool", "worker", "job"))
        yield from o.App(tool, _spec(tool, "standard"), hosts.take(1), team).deployment()
        yield from o.App(worker, _spec(worker, "batch"), hosts.take(5), team).deployment()
        yield from o.App(job, _spec(job, "batch", restartPolicy="Never"), hosts.take(2), team).job()
    for name, schedule in (("sync", "*/15 * * * *"), ("report", "0 * * * *")):
        spec = _spec(name, "batch", "100m", restartPolicy="Never")
        yield o.App(name, spec, namespace=team).cron_job(schedule)
