"""What the API server demands of a pod spec, beyond its structure."""

from collections.abc import Iterator
from typing import Any, Final

from twin.drivers.inputs.manifests.names import (
    validate_key,
    validate_label_value,
    validate_labels,
    validate_name,
    validate_node_term,
    validate_range,
    validate_selector,
)
from twin.drivers.inputs.manifests.structure import MissingFieldError
from twin.drivers.inputs.snapshot import redacting
from twin.drivers.inputs.snapshot.fields import FieldError, FieldErrors, Json, dig, mappings
from twin.drivers.inputs.snapshot.fingerprints import Losses
from twin.errors import suggest
from twin.model.meta import Object
from twin.model.node import NO_EXECUTE, Toleration
from twin.model.podspec import PREFERRED, REQUIRED, Affinity, Container, PodAffinityTerm, PodSpec
from twin.model.quantity import amount
from twin.model.storage import Resources
from twin.model.workloads import StatefulSet, template_of
from twin.scenarios.places import Place, indexed

_OVERCOMMITTED: Final = ("cpu", "memory", "ephemeral-storage")
_RESTART_POLICIES: Final = ("Always", "OnFailure", "Never")
_PROBE_HANDLERS: Final = ("exec", "httpGet", "tcpSocket", "grpc")
_HOOK_HANDLERS: Final = ("exec", "httpGet", "tcpSocket", "sleep")
_MAX_PORT: Final = 65535


def validate_pod_spec(spec: PodSpec, path: Place) -> FieldErrors:
    if not spec.containers:
        yield FieldError((*path, "containers"), "is required; add a container")
    names: set[str] = set()
    init_containers = indexed(spec.init_containers, *path, "initContainers")
    for here, container in (*init_containers, *indexed(spec.containers, *path, "containers")):
        if container.name in names:
            yield FieldError((*here, "name"), f'"{container.name}" is used twice; rename one')
        names.add(container.name)
        yield from _validate_container(container, here, init="initContainers" in here)
    yield from _validate_ports(spec, path)
    if spec.resources:
        yield from _validate_resources(spec.resources, (*path, "resources"))
    yield from validate_labels(spec.node_selector, (*path, "nodeSelector"))
    yield from _validate_affinity(spec.affinity, (*path, "affinity"))
    for index, toleration in enumerate(spec.tolerations):
        yield from _validate_toleration(toleration, (*path, "tolerations", index))
    yield from _validate_spread(spec, path)
    gates = [gate.name for gate in spec.scheduling_gates]
    for index, gate in enumerate(gates):
        here = (*path, "schedulingGates", index, "name")
        yield from validate_key(gate, here)
        if gate in gates[:index]:
            yield FieldError(here, f'"{gate}" is listed twice; remove one')
    yield from validate_range(spec.active_deadline_seconds, (*path, "activeDeadlineSeconds"), 1)


def validate_dropped_fields(spec: Any, path: Place, claims: list[str]) -> FieldErrors:
    """Check the fields that the model drops. `claims` are names of volumeClaimTemplates."""
    volumes = list(claims)
    for here, volume in indexed(mappings(dig(spec, "volumes")), *path, "volumes"):
        name = str(volume.get("name"))
        yield from validate_name(name, (*here, "name"))
        if name in volumes[len(claims) :]:
            yield FieldError((*here, "name"), f'"{name}" is used twice; rename one')
        if len(sources := [k for k, v in volume.items() if k != "name" and v is not None]) > 1:
            yield FieldError(here, f"has both {' and '.join(sources)}; keep one")
        volumes.append(name)
    for here, container in redacting.raw_containers(spec, path):
        yield from _validate_dropped_container(container, here, volumes)


def validate_merge(obj: Object, change: Json, salt: str) -> FieldErrors:
    """Check the probes and mounts that a raw `change` sets in a pod template.

    The merged `obj` has only fingerprints of its probe handlers and volumes, so those are used.
    """
    if not (template := template_of(obj)):
        return
    spec, path = template.spec, (*redacting.TEMPLATE_PATHS[obj.kind()], "spec")
    templates = obj.spec.volume_claim_templates if isinstance(obj, StatefulSet) else ()
    claims = [claim.metadata.name for claim in templates]
    entry_path = Losses(salt, fragment=False).entry_path
    merged = {c.name: c for c in spec.all_containers}
    for place, raw in redacting.raw_containers(dig(change, *path), path):
        if (container := merged.get(raw.get("name", ""))) is None:
            continue
        for probe in filter(raw.get, redacting.PROBES):
            handlers = {p.split(".")[1]: True for p in container.lost if p.startswith(f"{probe}.")}
            if dig(raw, probe, "$patch") != "delete":
                yield from _validate_handler(handlers, (*place, probe), _PROBE_HANDLERS)
        for here, mount in indexed(mappings(raw.get("volumeMounts")), *place, "volumeMounts"):
            name = mount.get("name")
            if name and name not in claims and entry_path("volumes", name) not in spec.lost:
                yield FieldError((*here, "name"), f'no volume "{name}"; add it to volumes')


