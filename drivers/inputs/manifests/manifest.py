"""A manifest: one object as its author wrote it, whole or in part."""

from dataclasses import dataclass, field
from typing import Any, Final

import msgspec

from twin.drivers.inputs.snapshot.excerpts import keys_only
from twin.drivers.inputs.snapshot.fields import FieldError, Json, dig, fit, mappings
from twin.drivers.inputs.snapshot.node_classes import class_fingerprint
from twin.drivers.inputs.snapshot.normalizing import kept_annotations
from twin.drivers.inputs.snapshot.redacting import (
    CONTAINER_LISTS,
    DATA_KINDS,
    TEMPLATE_PATHS,
    redact,
)
from twin.drivers.inputs.snapshot.routes import is_routing
from twin.drivers.inputs.snapshot.versions import with_defaults
from twin.model.admission_policy import Answer
from twin.model.karpenter import is_node_class
from twin.model.meta import Shape
from twin.model.routes import Mentions, Route
from twin.model.snapshot import KINDS
from twin.refs import group_of
from twin.scenarios.places import Place, format_place, locate

FORMAT: Final = 1
# A manifest is complete if it has these fields, and an image for every container.
_ESSENTIALS: Final[dict[str, tuple[str, ...]]] = {
    **dict.fromkeys(
        ("Deployment", "ReplicaSet", "StatefulSet", "DaemonSet"),
        ("spec.selector", "spec.template.metadata.labels"),
    ),
    "Rollout": ("spec.selector", "spec.template.metadata.labels", "spec.strategy"),
    "Pod": (),
    "Job": (),
    "CronJob": ("spec.schedule",),
    "Service": ("spec.selector", "spec.ports"),
    "PodDisruptionBudget": ("spec.selector",),
    "HorizontalPodAutoscaler": ("spec.scaleTargetRef", "spec.maxReplicas"),
    "PersistentVolumeClaim": ("spec.accessModes", "spec.resources"),
    "PriorityClass": ("value",),
    "StorageClass": ("provisioner",),
    "LimitRange": ("spec.limits",),
    "NodePool": ("spec.template.spec.nodeClassRef.name", "spec.template.spec.requirements"),
    "NodeClaim": ("spec.nodeClassRef.name", "spec.requirements"),
    "ValidatingAdmissionPolicy": ("spec.matchConstraints", "spec.validations"),
    "ValidatingAdmissionPolicyBinding": ("spec.policyName", "spec.validationActions"),
}


class Header(Shape, frozen=True):
    """What `dump_manifests` writes beside an object. `Manifest` explains the fields."""

    format: int
    complete: bool
    answers: dict[str, Answer] = msgspec.field(default_factory=dict)
    mentions: Mentions | None = None
    route: Route | None = None
    fingerprint: str = ""


@dataclass(frozen=True)
class Manifest:
    # A custom kind that shares a built-in's name has its group: `Service.serving.knative.dev`.
    kind: str
    namespace: str
    name: str
    # `FILE:LINE`
    source: str
    # The object, converted to the API version that the twin reads.
    body: Json
    warnings: tuple[str, ...] = ()
    # Whether it has enough to create the object. If not, it only makes sense merged into one.
    complete: bool = False
    # Whether `dump_manifests` wrote it, in which case it already has only the model's fields.
    reduced: bool = False
    # For a reduced one: what admission policies made of it while it was whole.
    answers: dict[str, Answer] = field(default_factory=dict)
    # What `with_wiring` found in it while it was whole. None means that it says nothing.
    mentions: Mentions | None = None
    route: Route | None = None
    # For a reduced node class: the hash of the spec that it had.
    fingerprint: str = ""
    # Whether a release that ignored its kind stored it, and so kept no more than its name.
    placeholder: bool = False
    lines: dict[Place, int] = field(default_factory=dict, repr=False, compare=False)

    @property
    def modelled(self) -> bool:
        return self.kind in KINDS and not self.placeholder

    @property
    def routing(self) -> bool:
        return is_routing(self.kind, str(self.body.get("apiVersion", "")))

    @property
    def custom(self) -> bool:
        """Whether it is a custom resource, going by its API group."""
        group = group_of(str(self.body.get("apiVersion", "")))
        return "." in group and not group.endswith(".k8s.io")

    @property
    def makes_pods(self) -> bool:
        """Whether it has replicas or a pod template, whatever its kind."""
        paths = (("replicas",), ("template", "spec", "containers"))
        return any(dig(self.body, "spec", *path) is not None for path in paths)

    @property
    def file(self) -> str:
        return self.source.rpartition(":")[0] if self.lines else self.source

    def explain(self, error: FieldError) -> str:
        """Return `web.yaml:14: Deployment web: spec.replicas: PROBLEM`."""
        where = locate(self.file, self.lines, error.path)
        where = where.removesuffix(f": {format_place(error.path)}")
        return ": ".join(filter(None, (where, f"{self.kind} {self.name}".strip(), str(error))))

    def class_fingerprint(self, salt: str) -> str:
        """Return the hash of a node class's spec; empty for another kind, or without a spec."""
        if self.reduced or not is_node_class(self.kind):
            return self.fingerprint
        return class_fingerprint(self.body.get("spec"), str(self.body["apiVersion"]), salt)

    def reduce(self, salt: str) -> Json:
        """Return the body with nothing but the model's fields, and fingerprints of the rest."""
        body, fragment = self.body, not self.complete
        if not self.reduced:
            body = body if fragment else with_defaults(body, self.kind)
            body = redact(body, self.kind, salt, fragment=fragment)
        reduced: Json = _redact_annotations(fit(body, KINDS[self.kind], fragment=fragment))
        return reduced


def pod_spec_path(kind: str) -> tuple[str, ...] | None:
    if kind == "Pod":
        return ("spec",)
    return (*TEMPLATE_PATHS[kind], "spec") if kind in TEMPLATE_PATHS else None


def is_complete(body: Json, kind: str) -> bool:
    if kind in DATA_KINDS:
        return "data" in keys_only(body)
    if kind == "Rollout" and dig(body, "spec", "workloadRef"):
        return dig(body, "spec", "strategy") is not None
    if kind not in _ESSENTIALS:
        return False
    if any(dig(body, *path.split(".")) is None for path in _ESSENTIALS[kind]):
        return False
    if kind == "PodDisruptionBudget":
        return bool(body["spec"].keys() & {"minAvailable", "maxUnavailable"})
    if path := pod_spec_path(kind):
        init, regular = (mappings(dig(body, *path, key)) for key in CONTAINER_LISTS)
        return bool(regular) and all(container.get("image") for container in init + regular)
    return True


def _redact_annotations(value: Any, key: str = "") -> Any:
    if isinstance(value, list):
        return [_redact_annotations(entry) for entry in value]
    if not isinstance(value, dict):
        return value
    if key == "annotations":
        return {name: text for name, text in value.items() if name in kept_annotations()}
    return {name: _redact_annotations(inner, name) for name, inner in value.items()}
