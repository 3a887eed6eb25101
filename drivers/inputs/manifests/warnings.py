"""Warns about what the API server accepts but is probably a mistake."""

from difflib import get_close_matches
from typing import Final

from twin.drivers.inputs.manifests.pod_rules import pod_terms
from twin.drivers.inputs.snapshot.fields import FieldError, FieldErrors, Json, dig, mappings
from twin.drivers.inputs.snapshot.redacting import raw_containers
from twin.model import node
from twin.model.meta import HOSTNAME, REGION, ZONE, Object
from twin.model.podspec import PodSpec
from twin.model.policy import PodDisruptionBudget
from twin.model.quantity import amount
from twin.scenarios.places import Place, indexed

_TAINTS: Final = (
    node.NOT_READY,
    node.UNREACHABLE,
    node.UNSCHEDULABLE,
    node.MEMORY_PRESSURE,
    node.DISK_PRESSURE,
    node.PID_PRESSURE,
    node.NETWORK_UNAVAILABLE,
    node.OUT_OF_SERVICE,
)
_TOPOLOGY_KEYS: Final = (HOSTNAME, ZONE, REGION)
_LEAST_MEMORY_BYTES: Final = 2**20
_MOST_CPU_MILLICORES: Final = 1000 * 1000


def object_warnings(obj: Object) -> FieldErrors:
    if not isinstance(obj, PodDisruptionBudget):
        return
    if obj.spec.selector is None:
        yield FieldError(("spec", "selector"), "selects no pod; add matchLabels")
    elif obj.spec.max_unavailable in (0, "0%") or obj.spec.min_available == "100%":
        yield FieldError(("spec",), "allows no eviction, so it blocks every drain; allow one")


def pod_warnings(spec: PodSpec, labels: dict[str, str], path: Place) -> FieldErrors:
    spreads = [*indexed(spec.topology_spread_constraints, *path, "topologySpreadConstraints")]
    for here, spread in spreads:
        if spread.label_selector and not spread.label_selector.matches(labels):
            problem = "does not match the pod's own labels, so replicas are not spread; match them"
            yield FieldError((*here, "labelSelector"), problem)
    terms = [(here, term) for here, _, term in pod_terms(spec.affinity, (*path, "affinity"))]
    for here, term in terms + spreads:
        if term.label_selector is None:
            yield FieldError(here, "has no labelSelector, so it matches no pod; add one")
        if meant := _meant(term.topology_key, _TOPOLOGY_KEYS):
            problem = f'Kubernetes gives no node the label "{term.topology_key}"; use "{meant}"'
            yield FieldError((*here, "topologyKey"), problem)


def raw_pod_warnings(spec: Json, path: Place) -> FieldErrors:
    """Check a raw pod spec, whole or partial, that has passed `validate_structure`."""
    for index, toleration in enumerate(mappings(spec.get("tolerations"))):
        key, here = toleration.get("key") or "", (*path, "tolerations", index)
        if meant := _meant(key, _TAINTS):
            problem = f'Kubernetes sets no taint "{key}", so this changes nothing; use "{meant}"'
            yield FieldError((*here, "key"), problem)
        elif key in _TAINTS[:2] and toleration.get("value"):
            problem = 'that taint has no value, so this never matches; use operator: "Exists"'
            yield FieldError((*here, "value"), problem)
    for place, container in raw_containers(spec, path):
        for side in ("requests", "limits"):
            quantities = dig(container, "resources", side) or {}
            yield from _size_warnings(quantities, (*place, "resources", side))


def _size_warnings(quantities: Json, path: Place) -> FieldErrors:
    memory, cpu = quantities.get("memory") or 0, quantities.get("cpu") or 0
    if 0 < amount("memory", memory) < _LEAST_MEMORY_BYTES:
        yield FieldError((*path, "memory"), f"{memory} is under one megabyte; write Mi or Gi")
    if amount("cpu", cpu) >= _MOST_CPU_MILLICORES:
        problem = f"{cpu} is a thousand cores or more; write m for millicores"
        yield FieldError((*path, "cpu"), problem)


def _meant(key: str, known: tuple[str, ...]) -> str | None:
    """Return the well-known key that `key` probably misspells, if there is one."""
    domain, _, name = key.lower().rpartition("/")
    if key in known or key.startswith("failure-domain.beta."):
        return None
    if not domain.endswith(("kubernetes.io", "k8s.io")):
        # A bare `zone` or `region` is a common label of the user's own.
        names = {k.rpartition("/")[2]: k for k in known if k not in (ZONE, REGION)}
        close = names.get(name) if not domain else None
        return close or next(iter(get_close_matches(key, known, n=1, cutoff=0.92)), None)
    by_name = {k.rpartition("/")[2]: k for k in known}
    return next((by_name[n] for n in get_close_matches(name, by_name, n=1, cutoff=0.85)), None)