def _validate_dropped_container(container: Json, path: Place, volumes: list[str]) -> FieldErrors:
    mounted = set()
    for here, mount in indexed(mappings(container.get("volumeMounts")), *path, "volumeMounts"):
        if (name := str(mount.get("name"))) not in volumes:
            fix = suggest(name, volumes) if volumes else "; add it to volumes"
            yield MissingFieldError((*here, "name"), f'no volume "{name}"{fix}')
        if mount.get("mountPath") in mounted:
            yield FieldError((*here, "mountPath"), "is used twice; change one")
        mounted.add(mount.get("mountPath"))
    for index, variable in enumerate(mappings(container.get("env"))):
        if variable.get("value") and variable.get("valueFrom"):
            yield FieldError((*path, "env", index), "has both value and valueFrom; keep one")
    for index, port in enumerate(mappings(container.get("ports"))):
        if port.get("name"):
            yield from validate_name(port["name"], (*path, "ports", index, "name"), most=15)
    for probe in redacting.PROBES:
        yield from _validate_handler(container.get(probe), (*path, probe), _PROBE_HANDLERS)
    for hook in redacting.HOOKS:
        handler = dig(container, "lifecycle", hook)
        yield from _validate_handler(handler, (*path, "lifecycle", hook), _HOOK_HANDLERS)


def _validate_handler(raw: Json | None, path: Place, choices: tuple[str, ...]) -> FieldErrors:
    if raw is None:
        return
    given = [choice for choice in choices if raw.get(choice) is not None]
    if not given:
        yield MissingFieldError(path, f"has no handler; add one of {', '.join(choices)}")
    elif len(given) > 1:
        yield FieldError(path, f"has both {' and '.join(given)}; keep one")
    elif isinstance(port := dig(raw, given[0], "port"), int):
        yield from validate_range(port, (*path, given[0], "port"), 1, _MAX_PORT)
    elif isinstance(port, str) and port.isdigit():
        yield FieldError((*path, given[0], "port"), "is a number; write it without quotes")


def _validate_container(container: Container, path: Place, *, init: bool) -> FieldErrors:
    yield from validate_name(container.name, (*path, "name"))
    if not container.image:
        yield MissingFieldError((*path, "image"), "is required; add it")
    yield from _validate_resources(container.resources, (*path, "resources"))
    if (policy := container.restart_policy) and policy not in _RESTART_POLICIES:
        problem = f'"{policy}" is not supported{suggest(policy, _RESTART_POLICIES)}'
        yield FieldError((*path, "restartPolicy"), problem)
    probes = (container.startup_probe, container.liveness_probe, container.readiness_probe)
    for name, probe in zip(redacting.PROBES, probes, strict=True):
        if probe is None:
            continue
        here = (*path, name)
        yield from validate_range(probe.initial_delay_seconds, (*here, "initialDelaySeconds"), 0)
        if name != "readinessProbe" and probe.success_threshold != 1:
            yield FieldError((*here, "successThreshold"), "must be 1 here; remove it")
        if name == "readinessProbe" and probe.termination_grace_period_seconds is not None:
            problem = "is not allowed in a readiness probe; remove it"
            yield FieldError((*here, "terminationGracePeriodSeconds"), problem)
    if init and policy != "Always":
        for name, value in zip(
            (*redacting.PROBES, "lifecycle"), (*probes, container.lifecycle), strict=True
        ):
            if value is not None:
                fix = "remove it, or make this a sidecar with restartPolicy: Always"
                yield FieldError((*path, name), f"is not allowed in an init container; {fix}")


def _validate_ports(spec: PodSpec, path: Place) -> FieldErrors:
    taken = set()
    for number, container in enumerate(spec.containers):
        for here, port in indexed(container.ports, *path, "containers", number, "ports"):
            yield from validate_range(port.container_port, (*here, "containerPort"), 1, _MAX_PORT)
            if not port.host_port:
                continue
            here = (*here, "hostPort")
            yield from validate_range(port.host_port, here, 1, _MAX_PORT)
            if spec.host_network and port.host_port != port.container_port:
                yield FieldError(here, "must equal containerPort with hostNetwork; remove it")
            if (key := (port.protocol, port.host_ip, port.host_port)) in taken:
                yield FieldError(here, f"{port.host_port} is used twice; change one")
            taken.add(key)


