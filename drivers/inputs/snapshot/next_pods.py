"""The pod that each workload would create next, with its private fields."""

from collections.abc import Iterator
from typing import Any, Final, NamedTuple

from twin.addons.argo.controller import hashed_template
from twin.apiserver.admission.injection import made_from_of
from twin.apiserver.admission.questions import CREATORS, Request, pod_request, request_for
from twin.drivers.inputs.snapshot.fields import Json, dig, mappings
from twin.drivers.inputs.snapshot.normalizing import default_pull_policy
from twin.drivers.inputs.snapshot.originals import Originals, as_json
from twin.drivers.inputs.snapshot.redacting import PROBES, TEMPLATE_PATHS, raw_containers
from twin.model import workloads as w
from twin.model.argo import ROLLOUT_HASH, Rollout
from twin.model.meta import Object
from twin.model.ownership import BUILT_IN
from twin.model.pod import Pod
from twin.model.podspec import PodTemplateSpec
from twin.model.workloads import template_of
from twin.start.base import Base
from twin.start.daemonset_nodes import daemon_template
from twin.start.revisions import POD_INDEX, POD_NAME, replica_sets_by_rollout, same_template

_TOKEN: Final = "kube-api-access-00000"
_POD_DEFAULTS: Final[Json] = {
    "dnsPolicy": "ClusterFirst",
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "securityContext": {},
    "terminationGracePeriodSeconds": 30,
}
_CONTAINER_DEFAULTS: Final[Json] = {
    "resources": {},
    "terminationMessagePath": "/dev/termination-log",
    "terminationMessagePolicy": "File",
}
_PROBE_DEFAULTS: Final = {
    "timeoutSeconds": 1,
    "periodSeconds": 10,
    "successThreshold": 1,
    "failureThreshold": 3,
}
# Go leaves these out when they are false.
_PLAIN_FLAGS: Final = ("hostNetwork", "hostPID", "hostIPC", "stdin", "stdinOnce", "tty")


class NextPod(NamedTuple):
    request: Request
    # The pod as its controller submits it, and as admission left the newest one of that template.
    # At least one of the two is there.
    submitted: Json | None
    sibling: Json | None


def next_pods(base: Base, originals: Originals) -> Iterator[NextPod]:
    """Yield one for each template that may still make a pod."""
    store = base.store
    for owner, workload in _controllers(base):
        source = next_source(owner)
        assert source is not None
        alike = [p for p in store.pods.owned_by(owner.ref) if made_from_of(base, p)]
        newest = max(alike, key=_age, default=None)
        sibling = _resubmitted(originals, newest, source.spec.node_name)
        raw = originals.of(owner)
        submitted = raw and submitted_pod(owner, raw, _free_ordinal(base, owner), newest)
        if submitted or sibling:
            labels = dig(sibling or submitted, "metadata", "labels") or {}
            yield NextPod(pod_request(workload, source, labels, owner.kind()), submitted, sibling)
    for template in store.templates:
        pods = store.pods.made_from(template)
        owned = [p for p in pods if p.owner and p.owner_kind not in BUILT_IN and not p.mirror]
        for pod in {pod.workload: pod for pod in sorted(owned, key=_age)}.values():
            if not pod.terminal and (sibling := _resubmitted(originals, pod, "")):
                yield NextPod(request_for(store, pod.workload, template), None, sibling)


def next_source(owner: Object) -> PodTemplateSpec | None:
    """Return the template by which the answers for the owner's next pod are kept."""
    return hashed_template(owner) if isinstance(owner, Rollout) else template_of(owner)


