"""Gives a new pod what webhooks and admission added to its siblings, such as a mesh's sidecar.

No upstream file: mutating webhooks are not called, so their effect is copied from a dry run's
answer, or else from pods in the snapshot.
"""

from typing import Final, TypeAlias, TypeVar, cast

from msgspec import Struct
from msgspec.structs import astuple, replace

from twin.apiserver.admission.questions import pod_request
from twin.model import workloads as w
from twin.model.pod import Pod
from twin.model.podspec import Affinity, Container, PodSpec, PodTemplateSpec
from twin.refs import namespace_of
from twin.start.base import Base
from twin.start.revisions import PER_POD_LABELS

T = TypeVar("T")
V = TypeVar("V")
_NO_AFFINITY: Final = Affinity()
# What one sibling shows: the labels that it gained, its spec before admission, and its spec after.
_Example: TypeAlias = tuple[dict[str, str], PodSpec, PodSpec]


def with_injections(
    base: Base, workload: str, owner: str, name: str, template: PodTemplateSpec
) -> tuple[dict[str, str], PodSpec]:
    """Return the labels and spec of the pod `name` that `owner` makes from `template`."""
    answers = base.snapshot.answers
    probed = answers.get(pod_request(workload, template, {}).key()) if answers else None
    if probed and (pod := probed.pod):
        spec = _with_additions(template.spec, template.spec, pod.spec)
        spec = replace(spec, scheduling_gates=pod.spec.scheduling_gates)
        return template.metadata.labels | pod.metadata.labels, spec
    # The best example is the earlier pod of this name, else the newest of the same controller.
    predecessor = base.store.pods.get(f"{namespace_of(workload)}/{name}")
    same = predecessor and predecessor.workload == workload and not predecessor.terminal
    example = _example(base, [predecessor]) if predecessor and same else None
    if example is None:
        examples = base.derived(_example_cache)
        if owner not in examples:
            siblings = base.pods_of(workload)
            siblings.sort(key=lambda pod: (pod.owner == owner, pod.created_ms))
            examples[owner] = _example(base, siblings)
        example = examples[owner]
    if example is None:
        return template.metadata.labels, template.spec
    labels, made_from, real = example
    return labels | template.metadata.labels, _with_additions(template.spec, made_from, real)


def injected_containers(base: Base, workload: str) -> tuple[str, ...]:
    """Return the containers that the workload's real pods have, and their template lacks."""
    known = base.derived(_injected_cache)
    if workload not in known:
        known[workload] = ()
        if found := _last_known(base, base.pods_of(workload)):
            declared = {c.name for c in found[1].spec.all_containers}
            real = found[0].template.spec.all_containers
            known[workload] = tuple([c.name for c in real if c.name not in declared])
    return known[workload]


def _injected_cache(base: Base) -> dict[str, tuple[str, ...]]:
    return {}


def _example_cache(base: Base) -> dict[str, _Example | None]:
    return {}


def _example(base: Base, siblings: list[Pod]) -> _Example | None:
    if not (found := _last_known(base, siblings)):
        return None
    sibling, made_from = found
    return _added_labels(made_from, sibling, siblings), made_from.spec, sibling.template.spec


def _last_known(base: Base, siblings: list[Pod]) -> tuple[Pod, PodTemplateSpec] | None:
    """Return the last of the siblings whose template is known, with that template."""
    for sibling in reversed(siblings):
        if made_from := made_from_of(base, sibling):
            return sibling, made_from
    return None


def made_from_of(base: Base, pod: Pod) -> PodTemplateSpec | None:
    """Return the template that the pod was made from, if its controller still has it."""
    controller = base.store.find(pod.owner) if pod.owner else None
    if isinstance(controller, w.StatefulSet | w.DaemonSet):
        current = controller.status.update_revision in ("", pod.labels.get(w.REVISION_HASH))
        return controller.spec.template if current else None
    return controller.spec.template if isinstance(controller, w.ReplicaSet | w.Job) else None


