"""Refuses behaviors, traffic and expectations that match nothing, so that a typo cannot PASS."""

from collections.abc import Iterator
from itertools import chain

from twin.application.behaviors import applies, selects
from twin.drivers.simulated.targets import name_hint, selector_hint
from twin.engine.config import Behavior
from twin.errors import InputError, suggest
from twin.model import workloads as w
from twin.model.argo import Rollout
from twin.model.ownership import BUILT_IN
from twin.model.template import Template
from twin.run import Run
from twin.scenarios.format import Scenario
from twin.world import World


def check_subjects(scenario: Scenario, world: World, run: Run) -> None:
    """Check against the cluster before and after the run, since steps may create things."""

    def check_service(key: str, *place: str | int) -> None:
        if key not in world.store.services and key not in world.base.store.services:
            known = {*world.base.store.services.keys(), *world.store.services.keys()}
            raise InputError(
                f'{scenario.locate(*place)}: no Service "{key}"{name_hint(key, known)}'
            )

    for i, entry in enumerate(scenario.traffic):
        if entry.entry_point:
            _check_entry_point(scenario, run, entry.target(scenario.namespace), "traffic", i)
        else:
            check_service(entry.target(scenario.namespace), "traffic", i, "service")
    for i, written in enumerate(scenario.behaviors):
        behavior = written.behavior(scenario.namespace)
        for key in behavior.needs or ():
            check_service(key, "behaviors", i, "needs")
        for call in behavior.calls or ():
            if call.basis == "declared":
                check_service(call.service, "behaviors", i, "calls")
        for key in behavior.optional or ():
            check_service(key, "behaviors", i, "optional")
        if problem := _mismatch(behavior, world):
            raise InputError(f"{scenario.locate('behaviors', i, problem[0])}: {problem[1]}")
    _check_expectations(scenario, world, run)
    for i, group in enumerate(scenario.config().node_groups or ()):
        labels = [node.labels for node in world.base.store.nodes]
        if not any(map(group.selector.matches, labels)):
            place = scenario.locate("nodeGroups", i, "selector")
            message = f'no node matches "{group.selector}", so none can be copied'
            raise InputError(f"{place}: {message}{selector_hint(group.selector, labels)}")


def _check_entry_point(scenario: Scenario, run: Run, name: str, *place: str | int) -> None:
    if name not in (known := run.graph.routes):
        hint = suggest(name, known) if known else "; take a snapshot that has it"
        raise InputError(f'{scenario.locate(*place, "entryPoint")}: no entry point "{name}"{hint}')


def _check_expectations(scenario: Scenario, world: World, run: Run) -> None:
    if not (scenario.expect or scenario.abort):
        return
    labels = {ref: workload.labels for ref, workload in run.initial.workloads.items()}
    labels |= run.new_workloads
    named = labels.keys() | {event.workload for event in run.timeline if event.kind == "Workload"}
    for section in ("expect", "abort"):
        for i, entry in enumerate(getattr(scenario, section)):
            ref, selector = entry.workload_key(scenario.namespace), entry.selector
            if ref and ref not in named and world.store.find(ref) is None:
                place = scenario.locate(section, i, "workload")
                raise InputError(f'{place}: no workload "{ref}"{name_hint(ref, named)}')
            if name := entry.entry_point_key(scenario.namespace):
                _check_entry_point(scenario, run, name, section, i)
            if selector is None:
                continue
            scope = f"{entry.namespace}/" if entry.namespace else ""
            near = [each for key, sets in labels.items() if key.startswith(scope) for each in sets]
            if not any(map(selector.matches, near)):
                place, hint = scenario.locate(section, i, "selector"), selector_hint(selector, near)
                raise InputError(f'{place}: no pod matches "{selector}"{hint}')


def _mismatch(behavior: Behavior, world: World) -> tuple[str, str] | None:
    names: set[str] = set()
    for template, workload in _candidates(world):
        if selects(behavior, template, workload):
            spec = template.spec
            for container in (*spec.containers, *spec.init_containers):
                if applies(behavior, container, init=container not in spec.containers):
                    return None
                names.add(container.name if behavior.image is None else container.image)
    if names:
        field = "container" if behavior.image is None else "image"
        value = getattr(behavior, field)
        return field, f'the matching pods have no {field} "{value}"{suggest(value or "", names)}'
    if behavior.workload:
        ref = f"{behavior.namespace}/{behavior.workload}"
        return "workload", f'no workload "{ref}"{name_hint(ref, world.base.initial.workloads)}'
    if behavior.selector is None:
        return "namespace", f'no pod is in namespace "{behavior.namespace}"; check its name'
    hint = selector_hint(behavior.selector, (template.labels for template in world.store.templates))
    return "selector", f'no pod matches "{behavior.selector}"{hint}'


def _candidates(world: World) -> Iterator[tuple[Template, str]]:
    """Yield the template and workload of every past and present pod, and of every controller."""
    for pod in chain(world.base.store.pods, world.store.pods):
        yield pod.template, pod.workload
    for template in world.store.templates:
        yield template, ""
    for kind in (*sorted(BUILT_IN), Rollout.kind()):
        for item in world.store.tables[kind]:
            spec = item.spec.job_template.spec if isinstance(item, w.CronJob) else item.spec
            yield (
                Template(item.namespace, spec.template.metadata.labels, spec.template.spec),
                item.ref,
            )
