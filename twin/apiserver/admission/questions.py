"""A request as admission sees it, and the key under which an answer to it is kept.

Upstream: k8s.io/apiserver/pkg/admission/attributes.go.
"""

import hashlib
import re
from collections.abc import Mapping
from typing import Any, Final, NamedTuple

import msgspec

from twin.engine.store import Store
from twin.model import workloads as w
from twin.model.meta import RESTARTED_AT, Object, ObjectMeta
from twin.model.podspec import PodObject, PodTemplateSpec
from twin.model.template import Template
from twin.refs import kind_of
from twin.start.revisions import PER_POD_LABELS

# These only hold other fields, so a change inside them matters only if that field is read.
_HOLDERS: Final = frozenset(
    {"metadata", "spec", "template", "jobTemplate", "containers", "initContainers", "excerpt"}
)
# The kind of the controller that creates each kind of workload's pods, where that is another.
CREATORS: Final = {"Deployment": "ReplicaSet", "Rollout": "ReplicaSet", "CronJob": "Job"}
_JOB_LABEL: Final = re.compile(r"(batch\.kubernetes\.io/)?(job-name|controller-uid)")


class Request(NamedTuple):
    operation: str
    api_version: str
    # With its subresource, if any: `deployments/scale`.
    resource: str
    namespace: str
    name: str
    labels: Mapping[str, str]
    # `NAMESPACE/Kind/name` of the workload, or of the object that is written.
    ref: str
    # The object, or for a new pod its template; and what it replaces.
    new: Object | PodTemplateSpec | None
    old: Object | None = None
    # The kind of the built-in controller that asks. Empty if it is anybody else.
    controller: str = ""

    def key(self, asked: object = None, fields: frozenset[str] | None = None) -> str:
        """Return the key of an answer by `asked`, which reads these fields, or else all."""
        new = msgspec.to_builtins(self.new)
        if fields is not None and "oldObject" in fields:
            new = [new, self.old]
        elif fields is not None:
            new = _only(new or msgspec.to_builtins(self.old), fields)
        question = (asked, self.operation, self.resource, self.ref, new)
        text = msgspec.json.encode(question, order="sorted")
        return hashlib.blake2s(text, digest_size=10).hexdigest()


def write_request(
    operation: str, new: Object | None, old: Object | None, subresource: str = ""
) -> Request:
    item = new or old
    assert item is not None
    resource = f"{item.plural}/{subresource}" if subresource else item.plural
    labels = {} if subresource else item.metadata.labels
    place = (item.served_at, resource, item.namespace, item.name)
    return Request(operation, *place, labels, item.ref, new, old)


def pod_request(
    workload: str, source: PodTemplateSpec, labels: Mapping[str, str], controller: str = ""
) -> Request:
    """Return the request for a pod of `source`, which gets `labels` on its way."""
    # What differs between the pods of one template, or after a restart, is left out.
    shared = {
        key: value
        for key, value in source.metadata.labels.items()
        if key not in PER_POD_LABELS and not _JOB_LABEL.fullmatch(key)
    }
    annotations = {k: v for k, v in source.metadata.annotations.items() if k != RESTARTED_AT}
    meta = ObjectMeta(labels=shared, annotations=annotations)
    place = (PodObject.served_at, PodObject.plural, workload.partition("/")[0], "")
    new, controller = PodTemplateSpec(meta, source.spec), CREATORS.get(controller, controller)
    return Request("CREATE", *place, labels, workload, new, None, controller)


def request_for(store: Store, workload: str, template: Template) -> Request:
    """Return the request in which a pod of this admitted template is created."""
    owner, labels = store.find(workload), template.labels
    if owner is None or isinstance(owner, w.Deployment):
        for each in store.replica_sets.in_namespace(template.namespace):
            parent = each.metadata.controller
            if parent and workload.endswith(f"/{parent.kind}/{parent.name}"):
                owner = each if each.spec.selector.matches(labels) else owner
    if source := w.template_of(owner):
        return pod_request(workload, source, labels, kind_of(owner.ref) if owner else "")
    return pod_request(workload, PodTemplateSpec(ObjectMeta(labels=labels), template.spec), labels)


def _only(value: Any, fields: frozenset[str]) -> Any:
    if isinstance(value, list | tuple):
        return [_only(each, fields) for each in value]
    if not isinstance(value, dict):
        return value
    kept = {}
    for key, inner in value.items():
        if key in _HOLDERS or key == "lost":
            if inner := _only(inner, fields):
                kept[key] = inner
        # The key of a fingerprint is a path, such as `securityContext.runAsUser` or `env[HASH]`.
        elif re.split(r"[.\[]", key)[0] in fields:
            kept[key] = inner
    return kept