def _added_labels(made_from: PodTemplateSpec, sibling: Pod, alike: list[Pod]) -> dict[str, str]:
    return {
        key: value
        for key, value in sibling.labels.items()
        if key not in made_from.metadata.labels
        and key not in PER_POD_LABELS
        and all(pod.labels.get(key) == value for pod in alike if pod.owner == sibling.owner)
    }


def _with_additions(new: PodSpec, old: PodSpec, real: PodSpec) -> PodSpec:
    """Add to `new` whatever admission added to the template `old` to make the pod `real`."""
    declared = {volume.name for volume in (*old.volumes, *new.volumes)}
    scratch = [v for v in real.volumes if v.empty_dir is not None and v.name not in declared]
    selector = {k: v for k, v in real.node_selector.items() if k not in old.node_selector}
    same_class = new.priority_class_name == old.priority_class_name
    unconstrained = not (new.topology_spread_constraints or old.topology_spread_constraints)
    spread_from = real if unconstrained else new
    regular = _containers(new.containers, old.containers, real.containers)
    init = _containers(new.init_containers, old.init_containers, real.init_containers)
    # A sidecar from a snapshot without excerpts leaves the pod's private fields partly unknown.
    injected = len(regular) + len(init) > len(new.containers) + len(new.init_containers)
    known = new.excerpt and (real.excerpt or not injected)
    return replace(
        new,
        containers=regular,
        init_containers=init,
        volumes=(*new.volumes, *scratch),
        node_selector=selector | new.node_selector,
        tolerations=_extended(new.tolerations, old.tolerations, real.tolerations),
        readiness_gates=_extended(new.readiness_gates, old.readiness_gates, real.readiness_gates),
        affinity=real.affinity if new.affinity == old.affinity == _NO_AFFINITY else new.affinity,
        topology_spread_constraints=spread_from.topology_spread_constraints,
        scheduler_name=(real if new.scheduler_name == old.scheduler_name else new).scheduler_name,
        overhead=(real if new.runtime_class_name == old.runtime_class_name else new).overhead,
        priority=real.priority if same_class else new.priority,
        priority_class_name=(real if same_class else new).priority_class_name,
        preemption_policy=(real if same_class else new).preemption_policy,
        excerpt=_as_admitted(new.excerpt, old.excerpt, real.excerpt) if known else None,
    )


def _as_admitted(new: V, old: V, real: V) -> V:
    """Give `new` what admission added to `old` to make `real`, wherever it is still like `old`."""
    if old == real:
        return new
    if isinstance(new, Struct) and isinstance(old, Struct) and isinstance(real, Struct):
        return type(new)(*map(_as_admitted, astuple(new), astuple(old), astuple(real)))
    if isinstance(new, tuple) and isinstance(old, tuple) and isinstance(real, tuple):
        return cast("V", _extended(new, old, real))
    return real if new == old and real not in (None, "", {}) else new


def _extended(new: tuple[T, ...], old: tuple[T, ...], real: tuple[T, ...]) -> tuple[T, ...]:
    if real == old:
        return new
    return (*new, *(item for item in real if item not in old and item not in new))


def _containers(
    new: tuple[Container, ...], old: tuple[Container, ...], real: tuple[Container, ...]
) -> tuple[Container, ...]:
    if not (new or real):
        return ()
    before = {container.name: container for container in old}
    admitted = {container.name: container for container in real}

    def mutated(container: Container) -> Container:
        was, became = before.get(container.name), admitted.get(container.name)
        if not (was and became):
            return container
        resources = (became if was.resources == container.resources else container).resources
        excerpt = _as_admitted(container.excerpt, was.excerpt, became.excerpt)
        return replace(container, resources=resources, excerpt=excerpt)

    names = {container.name for container in new}
    return (*map(mutated, new), *(c for c in real if c.name not in before and c.name not in names))