def submitted_pod(owner: Object, raw: Json, ordinal: int = 0, sibling: Pod | None = None) -> Json:
    """Return the pod that a controller makes of its template."""
    template = as_json(dig(raw, *TEMPLATE_PATHS[owner.kind()]) or {})
    given, spec = template.get("metadata", {}), template.get("spec", {})
    kind = CREATORS.get(owner.kind(), owner.kind())
    reference = {"apiVersion": owner.served_at, "kind": kind, "name": owner.name}
    labels = given.get("labels", {})
    metadata = {key: given[key] for key in ("annotations", "finalizers") if key in given} | {
        "generateName": f"{owner.name}-",
        "namespace": owner.namespace,
        "ownerReferences": [reference | {"uid": owner.metadata.uid, "controller": True}],
    }
    if isinstance(owner, w.StatefulSet):
        metadata["name"] = name = f"{owner.name}-{ordinal}"
        revision = owner.status.update_revision or owner.name
        labels |= {POD_NAME: name, POD_INDEX: str(ordinal), w.REVISION_HASH: revision}
        spec |= {"hostname": name, "subdomain": owner.spec.service_name}
        claims = [claim.metadata.name for claim in owner.spec.volume_claim_templates]
        volumes = [v for v in mappings(spec.get("volumes")) if v.get("name") not in claims]
        own = [{"name": c, "persistentVolumeClaim": {"claimName": f"{c}-{name}"}} for c in claims]
        spec |= {"volumes": own + volumes} if own else {}
    elif isinstance(owner, w.DaemonSet):
        spec["tolerations"] = as_json({"all": daemon_template(owner).spec.tolerations})["all"]
        labels |= {w.REVISION_HASH: sibling.labels.get(w.REVISION_HASH, "0") if sibling else "0"}
    elif isinstance(owner, Rollout):
        labels |= {ROLLOUT_HASH: "0"}
    elif isinstance(owner, w.Deployment):
        labels |= {w.TEMPLATE_HASH: "0"}
    elif kind == "Job":
        labels = dict.fromkeys(("job-name", "batch.kubernetes.io/job-name"), owner.name) | labels
    metadata |= {"labels": labels} if labels else {}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def with_pod_defaults(pod: Json) -> Json:
    """Return the pod with the API server's defaults, and its ServiceAccount's token."""
    pod = as_json(pod)
    metadata, spec = pod["metadata"], pod.setdefault("spec", {})
    metadata.setdefault("name", f"{metadata.get('generateName')}00000")
    fill_spec_defaults(spec)
    account = spec.get("serviceAccountName") or spec.get("serviceAccount") or "default"
    spec |= {"serviceAccountName": account, "serviceAccount": account}
    spec.setdefault("enableServiceLinks", True)
    mounted = spec.get("automountServiceAccountToken") is not False
    if mounted:
        spec["volumes"] = [*mappings(spec.get("volumes")), {"name": _TOKEN, "projected": {}}]
    mount = {"name": _TOKEN, "mountPath": "/var/run/secrets/kubernetes.io/serviceaccount"}
    for _, container in raw_containers(spec):
        resources = container["resources"]
        if limits := resources.get("limits"):
            resources["requests"] = limits | resources.get("requests", {})
        for port in mappings(container.get("ports")) if spec.get("hostNetwork") else ():
            port.setdefault("hostPort", port.get("containerPort"))
        if mounted:
            mounts = mappings(container.get("volumeMounts"))
            container["volumeMounts"] = [*mounts, mount | {"readOnly": True}]
    return pod


def fill_spec_defaults(spec: Json) -> None:
    """Give a pod's or a template's spec the defaults that both get."""
    _fill(spec, _POD_DEFAULTS)
    for _, container in raw_containers(spec):
        policy = default_pull_policy(str(container.get("image")))
        _fill(container, _CONTAINER_DEFAULTS | {"imagePullPolicy": policy})
        container["resources"] = {
            side: {k: str(v) for k, v in each.items()} if isinstance(each, dict) else each
            for side, each in container["resources"].items()
            if each
        }
        for port in mappings(container.get("ports")):
            _fill(port, {"protocol": "TCP"})
        for probe in mappings([container.get(key) for key in PROBES]):
            _fill(probe, _PROBE_DEFAULTS)
            for action in mappings([probe.get("httpGet")]):
                _fill(action, {"path": "/", "scheme": "HTTP"})


def _fill(raw: Json, defaults: dict[str, Any]) -> None:
    for key, value in list(raw.items()):
        if value in ("", []) or (value is False and key in _PLAIN_FLAGS):
            del raw[key]
    raw.update(as_json(defaults) | raw)


def _controllers(base: Base) -> Iterator[tuple[Object, str]]:
    """Yield the controllers, each with its workload. A ReplicaSet stands in for its Deployment."""
    store, current = base.store, set()
    for replica_set in store.replica_sets:
        parent = replica_set.metadata.controller
        deployment = parent and store.deployments.get(f"{replica_set.namespace}/{parent.name}")
        if deployment and same_template(deployment, replica_set):
            current.add(deployment.key)
        elif deployment and not replica_set.spec.replicas:
            continue
        yield replica_set, _workload(base, replica_set)
    yield from ((each, each.ref) for each in store.deployments if each.key not in current)
    started = replica_sets_by_rollout(store)
    new = (each for each in store.rollouts if each.key not in started)
    yield from ((each, each.ref) for each in new if not each.spec.workload_ref)
    for each in (*store.stateful_sets, *store.daemon_sets, *store.table(w.CronJob)):
        yield each, each.ref
    yield from ((job, _workload(base, job)) for job in store.jobs if not job.finished)


def _workload(base: Base, owner: Object) -> str:
    if pods := base.store.pods.owned_by(owner.ref):
        return pods[0].workload
    parent = owner.metadata.controller
    return f"{owner.namespace}/{parent.kind}/{parent.name}" if parent else owner.ref


def _free_ordinal(base: Base, owner: Object) -> int:
    ordinal = 0
    while f"{owner.key}-{ordinal}" in base.store.pods:
        ordinal += 1
    return ordinal


def _age(pod: Pod) -> tuple[int, str]:
    return pod.created_ms, pod.name


def _resubmitted(originals: Originals, pod: Pod | None, node: str) -> Json | None:
    """Return the pod without what it gained after it was created."""
    raw = originals.of(pod.snapshot_pod) if pod else None
    if raw is None:
        return None
    kept = ("name", "generateName", "namespace", "labels", "annotations", "ownerReferences")
    metadata = {key: value for key, value in raw["metadata"].items() if key in kept}
    spec = {k: v for k, v in raw["spec"].items() if k not in ("nodeName", "ephemeralContainers")}
    spec |= {"nodeName": node} if node else {}
    return raw | {"metadata": metadata, "spec": spec, "status": {"phase": "Pending"}}
