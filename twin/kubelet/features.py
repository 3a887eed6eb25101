"""The release from which each of the kubelet's features is on by default.

Upstream: pkg/features/kube_features.go, pkg/api/pod/util.go.
"""

import re
from collections.abc import Callable
from typing import Final, NamedTuple

from msgspec.structs import replace

from twin.model.pod import Pod
from twin.model.podspec import RESTART_ALL, Container, PodSpec
from twin.start.base import Base
from twin.world import World


class _Gate(NamedTuple):
    name: str
    since: tuple[int, int]
    # Returns the spec without the fields that the gate guards.
    drop: Callable[[PodSpec], PodSpec]


def _without_restart_rules(spec: PodSpec) -> PodSpec:
    def plain(container: Container, *, init: bool) -> Container:
        policy = "Always" if init and container.restart_policy == "Always" else ""
        return replace(container, restart_policy=policy, restart_policy_rules=())

    return _with_containers(spec, plain)


def _without_restart_all(spec: PodSpec) -> PodSpec:
    def plain(container: Container, *, init: bool) -> Container:
        rules = (rule for rule in container.restart_policy_rules if rule.action != RESTART_ALL)
        return replace(container, restart_policy_rules=tuple(rules))

    return _with_containers(spec, plain)


def _with_containers(spec: PodSpec, change: Callable[..., Container]) -> PodSpec:
    return replace(
        spec,
        containers=tuple(change(each, init=False) for each in spec.containers),
        init_containers=tuple(change(each, init=True) for each in spec.init_containers),
    )


_GATES: Final = (
    _Gate("PodLevelResources", (1, 34), lambda spec: replace(spec, resources=None)),
    _Gate("ContainerRestartRules", (1, 35), _without_restart_rules),
    _Gate("RestartAllContainersOnContainerExits", (1, 36), _without_restart_all),
)


def honoured_spec(world: World, pod: Pod) -> PodSpec:
    """Return the pod's spec, less the fields that its kubelet or the API server is too old for."""
    # Upstream: dropDisabledFields.
    spec, base = pod.template.spec, world.base
    if not pod.template.has_gated_fields:
        return spec
    node = world.store.nodes.get(pod.node)
    found = re.match(r"v?(\d+)\.(\d+)", node.status.node_info.kubelet_version if node else "")
    version = min(base.version, (int(found[1]), int(found[2]))) if found else base.version
    for gate in _GATES:
        if version >= gate.since or gate.name in base.derived(_turned_on):
            continue
        if (plain := gate.drop(spec)) != spec:
            text = f"The feature gate {gate.name} is off, as by default before 1.{gate.since[1]}"
            world.history.assume(text, pod.workload)
            spec = plain
    return spec


def _turned_on(base: Base) -> set[str]:
    """A real pod has a gated field ahead of its release only if somebody turned the gate on."""
    specs = {
        pod.template: pod.template.spec
        for pod in base.store.pods
        if pod.snapshot_pod and pod.snapshot_pod.status.start_time and pod.template.has_gated_fields
    }
    early = (gate for gate in _GATES if base.version < gate.since)
    return {gate.name for gate in early if any(gate.drop(spec) != spec for spec in specs.values())}
