"""Builds clusters whose pods are where a test puts them, and that call each other."""

from tests.twin import builders as b

NODES = b.nodes("a1", "a2", "b1", "b2", "c1")
SIDECAR = {"name": "istio-proxy", "image": "istio/proxyv2:1"}


def app(name, *on, calls=(), labels=None, service=None, sidecar=None, container=None, **spec):
    """A Deployment's pods, one on each node named, and its Service."""
    own = {"app": name, "pod-template-hash": "h", **(labels or {})}
    env = [{"name": f"URL_{i}", "value": f"http://{each}"} for i, each in enumerate(calls)]
    owner, fields = ("apps/v1", "ReplicaSet", f"{name}-h"), {"env": env, **(container or {})}
    pods = [
        b.found_pod(f"{name}-h-{i}", node, owner, own, container=fields, **spec)
        for i, node in enumerate(on)
    ]
    for pod in pods if sidecar else ():
        pod["spec"]["containers"].append(sidecar)
    front = b.service(name)
    front["spec"] |= service or {}
    return [*pods, front]


def members(name, *on, labels=lambda i: {}, owner=None, **container):
    """A StatefulSet's pods, or those of another `owner`. `labels` gives each one's own."""
    owner = owner or ("apps/v1", "StatefulSet", name)
    return [
        b.found_pod(f"{name}-{i}", node, owner, {"app": name, **labels(i)}, container=container)
        for i, node in enumerate(on)
    ]


def dns(*on, **fields):
    return app("kube-dns", *on, labels={"k8s-app": "kube-dns"}, **fields)


def ingress(name, *services, by=None, annotations=None):
    paths = [{"backend": {"service": {"name": each, "port": {"number": 80}}}} for each in services]
    spec = {"ingressClassName": by, "rules": [{"http": {"paths": paths}}]}
    meta = {"uid": name, "annotations": annotations or {}}
    return b.item("networking.k8s.io/v1", "Ingress", name, meta, spec=spec)


def sleeping(seconds):
    return {"lifecycle": {"preStop": {"sleep": {"seconds": seconds}}}}


def crash(*nodes, **more):
    return {"steps": [{"at": 5, "failNode": {"node": node}} for node in nodes], **more}


def failing(story, second, name="default/Ingress/shop"):
    """The share of the entry point's requests that fails in that second."""
    rows = [row for row in story.run.losses if row.entry_point == name]
    return [row.error_rate for row in rows if row.time_ms <= second * 1000][-1]


def lost(story):
    return story.judgement.entry_points[0].lost_seconds


def finding(story, code):
    (only,) = (each for each in story.judgement.findings if each.code == code)
    return only