def _validate_resources(resources: Resources, path: Place) -> FieldErrors:
    for side, quantities in (("limits", resources.limits), ("requests", resources.requests)):
        for name in quantities:
            if "/" not in name and name not in _OVERCOMMITTED and not name.startswith("hugepages-"):
                problem = f"is not a resource{suggest(name, _OVERCOMMITTED)}"
                yield FieldError((*path, side, name), problem)
    for name, request in resources.requests.items():
        here, limit = (*path, "requests", name), resources.limits.get(name)
        if name in _OVERCOMMITTED or "kubernetes.io/" in name:
            if limit is not None and amount(name, request) > amount(name, limit):
                fix = "lower the request or raise the limit"
                yield FieldError(here, f"{request} is above the limit of {limit}; {fix}")
        elif limit is None:
            yield MissingFieldError(here, f"needs an equal limit; add limits.{name}")
        elif amount(name, request) != amount(name, limit):
            yield FieldError(here, f"{request} must equal the limit of {limit}; change one")


def _validate_toleration(toleration: Toleration, path: Place) -> FieldErrors:
    if toleration.key:
        yield from validate_key(toleration.key, (*path, "key"))
    elif toleration.operator != "Exists":
        yield FieldError((*path, "operator"), 'must be "Exists" without a key; add one of them')
    if toleration.operator == "Exists" and toleration.value:
        problem = 'is not allowed with "Exists"; remove it, or use "Equal"'
        yield FieldError((*path, "value"), problem)
    yield from validate_label_value(toleration.value, (*path, "value"))
    if toleration.toleration_seconds is not None and toleration.effect != NO_EXECUTE:
        problem = 'must be "NoExecute" with tolerationSeconds; change it, or remove the seconds'
        yield FieldError((*path, "effect"), problem)


def _validate_affinity(affinity: Affinity, path: Place) -> FieldErrors:
    nodes, here = affinity.node_affinity, (*path, "nodeAffinity")
    if nodes.required is not None:
        terms = (*here, REQUIRED, "nodeSelectorTerms")
        if not nodes.required.node_selector_terms:
            yield FieldError(terms, "is empty; add a term")
        for index, term in enumerate(nodes.required.node_selector_terms):
            yield from validate_node_term(term, (*terms, index))
    for index, preferred in enumerate(nodes.preferred):
        yield from validate_range(preferred.weight, (*here, PREFERRED, index, "weight"), 1, 100)
        yield from validate_node_term(preferred.preference, (*here, PREFERRED, index, "preference"))
    for place, weight, pod_term in pod_terms(affinity, path):
        yield from validate_range(weight, (*place[:-1], "weight"), 1, 100)
        yield from validate_key(pod_term.topology_key, (*place, "topologyKey"))
        yield from validate_selector(pod_term.label_selector, (*place, "labelSelector"))
        yield from validate_selector(pod_term.namespace_selector, (*place, "namespaceSelector"))
        keys = pod_term.match_label_keys or pod_term.mismatch_label_keys
        if keys and pod_term.label_selector is None:
            yield FieldError((*place, "labelSelector"), "is required with label keys; add it")


def pod_terms(spec: Affinity, path: Place) -> Iterator[tuple[Place, int | None, PodAffinityTerm]]:
    """Yield each pod affinity and anti-affinity term, with its place and its weight."""
    sides = {"podAffinity": spec.pod_affinity, "podAntiAffinity": spec.pod_anti_affinity}
    for key, pods in sides.items():
        for here, term in indexed(pods.required, *path, key, REQUIRED):
            yield here, None, term
        for here, weighted in indexed(pods.preferred, *path, key, PREFERRED):
            yield (*here, "podAffinityTerm"), weighted.weight, weighted.pod_affinity_term


def _validate_spread(spec: PodSpec, path: Place) -> FieldErrors:
    constraints = spec.topology_spread_constraints
    seen = set()
    for here, constraint in indexed(constraints, *path, "topologySpreadConstraints"):
        yield from validate_range(constraint.max_skew, (*here, "maxSkew"), 1)
        yield from validate_range(constraint.min_domains, (*here, "minDomains"), 1)
        yield from validate_selector(constraint.label_selector, (*here, "labelSelector"))
        if not constraint.topology_key:
            yield FieldError((*here, "topologyKey"), "is empty; name a node label")
        if constraint.min_domains > 1 and constraint.when_unsatisfiable != "DoNotSchedule":
            yield FieldError((*here, "minDomains"), "needs DoNotSchedule; remove it")
        if constraint.match_label_keys and constraint.label_selector is None:
            yield FieldError((*here, "labelSelector"), "is required with matchLabelKeys; add it")
        if (key := (constraint.topology_key, constraint.when_unsatisfiable)) in seen:
            yield FieldError(here, "repeats a topologyKey and whenUnsatisfiable; remove one")
        seen.add(key)
